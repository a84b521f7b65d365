"""Each part of the `grad` law, and each excuse that it accepts, on one pinned input."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxlaws as jl
from tests.specimens.functions import (
    double,
    in_float32,
    linear,
    with_batching,
    with_pullback,
    with_slope,
    without_a_derivative,
)
from tests.support import at, only

EPS = 2.0**-23
FLAT_TOP = 10000.5 * np.pi  # one rounding of this input changes the sign of the sine's slope
SMOOTH = "although the function is smooth there"


def sloped(f, change):
    """`f`, with `change(x, tangent)` in place of its tangent."""
    return with_slope(f, lambda x, t: change(x, jax.jvp(f, [x], [t])[1]))


def off(factor, f=jnp.exp):
    return sloped(f, lambda x, t: t * factor)


def off_natively(factor, f=jnp.exp):
    return sloped(f, lambda x, t: t * (1 if x.dtype == "float64" else factor))


def off_in_a_batch(factor, f=jnp.exp):
    """`f` works entry by entry."""

    def pull(weights, x):
        return jax.vjp(f, x)[1](weights)[0]

    batched = with_batching(pull, lambda _, weights, x: factor * pull(weights, x))
    return with_pullback(f, lambda weights, x: (batched(weights, x),))


def no_rule(*_):
    raise NotImplementedError("Batching rule for 'specimen' not implemented")


def batched_by(rule):
    return with_pullback(double, lambda weights, x: (with_batching(double, rule)(weights),))


def forward_only(f):
    return lambda x: lax.while_loop(lambda state: state[0], lambda state: (False, 2 * state[1]), (True, f(x)))[1]


def stated(reference):
    return {"reference": jl.jax_reference(reference)}


def noisy(x):
    return x * (1 + jax.random.uniform(jax.random.key(0), x.shape[-1:]) / 100)


def nan_from_a_branch(x):
    return jnp.where(x > 1, jnp.sqrt(x), x)


upper_corner = with_slope(lambda a: a[0, 1], lambda a, t: (t[0, 1] + t[1, 0]) / 2)
last_is_off = sloped(jnp.sin, lambda x, t: t.at[-1].multiply(2))
fast_and_infinite = sloped(lambda x: jnp.sin(jnp.array([1e4, 1]) * x), lambda x, t: t * jnp.array([1, jnp.inf]))
no_float32_transpose = linear(double, lambda w: 2 * w if w.dtype == "float64" else no_rule(), lambda x, axis: 2 * x)

DIFFERENCES = [
    (off(2), [3], {}, "failed", "got 40.17107, expected 20.08554 from differences (allowance 0.002)"),
    (with_slope(jnp.exp, lambda x, t: t * jnp.array([1, 2.0])), [0, 0], {}, "failed", "result[1] by x[1]"),
    (last_is_off, [1] * 40, {}, "failed", "result[39] along x=["),
    (fast_and_infinite, [0], {}, "failed", SMOOTH),
    (lambda x: x.astype("bfloat16") * 2, [1], {}, "passed", ""),
    (off(1.05, lambda x: jnp.exp(x.astype("bfloat16"))), [1], {}, "failed", "from differences"),
    (lambda x: lax.mul(x, np.ones(1, "float32")), [1], {}, "passed", ""),
    (lambda x: lax.reduce_precision(lax.mul(x, np.ones(1, "float32")), 8, 23), [1], {}, "passed", "not run in float64"),
    (with_slope(jnp.exp, lambda x, t: t * x[0]), [], {}, "warned", "mode raised IndexError"),
    (lambda x: x[:0], [1, 2], {}, "skipped", ""),
    # A cast to float32 is lifted, so it hides nothing.
    (off(1.003, in_float32), [0], {"reference": np.sin}, "failed", "from differences"),
    (off(1.003, in_float32), [0], {}, "failed", "from differences"),
    (lambda x: jnp.sin(1e4 * x), [0], {"reference": lambda x: np.sin(2e4 * x)}, "passed", ""),
    # A symmetric matrix stays so.
    (upper_corner, [[1, 2], [2, 3]], {}, "passed", ""),
    (upper_corner, [[1, 2], [4, 3]], {}, "failed", ""),
    (off(2), [[1]], {}, "failed", "by x[0, 0]"),
]
STATED = [
    (jnp.sin, [1], stated(lambda x: jnp.sin(x) * 1.001), "failed", "by the reference"),
    (lambda x: 1000 * x, [1], stated(lambda x: 1000.05 * x), "passed", ""),
    (off(1.01, jax.nn.logsumexp), [1, -np.inf], stated(jax.nn.logsumexp), "failed", "by the reference"),
    (off(jnp.inf), [0], stated(jnp.exp), "failed", SMOOTH),
    (off_in_a_batch(1), [1], stated(jnp.exp), "passed", "forward mode is not offered"),
    (off(-1, jnp.abs), [0], stated(jnp.abs), "passed", ""),
    (lambda x: jax.nn.relu(x - 2**30), [2**30], stated(lambda x: jnp.maximum(x - 2**30, 0)), "passed", ""),
    (lax.stop_gradient, [1], stated(without_a_derivative), "failed", "from differences"),
    (lambda x: x, [1], stated(without_a_derivative), "passed", "the reference has no gradient"),
]
NOT_FINITE = [
    (off_natively(jnp.inf), [0], {}, "warned", "inf, expected"),
    (off_natively(jnp.nan), [0], {}, "failed", "as in float64"),
    (off_natively(jnp.nan), [0], {"dtype": "float16"}, "failed", "as in float64"),
    (off_natively(jnp.nan, jnp.abs), [0], {}, "warned", "as in float64"),
    (off_natively(jnp.nan), [88], {}, "passed", ""),
    (jnp.exp, [100, 0], {}, "passed", ""),
    (off(jnp.nan), [0], {}, "failed", SMOOTH),
    (off(jnp.nan, lambda x: x), [0], {"reference": abs}, "warned", "at a kink"),
    (lambda x: nan_from_a_branch(x[0]) + jnp.sqrt(1.1 - x[1]), [-1, 1], {}, "failed", SMOOTH),
    (jnp.std, [2], {}, "warned", "at a kink"),
    (lambda x: jnp.sqrt(x * x), [0], {}, "warned", "at a kink"),
    (lambda x: jnp.sqrt(x[0] * x[0]) + x[1], [0, 1e6], {}, "warned", "at a kink"),
    (lambda x: (x[0] - 2**20) * jnp.sqrt(x[1] * x[1]), [2**20, 0], {}, "warned", "at a kink"),
    (lambda x: x[0] * jnp.sqrt(x[1] * x[1]) + jnp.exp(x[2]), [0, 0, -np.inf], {}, "warned", "at a kink"),
    (lambda x: jnp.sqrt(jnp.abs(x) * jnp.sign(x)), [0], {}, "skipped", ""),
    (lambda x: jnp.where(x > 0, x, jnp.log(x - x) * 0), [-1, 1], {}, "passed", ""),
    (sloped(jnp.exp, lambda x, t: t * x / x), [1, -np.inf], {}, "passed", ""),
    (forward_only(off(jnp.nan)), [0], {}, "failed", "forward mode, the derivative of result[0]"),
    (forward_only(lambda x: x[0] + jnp.exp(x[0] * x[1])), [1, -np.inf], {}, "skipped", ""),
]
AGAINST_FLOAT64 = [
    (off_natively(1 + 500 * EPS), [0], {}, "passed", ""),
    (off_natively(1 + 1200 * EPS), [0], {}, "warned", "the gradient of result[0] by x[0]"),
    (off_natively(1.01, double), [1000], {}, "warned", ""),
    (off_natively(1.002), [0], {"tolerance": 1e-3}, "passed", ""),
    (off_natively(1.01), [0], {"tolerance": 1e-3}, "warned", ""),
    (off_natively(2, lambda x: 1e-6 * x), [1], {"tolerance": 1e-3}, "passed", ""),
    (off_natively(-1, jnp.sin), [FLAT_TOP], {}, "passed", ""),
    (off_natively(0, lambda x: 1e-33 * x), [1e4], {}, "passed", ""),
    (lambda x: jnp.where(jnp.exp(x / 1e9) > 1, x, 2 * x), [1], {}, "passed", ""),
    (noisy, [1], {}, "passed", ""),
    (no_float32_transpose, [1], {}, "passed", "reverse mode is not offered"),
]
THROUGH_VMAP = [
    (off_in_a_batch(1.01), [0], {}, "failed", "as without vmap"),
    (off_in_a_batch(3, noisy), [1], {}, "failed", "as without vmap"),
    (off_in_a_batch(-1, jnp.sin), [FLAT_TOP], {}, "passed", ""),
    (off_in_a_batch(0, lambda x: 1e-37 * x), [1], {}, "passed", ""),
    (off_in_a_batch(1.02, off_natively(1.01)), [0], {}, "warned", "as in float64"),
    (off_in_a_batch(1 + 70 * 80 * EPS), [80], {}, "passed", ""),  # an input of 80 makes each rounding count 80 times
    (off_in_a_batch(1 + 120 * 80 * EPS), [80], {}, "failed", "as without vmap"),
    (off_in_a_batch(0.5, lambda x: jnp.maximum(x, 1.5)), [1.5 * (1 + 12 * EPS)], {}, "passed", ""),
    (off_in_a_batch(0.5, lambda x: jnp.maximum(x, 1.5)), [1.5 * (1 + 40 * EPS)], {}, "failed", "as without vmap"),
    (batched_by(lambda *_: 1 / 0), [1], {}, "failed", "a gradient through vmap raised ZeroDivisionError"),
    (
        batched_by(no_rule),
        [1],
        {},
        "passed",
        "vmap is not",
    ),
]


@pytest.mark.parametrize(
    ("f", "x", "options", "status", "words"), [*DIFFERENCES, *STATED, *NOT_FINITE, *AGAINST_FLOAT64, *THROUGH_VMAP]
)
def test_the_verdict(f, x, options, status, words):
    found = at("grad", f, x, **options)
    assert found.status == status, found.message
    assert words in found.message


@pytest.mark.parametrize("place", range(6))
@pytest.mark.parametrize(
    ("f", "x", "scale"),
    [
        (lambda x, scale: jnp.maximum(x / scale, 1.5), 2.7428665, 1.8285775),
        (lambda x, scale: jax.nn.relu(x / scale - 1.1), 4.0301743, 3.6637945),
    ],
)
def test_a_kink_that_the_rounding_of_a_quotient_decides_is_no_finding(f, x, scale, place):
    """Moving all inputs alike leaves a quotient as it is, and each place gets other random moves."""
    found = at("grad", f, [0] * place + [x], scale)
    assert found.status == "passed", found.message


def test_a_missing_mode_is_said_once():
    message = at("grad", forward_only(double), [1]).message
    assert ("reverse mode is not offered" in message, "through vmap" in message) == (True, False)


def test_an_argument_is_named_as_the_function_names_it():
    pinned = [jl.arguments(np.ones(1, "int32"), np.ones(1, "float32"), np.ones(2, "float32"))]
    assert "result[1] by y[1]" in only("grad", lambda i, x, y: x + last_is_off(y), pinned=pinned).message


def test_a_zero_is_likelier_than_other_entries_to_be_moved_alone():
    wrong_at_zero = with_slope(jnp.sin, lambda x, t: jnp.where(x == 0, 2, jnp.cos(x)) * t)
    messages = [at("grad", wrong_at_zero, [0, *[others] * 39]).message for others in range(1, 13)]
    assert sum("by x[0]" in message for message in messages) >= 5  # by chance, it would be 1
