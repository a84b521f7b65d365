"""Another way to compute the result, such as jit, may be as far from the eager result as that is from the truth."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from .._arrays.pytrees import Tree
from .._core.example import Example
from .._core.observation import HELD, Observation, with_exemptions
from .._numerics import thresholds
from .._numerics.entries import Precision, distance, real_or_complex
from .answers import leaves_of, sensitivities
from .budget import ROUNDING_EXEMPTIONS, ErrorBudget, is_at_a_pole
from .compare import Pair
from .exemptions import Exemptions, Mask, apply_exemptions
from .jumps import JUMP_EXEMPTIONS
from .nudging import all_nudges, neighbours


def judge_against_eager(example: Example, pairs: Sequence[Pair], precision: Precision, prefix: str) -> Observation:
    program, arrays = example.program, example.call.arrays
    # The compiler may skip a cast to 16 bits, and float64 would draw other random numbers.
    as_traced = program.traits.precision.eps > precision.eps or program.traits.is_random

    def moves(eps: float) -> Iterator[Callable[[], Tree]]:
        if program.traits.rounds or as_traced:
            decomposes = program.traits.decomposes
            yield from (partial(program.eager, near) for near in all_nudges(arrays, eps, decomposes=decomposes))

    eager, used = leaves_of(example, lambda: example.result) or [], []
    for leaf, sensitivity in enumerate(sensitivities(example, moves, precision.eps, eager)):
        pair = pairs[leaf]
        tolerance = example.context.fixed_tolerance * (1 + pair.size)
        budget = ErrorBudget(example, leaf, pair, precision, sensitivity, tolerance, as_traced)
        off, names = apply_exemptions(EAGER_EXEMPTIONS, budget, pair.off(budget.rounding))
        if off.any():
            return pair.failure(off, budget.allowed, prefix)
        used += names
    return with_exemptions(HELD, used)


def _is_within_eager_error(budget: ErrorBudget, off: Mask) -> Mask:
    """The eager run's distance from float64 is measured at neighbours too, since here it may be right by luck."""
    example, leaf, spared = budget.example, budget.leaf, np.zeros_like(off)
    for arrays in neighbours(example.call.arrays, budget.precision.eps):
        rough = leaves_of(example, partial(example.program.eager, arrays))
        exact = leaves_of(example, partial(example.program.in_float64, arrays))
        if rough and exact:
            overflowed = np.isfinite(real_or_complex(exact[leaf])) & ~np.isfinite(budget.sensitivity.centre)
            own_error = thresholds.OWN_ERROR_MARGIN * distance(rough[leaf], exact[leaf])
            spared = spared | overflowed | ~budget.pair.off(budget.allowed + own_error)
        if spared[off].all():
            break
    return spared


def _is_within_rounding_noise(budget: ErrorBudget, off: Mask) -> Mask:
    """The eager run can be exact all around, as x / |x| is, while other roundings scatter.

    The scatter is the width of the tightest half of the runs. One side of a jump holds half, so a jump does not count.
    """
    if budget.runs is None:
        return np.zeros_like(off)
    ordered, half = np.sort(budget.runs.real, axis=0), len(budget.runs) // 2
    scatter = distance(ordered[half - 1 :], ordered[: len(ordered) - half + 1]).min(axis=0)
    return ~budget.pair.off(budget.allowed + thresholds.OWN_ERROR_MARGIN * scatter)


EAGER_EXEMPTIONS: Exemptions[ErrorBudget] = {
    **ROUNDING_EXEMPTIONS,
    "edge_of_range": lambda budget, off: budget.sensitivity.leaves_range,
    "pole": is_at_a_pole,
    "own_error": _is_within_eager_error,
    "rounding_noise": _is_within_rounding_noise,
    **JUMP_EXEMPTIONS,
}
