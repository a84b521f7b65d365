"""Decides whether a difference is a defect, an instability, or only rounding. docs/laws.md gives the rule.

Each step runs only where the one before it is exceeded, so an example that passes is cheap.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import jax
import numpy as np

from .._errors import UsageError
from .._jax.arrays import Tree, boxed, is_inexact, is_key, on_host, unboxed, widened
from .._model.example import Example
from .._model.observation import HELD, Equation, Observation, failed, skipped, warned, worst_of
from .._model.traits import FLOAT64, narrowest
from .._numerics import thresholds
from .._numerics.entries import Precision, Sensitivity, distance, largest, real_or_complex
from .compare import Misaligned, Pair, align, within, within_tolerance
from .nudging import neighbours, nudges


def against_reference(example: Example) -> Observation:
    """The eager result against the reference's answer."""
    got = _observed(example, example.result)
    try:
        pairs = align(got, _observed(example, boxed(example.expected)))
    except Misaligned as difference:
        return failed(str(difference))
    if blank := _nothing_in(example, got):
        return blank
    tolerance = example.bench.tolerance
    if callable(tolerance):
        args, kwargs = example.call.filled([widened(array) for array in example.call.arrays])
        return _verdict(within(pairs, [tolerance(*args, **kwargs)] * len(pairs)))
    if tolerance is not None:
        return _verdict(within_tolerance(pairs, tolerance))
    precision = _precision(example, pairs)
    if not any(pair.off(pair.rounding(precision)).any() for pair in pairs):
        return HELD
    return worst_of([*_explain_reference(example, pairs, precision), HELD])


def judge(example: Example, equation: Equation) -> Observation:
    """An equation between two ways of computing. Where it is about the result, the eager run's own error is allowed."""
    prefix = f"{equation.what}: " if equation.what else ""
    try:
        pairs = align(equation.got, equation.expected)
    except Misaligned as error:
        return failed(f"{prefix}{error}")
    if equation.tolerance is not None:
        return _verdict(within_tolerance(pairs, equation.tolerance), prefix)
    precision = _precision(example, pairs)
    allowances = [pair.rounding(precision) for pair in pairs]
    if (difference := within(pairs, allowances)) is None:
        return HELD
    if example.error is not None or not _aligns(example.result, equation.expected):
        return failed(prefix + difference)
    got = _observed(example, equation.got)
    pairs = align(got, _observed(example, equation.expected))
    return _nothing_in(example, got) or _verdict(_beyond_eager_error(example, pairs, precision), prefix)


def _nothing_in(example: Example, got: Tree) -> Observation | None:
    """The skip for two sides that align because they are None, or containers without a value."""
    if jax.tree.leaves(unboxed(got)):
        return None
    return skipped("observe= leaves nothing to compare" if example.bench.observe else "neither side returns anything")


def _verdict(difference: str | None, prefix: str = "") -> Observation:
    return HELD if difference is None else failed(prefix + difference)


def _aligns(one: Tree, other: Tree) -> bool:
    with contextlib.suppress(Misaligned):
        return bool(align(one, other))
    return False


def _observed(example: Example, result: Tree) -> Tree:
    observe = example.bench.observe
    if observe is None:
        return result
    if (seen := observe(jax.tree.map(on_host, unboxed(result)))) is None:
        raise UsageError("observe= returned None, which leaves nothing to compare.")
    return seen


def _precision(example: Example, pairs: Sequence[Pair]) -> Precision:
    sides = [side.dtype for pair in pairs for side in (pair.got, pair.expected)]
    return narrowest([*(array.dtype for array in example.call.arrays), *sides])


def _leaves_of(example: Example, evaluate: Callable[[], Tree]) -> list[np.ndarray] | None:
    """Another answer, leaf by leaf beside the result. None if there is no such answer."""
    with contextlib.suppress(Exception):
        if (answer := evaluate()) is not None:
            return [
                pair.expected for pair in align(_observed(example, example.result), _observed(example, boxed(answer)))
            ]
    return None


def _sensitivities(
    example: Example, answers: Iterable[Callable[[], Tree]], centres: Sequence[np.ndarray]
) -> list[Sensitivity]:
    moved = list(filter(None, (_leaves_of(example, answer) for answer in answers)))
    return [Sensitivity.of(centre, [answer[i] for answer in moved]) for i, centre in enumerate(centres)]


def _allowance(example: Example, pair: Pair, precision: Precision, sensitivity: Sensitivity) -> np.ndarray:
    """Rounding, the inputs' own uncertainty, the error of a long sum, and an intermediate that is flushed to zero."""
    arrays = example.call.arrays
    longest = max((array.size for array in arrays), default=0) * example.program.traits.accumulates
    most = thresholds.MOST_STRETCH_IN_16_BITS if precision.is_16_bit else thresholds.MOST_STRETCH
    stretch = 1 + min(longest / thresholds.TERMS_PER_STRETCH, most)
    flushed = precision.tiny * _largest_input(example) * is_inexact(pair.got)
    return stretch * (pair.rounding(precision) + precision.multiple * sensitivity.movement) + flushed


