"""The `grad` law: what it accuses, and what it must not."""

import jax
import jax.numpy as jnp
import jax.scipy.linalg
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
from tests.support import FILLED, only


def suffix_sums(x):
    return jnp.cumsum(x[::-1])[::-1]


def batched_sums(x, axis):
    return jnp.cumsum(x, 1 - axis)


def rounded_through(x):
    return x + lax.stop_gradient(jnp.round(x) - x)


def halving_loop(x):
    return lax.while_loop(lambda state: state[0] < 3, lambda state: (state[0] + 1, state[1] / 2), (0, x))[1]


tripled_forward = linear(lambda t: 3 * t, double, lambda x, axis: 3 * x)
doubles_wrongly_in_a_batch = with_batching(double, lambda batched, weights: 3 * weights)

WRONG = {
    "a slope that is 0.1% off": (with_slope(jnp.sin, lambda x, t: 1.001 * jnp.cos(x) * t), "got 1.001, expected 1 "),
    "reverse mode alone": (linear(jnp.cumsum, jnp.cumsum, batched_sums), "reverse mode"),
    "forward mode alone": (with_slope(double, lambda x, t: tripled_forward(t)), "forward mode"),
    "a pullback without its weights": (with_pullback(jnp.sin, lambda weights, x: (jnp.cos(x),)), "reverse mode"),
    "a pullback that raises": (with_pullback(jnp.sin, lambda weights, x: (x, x)), "reverse mode raised"),
    "only at zero": (lambda x: jax.nn.relu(x) - jax.nn.relu(-x), "got 0, expected 1"),
    "only through vmap": (with_pullback(double, lambda w, x: (doubles_wrongly_in_a_batch(w),)), "as without vmap"),
    "NaN from a branch not taken": (lambda x: jnp.where(x > 1, jnp.sqrt(x), x), "although the function is smooth"),
    "NaN in float32 alone": (lambda x: jnp.where(x > 5, x, jnp.log1p(jnp.exp(10 * x)) / 10), "as in float64"),
    "a stopped gradient": (rounded_through, "jl.jax_reference"),
    "gross, where float64 is out of reach": (with_slope(in_float32, lambda x, t: -t.astype("float32")), "differences"),
    "with Python control flow": (lambda x: lax.stop_gradient(x) if x[0] > 0 else x, "got 0, expected 1"),
}
RIGHT = {
    "a kink": jnp.abs,
    "ties in a median": jnp.median,
    "ties in a sort": jnp.sort,
    "jumps": jnp.floor,
    "a pole": jnp.reciprocal,
    "the end of a domain": jnp.sqrt,
    "a slope that is infinite, slowly": lambda x: jax.scipy.special.entr(jnp.abs(x)),
    "a narrow dead zone": lambda x: jnp.where(abs(x) < 1e-6, 0, x),
    "a right transpose": linear(jnp.cumsum, suffix_sums, batched_sums),
    "complex results": lambda x: jnp.exp(1j * x) * (1 + 2j),
    "float32 inside": in_float32,
    "random numbers": lambda x: x * jax.random.normal(jax.random.key(0), x.shape),
    "Python control flow": lambda x: x * x if x[0] > 0 else x,
}


@pytest.mark.parametrize("name", WRONG)
def test_wrong(name):
    f, words = WRONG[name]
    found = only("grad", f, FILLED)
    assert found.status == "failed"
    assert words in found.message


@pytest.mark.parametrize("name", RIGHT)
def test_right(name):
    assert only("grad", RIGHT[name], FILLED).status == "passed"


@pytest.mark.parametrize(
    ("f", "words"),
    [
        (jnp.linalg.norm, "at a kink"),
        (lambda x: x[0] * jnp.linalg.norm(x[1:]), "at a kink"),
        (lambda x: jnp.where(x == 0, 1, jnp.sin(x) / jnp.where(x == 0, 1, x)), "unstable rather than wrong"),
    ],
)
def test_warned(f, words):
    found = only("grad", f, jl.arrays("3", min_value=-10, max_value=10))
    assert found.status == "warned"
    assert words in found.message


