"""Strategies stay within their bounds and reach them, under a bare `@given` and under the runner."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import find, given, reject
from hypothesis import strategies as st

import jaxlaws as jl
from jaxlaws._errors import UsageError
from jaxlaws._generation import shapes
from jaxlaws._generation.elements import PATTERNS, elements

pytestmark = pytest.mark.fast

DTYPES = st.sampled_from(["float32", "float16", "bfloat16", "complex64", "float64", "int8", "uint32", "int64", "bool"])
BOUNDS = st.none() | st.integers(-300, 300) | st.floats(allow_nan=False, allow_infinity=False, width=32)


def assert_within(x, low, high):
    for part in (x.real, x.imag) if x.dtype.kind == "c" else (x,):
        for value in part.ravel().tolist():
            assert (low is None or low <= value) and (high is None or value <= high) and np.isfinite(value)
            assert x.dtype.kind in "iub" or value == 0 or abs(value) >= float(jnp.finfo(x.dtype).tiny)


@given(jl.arrays("2", min_value=0, max_value=-0.0))
def test_bounds_that_differ_only_in_the_sign_of_zero(x):
    assert x.tolist() == [0, 0]


@given(DTYPES, BOUNDS, BOUNDS, st.integers(0, 2**32), st.data())
def test_values_lie_within_any_bounds(dtype, one, other, seed, data):
    low, high = (one, other) if None in (one, other) else sorted([one, other])
    try:
        strategy = jl.arrays("n", dtype, min_value=low, max_value=high, max_side=20)
    except UsageError:
        reject()
    drawn = data.draw(strategy)
    assert drawn.dtype == dtype
    assert_within(drawn, low, high)
    domain = elements(drawn.dtype, low, high, None, False, False)
    for pattern in range(len(PATTERNS)):
        assert_within(domain.fill((9,), pattern, np.random.default_rng(seed)), low, high)


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"min_value": -(2.0**120), "max_value": 2.0**-100}, {-(2.0**120), 2.0**-100, 0}),
        ({"dtype": "int32"}, {-(2**31), 2**31 - 1, 0}),
        ({"min_value": 0, "allow_infinity": True}, {0, 1e6, np.inf}),
        ({"min_value": -1, "max_value": 1, "allow_infinity": True}, {-1, 1, -np.inf, np.inf}),
    ],
)
def test_a_run_reaches_the_bounds(options, wanted):
    seen = set()
    jl.check(lambda x: seen.update(np.asarray(x).tolist()), jl.arrays("n", **options), laws=["runs"]).assert_ok()
    assert wanted <= seen
    assert (min(seen), max(seen)) == (min(wanted), max(wanted))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("options", [{"dtype": "int32"}, {"dtype": "int8"}, {"dtype": "int32", "min_value": -1000}])
def test_a_few_examples_of_whole_numbers_reach_a_sum_that_cancels(options, seed):
    seen = []
    jl.check(lambda x: seen.append(np.asarray(x, int)), jl.arrays("3", **options), laws=["runs"], examples=6, seed=seed)
    assert any(x[0] != 0 and x[0] + x[1] == 0 for x in seen)


@given(jl.arrays("*batch m 2", max_side=3), jl.arrays("*batch 2*m+1 #k", max_side=3), jl.sizes("k", max_value=3))
def test_a_name_has_one_size(a, b, k):
    assert (a.shape[:-2], a.shape[-1], b.shape[-2]) == (b.shape[:-2], 2, 2 * a.shape[-2] + 1)
    assert b.shape[-1] in (1, k)


def test_arrays_shrink():
    assert find(jl.arrays("n", "int32"), lambda x: (x > 5).any()).tolist() == [6]


@given(jl.like({"w": jnp.zeros((2, 1)), "key": jax.random.key(0), "name": "relu"}, min_value=1), jl.static(st.just(3)))
def test_like_and_static_give_plain_values(tree, three):
    assert (tree["w"].shape, str(tree["key"].dtype), tree["name"], three) == ((2, 1), "key<fry>", "relu", 3)
    assert (tree["w"] >= 1).all()


@given(st.text("ab1 *#_.+-/=,()", max_size=8))
def test_the_parser_gives_an_axis_per_word_or_a_clear_error(text):
    try:
        assert len(shapes.parse(text)) == len(text.split())
    except UsageError as error:
        assert repr(text) in str(error)


@given(st.integers(0, 9), st.integers(0, 9), st.integers(0, 9))
def test_the_parser_does_arithmetic(a, b, n):
    (axis,) = shapes.parse(f"rows={a}*n+{b}-n//2")
    assert shapes.evaluate(axis.size, {"n": n}.get) == a * n + b - n // 2
