"""Judges the equations that laws yield. An equation gets only the allowance of its own two sides.

Where one side is the eager result, its error is measured on the function. For any other equation the law is run again
on inputs nearby, which shows how far rounding moves each side.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import jax
import numpy as np

from .._arrays.pytrees import Array, Tree, widened
from .._compat import compat
from .._core.example import Example
from .._core.observation import HELD, ONLY_NAN, Equation, Observation, failed
from .._core.traits import FLOAT64
from .._numerics import thresholds
from .._numerics.entries import Precision, Sensitivity, distance, is_far, real_or_complex
from .allowances import ErrorBudget
from .answers import leaves_of, observed, sensitivities, stochastic_runs
from .compare import Misaligned, Pair, align, within, within_tolerance
from .nudging import neighbours, nudges, nudges_by_norm
from .padding import mark_padding
from .values import nothing_in, precision_of

Restate = Callable[[Example], Equation]  # the same equation of a law, on another example
SidesAt = Callable[[Sequence[Array]], list[Pair] | None]


def judge(example: Example, equation: Equation, restate: Restate | None = None) -> Observation:
    """Whether the two sides agree. Without `restate`, sides that are not the result get plain rounding alone."""
    prefix = f"{equation.what}: " if equation.what else ""
    try:
        pairs = align(equation.got, equation.expected)
    except Misaligned as error:
        return failed(f"{prefix}{error}", Misaligned)
    precision = precision_of(example, pairs)
    is_about_result = example.has_result and any(_is_result(example, x) for x in (equation.expected, equation.got))
    if is_about_result:
        pairs = mark_padding(example, pairs)
    if equation.tolerance is not None:
        seen = within_tolerance(pairs, equation.tolerance, prefix)
    else:
        seen = within(pairs, [pair.rounding(precision) for pair in pairs], prefix)
    if seen == HELD:
        filled = [pair for pair in pairs if pair.got.size]
        return ONLY_NAN if filled and all(pair.is_only_nan for pair in filled) and example.is_void else HELD
    if equation.tolerance is not None or example.error is not None:
        return seen

    view = partial(observed, example) if _aligns(example.result, equation.expected) else lambda side: side
    got = view(equation.got)
    pairs = align(got, view(equation.expected))
    if blank := nothing_in(example, got):
        return blank
    sides_at = partial(_sides_at, example, restate, view)
    if is_about_result:
        pairs = mark_padding(example, pairs)
        seen = _beyond_eager_error(example, pairs, precision, prefix)
    else:
        seen = _beyond_own_error(example, pairs, precision, prefix, sides_at)
    return _unless_it_persists(example, pairs, precision, prefix, sides_at) if seen == HELD else seen


def _aligns(one: Tree, other: Tree) -> bool:
    with contextlib.suppress(Misaligned):
        return bool(align(one, other))
    return False


def _is_result(example: Example, side: Tree) -> bool:
    """By identity, since other values can equal the result by chance, as zeros do."""
    own = [id(leaf) for leaf in jax.tree.leaves(example.result)]
    return _aligns(example.result, side) and [id(x) for x in jax.tree.leaves(side) if id(x) in own] == own


def _beyond_eager_error(example: Example, pairs: Sequence[Pair], precision: Precision, prefix: str) -> Observation:
    """Another way to compute the result may be as far from the eager one as that is from the truth."""
    program, arrays = example.program, example.call.arrays
    eager = leaves_of(example, lambda: example.result) or []
    # The compiler may skip a cast to 16 bits, and float64 would draw other random numbers.
    as_traced = program.traits.precision.eps > precision.eps or program.traits.is_random

    def moves(eps: float) -> Iterator[Callable[[], Tree]]:
        if program.traits.rounds or as_traced:
            by_norm = nudges_by_norm(arrays, eps) if program.traits.decomposes else ()
            yield from (partial(program.eager, near) for near in (*nudges(arrays, eps), *by_norm))

    for i, sensitivity in enumerate(sensitivities(example, moves, precision.eps, eager)):
        pair = pairs[i]
        tolerance = example.context.fixed_tolerance * (1 + pair.size)
        budget = ErrorBudget(example, i, pair, precision, sensitivity, tolerance, as_traced)
        if (off := pair.off(budget.allowed)).any():
            off &= ~sensitivity.leaves_range & ~budget.at_a_pole()
        for near in neighbours(arrays, precision.eps):  # at one input alone, the eager run may be right by luck
            if not off.any():
                break
            rough = leaves_of(example, partial(program.eager, near))
            if rough and (exact := leaves_of(example, partial(program.in_float64, near))):
                overflowed = np.isfinite(real_or_complex(exact[i])) & ~np.isfinite(real_or_complex(eager[i]))
                own_error = thresholds.OWN_ERROR_MARGIN * distance(rough[i], exact[i])
                off &= pair.off(budget.allowed + own_error) & ~overflowed
        if (
            off.any()
            and program.traits.rounds
            and (runs := stochastic_runs(example, precision.eps, as_traced=as_traced))
        ):
            # The eager run can be exact all around, as x / |x| is.
            off &= pair.off(budget.allowed + thresholds.OWN_ERROR_MARGIN * _steady_noise(runs[i]))
        if off.any() and (off := off & ~budget.across_a_jump()).any():
            return pair.failure(off, budget.allowed, prefix)
    return HELD


def _steady_noise(runs: np.ndarray) -> np.ndarray:
    """The width of the tightest half of the runs. One side of a jump holds half of them, so the jump is left out."""
    ordered, half = np.sort(runs.real, axis=0), len(runs) // 2
    return np.asarray(distance(ordered[half - 1 :], ordered[: len(runs) - half + 1]).min(axis=0))


def _sides_at(
    example: Example, restate: Restate | None, view: Callable[[Tree], Tree], arrays: Sequence[Array]
) -> list[Pair] | None:
    """The two sides for other values of the traced arrays, which may be float64. None if the law gives none there."""
    is_wide = any(x.dtype != own.dtype for x, own in zip(arrays, example.call.arrays, strict=True))

    def siblings() -> list[Example]:
        if not is_wide:
            return example.siblings
        return [other.with_arrays(list(map(widened, other.call.arrays))) for other in example.siblings]

    moved = Example(example.context, example.call.with_arrays(example.call.restored(arrays)), siblings)
    with compat.enable_x64() if is_wide else contextlib.nullcontext(), contextlib.suppress(Exception):
        if restate:
            equation = restate(moved)
            return align(view(equation.got), view(equation.expected))
    return None


def _beyond_own_error(
    example: Example, pairs: Sequence[Pair], precision: Precision, prefix: str, sides_at: SidesAt
) -> Observation:
    """Each side may be off by what rounded inputs do to it, and the expected side by its measured error."""
    arrays = example.call.arrays

    def like_pairs(found: list[Pair] | None) -> list[Pair] | None:
        return found if found and [x.got.shape for x in found] == [x.got.shape for x in pairs] else None

    again = like_pairs(sides_at(arrays))
    if not again or not all(map(_is_same_pair, pairs, again)):  # a law that varies by itself would seem all noise
        tolerance = example.context.fixed_tolerance
        return within(pairs, [pair.rounding(precision) + tolerance * (1 + pair.size) for pair in pairs], prefix)

    @cache
    def nudged(k: int) -> list[Sequence[Pair]]:
        by_norm = nudges_by_norm(arrays, k * precision.eps) if example.program.traits.decomposes else ()
        return [like_pairs(sides_at(near)) or pairs for near in (*nudges(arrays, k * precision.eps), *by_norm)]

    def sensitivity(leaf: int, side: str) -> Sensitivity:
        def ray(k: int) -> np.ndarray:
            return np.stack([real_or_complex(getattr(each[leaf], side)) for each in nudged(k)])

        return Sensitivity(real_or_complex(getattr(pairs[leaf], side)), cache(ray))

    @cache
    def in_both_widths() -> list[tuple[list[Pair], list[Pair]]]:
        """The sides at this input and at its neighbours, in their own dtypes and in float64."""
        found = [(sides_at(near), sides_at(list(map(widened, near)))) for near in neighbours(arrays, precision.eps)]
        return [(rough, exact) for rough, exact in found if like_pairs(rough) and like_pairs(exact) and rough and exact]

    for i, pair in enumerate(pairs):
        tolerance = example.context.fixed_tolerance * (1 + pair.size)
        if not pair.off(pair.rounding(precision) + tolerance).any():
            continue
        left, right = (ErrorBudget(example, i, pair, precision, sensitivity(i, side)) for side in ("got", "expected"))
        allowed = np.maximum(left.allowed, right.allowed) + tolerance
        off = pair.off(allowed)
        if off.any() and example.program.traits.rounds:
            off &= ~(_is_undetermined(left, pair.expected) | _is_undetermined(right, pair.got))
        if off.any() and (widths := in_both_widths()):
            own_error = np.max([distance(rough[i].expected, exact[i].expected) for rough, exact in widths], axis=0)
            off &= pair.off(allowed + thresholds.OWN_ERROR_MARGIN * own_error) | widths[0][1][i].off(allowed)
        if off.any():
            return pair.failure(off, allowed, prefix)
    return HELD


def _unless_it_persists(
    example: Example, pairs: Sequence[Pair], precision: Precision, prefix: str, sides_at: SidesAt
) -> Observation:
    """A difference that the two sides also show in float64, here and nearby, is neither rounding nor a tie."""
    tolerance, traits = example.context.fixed_tolerance, example.program.traits
    allowed = [x.rounding(precision) + thresholds.PLAIN_ERROR * x.largest + tolerance * (1 + x.size) for x in pairs]
    offs = [is_far(pair.got, pair.expected, each) for pair, each in zip(pairs, allowed, strict=True)]
    if precision == FLOAT64 or traits.decomposes or traits.is_random or not any(off.any() for off in offs):
        return HELD
    wide = example.with_arrays(list(map(widened, example.call.arrays)))
    with compat.enable_x64():
        if wide.program.trace_error or wide.program.traits.precision != FLOAT64:
            return HELD
    for arrays in wide.call.arrays, *list(nudges(wide.call.arrays, precision.eps / thresholds.LONE))[-2:]:
        exact = sides_at(arrays)
        if not exact or [x.got.shape for x in exact] != [x.got.shape for x in pairs]:
            return HELD
        for off, pair, there in zip(offs, pairs, exact, strict=True):
            off &= is_far(there.got, there.expected, distance(pair.got, pair.expected) / thresholds.STEADY_MARGIN)
    failures = (
        pair.failure(off, each, prefix) for pair, off, each in zip(pairs, offs, allowed, strict=True) if off.any()
    )
    return next(failures, HELD)


def _is_same_pair(one: Pair, other: Pair) -> bool:
    return not (replace(one, expected=other.got).off(0).any() or replace(one, got=other.expected).off(0).any())


def _is_undetermined(side: ErrorBudget, other: np.ndarray) -> np.ndarray:
    """Where a rounding of the inputs makes this side overflow, or makes it jump to the other side's value."""
    moved = side.sensitivity
    gap = distance(moved.centre, other)
    jumps_there = distance(moved.ray(1), other).min(axis=0) < gap / thresholds.LONE
    return np.asarray(moved.leaves_range | side.at_a_pole() | jumps_there)
