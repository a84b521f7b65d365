"""The pass-or-fail rules at their thresholds, each on one pinned input."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxlaws as jl
from jaxlaws._differences import Differences
from jaxlaws._laws.choosing import covering, size_of
from jaxlaws._verdict import neighbours, nudges
from tests.specimens.functions import is_traced
from tests.support import VECTORS, at, cases_of, only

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
        (when_traced(lambda y: y + 5e-8, lambda x: (x + 1) - 1), [2.0**-20], {}, "passed"),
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


def near(function, *x, eps=2.0**-52):
    return Differences(lambda v: np.atleast_1d(function(v)), np.array(x, float), eps)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
class TestDifferences:
    @pytest.mark.parametrize(
        ("function", "x", "slope"),
        [(np.exp, 1, np.e), (np.log, 1e-4, 1e4), (np.cos, 0, 0), (lambda x: 3 * x + 0 * np.sqrt(x), 0, 3)],
    )
    def test_a_slope_is_known_to_within_its_doubt(self, function, x, slope):
        found = near(function, x).slope(np.ones(1))
        assert abs(found.value - slope) <= found.doubt <= 1e-4 * (1 + slope)

    def test_one_step_alone_says_nothing(self):
        lonely = near(lambda x: np.where((x == 0) | (x > 5e-3), x, np.nan), 0)
        assert lonely.slope(np.ones(1)).doubt == np.inf

    def test_a_kink_leaves_the_doubt_between_its_sides(self):
        found = near(lambda x: np.maximum(x, 3 * x), 0).slope(np.ones(1))
        assert (found.value, found.doubt) == pytest.approx((2, 2))

    @pytest.mark.parametrize(
        ("function", "x", "claimed", "is_refuted"),
        [
            (np.exp, [0], 1.001, True),
            (np.exp, [0], 1.00005, False),
            (lambda x: 1000 * x, [0], 1000.05, False),
            (lambda x: 1000 * x, [0], 1001, True),
            (np.abs, [0], 5, False),
            (np.log, [1e-30], 1e30, False),
            (lambda x: x * np.log(x), [1e-30], -68, False),
            (lambda x: np.where(abs(x) < 1e-6, 0, x), [0], 0, False),
            (lambda x: np.where(abs(x) < 1e-6, 0, x), [0], -5, False),
            (lambda x: (x + 1e12) - 1e12, [0], 1, False),
            (np.median, [1, 1, 1], 5, False),
            (np.mean, [1, 1, 1], 5, True),
            (lambda x: np.sqrt(-x * x), [0], 5, False),
        ],
    )
    def test_what_is_refuted(self, function, x, claimed, is_refuted):
        around, claim = near(function, *x), np.array([claimed])
        assert around.refutes(around.slope(np.eye(len(x))[0]), claim, np.zeros(1)).tolist() == [is_refuted]

    def test_float32_refutes_gross_errors(self):
        around = near(lambda x: np.sin(x.astype("f4")).astype(float), 0, eps=EPS)
        slope = around.slope(np.ones(1))
        assert [around.refutes(slope, np.array([claim]), np.zeros(1))[0] for claim in (1.0001, 2)] == [False, True]

    def test_one_central_difference_confirms(self):
        claims = np.array([300.02, 300.04, np.inf, 1e-10, 1e-6])
        around = near(lambda x: np.array([300, 300, np.inf, 0, 0]) * x, 0.001)
        assert around.confirms(np.ones(1), claims).tolist() == [True, False, False, True, False]

    @pytest.mark.parametrize(
        ("function", "x", "is_smooth", "is_steep"),
        [
            (lambda x: x @ x, [0, 0], True, False),
            (lambda x: 1e4 * np.sin(x), [1, np.nan], False, False),
            (lambda x: 1e4 * np.sin(x[0]), [1, np.nan], True, False),
            (np.sum, [1e9, 1e9], True, False),
            (np.zeros_like, [1], True, False),
            (np.linalg.norm, [0, 0], False, False),
            (np.median, [1, 1, 1], False, False),
            (lambda x: abs(x[0]) + x[1], [0, 1e6], False, False),
            (lambda x: x[0] + 0 * np.sqrt(x[0]), [0], False, False),
            (lambda x: x[0] + 0 * np.sqrt(x[1]), [0, 0], False, False),
            (np.sqrt, [0], False, True),
            (np.floor, [1], False, True),
            (lambda x: np.sqrt(-x * x), [0], False, True),
        ],
    )
    def test_the_shape_of_a_point(self, function, x, is_smooth, is_steep):
        assert (near(function, *x).is_smooth([0]), near(function, *x).is_steep()) == (is_smooth, is_steep)


def test_which_examples_a_costly_law_takes():
    pinned = [jl.arguments(np.zeros(201, "f4"), 0)]
    seen = cases_of(lambda x, n: x, VECTORS, jl.pooled(range(4)), pinned=pinned)
    sizes = {len(case.args[0]): size_of(case) for case in seen}
    assert [sizes[n] for n in (0, 1, 8, 201)] == ["empty", "one", "even", "long"]
    chosen = covering("small", "empty", variants=3, each=2)(seen)
    assert [size_of(case) for case in chosen] == ["long", "empty", *["small"] * 6]
    assert len({case.args[1] for case in chosen[2:]}) == 3
    assert {case.args[1] for case in covering("even", variants=9, where=lambda c: c.args[1] > 1)(seen)[1:]} == {2, 3}