@pytest.mark.parametrize(
    ("f", "status", "words"),
    [
        (halving_loop, "passed", "reverse mode is not offered"),
        (with_pullback(jnp.sin, lambda w, x: (w * jnp.cos(x),)), "passed", "forward mode is not offered"),
        (without_a_derivative, "skipped", "Differentiation rule for 'opaque' not implemented"),
        (jnp.argmax, "skipped", "no result is a float"),
    ],
)
def test_a_missing_mode_is_skipped_with_the_reason(f, status, words):
    found = only("grad", f, FILLED, examples=10)
    assert found.status == status
    assert words in found.message


def test_complex_inputs_are_differentiated_in_both_parts():
    numbers = jl.arrays("2", "complex64", min_value=-3, max_value=3)
    assert only("grad", lambda z: z * jnp.conj(z), numbers).status == "passed"
    assert "imaginary part" in only("grad", with_slope(jnp.conj, lambda z, t: t), numbers).message


def test_a_jax_reference_states_the_gradient():
    stated = jl.jax_reference(rounded_through)
    assert only("grad", with_slope(jnp.round, lambda x, t: t), FILLED, reference=stated).status == "passed"
    assert "expected" in only("grad", jnp.round, FILLED, reference=stated).message
    kinked = jl.jax_reference(lambda x: jnp.maximum(x, 0))
    assert only("grad", jax.nn.relu, FILLED, reference=kinked).status == "passed"


def test_a_nondiff_argument_is_not_differentiated():
    def loss(x, target):
        return (x - lax.stop_gradient(target)) ** 2

    assert only("grad", loss, FILLED, FILLED).status == "failed"
    assert only("grad", loss, FILLED, jl.nondiff(FILLED)).status == "passed"


def test_agreeing_with_its_own_differences_excuses():
    """JAX's Cholesky symmetrises its input. NumPy's reads one triangle, and so has other derivatives."""
    matrices = jl.arrays("2 2", min_value=-1, max_value=1).map(lambda a: a @ a.T + np.eye(2, dtype=a.dtype))
    assert only("grad", jnp.linalg.cholesky, matrices, reference=np.linalg.cholesky).status == "passed"


def test_a_symmetric_matrix_stays_symmetric_and_a_sign_may_flip():
    matrix = [jl.arguments(np.array([[3, 2], [2, 4]], "float32"))]
    assert only("grad", jax.scipy.linalg.cholesky, pinned=matrix).status == "passed"
    assert only("grad", with_slope(jnp.sin, lambda x, t: t), pinned=matrix).status == "failed"
    diagonal = [jl.arguments(np.diag([0, 4, 8]).astype("float32"))]
    assert only("grad", jnp.linalg.eigh, pinned=diagonal).status == "passed"


def test_finite_entries_are_judged_beside_infinite_ones():
    masked = jl.arrays("3", min_value=-5, max_value=5, allow_infinity=True)
    assert only("grad", jax.nn.logsumexp, masked).status == "passed"
    pinned = [jl.arguments(np.array([1, -np.inf], "float32"))]
    assert "got nan" in only("grad", lambda x: jnp.exp(x[0] ** 2 * x[1]), pinned=pinned).message


@pytest.mark.parametrize(
    ("f", "status"),
    [
        (lambda key, a: jax.random.gamma(key, a), "skipped"),
        (lambda key, a: a * jax.random.gamma(key, 2.0), "passed"),
        (lambda key, a: a * jax.lax.stop_gradient(a) * jax.random.gamma(key, 2.0), "failed"),
    ],
)
def test_only_a_gradient_by_the_shape_of_a_gamma_draw_is_left_unjudged(f, status):
    pin = jl.arguments(jax.random.key(0), np.float32(3))
    assert only("grad", f, pinned=[pin], examples=0).status == status
