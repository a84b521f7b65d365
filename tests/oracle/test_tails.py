"""Errors that the allowance lets through, and that warn: in a tail, and as a bias in 16 bits."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxlaws as jl
from tests.specimens import functions as specimens
from tests.support import at, only

lossy = specimens.with_slope(jnp.expm1, lambda x, t: t * (jnp.expm1(x) + 1))


@pytest.mark.parametrize(("floor", "status"), [(1e-9, "warned"), (0, "passed")])
def test_a_tail(floor, status):
    found = at("reference", lambda x: jnp.exp(x) + floor, [-25, 1], reference=np.exp)
    assert found.status == status


@pytest.mark.parametrize(("f", "status"), [(jnp.expm1, "warned"), (jnp.exp, "passed")])
def test_a_slope_that_is_lost_in_a_tail(f, status):
    assert at("grad", lossy if f is jnp.expm1 else f, [-20, 1]).status == status


@pytest.mark.parametrize(("factor", "status"), [(0.985, "warned"), (1, "passed")])
def test_a_bias_in_16_bits(factor, status):
    def f(x):
        return (factor * jnp.sin(x.astype("float32"))).astype(x.dtype)

    assert (
        only("reference", f, jl.arrays("n", "bfloat16", min_value=-1, max_value=1), reference=np.sin).status == status
    )


def test_an_entry_that_may_have_been_flushed_on_its_way_is_no_tail():
    def status(x):
        return at("reference", lambda x: jnp.exp(x) * jnp.array([1.5, 1]), [x, 1], reference=np.exp).status

    assert (status(-60), status(-70)) == ("warned", "passed")


def test_a_small_entry_of_a_transform_is_no_tail():
    def status(transform):
        def f(x):
            return transform(jnp.exp(x)) * jnp.array([1.5, 1])

        return at("reference", f, [-25, 1], reference=np.exp).status

    assert (status(jnp.copy), status(lambda y: jnp.fft.fft(y[:, None]).real[:, 0])) == ("warned", "passed")


@pytest.mark.parametrize(("gap", "status"), [(1e-3, "warned"), (5e-5, "passed")])
def test_an_entry_that_its_inputs_do_not_determine_is_no_tail(gap, status):
    found = at("reference", lambda x: (x - 1) * jnp.array([1.02, 1]), [1 + gap, 100], reference=lambda x: x - 1)
    assert found.status == status


def scaled(factors):
    return lambda x: (x.astype("float32") * np.resize(factors, x.shape).astype("float32")).astype(x.dtype)


@pytest.mark.parametrize(
    ("factors", "count", "words"),
    [
        ([0.982], 30, "too low"),
        ([1.018], 30, "too high"),
        ([1.018], 20, ""),
        ([1.018, 1.018, 1.018, 0.982], 32, ""),
        ([1.005], 30, ""),
    ],
)
def test_a_bias_needs_many_entries_on_one_side(factors, count, words):
    found = at("reference", scaled(factors), 1 + np.arange(count) / 32, dtype="bfloat16", reference=np.copy)
    assert (found.status, words in found.message) == ("warned" if words else "passed", True), found.message


def test_a_bias_shows_over_several_short_examples():
    vectors = jl.arrays("3", "bfloat16", min_value=1, max_value=2)
    assert only("reference", scaled([1.018]), vectors, reference=np.copy).status == "warned"


def test_integers_beside_16_bits_have_no_bias():
    def f(x):
        return x, jnp.argsort(x)

    assert at("reference", f, [2, 1], dtype="bfloat16", reference=lambda x: (x, np.argsort(x))).status == "passed"


def test_zeros_and_infinities_have_no_bias():
    values = [0, np.inf, *(1 + np.arange(30) / 32)]
    assert "too high" in at("reference", scaled([1.018]), values, dtype="bfloat16", reference=np.copy).message


@pytest.mark.parametrize(("x", "status"), [(-60, "warned"), (-80, "passed")])
def test_a_slope_that_may_have_been_flushed_on_its_way_is_no_tail(x, status):
    underflows = specimens.with_slope(jnp.exp, lambda x, t: t * jnp.sqrt(jnp.exp(2 * x)))
    assert at("grad", underflows, [x, 1]).status == status


def test_a_slope_that_is_a_difference_of_large_terms_is_no_tail():
    def status(total):
        return at("grad", lambda x: total(lossy(x)), [-20, 1]).status

    assert status(lambda y: y[0] + y[1]) != status(jnp.sum) == "passed"


def test_an_overflow_in_16_bits_has_no_bias():
    values = [65000, *(1 + np.arange(30) / 32)]
    found = at("reference", scaled([1.002]), values, dtype="float16", reference=np.copy)
    assert "too high" in found.message


def test_the_curvature_of_a_softmax_may_be_lost_beside_one():
    assert at("grad2", lambda x: jnp.exp(x) / jnp.exp(x).sum(), [-6, -20]).status == "passed"


def plain_sigmoid(x):
    return 1 / (1 + jnp.exp(-x))


@pytest.mark.parametrize(
    ("slope", "status"),
    [
        (lambda x: (jnp.tanh(x / 2) + 1) / 2, "passed"),  # which is lost itself, at -20
        (jax.lax.logistic, "warned"),  # its own slope is s * (1 - s)
        (plain_sigmoid, "passed"),
    ],
)
def test_a_curvature_that_is_lost_beside_a_right_slope_warns(slope, status):
    softplus = specimens.with_slope(jax.nn.softplus, lambda x, t: t * slope(x))
    assert at("grad2", softplus, [20, -20, 1]).status == status
