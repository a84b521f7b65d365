"""Exemptions where rounding decides on which side of a jump the result falls, as in `floor(x / 0.7)`.

They rest on stochastic arithmetic (Vignes's CESTAC method): the program is run many times with a random error wherever
it rounds. If those runs fall on both sides, no implementation can be held to one. A comparison of exact operands comes
out the same in every run, so it gets no exemption.
"""

import numpy as np

from .._arrays.pytrees import is_inexact, on_host
from .._numerics import thresholds
from .._numerics.entries import distance, is_near, real_or_complex
from .budget import ErrorBudget
from .exemptions import Exemptions, Mask


def _is_other_side(budget: ErrorBudget, off: Mask) -> Mask:
    """Some runs give the result and others the answer, and the answer itself jumps to the result nearby."""
    pair, runs = budget.pair, budget.runs
    if runs is None:
        return _is_within_a_jump(budget)
    is_either_side = _gives(budget, runs, pair.got).any(axis=0) & _gives_the_answer(budget, runs).any(axis=0)
    is_unseen = _hides_its_jumps(budget)
    if budget.as_traced or not (off & is_either_side & ~is_unseen).any():
        return np.asarray(is_either_side)
    answer_jumps = budget.sensitivity.reaches(real_or_complex(pair.got))
    return is_either_side & (is_unseen | answer_jumps | (_is_count(budget, runs) & _is_within_a_jump(budget)))


def _is_sum_of_jumps(budget: ErrorBudget, off: Mask) -> Mask:
    """Many terms each sit on a jump, as in a histogram. The runs scatter, and need not hit this very result."""
    runs = budget.runs
    if runs is None:
        return np.zeros_like(off)
    is_sum = _is_count(budget, runs) | (_is_within_a_jump(budget) & budget.example.program.traits.accumulates)
    answer_moves = _hides_its_jumps(budget) | (budget.sensitivity.movement > 0)
    return _scatters_as_far(budget, runs) & ~_has_two_values(budget, runs) & is_sum & answer_moves


def _is_zero_between_signs(budget: ErrorBudget, off: Mask) -> Mask:
    """A sign has a third value, at its jump. Rounded operands can land on it, where a random error never does."""
    got, expected = real_or_complex(budget.pair.got), real_or_complex(budget.pair.expected)
    suspects = off & ((got == 0) | (expected == 0)) & (np.abs(got + expected) == 1)
    if not suspects.any() or budget.runs is None:
        return np.zeros_like(off)
    is_same, is_opposite = (_gives(budget, budget.runs, way * (got + expected)) for way in (1, -1))
    return np.asarray(suspects & is_same.any(axis=0) & (is_opposite & ~is_same).any(axis=0))


JUMP_EXEMPTIONS: Exemptions[ErrorBudget] = {
    "jump": _is_other_side,
    "many_jumps": _is_sum_of_jumps,
    "zero_between_signs": _is_zero_between_signs,
}


def _is_within_a_jump(budget: ErrorBudget) -> Mask:
    """Whether conditioning would cover the result, if the answer's jumps counted as movement."""
    return ~budget.pair.off(budget.with_movement(budget.sensitivity.movement))


def _hides_its_jumps(budget: ErrorBudget) -> Mask:
    """Where nudged inputs cannot show a jump of the answer. A zero cannot be nudged, so beside one none shows."""
    has_zero = any(is_inexact(x) and not np.all(on_host(x)) for x in budget.example.call.arrays)
    return np.asarray(budget.sensitivity.leaves_range | (has_zero & (budget.sensitivity.movement == 0)))


def _scatters_as_far(budget: ErrorBudget, runs: np.ndarray) -> Mask:
    gap = distance(budget.pair.got, budget.pair.expected)
    return np.asarray((gap > 0) & (distance(runs, runs[0]).max(axis=0) >= gap / thresholds.OWN_ERROR_MARGIN))


def _is_count(budget: ErrorBudget, runs: np.ndarray) -> Mask:
    got = real_or_complex(budget.pair.got)
    return np.asarray((runs == np.round(runs)).all(axis=0) & (got == np.round(got)))


def _has_two_values(budget: ErrorBudget, runs: np.ndarray) -> Mask:
    """Whether each run gives either the answer or one other value."""
    farthest = np.take_along_axis(runs, distance(runs, budget.pair.expected).argmax(axis=0)[None], axis=0)[0]
    is_answer = _gives_the_answer(budget, runs)
    return np.asarray(is_answer.any(axis=0) & (is_answer | _gives(budget, runs, farthest)).all(axis=0))


def _gives(budget: ErrorBudget, runs: np.ndarray, side: np.ndarray) -> Mask:
    """By run. The other side may be far larger than the answer, so it gets rounding by the result's size."""
    rounding = budget.precision.multiple * budget.precision.eps * distance(budget.pair.got, np.zeros(()))
    return _is_like(runs, real_or_complex(side), budget.allowed + rounding)


def _gives_the_answer(budget: ErrorBudget, runs: np.ndarray) -> Mask:
    return _is_like(runs, real_or_complex(budget.pair.expected), budget.allowed)


def _is_like(values: np.ndarray, wanted: np.ndarray, allowed: np.ndarray) -> Mask:
    return np.asarray(is_near(values, wanted, allowed) | (values == wanted) | (np.isnan(values) & np.isnan(wanted)))
