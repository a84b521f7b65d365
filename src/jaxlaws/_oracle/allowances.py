"""What one leaf of a result is allowed beyond plain rounding."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from .._arrays.pytrees import is_inexact, on_host, widened
from .._core.example import Example
from .._core.observation import Cause, Clue
from .._diagnosis.causes import like
from .._numerics import thresholds
from .._numerics.entries import Precision, Sensitivity, distance, is_near, largest, real_or_complex
from .answers import stochastic_runs
from .compare import Allowance, Pair


@dataclass(frozen=True)
class ErrorBudget:
    """One leaf, and how its right answer moves with the inputs. `extra` is a tolerance of the user's.

    With `as_traced`, the function's casts to 16 bits count as roundings that it might have made otherwise.
    """

    example: Example
    leaf: int
    pair: Pair
    precision: Precision
    sensitivity: Sensitivity
    extra: Allowance = 0
    as_traced: bool = False

    def _allowing(self, movement: Allowance) -> np.ndarray:
        """Rounding, the inputs' own uncertainty, the error of a long sum, and an intermediate flushed to zero."""
        precision, stretch = self.precision, stretch_of(self.example, self.precision)
        gain = thresholds.MAX_GAIN_IN_16_BITS if precision.is_16_bit else thresholds.MAX_GAIN
        flushed = precision.tiny * min(largest_input(self.example), gain) * is_inexact(self.pair.got)
        return stretch * (self.pair.rounding(precision) + precision.multiple * movement) + flushed + self.extra

    @cached_property
    def allowed(self) -> np.ndarray:
        """It leaves out the jumps of the right answer."""
        least = self._allowing(0)
        is_needed = self.pair.off(least).any() and self.sensitivity.movement.any()
        return self._allowing(self.sensitivity.steady_movement) if is_needed else least

    def clue(self, method: Callable[..., Cause | None], off: np.ndarray) -> Clue:
        return partial(method, self.example.program.apply, self.example.call.arrays, like(self.pair.got, off))

    def at_a_pole(self) -> np.ndarray:
        """Where no digit of the answer is determined, and the result is as large as a pole's should be."""
        size = np.abs(real_or_complex(self.pair.got))
        height = self.sensitivity.pole_height
        return np.isfinite(height) & ~(size < height / self.precision.multiple)

    def across_a_jump(self) -> np.ndarray:
        """Where rounding decides the side of a jump, and the result is one side's value."""
        pair, allowed = self.pair, self.allowed
        could_jump = ~pair.off(self._allowing(self.sensitivity.movement))
        rounds = self.example.program.traits.rounds
        runs = rounds and stochastic_runs(self.example, self.precision.eps, as_traced=self.as_traced)
        if not runs:
            return could_jump
        sides = runs[self.leaf]
        got, expected = real_or_complex(pair.got), real_or_complex(pair.expected)
        reach = allowed + self.precision.multiple * self.precision.eps * distance(got, np.zeros(()))
        is_got, is_expected = _is_like(sides, got, reach), _is_like(sides, expected, allowed)
        is_either = is_expected | _is_like(sides, _farthest(sides, expected), reach)
        is_two_sided = is_expected.any(axis=0) & is_either.all(axis=0)
        gap = distance(got, expected)
        is_shaky = distance(sides, sides[0]).max(axis=0) >= gap / thresholds.OWN_ERROR_MARGIN
        is_a_count = (sides == np.round(sides)).all(axis=0) & (got == np.round(got))
        of_many_jumps = (
            (gap > 0) & is_shaky & ~is_two_sided & (could_jump & self.example.program.traits.accumulates | is_a_count)
        )
        of_one_jump = is_got.any(axis=0) & is_expected.any(axis=0)
        # Only a jump that the right answer has too is an excuse. A zero cannot be nudged, so beside one none shows.
        has_zero = any(is_inexact(x) and not np.all(on_host(x)) for x in self.example.call.arrays)
        is_unseen = self.sensitivity.leaves_range | (has_zero & (self.sensitivity.movement == 0))
        of_many_jumps &= is_unseen | (self.sensitivity.movement > 0)
        if not self.as_traced and (of_one_jump & ~is_unseen & pair.off(allowed)).any():
            of_one_jump &= is_unseen | self.sensitivity.reaches(got) | (is_a_count & could_jump)
        is_the_tie = is_shaky & is_two_sided & _is_like(self.sensitivity.ray(1), got, allowed).any(axis=0)
        return np.asarray(of_one_jump | of_many_jumps | is_the_tie)


def _is_like(values: np.ndarray, wanted: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    return np.asarray(is_near(values, wanted, allowed) | (values == wanted) | (np.isnan(values) & np.isnan(wanted)))


def _farthest(values: np.ndarray, origin: np.ndarray) -> np.ndarray:
    return np.take_along_axis(values, distance(values, origin).argmax(axis=0)[None], axis=0)[0]


def largest_input(example: Example) -> float:
    return max([1, *(largest(widened(array)) for array in example.call.arrays if is_inexact(array))])


def stretch_of(example: Example, precision: Precision) -> float:
    """How many times the allowance of a short sum a long one gets."""
    terms = max((array.size for array in example.call.arrays), default=0) * example.program.traits.accumulates
    most = thresholds.MAX_STRETCH_IN_16_BITS if precision.is_16_bit else thresholds.MAX_STRETCH
    return 1 + min(terms / thresholds.TERMS_PER_STRETCH, most)
