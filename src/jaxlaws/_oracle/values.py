"""Decides whether a difference is a defect, an instability, or only rounding. docs/rule.md gives the rule.

Each step runs only where the one before it is exceeded, so an example that passes is cheap.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import jax
import numpy as np

from .._arrays.pytrees import Tree, boxed, is_inexact, is_key, on_host, unboxed, widened
from .._core.example import Example
from .._core.observation import HELD, Observation, failed, skipped, softened, worst_of
from .._core.traits import FLOAT64, narrowest
from .._diagnosis.causes import of_lost_digits, of_non_finite
from .._numerics import thresholds
from .._numerics.entries import Precision, distance, is_far, is_near, real_or_complex
from .allowances import ErrorBudget, largest_input
from .answers import leaves_of, observed, sensitivities, stochastic_runs
from .compare import Allowance, Misaligned, Pair, align, within, within_tolerance
from .nudging import nudges, nudges_by_norm
from .padding import mark_padding
from .tails import bias, tail

MIN_ERROR = narrowest([np.float32]).tiny * thresholds.MAX_GAIN  # code may cut its results off below this
EXTENDED = np.longdouble  # no wider than float64 on Windows and on Apple's processors


def against_reference(example: Example) -> Observation:
    """The eager result against the reference's answer."""
    got = observed(example, example.result)
    try:
        pairs = align(got, observed(example, boxed(example.expected)))
    except Misaligned as difference:
        return failed(str(difference), Misaligned)
    if blank := nothing_in(example, got):
        return blank
    tolerance = example.context.tolerance
    if callable(tolerance):
        args, kwargs = example.call.filled([widened(array) for array in example.call.arrays])
        return within(pairs, [tolerance(*args, **kwargs)] * len(pairs))
    if tolerance is not None:
        return within_tolerance(pairs, tolerance)
    precision, pairs = precision_of(example, pairs), mark_padding(example, pairs)
    moved = sensitivities(example, partial(_nudged_answers, example, pairs), precision.eps, [p.expected for p in pairs])
    budgets = [ErrorBudget(example, i, pair, precision, moved[i]) for i, pair in enumerate(pairs)]
    seen = worst_of([*map(_explained, budgets), HELD])
    return (
        worst_of([*map(bias if precision.is_16_bit else tail, budgets), HELD])
        if seen == HELD and not example.context.has_warned
        else seen
    )


def nothing_in(example: Example, got: Tree) -> Observation | None:
    """The skip for two sides that align because they are None, or containers without a value."""
    if jax.tree.leaves(unboxed(got)):
        return None
    return skipped("observe= leaves nothing to compare" if example.context.observe else "neither side returns anything")


def precision_of(example: Example, pairs: Sequence[Pair]) -> Precision:
    sides = [side.dtype for pair in pairs for side in (pair.got, pair.expected)]
    return narrowest([*(array.dtype for array in example.call.arrays), *sides])


def _nudged_answers(example: Example, pairs: Sequence[Pair], eps: float) -> Iterator[Callable[[], Tree]]:
    traits = example.program.traits
    if not traits.rounds:  # what only compares and moves entries has no excuse at a tie or a jump
        return
    wide = [widened(array) for array in example.call.arrays]
    yield from (partial(example.ask, arrays) for arrays in nudges(wide, eps))
    if traits.decomposes:
        yield from (partial(example.ask, arrays) for arrays in nudges_by_norm(wide, eps))
    whole = [not is_key(array) and array.dtype.kind in "iu" for array in wide]
    if any(whole) and not all(pair.is_whole for pair in pairs):  # integers round too, on their way to a float
        floats = [x.astype(float) if is_whole else x for x, is_whole in zip(wide, whole, strict=True)]
        yield from (partial(example.ask, arrays) for arrays in nudges(floats, eps))
    if float in map(type, example.call.leaves):  # and so do Python floats
        yield from (partial(example.ask, wide, 1 + way * eps) for way in (1, -1))


