"""What finite differences can and cannot say."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from jaxlaws._numerics.differences import Differences
from jaxlaws._numerics.thresholds import AGREEMENT
from jaxlaws._oracle.exemptions import apply_exemptions
from jaxlaws._oracle.slopes import SLOPE_EXEMPTIONS, Measurement

pytestmark = pytest.mark.fast

EPS = 2.0**-23


def near(function, *x, eps=2.0**-52):
    return Differences(lambda v: np.atleast_1d(function(v)), np.array(x, float), eps)


def refutes(around, direction, claimed):
    """By the exemptions that need nothing but the differences."""
    slope = around.slope(direction)
    measured = Measurement(SimpleNamespace(slopes=np.array([claimed])), np.arange(1), around, around, slope)
    exemptions = {name: SLOPE_EXEMPTIONS[name] for name in ("uncertain_slope", "another_step", "not_linear")}
    return apply_exemptions(exemptions, measured, measured.gap > AGREEMENT * abs(slope.value))[0].any()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
class TestDifferences:
    @pytest.mark.parametrize(
        ("function", "x", "slope"),
        [(np.exp, 1, np.e), (np.log, 1e-4, 1e4), (np.cos, 0, 0), (lambda x: 3 * x + 0 * np.sqrt(x), 0, 3)],
    )
    def test_a_slope_is_known_to_within_its_error_estimate(self, function, x, slope):
        found = near(function, x).slope(np.ones(1))
        assert abs(found.value - slope) <= found.error_estimate <= 1e-4 * (1 + slope)

    def test_one_step_alone_says_nothing(self):
        lonely = near(lambda x: np.where((x == 0) | (x > 5e-3), x, np.nan), 0)
        assert lonely.slope(np.ones(1)).error_estimate == np.inf

    def test_a_kink_leaves_the_slope_open_between_its_sides(self):
        found = near(lambda x: np.maximum(x, 3 * x), 0).slope(np.ones(1))
        assert (found.value, found.error_estimate) == pytest.approx((2, 2))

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
        around = near(function, *x)
        assert refutes(around, np.eye(len(x))[0], claimed) == is_refuted

    def test_float32_refutes_gross_errors(self):
        around = near(lambda x: np.sin(x.astype("f4")).astype(float), 0, eps=EPS)
        assert [refutes(around, np.ones(1), claim) for claim in (1.0001, 2)] == [False, True]

    def test_one_central_difference_confirms(self):
        claims = np.array([300.02, 300.04, np.inf, 1e-10, 1e-6])
        around = near(lambda x: np.array([300, 300, np.inf, 0, 0]) * x, 0.001)
        assert around.confirms(np.ones(1), claims)[0].tolist() == [True, False, False, True, False]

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

    @pytest.mark.parametrize(("function", "x", "exact"), [(np.exp, 1, np.e), (lambda x: 50 * x**2, 3, 100)])
    def test_a_curvature_is_known_to_within_its_error_estimate(self, function, x, exact):
        found, error_estimate = near(function, x).curvature(np.ones(1), np.array([2.0]))
        assert abs(found - 2 * exact) <= error_estimate <= 0.01 * exact

    @pytest.mark.parametrize("function", [np.abs, lambda x: 100 * x**2 * np.where(x > 0, 1, 1.02)])
    def test_there_is_no_curvature_where_its_sides_differ(self, function):
        assert near(function, 0).curvature(np.ones(1), np.ones(1)) is None

    def test_a_curvature_that_drowns_in_rounding_has_a_doubt_that_covers_it(self):
        found, error_estimate = near(lambda x: 1e9 + x**2, 0).curvature(np.ones(1), np.ones(1))
        assert error_estimate > max(2, abs(found - 2))

    def test_a_fine_step_has_the_size_of_its_entry_unless_that_is_zero(self):
        coarse = near(np.sin, 0, 1e-8, 5, np.inf)
        assert (coarse.scale.tolist(), replace(coarse, is_fine=True).scale.tolist()) == ([1, 1, 5, 0], [1, 1e-8, 5, 0])

    def test_a_slope_is_unresolved_only_where_it_is_small_and_not_zero(self):
        slopes = np.array([1, 1e-7, 0])
        assert near(lambda x: slopes * x, 0).confirms(np.ones(1), slopes)[1].tolist() == [False, True, False]

    def test_a_slope_tells_the_step_that_measured_it(self):
        around = near(np.exp, 0)
        found = around.slope(np.ones(1))
        (step,) = found.step
        assert found.value == ((np.exp(step) - 1) / step + (np.exp(-step) - 1) / -step) / 2

    def test_one_rounding_is_no_jump(self):
        assert [near(lambda x, jump=jump: 1 + jump * (x > 0), 0).is_steep() for jump in (2.0**-52, 1e-9)] == [
            False,
            True,
        ]
