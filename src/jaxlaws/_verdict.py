"""Decides whether a difference is a defect, an instability, or only rounding. docs/laws.md gives the rule.

Each step runs only where the one before it is exceeded, so an example that passes is cheap.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np

from ._call import boxed, is_inexact, is_key, on_host, unboxed, widened
from ._case import Case
from ._compare import (
    Misaligned,
    Pair,
    Precision,
    align,
    distance,
    largest,
    narrowest,
    real_or_complex,
    within,
    within_tolerance,
)
from ._errors import UsageError
from ._law import HELD, Equation, Observation, failed, skipped, warned, worst_of

RANDOM_NUDGES = 8
FLOAT64 = narrowest([])


def against_reference(case: Case) -> Observation:
    """The eager result against the reference's answer."""
    got = _observed(case, case._result)
    try:
        pairs = align(got, _observed(case, boxed(case.expected)))
    except Misaligned as difference:
        return failed(str(difference))
    if blank := _nothing_in(case, got):
        return blank
    tolerance = case._bench.tolerance
    if callable(tolerance):
        args, kwargs = case._call.filled([widened(array) for array in case._call.arrays])
        return _verdict(within(pairs, [tolerance(*args, **kwargs)] * len(pairs)))
    if tolerance is not None:
        return _verdict(within_tolerance(pairs, tolerance))
    precision = _precision(case, pairs)
    if not any(pair.off(pair.rounding(precision)).any() for pair in pairs):
        return HELD
    return worst_of([*_explain_reference(case, pairs, precision), HELD])


def judge(case: Case, equation: Equation) -> Observation:
    """An equation between two ways of computing. Where it is about the result, the eager run's own error is allowed."""
    prefix = f"{equation.what}: " if equation.what else ""
    try:
        pairs = align(equation.got, equation.expected)
    except Misaligned as error:
        return failed(f"{prefix}{error}")
    if equation.tolerance is not None:
        return _verdict(within_tolerance(pairs, equation.tolerance), prefix)
    precision = _precision(case, pairs)
    allowances = [pair.rounding(precision) for pair in pairs]
    if (difference := within(pairs, allowances)) is None:
        return HELD
    if case._outcome[1] is not None or not _aligns(case._result, equation.expected):
        return failed(prefix + difference)
    got = _observed(case, equation.got)
    pairs = align(got, _observed(case, equation.expected))
    return _nothing_in(case, got) or _verdict(_beyond_eager_error(case, pairs, precision), prefix)


def _nothing_in(case: Case, got: Any) -> Observation | None:
    """The skip for two sides that align because they are None, or containers without a value."""
    if jax.tree.leaves(unboxed(got)):
        return None
    return skipped("observe= leaves nothing to compare" if case._bench.observe else "neither side returns anything")


def _verdict(difference: str | None, prefix: str = "") -> Observation:
    return HELD if difference is None else failed(prefix + difference)


def _aligns(one: Any, other: Any) -> bool:
    with contextlib.suppress(Misaligned):
        return bool(align(one, other))
    return False


def _observed(case: Case, result: Any) -> Any:
    observe = case._bench.observe
    if observe is None:
        return result
    if (seen := observe(jax.tree.map(on_host, unboxed(result)))) is None:
        raise UsageError("observe= returned None, which leaves nothing to compare.")
    return seen


def _precision(case: Case, pairs: Sequence[Pair]) -> Precision:
    sides = [side.dtype for pair in pairs for side in (pair.got, pair.expected)]
    return narrowest([*(array.dtype for array in case._call.arrays), *sides])


@dataclass(frozen=True)
class Sensitivity:
    """What a move of the inputs by one eps does to each entry of one leaf."""

    movement: np.ndarray
    leaves_range: np.ndarray  # finite here but not there, or the other way round
    near_pole: np.ndarray  # collapses to less than half, so that no digit is determined

    @classmethod
    def of(cls, centre: np.ndarray, moved: Sequence[np.ndarray]) -> "Sensitivity":
        here = real_or_complex(centre)
        there = np.stack([here, *map(real_or_complex, moved)])
        return cls(
            distance(there, here).max(axis=0),
            (np.isfinite(there) != np.isfinite(here)).any(axis=0),
            (np.abs(there) < np.abs(here) / 2).any(axis=0) & np.isfinite(here),
        )


def nudges(arrays: Sequence[Any], eps: float) -> Iterator[list[Any]]:
    """The arrays with every float moved by one eps: all up, down, outward and inward, then each its own way."""
    random = np.random.default_rng(0)
    for way in 1, -1:
        yield _scaled(arrays, lambda wide: way * eps * np.sign(wide.real))  # noqa: B023
        yield _scaled(arrays, lambda wide: way * eps)  # noqa: B023
    for _ in range(RANDOM_NUDGES):
        yield _scaled(arrays, lambda wide: eps * random.uniform(-2, 2, wide.shape))


def neighbours(arrays: Sequence[Any], eps: float) -> Iterator[list[Any]]:
    """The arrays, and others near enough to be computed the same way but far enough to round differently."""
    random = np.random.default_rng(0)
    yield list(arrays)
    for reach in np.geomspace(4 * eps, 2**-5, RANDOM_NUDGES):
        yield _scaled(arrays, lambda wide: reach * random.uniform(-1, 1, wide.shape))  # noqa: B023


def _scaled(arrays: Sequence[Any], change: Callable[[np.ndarray], Any]) -> list[Any]:
    with np.errstate(all="ignore"):
        return [np.asarray(widened(x) * (1 + change(widened(x))), x.dtype) if is_inexact(x) else x for x in arrays]


