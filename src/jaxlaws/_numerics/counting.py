"""Whether counts of samples can have come from a distribution. Every test is an exact binomial one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import thresholds

_TAILS = 10.0 ** -np.arange(2, 5.5, 0.5)
QUANTILES = np.concatenate([_TAILS[::-1], np.arange(1, 64) / 64, 1 - _TAILS])


@dataclass(frozen=True)
class Stretch:
    """The samples above `low` and up to `high`: how many there were, and the share that there should be."""

    low: float
    high: float
    count: int
    share: float


def is_unlikely(count: ArrayLike, total: int, least: ArrayLike, most: ArrayLike) -> np.ndarray:
    """Whether no probability between these two explains the count."""
    from scipy.stats import binom

    too_few, too_many = (
        binom.cdf(count, total, np.clip(least, 0, 1)),
        binom.sf(np.subtract(count, 1), total, np.clip(most, 0, 1)),
    )
    return np.asarray(np.minimum(too_few, too_many) < thresholds.CHANCE)


def unlikely_stretch(samples: np.ndarray, cuts: np.ndarray, least: np.ndarray, most: np.ndarray) -> Stretch | None:
    """The stretch that is furthest off, among those below a cut and those between two.

    The probability of a sample up to each cut lies between `least` and `most`.
    """
    below = np.searchsorted(np.sort(samples), cuts, "right")
    lows, highs = np.append(np.full(cuts.size, -np.inf), cuts[:-1]), np.append(cuts, cuts[1:])
    counts, least, most = (
        np.append(below, np.diff(below)),
        np.append(least, least[1:] - most[:-1]),
        np.append(most, most[1:] - least[:-1]),
    )
    if not (off := is_unlikely(counts, samples.size, least, most)).any():
        return None
    shares = np.clip((least + most) / 2, 0, 1)
    i = int(np.argmax(off * np.abs(counts / samples.size - shares)))
    return Stretch(lows[i], highs[i], int(counts[i]), shares[i])
