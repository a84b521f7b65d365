"""When a jump or a pole excuses an entry. The runs with other roundings, and the reference's moves, are made up."""

from types import SimpleNamespace

import numpy as np
import pytest

from jaxlaws._core.traits import Traits, narrowest
from jaxlaws._numerics.entries import Sensitivity
from jaxlaws._oracle import budget
from jaxlaws._oracle.compare import Pair
from jaxlaws._oracle.exemptions import apply_exemptions
from jaxlaws._oracle.jumps import JUMP_EXEMPTIONS

pytestmark = pytest.mark.fast


def column(values):
    return np.array(values, float)[:, None]


def budget_of(got, expected, ray, x=1):
    call = SimpleNamespace(arrays=[np.array([x], "float32")])
    example = SimpleNamespace(call=call, program=SimpleNamespace(traits=Traits(accumulates=False)))
    pair = Pair("", np.array([got], "float32"), np.array([expected], float))
    return budget.ErrorBudget(example, 0, pair, narrowest([np.float32]), Sensitivity(pair.expected, ray))


# What the function gave, the reference's answer, the function's other runs, the reference's nearby answers, and x.
EXCUSED = {
    "the other side": (7.5, 1.5, [7.5, 1.5], [7.5, 1.5], 1),
    "the other side, rounded": (7.500001, 1.5, [7.5, 1.5], [7.5, 1.5], 1),
    "a large other side, rounded": (7000.501, 1.5, [7000.5, 1.5], [7000.5, 1.5], 1),
    "NaN on the other side": (np.nan, 1.5, [np.nan, 1.5], [np.nan, 1.5], 1),
    "infinity on the other side": (np.inf, 1.5, [np.inf, 1.5], [np.inf, 1.5], 1),
    "beside a zero, which cannot be moved": (7.5, 1.5, [7.5, 1.5], [1.5], 0),
    "a count that rounding shakes": (12, 10, [11, 13, 14], [9, 10], 1),
    "a count that the reference moves less": (30, 10, [30, 10], [10, 10 + 2], 1),
}
NOT_EXCUSED = {
    "a third value": (4.5, 1.5, [7.5, 1.5], [7.5, 1.5], 1),
    "a large other side, but off": (7000.6, 1.5, [7000.5, 1.5], [7000.5, 1.5], 1),
    "a small other side, but off": (0.01, 1.5, [0.0101, 1.5], [0.0101, 1.5], 1),
    "a jump that the reference lacks": (7.5, 1.5, [7.5, 1.5], [1.5], 1),
    "that beside a zero, where the reference does move": (7.5, 1.5, [7.5, 1.5], [1.5 + 1e-9], 0),
    "a third count between two sides": (12, 10, [10, 14], [10, 14], 1),
    "a fraction among counts": (12.5, 10, [11, 13, 14], [9, 10], 1),
    "a count that the reference never moves": (12, 10, [11, 13, 14], [10], 1),
}


@pytest.mark.parametrize("name", EXCUSED | NOT_EXCUSED)
def test_a_jump(name, monkeypatch):
    got, expected, runs, moved, x = (EXCUSED | NOT_EXCUSED)[name]
    monkeypatch.setattr(budget, "stochastic_runs", lambda example, eps, as_traced: [column(runs)])
    off, _ = apply_exemptions(JUMP_EXEMPTIONS, budget_of(got, expected, lambda k: column(moved), x), np.array([True]))
    assert off.tolist() == [name not in EXCUSED]


@pytest.mark.parametrize(("got", "is_excused"), [(1e9, True), (11, True), (9, False)])
def test_at_a_pole_a_result_may_be_a_sixteenth_of_the_answer_three_roundings_away(got, is_excused):
    assert budget.is_at_a_pole(budget_of(got, 1e5, lambda k: column([480 / k])), np.array([True])).tolist() == [
        is_excused
    ]


@pytest.mark.parametrize(("got", "is_only_nan"), [([np.nan] * 2, True), ([np.nan, 1.0], False), ([1, 2], False)])
def test_a_leaf_that_is_only_nan(got, is_only_nan):
    assert Pair("", np.array(got), np.array(got)).is_only_nan == is_only_nan
