"""Holds a result to the reference. An entry that differs is exempt, or a defect, or an instability."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import jax
import numpy as np

from .._arrays.pytrees import Tree, box, is_inexact, is_key, unbox, widen
from .._core.example import Example
from .._core.observation import HELD, Observation, failed, skipped, soften, with_exemptions, worst_of
from .._core.traits import narrowest
from .._diagnosis.causes import blame_lost_digits, blame_non_finite
from .._numerics.entries import Precision, real_or_complex
from .._numerics.thresholds import SMALL_INSTABILITY
from .._reports.report import Status
from .answers import leaves_of, observed, sensitivities
from .budget import ROUNDING_EXEMPTIONS, ErrorBudget, is_at_a_pole
from .compare import Misaligned, Pair, align, within, within_tolerance
from .exemptions import Exemptions, Mask, apply_exemptions
from .float64 import ReferenceBudget, find_lone_errors, find_persistent_errors, is_answer_in_own_dtype
from .jumps import JUMP_EXEMPTIONS
from .nudging import all_nudges
from .padding import mark_padding
from .tails import judge_bias, judge_tail
from .undefined import UNDEFINED_EXEMPTIONS


def judge_against_reference(example: Example) -> Observation:
    """The eager result against the reference's answer."""
    got = observed(example, example.result)
    try:
        pairs = align(got, observed(example, box(example.expected)))
    except Misaligned as difference:
        return failed(str(difference), Misaligned)
    if blank := nothing_in(example, got):
        return blank
    tolerance = example.context.tolerance
    if callable(tolerance):
        args, kwargs = example.call.filled([widen(array) for array in example.call.arrays])
        return within(pairs, [tolerance(*args, **kwargs)] * len(pairs))
    if tolerance is not None:
        return within_tolerance(pairs, tolerance)
    precision, pairs = precision_of(example, pairs), mark_padding(example, pairs)
    moved = sensitivities(example, partial(_nudged_answers, example, pairs), precision.eps, [p.expected for p in pairs])
    budgets = [ReferenceBudget(example, i, pair, precision, moved[i]) for i, pair in enumerate(pairs)]
    seen = worst_of([*map(_judge_leaf, budgets), HELD])
    if seen != HELD or example.context.has_warned or example.context.is_widened:
        return seen
    return worst_of([seen, *map(judge_bias if precision.is_16_bit else judge_tail, budgets)])


def nothing_in(example: Example, got: Tree) -> Observation | None:
    """The skip for two sides that align because they are None, or containers without a value."""
    if jax.tree.leaves(unbox(got)):
        return None
    return skipped("observe= leaves nothing to compare" if example.context.observe else "neither side returns anything")


def precision_of(example: Example, pairs: Sequence[Pair]) -> Precision:
    sides = [side.dtype for pair in pairs for side in (pair.got, pair.expected)]
    return narrowest([*(array.dtype for array in example.call.arrays), *sides])


def _nudged_answers(example: Example, pairs: Sequence[Pair], eps: float) -> Iterator[Callable[[], Tree]]:
    traits = example.program.traits
    if not traits.rounds:  # what only compares and moves entries has no exemption at a tie or a jump
        return
    wide = [widen(array) for array in example.call.arrays]
    yield from (partial(example.ask, arrays) for arrays in all_nudges(wide, eps, decomposes=traits.decomposes))
    whole = [not is_key(array) and array.dtype.kind in "iu" for array in wide]
    if any(whole) and not all(pair.is_whole for pair in pairs):  # integers round too, on their way to a float
        floats = [x.astype(float) if is_whole else x for x, is_whole in zip(wide, whole, strict=True)]
        yield from (partial(example.ask, arrays) for arrays in all_nudges(floats, eps, decomposes=traits.decomposes))
    if float in map(type, example.call.leaves):  # and so do Python floats
        yield from (partial(example.ask, wide, 1 + way * eps) for way in (1, -1))


def _judge_leaf(budget: ReferenceBudget) -> Observation:
    off, used = apply_exemptions(ROUNDING_EXEMPTIONS, budget, budget.pair.off(budget.rounding))
    if not off.any():
        off, allowed = find_persistent_errors(budget)
        return budget.pair.failure(off, allowed) if off.any() else with_exemptions(HELD, used)
    off, further = apply_exemptions(_choose_first_exemptions(budget.example), budget, off)
    if off.any() and budget.pair.wraps_around:  # JAX's integers have 32 bits where NumPy's have 64
        return soften(budget.pair.failure(off, 0), f"; the answer overflows {budget.pair.got.dtype}")
    if (lost := off & _is_lost(budget)).any():
        return replace(budget.pair.failure(lost, budget.allowed), clue=budget.clue(blame_non_finite, lost))
    off, last = apply_exemptions(REFERENCE_EXEMPTIONS, budget, off)
    return _classify(budget, off) if off.any() else with_exemptions(HELD, used + further + last)


def _choose_first_exemptions(example: Example) -> Exemptions[ReferenceBudget]:
    return {**UNDEFINED_EXEMPTIONS, **SINGULARITY_EXEMPTIONS} if example.context.is_widened else SINGULARITY_EXEMPTIONS


