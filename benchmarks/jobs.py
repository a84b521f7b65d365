"""Work that is measured from inside a fresh process. Each job prints one line of JSON."""

import json
import sys
import time

import jax
import jax.numpy as jnp
import jax.scipy.stats
import numpy as np

import jaxlaws as jl
from benchmarks import by_hand
from benchmarks.workloads import functions

COMPILES = []


def count_compiles(event, seconds, **details):
    if event.endswith("backend_compile_duration"):
        COMPILES.append(seconds)


def kit(name):
    f, reference, shapes = functions()[name]
    strategies = [jl.arrays(shape, min_value=-10, max_value=10, min_side=1) for shape in shapes]
    jl.check(f, *strategies, reference=reference).assert_ok()


def baseline(name):
    by_hand.check(*functions()[name])


def costly(name):
    """One of the checks that used to cost most."""

    def loop(key, x):
        return jax.lax.fori_loop(0, 3, lambda i, x: x + jax.random.normal(jax.random.fold_in(key, i), x.shape), x)

    def floats(low, high, shape="n"):
        return jl.arrays(shape, min_value=low, max_value=high, min_side=1)

    if name == "array type":
        from examples.quax_types import unitful

        report = jl.check(unitful)
    elif name.startswith("grad"):
        report = jl.check(jnp.tanh, floats(-3, 3, name.split(maxsplit=1)[1].replace("x", " ")), laws=["grad"])
    elif name == "loop":
        report = jl.check(loop, jl.keys(), floats(-10, 10))
    elif name == "300 leaves":
        tree = jl.like([np.zeros(3)] * 300, min_value=-2, max_value=2)
        report = jl.check(lambda leaves: jax.tree.map(jnp.tanh, leaves), tree)
    elif name == "t.logpdf":
        report = jl.check(jax.scipy.stats.t.logpdf, floats(-10, 10), floats(0.5, 20))
    else:
        report = jl.check(jax.scipy.special.betaincinv, floats(0.5, 5), floats(0.5, 5), floats(0.01, 0.99))
    assert any(result.compared for result in report.results)


def many(count):
    """Different functions, each with programs of its own, under all laws."""
    for number in range(int(count)):
        jl.check(lambda x, c=number: jnp.sin(x) * c, jl.arrays("n", min_value=-10, max_value=10)).assert_ok()


def failing(_):
    """Wrong only from a length that no short cut reaches, so that shrinking has the most to do."""
    report = jl.check(lambda x: x.at[700:].set(0), jl.arrays("n"), reference=lambda x: x, laws=["reference"])
    assert "float32[701]" in report.results[0].message


if __name__ == "__main__":
    jax.monitoring.register_event_duration_secs_listener(count_compiles)
    functions(), jl.check  # imports are not the job's
    cpu, wall = time.process_time(), time.perf_counter()
    {job.__name__: job for job in (kit, baseline, costly, many, failing)}[sys.argv[1]](sys.argv[2])
    spent = {"cpu": time.process_time() - cpu, "inside": time.perf_counter() - wall}
    print(json.dumps(spent | {"compiles": len(COMPILES), "xla": sum(COMPILES)}))
