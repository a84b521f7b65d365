"""Distances between entries, and what counts as a pole."""

import numpy as np
import pytest

from jaxlaws._numerics.entries import Sensitivity, all_alike, is_far

pytestmark = pytest.mark.fast


def test_only_finite_entries_are_far():
    assert is_far([1, 1, np.nan, 1], [3, 2, 9, np.inf], 1).tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    ("got", "expected", "is_alike"),
    [
        (np.inf, np.inf, True),
        (np.nan, np.nan, True),
        (100.9, 100, True),
        (101.1, 100, False),
        (np.nan, 1, False),
        (-np.inf, np.inf, False),
    ],
)
def test_what_is_alike(got, expected, is_alike):
    assert all_alike(np.array([got, 1]), np.array([expected, 1]), 0.01) == is_alike


@pytest.mark.parametrize(
    ("heights", "pole"),
    [
        ([1000, 60, 30, 20], 20),  # 1 / x
        ([100, 90, 82, 75], np.inf),  # steep, but it keeps its digits
        ([100, 70, 40, 10], np.inf),  # a straight line on its way to zero
        ([100, 10, 10, 10], np.inf),  # a jump
        ([100, 30, 10, 0], np.inf),
    ],
)
def test_a_pole_collapses_and_then_flattens(heights, pole):
    rows = np.array(heights, float).reshape(-1, 1, 1)
    assert Sensitivity(rows[0, 0], rows.__getitem__).pole_height == pole
