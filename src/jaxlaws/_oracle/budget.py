"""The error that one leaf of a result may have: from rounding, long sums, underflow and conditioning."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from .._arrays.pytrees import is_inexact, widen
from .._core.example import Example
from .._core.observation import Cause, Clue
from .._diagnosis.causes import like
from .._numerics import thresholds
from .._numerics.entries import Precision, Sensitivity, largest, real_or_complex
from .answers import stochastic_runs
from .compare import Allowance, Pair
from .exemptions import Exemptions, Mask


@dataclass(frozen=True)
class ErrorBudget:
    """One leaf, and how its right answer moves with the inputs. `tolerance` is the user's.

    With `as_traced`, the function's casts to 16 bits count as roundings that it might have made otherwise.
    """

    example: Example
    leaf: int
    pair: Pair
    precision: Precision
    sensitivity: Sensitivity
    tolerance: Allowance = 0
    as_traced: bool = False

    @cached_property
    def rounding(self) -> np.ndarray:
        return self.pair.rounding(self.precision) + self.tolerance

    @cached_property
    def with_long_sums(self) -> np.ndarray:
        return long_sum_factor(self.example, self.precision) * self.pair.rounding(self.precision) + self.tolerance

    @cached_property
    def with_underflow(self) -> np.ndarray:
        """An intermediate result that was flushed to zero may then have been multiplied by an input."""
        gain = thresholds.MAX_GAIN_IN_16_BITS if self.precision.is_16_bit else thresholds.MAX_GAIN
        flushed = self.precision.tiny * min(largest_input(self.example), gain)
        return self.with_long_sums + (flushed if is_inexact(self.pair.got) else 0)

    def with_movement(self, movement: np.ndarray) -> np.ndarray:
        """A backward stable algorithm gives the exact answer for inputs that are a few roundings away.

        So it may be off by a few times what one rounding of the inputs does to the answer. See Higham, Accuracy and
        Stability of Numerical Algorithms, chapter 1.
        """
        return self.with_underflow + long_sum_factor(self.example, self.precision) * self.precision.multiple * movement

    @cached_property
    def allowed(self) -> np.ndarray:
        """The whole budget. It leaves out the jumps of the right answer, which have exemptions of their own."""
        if self.pair.off(self.with_underflow).any() and self.sensitivity.movement.any():
            return self.with_movement(self.sensitivity.steady_movement)
        return self.with_underflow

    @cached_property
    def runs(self) -> np.ndarray | None:
        """What the function might have given had it rounded otherwise, a row for each run. None if that is unknown."""
        if not self.example.program.traits.rounds:
            return None
        runs = stochastic_runs(self.example, self.precision.eps, as_traced=self.as_traced)
        return runs[self.leaf] if runs else None

    def clue(self, method: Callable[..., Cause | None], off: Mask) -> Clue:
        return partial(method, self.example.program.apply, self.example.call.arrays, like(self.pair.got, off))


ROUNDING_EXEMPTIONS: Exemptions[ErrorBudget] = {
    "long_sum": lambda budget, off: ~budget.pair.off(budget.with_long_sums),
    "underflow": lambda budget, off: ~budget.pair.off(budget.with_underflow),
    "conditioning": lambda budget, off: ~budget.pair.off(budget.allowed),
}


def is_at_a_pole(budget: ErrorBudget, off: Mask) -> Mask:
    """No digit of the answer is determined, and the result is as large as one beside a pole should be."""
    size, height = np.abs(real_or_complex(budget.pair.got)), budget.sensitivity.pole_height
    return np.isfinite(height) & ~(size < height / budget.precision.multiple)


def largest_input(example: Example) -> float:
    return max([1, *(largest(widen(array)) for array in example.call.arrays if is_inexact(array))])


def long_sum_factor(example: Example, precision: Precision) -> float:
    """How many times the allowance of a short sum a long one gets."""
    if not example.program.traits.accumulates:
        return 1
    terms = max((array.size for array in example.call.arrays), default=0)
    most = thresholds.MAX_LONG_SUM_IN_16_BITS if precision.is_16_bit else thresholds.MAX_LONG_SUM
    return 1 + min(terms / thresholds.TERMS_PER_ALLOWANCE, most)
