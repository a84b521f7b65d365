"""Sizes of entries, and distances between them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from . import thresholds


@dataclass(frozen=True)
class Precision:
    """`multiple` is how many roundings of size `eps` a correct result may be away."""

    eps: float
    tiny: float

    @property
    def multiple(self) -> int:
        return thresholds.ROUNDINGS_IN_16_BITS if self.is_16_bit else thresholds.ROUNDINGS

    @property
    def is_16_bit(self) -> bool:
        return self.eps > thresholds.EPS_OF_16_BITS


def real_or_complex(array: np.ndarray) -> np.ndarray:
    return array.astype(complex if array.dtype.kind == "c" else float, copy=False)


def largest(values: np.ndarray) -> float:
    """The greatest finite magnitude, or 0."""
    sizes = np.abs(values)
    return float(sizes.max(initial=0, where=np.isfinite(sizes)))


def distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """|one - other|, or zero where that is not finite."""
    with np.errstate(all="ignore"):
        gap = np.abs(real_or_complex(one) - real_or_complex(other))
    return np.where(np.isfinite(gap), gap, 0)


@dataclass(frozen=True)
class Sensitivity:
    """What a move of the inputs does to each entry of one leaf.

    `ray(k)` gives the answers after moves of k eps, one row for each direction.
    """

    centre: np.ndarray
    ray: Callable[[int], np.ndarray]

    @cached_property
    def movement(self) -> np.ndarray:
        return distance(self.ray(1), self.centre).max(axis=0, initial=0)

    @cached_property
    def steady_movement(self) -> np.ndarray:
        """The movement without its jumps. One jump cannot lie in both of two further moves."""
        steps = np.minimum(distance(self.ray(2), self.ray(1)), distance(self.ray(3), self.ray(2)))
        return np.minimum(self.movement, thresholds.STEADY_MARGIN * steps.max(axis=0, initial=0))

    def reaches(self, value: np.ndarray) -> np.ndarray:
        """Where some small move takes the answer most of the way to this value."""
        near = distance(value, self.centre) / thresholds.OWN_ERROR_MARGIN
        answers = np.concatenate(list(map(self.ray, thresholds.JUMP_REACHES)))
        return np.asarray(is_near(answers, value, near).any(axis=0))

    @property
    def leaves_range(self) -> np.ndarray:
        """Finite here but not there, or the other way round."""
        return np.asarray((np.isfinite(self.ray(1)) != np.isfinite(self.centre)).any(axis=0))

    @property
    def moves_as_a_logarithm(self) -> np.ndarray:
        """Beside a logarithm's pole, two equal factors in the move add as much each. Elsewhere the later adds more."""
        near, middle, far = map(self.ray, thresholds.LOGARITHM_REACHES)
        first, second = (distance(*ends).max(axis=0, initial=0) for ends in ((near, middle), (middle, far)))
        is_within_rounding, margin = thresholds.ROUNDINGS * self.movement > 1, thresholds.OWN_ERROR_MARGIN
        return np.asarray(is_within_rounding & (second > first / margin) & (second < first * margin))

    @cached_property
    def pole_height(self) -> np.ndarray:
        """How large the answer still is three roundings from a pole. Infinite where there is no pole."""
        one, two, three = (np.abs(self.ray(k)) for k in (1, 2, 3))
        with np.errstate(all="ignore"):
            collapses = (three < np.abs(self.centre) / thresholds.POLE_COLLAPSE) & (three > 0)
            flattens = (three < thresholds.POLE_FALL * two) & (two - three < thresholds.POLE_FALL * (one - two))
        return np.where(collapses & flattens, three, np.inf).min(axis=0, initial=np.inf)


def is_near(got: ArrayLike, expected: ArrayLike, allowed: ArrayLike) -> np.ndarray:
    """By entry, whether both are finite and within the allowance. Every comparison of numbers ends here."""
    with np.errstate(all="ignore"):
        gap = np.abs(real_or_complex(np.asarray(got)) - real_or_complex(np.asarray(expected)))
        return np.asarray(np.isfinite(got) & np.isfinite(expected) & (gap <= allowed))


def is_far(got: ArrayLike, expected: ArrayLike, allowed: ArrayLike) -> np.ndarray:
    """By entry, whether both are finite and beyond the allowance."""
    return np.asarray(np.isfinite(got) & np.isfinite(expected) & ~is_near(got, expected, allowed))


def all_alike(got: np.ndarray, expected: np.ndarray, relative: float, absolute: float = 0) -> bool:
    """Whether all entries are near, or are the same NaN or infinity."""
    is_same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    return bool((is_same | is_near(got, expected, relative * np.abs(expected) + absolute)).all())
