"""What other precisions say of a leaf that differs from the reference: the function in float64, and the reference in
float32 or in extended precision.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from .._arrays.pytrees import is_inexact, on_host, widen
from .._core.traits import FLOAT64, narrowest
from .._jaxpr import primitives, walker
from .._numerics import thresholds
from .._numerics.entries import distance, is_far, is_near
from .answers import leaves_of, stochastic_runs
from .budget import ErrorBudget, largest_input
from .compare import Allowance, Pair
from .exemptions import Mask
from .nudging import nudges

MIN_ERROR = narrowest([np.float32]).tiny * thresholds.MAX_GAIN  # code may cut its results off below this


@dataclass(frozen=True)
class ReferenceBudget(ErrorBudget):
    """The budget of a leaf against the reference. Each further run is made only when it is first asked for."""

    @cached_property
    def in_float64(self) -> Pair | None:
        """The function's float64 result beside the answer. None if it does not run so."""
        program, arrays = self.example.program, self.example.call.arrays
        is_promoted = (
            arrays and not any(map(is_inexact, arrays)) and not program.traits.is_random
        )  # to float32, in 64-bit mode too
        wide = leaves_of(self.example, partial(program.lifted if is_promoted else program.in_float64, arrays))
        return replace(self.pair, got=wide[self.leaf]) if wide else None

    @cached_property
    def is_wrong_in_float64(self) -> Mask:
        if self.in_float64 is None:
            return np.ones(self.pair.got.shape, bool)
        wrong = self.in_float64.off(self.allowed)
        if wrong.any() and not self.pair.is_whole:
            return self.in_float64.off(self.allowed + self.function_noise + self.reference_noise)
        return wrong

    @cached_property
    def _max_noise(self) -> float:
        return FLOAT64.multiple * FLOAT64.eps * min(largest_input(self.example), thresholds.MAX_GAIN)

    @cached_property
    def function_noise(self) -> Allowance:
        """What the function loses even in float64. A count has no noise: it is right on one side of its jump."""
        runs = stochastic_runs(self.example, FLOAT64.eps)
        if not runs:
            return self._max_noise
        sides = runs[self.leaf]
        is_count = is_near(sides, np.round(sides), FLOAT64.multiple * FLOAT64.eps * np.abs(sides)).all(axis=0)
        is_never_right = is_count & (np.round(sides) != self.pair.expected).all(axis=0)
        return np.where(is_never_right, 0, FLOAT64.multiple * distance(sides, sides[0]).max(axis=0))

    @cached_property
    def _reference_error_in_float32(self) -> Allowance:
        rough = self.answer_in(np.float32)
        return 0 if rough is None else distance(rough, self.pair.expected)

    @property
    def has_lossy_reference(self) -> Mask:
        """A reference that has no digit left in float32 cancels, and has lost digits in float64 too."""
        return np.asarray(self._reference_error_in_float32 > self.pair.size / thresholds.POLE_COLLAPSE)

    @property
    def reference_noise(self) -> np.ndarray:
        """An answer that does not move with the inputs at all may have been rounded to a constant."""
        is_unmeasured = self.has_lossy_reference | (self.sensitivity.movement == 0)
        return np.where(is_unmeasured, self._max_noise, np.minimum(self._reference_error_in_float32, self._max_noise))

    def answer_in(self, dtype: type) -> np.ndarray | None:
        arrays = self.example.call.arrays
        given = [widen(x).astype(dtype) if is_inexact(x) and x.dtype.kind != "c" else x for x in arrays]
        leaves = leaves_of(self.example, partial(self.example.ask, given))
        return leaves[self.leaf] if leaves else None


def find_persistent_errors(budget: ReferenceBudget) -> tuple[Mask, np.ndarray]:
    """The large errors that float64 repeats, which are therefore not rounding, and the allowance that they exceed.

    The code is run in float64 both as it was traced, which keeps its rounded constants, and as it stands, which keeps
    its casts. Right code is right in at least one of the two.
    """
    example, pair = budget.example, budget.pair
    allowed = budget.rounding + thresholds.PLAIN_ERROR * pair.largest + MIN_ERROR
    off = is_far(pair.got, pair.expected, allowed) & (budget.precision != FLOAT64)
    if not off.any():
        return off, allowed
    allowed = allowed + budget.sensitivity.movement
    off &= pair.off(allowed)
    for run in example.program.lifted, example.program.in_float64:
        wide = leaves_of(example, partial(run, example.call.arrays)) if off.any() else None
        off &= is_far(wide[budget.leaf], pair.expected, allowed) if wide else False
    if off.any():
        off &= pair.off(allowed + budget.function_noise + budget.reference_noise)
    return off, allowed


def find_lone_errors(budget: ReferenceBudget, off: Mask) -> Mask:
    """The entries that are wrong at this one input, since it is a tie that float64 misses, as `x == 0.3` is.

    Many runs with random rounding errors give the answer, and the function is right at the neighbouring inputs.
    Counts that those runs scatter, as in a histogram whose edges run together, are no single tie.
    """
    example, pair, runs = budget.example, budget.pair, budget.runs
    if runs is None:
        return np.zeros_like(off)
    near = distance(pair.got, pair.expected) / thresholds.LONE
    adds_up = any(each.primitive.name in primitives.ACCUMULATING for each in walker.equations(example.program.jaxpr))
    if adds_up and (runs == np.round(runs)).all() and (off & is_near(runs, pair.got, near).any(axis=0)).any():
        return np.zeros_like(off)
    off = off & (is_near(runs, pair.expected, near).mean(axis=0) >= 1 / 4)
    if not off.any():
        return off
    are_right = []
    for arrays in nudges(example.call.arrays, thresholds.NEAREST_NEIGHBOUR * budget.precision.eps):
        other = example.with_arrays(arrays)
        got, expected = (leaves_of(example, partial(getattr, other, side)) for side in ("result", "expected"))
        are_right.append(is_near(got[budget.leaf], expected[budget.leaf], near) if got and expected else off & False)
    return np.asarray(off & (np.mean(are_right, axis=0) >= 3 / 4))


def is_answer_in_own_dtype(budget: ReferenceBudget) -> Mask:
    """Where the reference gives the result too, here or one rounding away, if it computes in the inputs' dtypes."""
    example = budget.example
    inputs = [example.call.arrays, *nudges(example.call.arrays, budget.precision.eps)]
    answers = [leaves_of(example, partial(example.ask, list(map(on_host, arrays)))) for arrays in inputs]
    pairs = [replace(budget.pair, expected=answer[budget.leaf]) for answer in answers if answer]
    return np.any([~pair.off(budget.allowed) for pair in pairs], axis=0)