def _leaves_of(case: Case, evaluate: Callable[[], Any]) -> list[np.ndarray] | None:
    """Another answer, leaf by leaf beside the result. None if there is no such answer."""
    with contextlib.suppress(Exception):
        if (answer := evaluate()) is not None:
            return [pair.expected for pair in align(_observed(case, case._result), _observed(case, boxed(answer)))]
    return None


def _sensitivities(
    case: Case, answers: Iterable[Callable[[], Any]], centres: Sequence[np.ndarray]
) -> list[Sensitivity]:
    moved = list(filter(None, (_leaves_of(case, answer) for answer in answers)))
    return [Sensitivity.of(centre, [answer[i] for answer in moved]) for i, centre in enumerate(centres)]


def _allowance(case: Case, pair: Pair, precision: Precision, sensitivity: Sensitivity) -> np.ndarray:
    """Rounding, the inputs' own uncertainty, the error of a long sum, and an intermediate that is flushed to zero."""
    arrays = case._call.arrays
    longest = max((array.size for array in arrays), default=0) * case._program.traits.accumulates
    stretch = 1 + min(longest / 64, 3 if precision.is_16_bit else 32)
    flushed = precision.tiny * _largest_input(case) * is_inexact(pair.got)
    return stretch * (pair.rounding(precision) + precision.multiple * sensitivity.movement) + flushed


def _largest_input(case: Case) -> float:
    return max([1, *(largest(widened(array)) for array in case._call.arrays if is_inexact(array))])


def _nudged_answers(case: Case, pairs: Sequence[Pair], precision: Precision) -> Iterator[Callable[[], Any]]:
    if not case._program.traits.rounds:  # what only compares and moves entries has no excuse at a tie or a jump
        return
    wide = [widened(array) for array in case._call.arrays]
    yield from (partial(case._ask, arrays) for arrays in nudges(wide, precision.eps))
    whole = [not is_key(array) and array.dtype.kind in "iu" for array in wide]
    if any(whole) and not all(pair.is_whole for pair in pairs):  # integers round too, on their way to a float
        floats = [x.astype(float) if is_whole else x for x, is_whole in zip(wide, whole, strict=True)]
        yield from (partial(case._ask, arrays) for arrays in nudges(floats, precision.eps))
    if float in map(type, case._call.leaves):  # and so do Python floats
        yield from (partial(case._ask, wide, 1 + way * precision.eps) for way in (1, -1))


def _explain_reference(case: Case, pairs: Sequence[Pair], precision: Precision) -> Iterator[Observation]:
    arrays, traits = case._call.arrays, case._program.traits
    sensitivities = _sensitivities(case, _nudged_answers(case, pairs, precision), [pair.expected for pair in pairs])
    for i, (pair, sensitivity) in enumerate(zip(pairs, sensitivities, strict=True)):
        allowed = _allowance(case, pair, precision, sensitivity)
        finite_answer = np.isfinite(real_or_complex(pair.expected))
        blew_up = finite_answer & ~np.isfinite(real_or_complex(pair.got))
        off = pair.off(allowed) & ~(blew_up & sensitivity.near_pole)
        off &= ~(~finite_answer & sensitivity.leaves_range & traits.accumulates)  # 0/0 in one order of summing only
        if off.any() and pair.wraps_around:  # JAX's integers have 32 bits where NumPy's have 64
            yield warned(f"{pair.describe(off, 0)}; the answer overflows {pair.got.dtype}")
            continue
        extended = [widened(x).astype(np.longdouble) if is_inexact(x) and x.dtype.kind != "c" else x for x in arrays]
        if off.any() and (better := _leaves_of(case, partial(case._ask, extended))):
            off &= Pair("", pair.got, better[i]).off(allowed)  # the reference's own rounding is not the function's
        if not off.any():
            continue
        if (hopeless := off & blew_up & ~sensitivity.leaves_range).any():
            yield failed(pair.describe(hopeless, allowed))
            continue
        wide = _leaves_of(case, lambda: case._program.in_float64(arrays))
        floor = FLOAT64.multiple * FLOAT64.eps * _largest_input(case) * (not pair.is_whole)
        wrong = off & Pair("", wide[i], pair.expected).off(allowed + floor) if wide else off
        if wrong.any():
            yield failed(pair.describe(wrong, allowed))
        elif traits.rounds:
            yield warned(f"{pair.describe(off, allowed)}; right in float64, so unstable rather than wrong")


def _beyond_eager_error(case: Case, pairs: Sequence[Pair], precision: Precision) -> str | None:
    program, arrays = case._program, case._call.arrays
    eager = _leaves_of(case, lambda: case._result) or []
    nudged = nudges(arrays, precision.eps) if program.traits.rounds else iter(())
    tolerance = case._bench.fixed_tolerance
    for i, sensitivity in enumerate(_sensitivities(case, (partial(program.eager, near) for near in nudged), eager)):
        pair = pairs[i]
        allowed = _allowance(case, pair, precision, sensitivity) + tolerance * (1 + pair.size)
        off = pair.off(allowed) & ~sensitivity.leaves_range
        for near in neighbours(arrays, precision.eps):  # at one input alone, the eager run may be right by luck
            if not off.any():
                break
            rough = _leaves_of(case, partial(program.eager, near))
            if rough and (exact := _leaves_of(case, partial(program.in_float64, near, eagerly=True))):
                overflowed = np.isfinite(real_or_complex(exact[i])) & ~np.isfinite(real_or_complex(eager[i]))
                off &= pair.off(allowed + 4 * distance(rough[i], exact[i])) & ~overflowed
        if off.any():
            return pair.describe(off, allowed)
    return None
