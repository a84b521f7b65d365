"""The pass-or-fail rules at their thresholds, each on one pinned input."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxlaws as jl
from jaxlaws._oracle.nudging import neighbours, nudges, nudges_by_norm
from tests.specimens.functions import is_traced
from tests.support import at, only

pytestmark = pytest.mark.fast

EPS = 2.0**-23


@pytest.mark.parametrize(
    ("f", "reference", "x", "status"),
    [
        # Moving entries is allowed 16 eps of the entry and 16 of the largest.
        (lambda x: x, lambda x: x * (1 + 30 * EPS), [3], "passed"),
        (lambda x: x, lambda x: x * (1 + 36 * EPS), [3], "failed"),
        # Arithmetic gets 16 times the reference's movement too, which is 3 to 6 eps for a cube.
        (lambda x: x**3, lambda x: x**3 * (1 + 75 * EPS), [3], "passed"),
        (lambda x: x**3, lambda x: x**3 * (1 + 140 * EPS), [3], "failed"),
        # A sum of 256 entries gets five times as much, and a product by entry does not.
        (jnp.sum, lambda x: x.sum() * (1 + 220 * EPS), [1] * 256, "passed"),
        (jnp.sum, lambda x: x.sum() * (1 + 300 * EPS), [1] * 256, "failed"),
        (lambda x: 2 * x, lambda x: 2 * x * (1 + 220 * EPS), [1] * 256, "failed"),
        # An intermediate result that is flushed to zero.
        (lambda x: jnp.exp(-x) * x, lambda x: np.exp(-x) * x, [88], "passed"),
        (lambda x: 0 * x, lambda x: 1e-35 + 0 * x, [88], "warned"),
        # Infinity one rounding away from a pole, and far from any.
        (lambda x: 1 / (x * 0.1 - 0.1), lambda x: 1 / (x * 0.1 - 0.1 + 1e-9), [1], "passed"),
        (lambda x: 1 / (x - 1), lambda x: 1 / (x - 0.9), [1], "failed"),
        # NaN from the reference's own order of summing.
        (lambda x: 0 * x.sum(), lambda x: 0 / (x[0] + x[1]), [1, -1], "passed"),
        (lambda x: 0 * x[0], lambda x: 0 / (x[0] + x[1]), [1, -1], "failed"),
        (lambda x: 0 * x.sum(), lambda x: np.nan * x.sum(), [1, -1], "failed"),
        # The reference's own rounding.
        (jnp.expm1, lambda x: np.exp(x) - 1, [1e-12], "passed"),
        # Right in float64, up to 16 of its eps.
        (lambda x: (x + 1) - 1, lambda x: x, [1e-17], "warned"),
        (lambda x: (x + 1) - 1, lambda x: x + 1e-14, [1e-17], "failed"),
        (lambda x: (x[1] + x[0]) - x[0], lambda x: x[1], [1e6, 1e-12], "warned"),
    ],
)
def test_values(f, reference, x, status):
    assert at("reference", f, x, reference=reference).status == status


def test_integers_round_on_their_way_to_a_float_but_not_to_an_integer():
    big = [jl.arguments(np.array([2**24 + 1], "int32"), np.ones(1, "float32"))]
    assert only("reference", lambda i, x: jnp.sin(i), reference=lambda i, x: np.sin(i), pinned=big).status == "passed"
    assert only("reference", lambda i, x: (i * x).astype(int), reference=lambda i, x: i, pinned=big).status == "warned"


@pytest.mark.parametrize(("shift", "status"), [(0, "passed"), (0.5, "failed")])
def test_a_python_float_rounds_too(shift, status):
    pinned = [jl.arguments(np.zeros(1, "float32"), 10000.3)]
    found = only("reference", lambda x, a: jnp.sin(x + a) + shift, reference=lambda x, a: np.sin(x + a), pinned=pinned)
    assert found.status == status


def test_inputs_are_nudged_up_out_down_and_in():
    moved = [each.tolist() for (each,) in nudges([np.array([2.0, -2.0, 0])], 0.25)]
    assert moved[:4] == [[2.5, -1.5, 0], [2.5, -2.5, 0], [1.5, -2.5, 0], [1.5, -1.5, 0]]


def test_a_matrix_is_nudged_by_its_largest_entry_and_stays_symmetric():
    given = [np.diag([1000.0, 0]), np.full((2, 3), 1000.0), np.ones(2), np.eye(2, dtype=int)]
    for square, oblong, *others in nudges_by_norm(given, 1e-3):
        assert square[0, 1] == square[1, 0] != 0
        assert 0.01 < np.abs(square - given[0]).max() <= 2 and np.abs(oblong - 1000).max() <= 1
        assert all(map(np.array_equal, others, given[2:]))


def test_neighbours_begin_with_the_input_and_stay_near_it():
    first, *others = (np.abs(each - 1).max() for (each,) in neighbours([np.ones(50)], EPS))
    assert first == 0 < min(others) < max(others) <= 2**-5


def test_an_equation_that_is_not_about_the_result_gets_rounding_alone():
    @jl.law
    def own(case):
        yield jl.equal(np.float32(1.001), np.float32(1), "mine")

    assert at(own, jnp.sin, [1e6]).message.startswith("mine: got 1.001, expected 1 ")


def test_a_tolerance_may_be_a_function_of_the_arguments():
    statuses = [at("reference", lambda x: x + 1, [x], reference=lambda x: x, tolerance=abs).status for x in (2, 0.5)]
    assert statuses == ["passed", "failed"]


def when_traced(change, f):
    return lambda x: change(f(x)) if is_traced(x) else f(x)


@pytest.mark.parametrize(
    ("f", "x", "options", "status"),
    [
        (when_traced(lambda y: y * (1 + 40 * EPS), lambda x: 2 * x), [3], {}, "passed"),
        (when_traced(lambda y: y * 1.0001, lambda x: 2 * x), [3], {}, "failed"),
        (when_traced(lambda y: y * 1.003, lambda x: 2 * x), [3], {"tolerance": 0.003}, "passed"),
        (when_traced(lambda y: y * 1.005, lambda x: 2 * x), [3], {"tolerance": 0.003}, "failed"),
        (when_traced(lambda y: y + 5e-8 * (y.dtype == "float32"), lambda x: (x + 1) - 1), [2.0**-20], {}, "passed"),
        (when_traced(lambda y: y + 5e-8, lambda x: (x + 1) - 1), [2.0**-20], {}, "failed"),
        (when_traced(lambda y: y + 2e-6, lambda x: (x + 1) - 1), [2.0**-20], {}, "failed"),
        (lambda x: x if is_traced(x) else jnp.log(jnp.exp(x)), [100], {}, "passed"),
        (lambda x: x if is_traced(x) else jnp.log(-x), [100], {}, "failed"),
        (lambda x: jnp.sqrt(x - (1 + EPS * is_traced(x))), [1], {}, "passed"),
        (when_traced(jnp.negative, lambda x: 2 * x), [3], {"observe": abs}, "passed"),
        (when_traced(lambda y: y[None], lambda x: 2 * x), [3], {}, "failed"),
    ],
)
def test_transformed_values(f, x, options, status):
    assert at("jit", f, x, **options).status == status
