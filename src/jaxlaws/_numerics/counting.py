"""Whether counts of samples can have come from a distribution. Every test is an exact binomial one."""

import math
from dataclasses import dataclass

import numpy as np

_TAILS = 10.0 ** -np.arange(2, 5.5, 0.5)
QUANTILES = np.concatenate([_TAILS[::-1], np.arange(1, 64) / 64, 1 - _TAILS])


@dataclass(frozen=True)
class Interval:
    """The samples above `low` and up to `high`: how many there were, and the share that there should be."""

    low: float
    high: float
    count: int
    share: float


def is_unlikely(counts: np.ndarray, total: int, least: np.ndarray, most: np.ndarray, chance: float) -> np.ndarray:
    """Whether no probability between these two explains the count.

    The exact test is slow, and so it is spared for counts within three standard deviations.
    """
    from scipy.stats import binom

    nearest = np.clip(np.clip(counts / total, least, most), 0, 1)
    off = np.abs(counts - total * nearest) > 3 * np.sqrt(total * nearest * (1 - nearest))
    if off.any():
        too_few, too_many = binom.cdf(counts[off], total, nearest[off]), binom.sf(counts[off] - 1, total, nearest[off])
        off[off] = np.minimum(too_few, too_many) < chance
    return np.asarray(off)


def samples_needed(share: float, chance: float) -> float:
    """So many samples all miss an interval with this probability only by this chance, since (1 - p)**n < exp(-p n)."""
    return -math.log(chance) / share if share > 0 else math.inf


def find_unlikely_interval(
    samples: np.ndarray, cuts: np.ndarray, least: np.ndarray, most: np.ndarray, chance: float
) -> Interval | None:
    """The interval that is furthest off, among those below a cut and those between two.

    The probability of a sample up to each cut lies between `least` and `most`.
    """
    below = np.searchsorted(np.sort(samples), cuts, "right")
    lows, highs = np.append(np.full(cuts.size, -np.inf), cuts[:-1]), np.append(cuts, cuts[1:])
    counts = np.append(below, np.diff(below))
    least, most = np.append(least, least[1:] - most[:-1]), np.append(most, most[1:] - least[:-1])
    if not (off := is_unlikely(counts, samples.size, least, most, chance)).any():
        return None
    shares = np.clip((least + most) / 2, 0, 1)
    i = int(np.argmax(off * np.abs(counts / samples.size - shares)))
    return Interval(lows[i], highs[i], int(counts[i]), shares[i])


def find_dependence(columns: np.ndarray, chance: float) -> tuple[int, int, float] | None:
    """Two columns of samples that are not independent, and their correlation.

    A few pairs are tried. If they are independent, the number of rows in which both are low, or both are far out, is
    hypergeometric whatever their distributions (Fisher's exact test).
    """
    from scipy.stats import hypergeom

    total, count = columns.shape
    partners = dict.fromkeys([*range(1, min(count, 5)), *(count // k for k in (2, 3, 4) if count >= 2 * k), count - 1])
    for pair in [(0, other) for other in partners if other] + [(count - 2, count - 1)] * (count > 2):
        values = columns[:, pair].astype(float)
        low, middle, high = np.quantile(values, [0.25, 0.5, 0.75], axis=0, method="nearest")
        for marks in values <= middle, values < middle, (values < low) | (values > high):
            both, (one, other) = int(marks.all(axis=1).sum()), marks.sum(axis=0).tolist()
            is_suspect = abs(both - one * other / total) > math.sqrt(one * other / total)  # the exact test is slow
            law = hypergeom(total, one, other) if is_suspect else None
            if law and min(law.cdf(both), law.sf(both - 1)) < chance:
                ranks = values.argsort(axis=0, kind="stable").argsort(axis=0)
                return pair[0], pair[1], float(np.asarray(np.corrcoef(ranks.T))[0, 1])
    return None