def _explained(budget: ErrorBudget) -> Observation:
    """One leaf against the reference, with every excuse tried."""
    example, pair, allowed = budget.example, budget.pair, budget.allowed
    if not (off := pair.off(allowed)).any():
        return _unless_it_persists(budget)
    traits, leaves_range = example.program.traits, budget.sensitivity.leaves_range
    finite_answer = np.isfinite(real_or_complex(pair.expected))
    off &= ~(~finite_answer & leaves_range & traits.accumulates)  # 0/0 in one order of summing only
    off &= ~(finite_answer & budget.at_a_pole())
    if off.any() and pair.wraps_around:  # JAX's integers have 32 bits where NumPy's have 64
        return softened(pair.failure(off, 0), f"; the answer overflows {pair.got.dtype}")
    if off.any() and (better := _reference_in(EXTENDED, budget)) is not None:
        off &= replace(pair, expected=better).off(allowed)  # the reference's own rounding is not the function's
    if (hopeless := off & finite_answer & ~np.isfinite(real_or_complex(pair.got)) & ~leaves_range).any():
        hopeless &= ~_at_a_logarithmic_pole(budget)
        off &= hopeless | np.isfinite(real_or_complex(pair.got)) | ~finite_answer | leaves_range
    if hopeless.any():
        return replace(pair.failure(hopeless, allowed), clue=budget.clue(of_non_finite, hopeless))
    if off.any():
        off &= ~budget.across_a_jump()
    return _by_float64(budget, off) if off.any() else HELD


def _unless_it_persists(budget: ErrorBudget) -> Observation:
    """Conditioning, long sums and underflow excuse rounding errors. An error that float64 repeats is not one.

    The code is run in float64 both as it stands, which keeps its casts, and as it was traced, which keeps its rounded
    constants. Right code is right in at least one of the two.
    """
    example, pair, program = budget.example, budget.pair, budget.example.program
    plain = pair.rounding(budget.precision) + thresholds.PLAIN_ERROR * pair.largest + MIN_ERROR
    if budget.precision == FLOAT64 or not (off := is_far(pair.got, pair.expected, plain)).any():
        return HELD
    allowed = plain + budget.sensitivity.movement
    for run in program.lifted, program.in_float64:
        if not (off := off & pair.off(allowed)).any():
            return HELD
        wide = leaves_of(example, partial(run, example.call.arrays))
        off &= is_far(wide[budget.leaf], pair.expected, allowed) if wide else False
    if off.any():
        own, theirs, _ = _float64_noise(budget)
        off &= pair.off(allowed + own + theirs)
    return pair.failure(off, allowed) if off.any() else HELD


def _at_a_logarithmic_pole(budget: ErrorBudget) -> np.ndarray:
    """Where rounded inputs leave the answer no digit, and the reference hits the pole too in the result's own dtype."""
    is_undetermined = budget.precision.multiple * budget.sensitivity.movement >= np.maximum(budget.pair.size, 1)
    return np.asarray(is_undetermined & _is_the_references_tie(budget))


def _reference_in(dtype: type, budget: ErrorBudget) -> np.ndarray | None:
    example = budget.example
    arrays = [widened(x).astype(dtype) if is_inexact(x) and x.dtype.kind != "c" else x for x in example.call.arrays]
    leaves = leaves_of(example, partial(example.ask, arrays))
    return leaves[budget.leaf] if leaves else None


