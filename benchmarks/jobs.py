"""Work that is measured from inside a fresh process. Each job prints one line of JSON."""

import json
import sys
import time

import jax
import jax.numpy as jnp

import jaxlaws as jl
from benchmarks import by_hand, everyday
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
    if name.startswith("grad"):
        shape = name.split(maxsplit=1)[1].replace("x", " ")
        report = jl.check(jnp.tanh, everyday.floats(-3, 3, shape), laws=["grad"])
    else:
        report = jl.check(*getattr(everyday, name)())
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
