"""Measures the rounding error of an equation's own two sides, by running its law again on inputs nearby."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from .._arrays.pytrees import Array, Tree, widen
from .._compat import compat
from .._core.example import Example
from .._core.observation import HELD, Equation, Observation, with_exemptions
from .._core.traits import FLOAT64
from .._numerics import thresholds
from .._numerics.entries import Precision, Sensitivity, distance, is_far, real_or_complex
from .budget import ErrorBudget, is_at_a_pole
from .compare import Pair, align
from .exemptions import Exemptions, Mask, apply_exemptions
from .nudging import all_nudges, neighbours, nudges

Restate = Callable[[Example], Equation]  # the same equation of a law, on another example


@dataclass(frozen=True)
class Sides:
    """An equation's two sides at the example, leaf by leaf, and the means to get them at other inputs."""

    example: Example
    pairs: Sequence[Pair]
    precision: Precision
    restate: Restate | None
    view: Callable[[Tree], Tree]

    def at(self, arrays: Sequence[Array]) -> list[Pair] | None:
        """For other values of the traced arrays, which may be float64. None if the law gives no such sides there."""
        example = self.example
        is_wide = any(x.dtype != own.dtype for x, own in zip(arrays, example.call.arrays, strict=True))

        def siblings() -> list[Example]:
            return [_widen(other) if is_wide else other for other in example.siblings]

        moved = Example(example.context, example.call.with_arrays(example.call.restore_structure(arrays)), siblings)
        with compat.enable_x64() if is_wide else contextlib.nullcontext(), contextlib.suppress(Exception):
            if self.restate:
                equation = self.restate(moved)
                pairs = align(self.view(equation.got), self.view(equation.expected))
                return pairs if [x.got.shape for x in pairs] == [x.got.shape for x in self.pairs] else None
        return None

    @cached_property
    def is_repeatable(self) -> bool:
        """A law that varies by itself would seem to be all rounding noise."""
        again = self.at(self.example.call.arrays)
        return again is not None and not any(
            replace(one, expected=other.got).off(0).any() or replace(one, got=other.expected).off(0).any()
            for one, other in zip(self.pairs, again, strict=True)
        )

    @cached_property
    def nudged(self) -> Callable[[int], list[Sequence[Pair]]]:
        """The sides after moves of the inputs by so many eps."""

        def at_distance(roundings: int) -> list[Sequence[Pair]]:
            arrays, size = self.example.call.arrays, roundings * self.precision.eps
            decomposes = self.example.program.traits.decomposes
            return [self.at(near) or self.pairs for near in all_nudges(arrays, size, decomposes=decomposes)]

        return cache(at_distance)

    def budget(self, leaf: int, side: str) -> ErrorBudget:
        """With the conditioning of the side "got" or "expected"."""

        def ray(roundings: int) -> np.ndarray:
            return np.stack([real_or_complex(getattr(each[leaf], side)) for each in self.nudged(roundings)])

        pair = self.pairs[leaf]
        sensitivity = Sensitivity(real_or_complex(getattr(pair, side)), cache(ray))
        tolerance = self.example.context.fixed_tolerance * (1 + pair.size)
        return ErrorBudget(self.example, leaf, pair, self.precision, sensitivity, tolerance)


@dataclass(frozen=True)
class SideBudgets:
    """One leaf of an equation, with the budget of each side."""

    sides: Sides
    left: ErrorBudget
    right: ErrorBudget

    @cached_property
    def allowed(self) -> np.ndarray:
        return np.maximum(self.left.allowed, self.right.allowed)


def _widen(example: Example) -> Example:
    return example.with_arrays(list(map(widen, example.call.arrays)))


def judge_own_sides(sides: Sides, prefix: str) -> Observation:
    used = []
    for leaf, pair in enumerate(sides.pairs):
        budgets = SideBudgets(sides, sides.budget(leaf, "got"), sides.budget(leaf, "expected"))
        off = pair.off(budgets.left.rounding)
        if off.any() and not sides.is_repeatable:
            return pair.failure(off, budgets.left.rounding, prefix)
        off, names = apply_exemptions(EQUATION_EXEMPTIONS, budgets, off)
        if off.any():
            return pair.failure(off, budgets.allowed, prefix)
        used += names
    return with_exemptions(HELD, used)


def _for_either_side(test: Callable[[ErrorBudget, Mask], Mask]) -> Callable[[SideBudgets, Mask], Mask]:
    """Code that only compares and moves entries gets no such exemption."""

    def spares(budgets: SideBudgets, off: Mask) -> Mask:
        return (test(budgets.left, off) | test(budgets.right, off)) & budgets.sides.example.program.traits.rounds

    return spares


def _jumps_to_the_other_side(budget: ErrorBudget, off: Mask) -> Mask:
    pair, moved = budget.pair, budget.sensitivity
    other = np.where(moved.centre == pair.got, real_or_complex(pair.expected), real_or_complex(pair.got))
    return np.asarray(distance(moved.ray(1), other).min(axis=0) < distance(moved.centre, other) / thresholds.LONE)


def _is_within_own_error(budgets: SideBudgets, off: Mask) -> Mask:
    """The law holds in float64, and the expected side is seen to be this far from its float64 value, here or nearby."""
    sides, leaf, errors, holds = budgets.sides, budgets.left.leaf, [], []
    for arrays in neighbours(sides.example.call.arrays, sides.precision.eps):
        rough, exact = sides.at(arrays), sides.at(list(map(widen, arrays)))
        if rough and exact:
            errors.append(distance(rough[leaf].expected, exact[leaf].expected))
            holds.append(~exact[leaf].off(budgets.allowed))
    if not errors:
        return np.zeros_like(off)
    return holds[0] & ~budgets.left.pair.off(budgets.allowed + thresholds.OWN_ERROR_MARGIN * np.max(errors, axis=0))


EQUATION_EXEMPTIONS: Exemptions[SideBudgets] = {
    "conditioning": lambda budgets, off: ~budgets.left.pair.off(budgets.allowed),
    "edge_of_range": _for_either_side(lambda budget, off: budget.sensitivity.leaves_range),
    "pole": _for_either_side(is_at_a_pole),
    "jump": _for_either_side(_jumps_to_the_other_side),
    "own_error": _is_within_own_error,
}


def find_persistent_difference(sides: Sides, prefix: str) -> Observation | None:
    """A large difference that the two sides also show in float64, here and nearby, is neither rounding nor a tie."""
    example, pairs, traits = sides.example, sides.pairs, sides.example.program.traits
    allowed = [sides.budget(i, "got").rounding + thresholds.PLAIN_ERROR * x.largest for i, x in enumerate(pairs)]
    offs = [is_far(pair.got, pair.expected, each) for pair, each in zip(pairs, allowed, strict=True)]
    if sides.precision == FLOAT64 or traits.decomposes or traits.is_random or not any(off.any() for off in offs):
        return None
    wide = _widen(example)
    with compat.enable_x64():
        if wide.program.trace_error or wide.program.traits.precision != FLOAT64:
            return None
    *_, one, other = nudges(wide.call.arrays, sides.precision.eps / thresholds.LONE)
    for arrays in wide.call.arrays, one, other:
        if (exact := sides.at(arrays)) is None:
            return None
        for off, pair, there in zip(offs, pairs, exact, strict=True):
            off &= is_far(there.got, there.expected, distance(pair.got, pair.expected) / thresholds.STEADY_MARGIN)
    for pair, off, each in zip(pairs, offs, allowed, strict=True):
        if off.any():
            return pair.failure(off, each, prefix)
    return None
