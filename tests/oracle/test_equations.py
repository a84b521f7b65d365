"""An equation gets the allowance of its own two sides, and no shortcut makes them one computation."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxlaws as jl
from tests.specimens.functions import is_traced
from tests.support import FILLED, at, only

CANCELLING = [1000.3, 0.0173, -1000.1, -0.2]


def law_of(sides):
    return jl.law(lambda case: [jl.equal(*sides(case, *case.args))])


@pytest.mark.parametrize(
    ("f", "sides", "x", "status"),
    [
        # The result has the shape of these sides, and nothing else to do with them.
        (lambda x: 1e6 * x, lambda case, x: (2 * x, x), [1, 2], "failed"),
        (lambda x: 1e6 * x, lambda case, x: (1.0001 * x, x), [1, 2], "failed"),
        (lambda x: (x + 1e6) - 1e6, lambda case, x: (x / 100, 0 * x), [1e-3], "failed"),
        # Sides that cancel get their own conditioning, whatever the result is.
        (jnp.sort, lambda case, x: ((3 * x).sum(), 3 * case.result.sum()), CANCELLING, "passed"),
        (jnp.sort, lambda case, x: ((3 * x).sum() + 0.1, 3 * case.result.sum()), CANCELLING, "failed"),
        (jnp.sum, lambda case, x: (case.f(3 * x), 3 * case.result), CANCELLING, "passed"),
        # The expected side may lose digits that rounded inputs do not explain, if the law holds in float64.
        (lambda x: 1 - jnp.cos(x), lambda case, x: (jnp.sin(x / 2) ** 2, case.result / 2), [0.003], "passed"),
        (lambda x: 1 - jnp.cos(x), lambda case, x: (jnp.sin(x / 2) ** 2, case.result / 2.01), [0.003], "failed"),
        # A tie that rounding decides, and one that it does not.
        (lambda x: jnp.floor(x / 0.7), lambda case, x: (jnp.floor(3 * x / 2.1) + 0, case.result + 0), [4.9], "passed"),
        (lambda x: x > 1, lambda case, x: (x >= 1, ~~case.result), [1], "failed"),
    ],
)
def test_the_allowance_is_that_of_the_sides(f, sides, x, status):
    found = at(law_of(sides), f, x)
    assert found.status == status, found.message


def test_a_law_that_varies_by_itself_gets_no_allowance_for_that():
    calls = itertools.count(1)
    assert at(law_of(lambda case, x: (x + next(calls), x)), jnp.sin, [1]).status == "failed"


def test_a_tolerance_adds_to_an_equation_that_is_not_about_the_result():
    off = law_of(lambda case, x: (x.sum() + 1e-3, x.sum()))
    assert [at(off, jnp.sin, [1], tolerance=each).status for each in (1e-2, 1e-5)] == ["passed", "failed"]


@pytest.mark.parametrize("law", ["jit", "reference"])
@pytest.mark.parametrize(("error", "status"), [(0, "passed"), (1, "failed")])
def test_a_loop_over_a_lambda_is_really_called(law, error, status):
    def f(x):
        wrong_eagerly = x + (0 if is_traced(x) else error * (x > 5))
        return lax.fori_loop(0, 1, lambda i, y: y, wrong_eagerly)

    x = jl.arrays("2", min_value=0, max_value=9)
    assert only(law, f, x, reference=lambda x: x, examples=12).status == status


def test_eager_code_for_large_inputs_is_called():
    def f(x):
        return x + (not is_traced(x) and x.size > 2000)

    assert only("reference", f, FILLED, reference=lambda x: x, examples=5).status == "failed"


def in_bfloat16(x, w):
    return (jax.nn.gelu(x.astype("bfloat16") @ w.astype("bfloat16")) @ w.astype("bfloat16")).astype("float32")


def with_dropout(key, x, w):
    return in_bfloat16(x * jax.random.bernoulli(key, 0.8, x.shape), w)


MATRICES = [jl.arrays("4 4", min_value=-2, max_value=2)] * 2


@pytest.mark.parametrize(
    ("f", "strategies", "status"),
    [
        (in_bfloat16, MATRICES, "passed"),
        (with_dropout, [jl.keys(), *MATRICES], "passed"),
        (lambda x, w: in_bfloat16(x, w).argmax(-1), MATRICES, "passed"),
        (lambda x, w: in_bfloat16(x, w) * (1.1 if is_traced(x) else 1), MATRICES, "failed"),
        # A small part in 16 bits excuses nothing in the rest.
        (lambda x, w: 1e-6 * in_bfloat16(x, w) + x * (1.001 if is_traced(x) else 1), MATRICES, "failed"),
    ],
)
def test_the_compiler_may_skip_a_cast_to_16_bits(f, strategies, status):
    found = only("jit", f, *strategies, examples=30)
    assert found.status == status, found.message


def test_a_long_result_is_described_by_the_entry_that_differs():
    message = at("reference", lambda x: x.at[57].set(1), np.zeros(100), reference=lambda x: x).message
    assert message.startswith("at index [57] got 1, expected 0") and "differ: 1 of 100" in message