def _by_float64(budget: ErrorBudget, off: np.ndarray) -> Observation:
    """Wrong in float64 too is a defect. Right there is an instability."""
    example, pair, allowed = budget.example, budget.pair, budget.allowed
    wide = leaves_of(example, lambda: example.program.in_float64(example.call.arrays))
    if not wide:
        return pair.failure(off, allowed)
    again = replace(pair, got=wide[budget.leaf])
    if (wrong := off & again.off(allowed)).any() and not pair.is_whole:
        own, theirs, is_lossy = _float64_noise(budget)
        off = off & ~(is_lossy & ~again.off(allowed + theirs) & ~replace(pair, expected=again.got).off(allowed))
        wrong &= again.off(allowed + own + theirs)
    if wrong.any():
        return pair.failure(wrong, allowed)
    if not off.any() or not example.program.traits.rounds:
        return HELD
    if (lone := _wrong_here_alone(budget, off)).any():
        if (third := lone & ~_is_the_references_tie(budget)).any():
            return pair.failure(third, allowed)
        if not (off := off & ~lone).any():
            return HELD
    unstable = softened(pair.failure(off, allowed), "; right in float64, so unstable rather than wrong")
    return replace(unstable, clue=budget.clue(of_lost_digits, off))


def _wrong_here_alone(budget: ErrorBudget, off: np.ndarray) -> np.ndarray:
    """Where a tie that float64 misses gives the wrong value: neighbours and other roundings are right."""
    example, pair, eps = budget.example, budget.pair, budget.precision.eps
    near = distance(pair.got, pair.expected) / thresholds.LONE
    runs = stochastic_runs(example, eps)
    if not runs:
        return np.zeros_like(off)
    if (off & is_near(runs[budget.leaf], pair.got, near).any(axis=0)).any():
        return np.zeros_like(off)  # other roundings give such values too, and they would never hit a single tie
    if not (off := off & (is_near(runs[budget.leaf], pair.expected, near).mean(axis=0) >= 1 / 4)).any():
        return off
    are_right = []
    for other in map(example.with_arrays, nudges(example.call.arrays, thresholds.NEAREST_NEIGHBOUR * eps)):
        got, expected = (leaves_of(example, partial(getattr, other, side)) for side in ("result", "expected"))
        are_right.append(is_near(got[budget.leaf], expected[budget.leaf], near) if got and expected else off & False)
    return np.asarray(off & (np.mean(are_right, axis=0) >= 3 / 4))


def _is_the_references_tie(budget: ErrorBudget) -> np.ndarray:
    """As the 0 of `sign(x - 0.3)`, which the reference gives too when it computes in the same dtype."""
    example, pair = budget.example, budget.pair
    near = [example.call.arrays, *nudges(example.call.arrays, budget.precision.eps)]
    answers = filter(None, (leaves_of(example, partial(example.ask, list(map(on_host, arrays)))) for arrays in near))
    return np.any([~replace(pair, expected=each[budget.leaf]).off(budget.allowed) for each in answers], axis=0)


def _float64_noise(budget: ErrorBudget) -> tuple[Allowance, np.ndarray, np.ndarray]:
    """What float64 itself loses in the function and in the reference, and where the reference is seen to lose digits.

    There, a function that gives what it does in float64 is right, whether or not this machine has a wider float.
    """
    most = FLOAT64.multiple * FLOAT64.eps * min(largest_input(budget.example), thresholds.MAX_GAIN)
    runs = stochastic_runs(budget.example, FLOAT64.eps)
    own = FLOAT64.multiple * distance(runs[budget.leaf], runs[budget.leaf][0]).max(axis=0) if runs else most
    if runs:  # a count has no noise: it is right on one side of its jump, or on neither
        sides = runs[budget.leaf]
        is_a_count = is_near(sides, np.round(sides), FLOAT64.multiple * FLOAT64.eps * np.abs(sides)).all(axis=0)
        own = np.where(is_a_count & (np.round(sides) != budget.pair.expected).all(axis=0), 0, own)
    rough = _reference_in(np.float32, budget)
    theirs = 0 if rough is None else distance(rough, budget.pair.expected)
    is_lossy = np.asarray(theirs > budget.pair.size / thresholds.POLE_COLLAPSE)
    return own, np.where(is_lossy | (budget.sensitivity.movement == 0), most, np.minimum(theirs, most)), is_lossy
