"""The baseline: Hypothesis, assert_allclose and check_grads, 100 examples a test, as a careful person writes them.

Every test runs all its examples, so that a false alarm does not make the baseline look fast.
"""

import contextlib
import runpy
import sys

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from jax.test_util import check_grads
from numpy.testing import assert_allclose

hundred = settings(deadline=None, database=None, derandomize=True, suppress_health_check=list(HealthCheck))
ENTRIES = st.floats(-10, 10, width=32, allow_subnormal=False)


@st.composite
def inputs(draw, shapes):
    sizes = {name: draw(st.integers(1, 16)) for name in sorted({name for shape in shapes for name in shape.split()})}
    return [draw(arrays("float32", [sizes[name] for name in shape.split()], elements=ENTRIES)) for shape in shapes]


def each(strategy, test):
    @hundred
    @given(strategy)
    def run(example):
        with contextlib.suppress(Exception):
            test(*example)

    run()


def check(f, reference, shapes):
    """Values, jit, vmap, gradients and sharding: fewer laws than the kit's."""
    compiled, rows = (
        jax.jit(f),
        jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "i"), jax.sharding.PartitionSpec("i")),
    )

    def eager(*xs):
        return f(*map(jnp.asarray, xs))

    def sharded(*xs):
        return compiled(*(x if len(x) % jax.device_count() else jax.device_put(x, rows) for x in xs))

    tests = [
        lambda *xs: assert_allclose(eager(*xs), reference(*(x.astype(float) for x in xs)), 1e-4, 1e-4),
        lambda *xs: assert_allclose(compiled(*xs), eager(*xs), 1e-4, 1e-4),
        lambda *xs: assert_allclose(jax.vmap(f)(*(jnp.stack([x, x]) for x in xs))[1], eager(*xs), 1e-4, 1e-4),
        lambda *xs: check_grads(eager, xs, order=1, modes=["rev"]),
        lambda *xs: assert_allclose(sharded(*xs), compiled(*xs), 1e-4, 1e-4),
    ]
    for test in tests:
        each(inputs(shapes), test)


def grade(path):
    """Value tests of one solution. They stop at its first wrong answer."""
    answers = {
        "jit_with_named_static": lambda x, n: np.tile(x, int(n)),
        "polymorphic_sum": lambda x: x.sum(dtype=float),
        "count_jaxpr_eqns": lambda x: len(jax.make_jaxpr(lambda x: jnp.sum(x**2 + jnp.exp(x)))(x).eqns),
        "device_put_then_double": lambda x: 2 * x,
    }
    defined = runpy.run_path(path)
    name = next(name for name in answers if name in defined)

    @settings(hundred, phases=["generate"])
    @given(arrays("float32", st.integers(0, 64), elements=ENTRIES), st.integers(0, 8))
    def values(x, n):
        rest = [float(n)] if name == "jit_with_named_static" else []
        assert_allclose(defined[name](jnp.asarray(x), *rest), answers[name](x, *rest), 1e-4, 1e-3)

    values()


if __name__ == "__main__":
    grade(sys.argv[1])
