"""Warnings for errors that the allowance lets through: in a small entry beside large ones, and a bias in 16 bits."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._arrays.pytrees import is_inexact
from .._core.example import Example
from .._core.observation import HELD, Observation, soften
from .._core.traits import narrowest
from .._diagnosis.causes import blame_lost_digits
from .._numerics import thresholds
from .._numerics.entries import is_far, real_or_complex
from .._reports.report import Status
from .answers import leaves_of
from .budget import ErrorBudget, largest_input, long_sum_factor


def judge_tail(budget: ErrorBudget) -> Observation:
    """An entry that is wrong in relative terms, although its own conditioning is good."""
    example, pair = budget.example, budget.pair
    if not is_inexact(pair.got):
        return HELD
    allowed = thresholds.TAIL * pair.size
    off = is_far(real_or_complex(pair.got), pair.expected, allowed)
    off &= pair.size > budget.precision.tiny * thresholds.MAX_GAIN * largest_input(example)
    if not off.any() or (traits := example.program.traits).decomposes or traits.transforms or not traits.rounds:
        return HELD
    off &= ~pair.off(budget.allowed)  # the others have had an exemption of their own
    moved = budget.sensitivity.movement  # an answer that does not move at all is the reference's own rounding
    off &= (moved > 0) & (moved * budget.precision.multiple * long_sum_factor(example, budget.precision) < allowed)
    if not off.any():
        return HELD
    seen = soften(pair.failure(off, 0), "; small beside the largest entry, but it could have all its digits")
    return replace(seen, fault=("tail", *seen.fault), clue=budget.clue(blame_lost_digits, off))


def judge_bias(budget: ErrorBudget) -> Observation:
    """Rounding errors average out over many entries, and a wrong constant does not."""
    example, limit = budget.example, thresholds.BIAS * budget.precision.eps
    own = _relative_errors(example, budget.leaf)
    if not own or abs(np.median(list(own.values()))) < limit:
        return HELD
    kin = [each for each in example.context.examples if each.call.signature == example.call.signature]
    errors, used = own, []
    for other in kin:
        if len(errors) < 2 * thresholds.BIAS_ENTRIES:
            errors = _relative_errors(other, budget.leaf) | errors
            used.append(other)
    middle, all_errors = np.median(list(errors.values())), np.array(list(errors.values()))
    is_negligible = len(errors) < thresholds.BIAS_ENTRIES or abs(middle) < limit
    if is_negligible or (all_errors * middle > 0).mean() < thresholds.BIASED:
        return HELD
    example.note_companions(used)
    way = "high" if middle > 0 else "low"
    bias = f"the result{budget.pair.path} is typically {abs(middle):.1%} too {way} in size, over {len(errors)} entries"
    return Observation(Status.WARNED, f"{bias}; rounding to {budget.pair.got.dtype} would average out", ("bias",))


def _relative_errors(example: Example, leaf: int) -> dict[float, float]:
    """By the right answer, so that equal entries count once."""
    got, expected = (leaves_of(example, partial(getattr, example, side)) for side in ("result", "expected"))
    if not (got and expected and is_inexact(got[leaf])) or "c" in (got[leaf].dtype.kind, expected[leaf].dtype.kind):
        return {}
    ours, right = real_or_complex(got[leaf]), real_or_complex(expected[leaf])
    is_normal = np.isfinite(ours) & np.isfinite(right) & (np.abs(right) > narrowest([got[leaf].dtype]).tiny)
    return dict(zip(right[is_normal], ours[is_normal] / right[is_normal] - 1, strict=True))