def _largest_input(example: Example) -> float:
    return max([1, *(largest(widened(array)) for array in example.call.arrays if is_inexact(array))])


def _nudged_answers(example: Example, pairs: Sequence[Pair], precision: Precision) -> Iterator[Callable[[], Tree]]:
    if not example.program.traits.rounds:  # what only compares and moves entries has no excuse at a tie or a jump
        return
    wide = [widened(array) for array in example.call.arrays]
    yield from (partial(example.ask, arrays) for arrays in nudges(wide, precision.eps))
    whole = [not is_key(array) and array.dtype.kind in "iu" for array in wide]
    if any(whole) and not all(pair.is_whole for pair in pairs):  # integers round too, on their way to a float
        floats = [x.astype(float) if is_whole else x for x, is_whole in zip(wide, whole, strict=True)]
        yield from (partial(example.ask, arrays) for arrays in nudges(floats, precision.eps))
    if float in map(type, example.call.leaves):  # and so do Python floats
        yield from (partial(example.ask, wide, 1 + way * precision.eps) for way in (1, -1))


def _explain_reference(example: Example, pairs: Sequence[Pair], precision: Precision) -> Iterator[Observation]:
    arrays, traits = example.call.arrays, example.program.traits
    sensitivities = _sensitivities(
        example, _nudged_answers(example, pairs, precision), [pair.expected for pair in pairs]
    )
    for i, (pair, sensitivity) in enumerate(zip(pairs, sensitivities, strict=True)):
        allowed = _allowance(example, pair, precision, sensitivity)
        finite_answer = np.isfinite(real_or_complex(pair.expected))
        blew_up = finite_answer & ~np.isfinite(real_or_complex(pair.got))
        off = pair.off(allowed) & ~(blew_up & sensitivity.near_pole)
        off &= ~(~finite_answer & sensitivity.leaves_range & traits.accumulates)  # 0/0 in one order of summing only
        if off.any() and pair.wraps_around:  # JAX's integers have 32 bits where NumPy's have 64
            yield warned(f"{pair.describe(off, 0)}; the answer overflows {pair.got.dtype}")
            continue
        extended = [widened(x).astype(np.longdouble) if is_inexact(x) and x.dtype.kind != "c" else x for x in arrays]
        if off.any() and (better := _leaves_of(example, partial(example.ask, extended))):
            off &= Pair("", pair.got, better[i]).off(allowed)  # the reference's own rounding is not the function's
        if not off.any():
            continue
        if (hopeless := off & blew_up & ~sensitivity.leaves_range).any():
            yield failed(pair.describe(hopeless, allowed))
            continue
        wide = _leaves_of(example, lambda: example.program.in_float64(arrays))
        floor = FLOAT64.multiple * FLOAT64.eps * _largest_input(example) * (not pair.is_whole)
        wrong = off & Pair("", wide[i], pair.expected).off(allowed + floor) if wide else off
        if wrong.any():
            yield failed(pair.describe(wrong, allowed))
        elif traits.rounds:
            yield warned(f"{pair.describe(off, allowed)}; right in float64, so unstable rather than wrong")


def _beyond_eager_error(example: Example, pairs: Sequence[Pair], precision: Precision) -> str | None:
    program, arrays = example.program, example.call.arrays
    eager = _leaves_of(example, lambda: example.result) or []
    nudged = nudges(arrays, precision.eps) if program.traits.rounds else iter(())
    tolerance = example.bench.fixed_tolerance
    for i, sensitivity in enumerate(_sensitivities(example, (partial(program.eager, near) for near in nudged), eager)):
        pair = pairs[i]
        allowed = _allowance(example, pair, precision, sensitivity) + tolerance * (1 + pair.size)
        off = pair.off(allowed) & ~sensitivity.leaves_range
        for near in neighbours(arrays, precision.eps):  # at one input alone, the eager run may be right by luck
            if not off.any():
                break
            rough = _leaves_of(example, partial(program.eager, near))
            if rough and (exact := _leaves_of(example, partial(program.in_float64, near, eagerly=True))):
                overflowed = np.isfinite(real_or_complex(exact[i])) & ~np.isfinite(real_or_complex(eager[i]))
                off &= pair.off(allowed + thresholds.OWN_ERROR_MARGIN * distance(rough[i], exact[i])) & ~overflowed
        if off.any():
            return pair.describe(off, allowed)
    return None