def _classify(budget: ReferenceBudget, off: Mask) -> Observation:
    """What no exemption spares is a defect if float64 is wrong too, and otherwise an instability."""
    pair, allowed = budget.pair, budget.allowed
    if (wrong := off & budget.is_wrong_in_float64).any():
        return pair.failure(wrong, allowed)
    if (lone := find_lone_errors(budget, off)).any():
        return pair.failure(lone, allowed)
    if (
        budget.example.context.spares_small_instability
        and not pair.off(allowed + SMALL_INSTABILITY * pair.size)[off].any()
    ):
        return with_exemptions(HELD, ["small_instability"])
    unstable = soften(pair.failure(off, allowed), "; right in float64, so unstable rather than wrong")
    return replace(unstable, clue=budget.clue(blame_lost_digits, off))


def _has_finite_answer(budget: ErrorBudget) -> Mask:
    return np.isfinite(real_or_complex(budget.pair.expected))


def _is_lost(budget: ErrorBudget) -> Mask:
    """Where the result is NaN or infinite, although the answer is finite here and nearby."""
    is_finite = np.isfinite(real_or_complex(budget.pair.got))
    return ~is_finite & _has_finite_answer(budget) & ~budget.sensitivity.leaves_range


def _is_accidental_nan(budget: ReferenceBudget, off: Mask) -> Mask:
    """The answer is 0/0 or 1/0 only because a sum cancels exactly, which another order of summing need not."""
    return ~_has_finite_answer(budget) & budget.sensitivity.leaves_range & budget.example.program.traits.accumulates


def _is_at_a_logarithmic_pole(budget: ReferenceBudget, off: Mask) -> Mask:
    """Rounded inputs leave the answer no digit, and the reference hits the pole too in the inputs' own dtype."""
    is_undetermined = budget.precision.multiple * budget.sensitivity.movement >= np.maximum(budget.pair.size, 1)
    suspects = off & _is_lost(budget) & is_undetermined
    return suspects & is_answer_in_own_dtype(budget) if suspects.any() else suspects


def _is_spoilt_by_a_pivot(budget: ReferenceBudget, off: Mask) -> Mask:
    """A matrix that is singular within rounding may get a pivot of zero, and another order of elimination may not.

    Its logarithm is then infinite, and a division by it also spoils the entries that do not blow up.
    """
    is_lost = off & ~np.isfinite(real_or_complex(budget.pair.got))
    if not (budget.example.program.traits.decomposes and is_lost.any()):
        return np.zeros_like(off)
    is_log_of_zero = np.isinf(real_or_complex(budget.pair.got)) & budget.sensitivity.moves_as_a_logarithm
    return is_lost & (is_log_of_zero | np.isfinite(budget.sensitivity.pole_height).any())


def _is_lossy_reference(budget: ReferenceBudget, off: Mask) -> Mask:
    """The reference is seen to lose its digits, and the function gives what it does in float64."""
    wide = budget.in_float64
    if wide is None or wide.is_whole:
        return np.zeros_like(off)
    is_stable = ~replace(budget.pair, expected=wide.got).off(budget.allowed)
    return is_stable & budget.has_lossy_reference & ~wide.off(budget.allowed + budget.reference_noise)


def _is_rounded_constant(budget: ReferenceBudget, off: Mask) -> Mask:
    """Code that rounds nothing, and is right in float64, can only have compared with a constant such as 0.1."""
    if budget.example.program.traits.rounds:
        return np.zeros_like(off)
    return ~budget.is_wrong_in_float64


def _is_reference_tie(budget: ReferenceBudget, off: Mask) -> Mask:
    """A tie that only float32 hits, and the reference with it, as `heaviside(x - 0.3, 0.5)` does."""
    lone = find_lone_errors(budget, off & ~budget.is_wrong_in_float64)
    return lone & is_answer_in_own_dtype(budget) if lone.any() else lone


def _is_as_for_floats(budget: ReferenceBudget, off: Mask) -> Mask:
    """Integers cannot be run in float64, nor show the reference's noise. The same numbers as floats can."""
    example, pair = budget.example, budget.pair
    is_whole = all(not is_key(x) and x.dtype.kind in "iub" for x in example.call.arrays)
    if not (example.context.is_widened and example.call.arrays and is_whole and is_inexact(pair.got)):
        return np.zeros_like(off)
    floats = example.with_arrays([np.asarray(x, np.float32) for x in example.call.arrays])
    got = leaves_of(example, lambda: floats.result)
    if not got or floats.refusal or judge_against_reference(floats).status is Status.FAILED:
        return np.zeros_like(off)
    return ~replace(pair, expected=got[budget.leaf]).off(budget.rounding)


# Only these may spare a NaN or an infinity where the answer is finite.
SINGULARITY_EXEMPTIONS: Exemptions[ReferenceBudget] = {
    "accidental_nan": _is_accidental_nan,
    "pole": lambda budget, off: _has_finite_answer(budget) & is_at_a_pole(budget, off),
    "logarithmic_pole": _is_at_a_logarithmic_pole,
    "zero_pivot": _is_spoilt_by_a_pivot,
}
REFERENCE_EXEMPTIONS: Exemptions[ReferenceBudget] = {
    **JUMP_EXEMPTIONS,
    "lossy_reference": _is_lossy_reference,
    "rounded_constant": _is_rounded_constant,
    "reference_tie": _is_reference_tie,
    "as_for_floats": _is_as_for_floats,
}
