"""A result that is NaN or infinite although every input is finite."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._arrays import formatting
from .._arrays.pytrees import Function, Tree, box, is_inexact, widen
from .._core.example import Example
from .._core.observation import HELD, Observation, failed, soften
from .._core.traits import narrowest
from .._diagnosis.causes import blame_non_finite, like
from .._errors import attempt
from .._numerics.entries import real_or_complex
from .answers import sensitivities
from .compare import Pair, align
from .nudging import all_nudges

TINY = float(np.finfo(np.float32).tiny)  # 16-bit floats are computed in float32


def judge_result(example: Example) -> Iterator[Observation]:
    """For each float leaf of the result."""
    result = example.result
    stated = attempt(lambda: align(result, box(example.expected)))
    for leaf, pair in enumerate(align(result, result)):
        if not (is_inexact(pair.got) and pair.got.size):
            continue
        lost = ~np.isfinite(widen(pair.got))
        if not isinstance(stated, Exception):
            lost &= _fits(stated[leaf])
        yield _judge_lost(example, leaf, pair, lost) if lost.any() else HELD


def _fits(pair: Pair) -> np.ndarray:
    return np.asarray(np.abs(real_or_complex(pair.expected)) <= pair.top)


def _judge_lost(example: Example, leaf: int, pair: Pair, lost: np.ndarray) -> Observation:
    """It fails where float64 has an answer that fits the dtype, and warns where float64 has none either."""
    program, arrays = example.program, example.call.arrays
    wide = program.in_float64 if program.trace_error else program.lifted
    pairs = attempt(lambda: align(example.result, wide(arrays)))
    if not isinstance(pairs, Exception):
        exact = real_or_complex(pairs[leaf].expected)
        lost = lost & (_fits(pairs[leaf]) | ~np.isfinite(exact))  # an answer beyond the dtype's range has to overflow
        needless = lost & _fits(pairs[leaf])
        if needless.any() and (needless := needless & _is_determined(example, wide, pairs, leaf)).any():
            seen = _describe(example, pair, needless)
            return replace(seen, message=f"{seen.message} and float64 gives {exact[needless].flat[0]:.7g}")
        if example.context.reference:  # beside a pole an infinity will do, and `reference` judges whether there is one
            lost = lost & ~(_fits(pairs[leaf]) & np.isinf(widen(pair.got)))
    return soften(_describe(example, pair, lost)) if lost.any() else HELD


def _is_determined(example: Example, wide: Function, pairs: Sequence[Pair], leaf: int) -> np.ndarray:
    """Where rounded inputs leave the answer some digits. At a pole they do not, and float64 is finite only by luck."""
    precision = narrowest(array.dtype for array in example.call.arrays if is_inexact(array))
    arrays = list(map(widen, example.call.arrays))
    if any(is_inexact(x) and ((x != 0) & (np.abs(x) < min(precision.tiny, TINY))).any() for x in arrays):
        return np.zeros((), bool)  # XLA takes a subnormal input for zero

    def moves(eps: float) -> Iterator[Callable[[], Tree]]:
        decomposes = example.program.traits.decomposes
        return (partial(wide, near) for near in all_nudges(arrays, eps, decomposes=decomposes))

    unobserved = example.under(replace(example.context, observe=None))
    moved = sensitivities(unobserved, moves, precision.eps, [pair.expected for pair in pairs])[leaf]
    has_digits = precision.multiple * moved.movement < np.maximum(np.abs(moved.centre), 1)
    if example.program.traits.decomposes:  # a pivot may round to zero, however many digits its logarithm seems to have
        has_digits = has_digits & ~moved.moves_as_a_logarithm
    return np.asarray(has_digits)


def _describe(example: Example, pair: Pair, lost: np.ndarray) -> Observation:
    index = [int(i) for i in np.argwhere(lost)[0]] if lost.ndim else ""
    value = formatting.number(pair.got[lost].flat[0])
    message = f"the result{pair.path}{index} is {value}, although every input is finite"
    clue = partial(blame_non_finite, example.program.apply, example.call.arrays, like(pair.got, lost))
    return replace(failed(message), clue=clue)
