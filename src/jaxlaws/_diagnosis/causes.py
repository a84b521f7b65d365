"""Goes back from a wrong entry to the equation at fault. Where that is not clear, it names none."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from jax.extend.core import ClosedJaxpr

from .._arrays import formatting
from .._arrays.pytrees import Function, Tree, is_array, is_inexact, is_key, widen
from .._compat import compat
from .._core.observation import Cause, cause_at
from .._core.traits import narrowest
from .._jaxpr import primitives, walker
from .._jaxpr.history import History, Value
from .._jaxpr.origins import Line, line_of
from .._numerics import thresholds
from .._numerics.entries import real_or_complex

Mask = np.ndarray
Start = Callable[[list[Value]], tuple[Value, Mask] | None]  # picks the wrong entries among the results


def like(got: np.ndarray, off: Mask) -> Start:
    """The first wrong entry of the result that has these values."""
    first = (np.arange(off.size) == off.argmax()).reshape(off.shape)
    same = partial(np.array_equal, real_or_complex(got), equal_nan=True)
    return lambda results: next(
        ((each, first) for each in results if is_inexact(each.array) and same(widen(each.array))), None
    )


def start_at_place(place: int) -> Start:
    """A place in the flat vector of all results, where a complex entry takes two."""

    def start(results: list[Value]) -> tuple[Value, Mask] | None:
        left = place
        for each in results:
            width = 1 + (each.array.dtype.kind == "c")
            if left < each.array.size * width:
                return each, (np.arange(each.array.size) == left // width).reshape(each.array.shape)
            left -= each.array.size * width
        return None

    return start


def _sources(value: Value, mask: Mask) -> Iterator[tuple[Value, Mask]]:
    """The entries of each float operand that the masked entries may have come from."""
    for number, operand in enumerate(value.operands):
        if not is_inexact(operand.array):
            continue
        if value.primitive == "select_n":
            yield operand, mask & (value.operands[0].array == number - 1)
        elif value.primitive in primitives.MOVING - {"scatter"}:
            entries = widen(operand.array)
            yield operand, np.isin(entries, widen(value.array)[mask]) | np.isnan(entries)
        else:
            is_entrywise = operand.array.shape == mask.shape and value.primitive not in primitives.ACCUMULATING
            yield operand, mask if is_entrywise else np.ones(operand.array.shape, bool)


def _operation(value: Value, primal: ClosedJaxpr | None) -> str:
    """The name of the author's operation, where the value is a step of its derivative.

    An inlined function of `jax.numpy` is several equations with one traceback. The nonlinear one speaks for it.
    """
    sources = walker.equations(primal) if primal else ()
    names = [each.primitive.name for each in sources if compat.is_made_from(value.chain[0], each)]
    rounding = [name for name in names if name not in primitives.EXACT | walker.CALLS]
    curved = [name for name in rounding if name not in primitives.ARITHMETIC]
    return [*curved, *rounding, value.primitive][0]


def _cause(value: Value, mask: Mask, did: str, primal: ClosedJaxpr | None) -> Cause | None:
    def shown(operand: Value) -> str:
        array = operand.array
        if not is_array(array) or is_key(array):
            return formatting.value(array)
        if array.shape == mask.shape:
            return formatting.number(np.asarray(array)[mask].flat[0])
        return formatting.values(array)

    if (line := line_of(value.chain)) is None:
        return None
    name = _operation(value, primal)
    story = f"{value.primitive} of {' and '.join(map(shown, value.operands[:3]))} {did}"
    return Cause(line, name, story if name == value.primitive else f"in the derivative of {name}, {story}")


def blame_non_finite(
    f: Function, arguments: Sequence[Tree], start: Start, primal: ClosedJaxpr | None = None
) -> Cause | None:
    """Along the branches that were taken, the first equation that made it from finite operands.

    If `f` is a derivative, `primal` is the program that it differentiates.
    """
    if not (found := start(History().of(f, *arguments))) or np.isfinite(widen(found[0].array)[found[1]]).all():
        return None
    (value, mask), suspect = found, None
    while value.operands:
        lost = [(each, its & ~np.isfinite(widen(each.array))) for each, its in _sources(value, mask)]
        lost = [(each, its) for each, its in lost if its.any()]
        is_nan = [np.isnan(widen(each.array)[its]).any() for each, its in [(value, mask), *lost]]
        if not lost or (is_nan[0] and not any(is_nan[1:])):  # the second counts if the infinity was given
            suspect = value, mask
        if not lost:
            break
        value, mask = lost[int(np.argmax(is_nan[1:]))]
    return suspect and _cause(*suspect, f"gave {formatting.number(suspect[0].array[suspect[1]].flat[0])}", primal)


def blame_lost_digits(
    f: Function, arguments: Sequence[Tree], start: Start, primal: ClosedJaxpr | None = None
) -> Cause | None:
    """Shadows the run in float64, and names where the error that reaches the result grows most."""
    history = History()
    if not (found := start(history.of(f, *arguments))):
        return None
    shadow = history.shadows()

    def error(step: tuple[Value, Mask]) -> float:
        rough, exact = widen(step[0].array)[step[1]], np.asarray(shadow(step[0]))[step[1]]
        with np.errstate(all="ignore"):
            relative = np.nan_to_num(np.abs(rough - exact) / np.abs(exact), nan=0, posinf=1)
        return float(np.clip(relative.max(initial=0), narrowest([step[0].array.dtype]).eps, 1))

    growths = []
    while found and found[0].operands:
        step, found = found, max(_sources(*found), key=error, default=None)
        growths.append((error(step) / (error(found) if found else 1), step))
    lines: Counter[Line | None] = Counter()
    for growth, (value, _) in growths:
        lines[line_of(value.chain)] += round(math.log2(max(growth, 1)))
    growth, (value, mask) = max(growths, key=lambda each: each[0])
    if growth < thresholds.LOSS or lines[line_of(value.chain)] * 2 <= lines.total():
        return None
    rough, exact = formatting.number(value.array[mask].flat[0]), np.asarray(shadow(value))[mask].flat[0]
    return _cause(value, mask, f"gave {rough}, where float64 has {exact:.7g}", primal)


def blame_conversion(f: Function, arguments: Sequence[Tree], leaf: int, source: np.dtype) -> Cause | None:
    """The first conversion from `source` whose dtype lasts until this leaf of the result."""
    history = History()
    result = history.of(f, *arguments)[leaf]
    reached, waiting = set(), [result]
    while waiting:
        if (value := waiting.pop()) not in reached and getattr(value.array, "dtype", None) == result.array.dtype:
            reached.add(value)
            waiting += value.operands
    for value in (each for each in history.values if each in reached):
        if any(getattr(each.array, "dtype", None) == source for each in value.operands):
            line = line_of(value.chain)
            return cause_at(line, value.primitive, f"{value.primitive} turned {source} into {result.array.dtype}")
    return None
