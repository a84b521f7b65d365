"""Sizes of entries, and distances between them."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    """What a move of the inputs by one eps does to each entry of one leaf."""

    movement: np.ndarray
    leaves_range: np.ndarray  # finite here but not there, or the other way round
    near_pole: np.ndarray  # collapses to less than half, so that no digit is determined

    @classmethod
    def of(cls, centre: np.ndarray, moved: Sequence[np.ndarray]) -> "Sensitivity":
        here = real_or_complex(centre)
        there = np.stack([here, *map(real_or_complex, moved)])
        return cls(
            distance(there, here).max(axis=0),
            (np.isfinite(there) != np.isfinite(here)).any(axis=0),
            (np.abs(there) < np.abs(here) / thresholds.POLE_COLLAPSE).any(axis=0) & np.isfinite(here),
        )


def is_near(got: ArrayLike, expected: ArrayLike, allowed: ArrayLike) -> np.ndarray:
    """By entry, whether both are finite and within the allowance. Every comparison of numbers ends here."""
    with np.errstate(all="ignore"):
        return np.asarray(np.isfinite(got) & np.isfinite(expected) & (np.abs(np.subtract(got, expected)) <= allowed))


def is_far(got: ArrayLike, expected: ArrayLike, allowed: ArrayLike) -> np.ndarray:
    """By entry, whether both are finite and beyond the allowance."""
    return np.asarray(np.isfinite(got) & np.isfinite(expected) & ~is_near(got, expected, allowed))


def all_alike(got: np.ndarray, expected: np.ndarray, relative: float, absolute: float = 0) -> bool:
    """Whether all entries are near, or are the same NaN or infinity."""
    is_same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    return bool((is_same | is_near(got, expected, relative * np.abs(expected) + absolute)).all())
