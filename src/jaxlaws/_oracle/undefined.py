"""Exemptions for inputs that were widened by rule, where only the reference can say what is still valid."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._arrays.pytrees import is_inexact, is_key, on_host, widen
from .._jaxpr.outline import is_entrywise
from .._numerics.entries import is_near, real_or_complex
from .answers import leaves_of
from .budget import ErrorBudget
from .exemptions import Exemptions, Mask

LOG_OF_TINY = np.log(np.finfo(float).tiny)
LOG_OF_TWO_BITS = np.log(4)
STAND_INS = 0.5, 0.25, 0, 1, 3, -1e30, 1e30  # for NaN. Nearly every domain holds the first


def _answer_without_nan(budget: ErrorBudget, stand_in: float) -> np.ndarray:
    example = budget.example
    arrays = [np.where(np.isnan(x), stand_in, x) if is_inexact(x) else x for x in map(widen, example.call.arrays)]
    answer = leaves_of(example, partial(example.ask, arrays))
    return real_or_complex(answer[budget.leaf]) if answer else np.full(budget.pair.got.shape, np.nan)


def _is_undefined(budget: ErrorBudget, off: Mask) -> Mask:
    """The reference gives NaN, and not because an input is NaN. That is how it says that the input is invalid.

    Unless the function treats each entry alone, the rest of that answer is not to be trusted either.
    """
    undefined = np.isnan(real_or_complex(budget.pair.expected))
    if undefined.any():
        undefined = undefined & np.isnan(_answer_without_nan(budget, STAND_INS[0]))
    return _spread(budget, undefined, off)


def _spread(budget: ErrorBudget, spoilt: Mask, off: Mask) -> Mask:
    program = budget.example.program
    is_alone = not spoilt.any() or (not program.trace_error and is_entrywise(program.jaxpr))
    return spoilt if is_alone else off


def _is_independent_of_nan(budget: ErrorBudget, off: Mask) -> Mask:
    """The reference hands a NaN on, and the result is what every valid number in its place would give."""
    spared = off & np.isnan(real_or_complex(budget.pair.expected))
    for stand_in in STAND_INS if spared.any() else ():
        answer = _answer_without_nan(budget, stand_in)
        pair = replace(budget.pair, expected=answer)
        spared &= np.isnan(answer) | ~pair.off(pair.rounding(budget.precision))
    return spared


def _is_beyond_the_dtype(budget: ErrorBudget, off: Mask) -> Mask:
    """The reference misses its own answer in the inputs' dtype, as a sum does that overflows on its way.

    In a product of matrices, one entry that overflows spoils the others.
    """
    example = budget.example
    answer = leaves_of(example, partial(example.ask, list(map(on_host, example.call.arrays))))
    if answer is None:
        return off
    missed = replace(budget.pair, got=answer[budget.leaf]).off(budget.allowed) | budget.pair.wraps_around
    total = sum(np.abs(np.nan_to_num(widen(x), posinf=0, neginf=0)).sum() for x in example.call.arrays if is_inexact(x))
    if example.program.traits.accumulates and total > budget.pair.top:  # then the order of a sum decides
        missed = missed | ~np.isfinite(real_or_complex(budget.pair.got))
    if not example.program.traits.multiplies_matrices:
        return missed
    return missed | _spread(budget, np.abs(real_or_complex(budget.pair.expected)) > budget.pair.top, off)


def _is_log_of_an_underflow(budget: ErrorBudget, off: Mask) -> Mask:
    """SciPy takes the logarithm of some densities and tails after they have left the normal range of float64.

    They are then zero, or a subnormal number, of which the smallest have a single bit.
    """
    got, expected = (real_or_complex(x).real for x in (budget.pair.got, budget.pair.expected))
    is_lost = (expected == -np.inf) | is_near(got, expected, LOG_OF_TWO_BITS)
    return np.asarray((got < LOG_OF_TINY) & np.isfinite(got) & is_lost)


def _is_promoted(budget: ErrorBudget, off: Mask) -> Mask:
    """JAX turns integers into floats where NumPy keeps them and wraps around. The result is right for those floats."""
    example = budget.example
    if not is_inexact(budget.pair.got) or all(map(is_inexact, example.call.arrays)):
        return np.zeros_like(off)
    floats = [x if is_key(x) else widen(x) + 0.0 for x in example.call.arrays]
    answer = leaves_of(example, partial(example.ask, floats))
    if answer is None:
        return np.zeros_like(off)
    pair = replace(budget.pair, expected=answer[budget.leaf])
    return ~pair.off(budget.allowed + pair.rounding(budget.precision))


UNDEFINED_EXEMPTIONS: Exemptions[ErrorBudget] = {
    "undefined": _is_undefined,
    "independent_of_nan": _is_independent_of_nan,
    "beyond_the_dtype": _is_beyond_the_dtype,
    "log_of_an_underflow": _is_log_of_an_underflow,
    "promoted": _is_promoted,
}
