"""The right answers, in NumPy alone. A failure quotes the first line of the reference's docstring."""

import math

import numpy as np

FLOAT32 = np.finfo(np.float32)


def tiled(x: np.ndarray, n: float) -> np.ndarray:
    """Repeat the whole array n times, not each element, and change no value."""
    return np.concatenate([x[:0], *[x] * int(n)])


def exact_sum(x: np.ndarray) -> float:
    """Add up every entry, as closely as float32 allows in some order; an empty vector gives exactly 0."""
    return math.fsum(x)


def sum_error_bound(x: np.ndarray) -> float:
    """How far a float32 sum can be from the exact one, in any order.

    Each of the n - 1 additions rounds by at most eps of the magnitudes so far, or is flushed to zero.
    """
    return max(len(x) - 1, 0) * (float(FLOAT32.eps) * math.fsum(np.abs(x)) + float(FLOAT32.tiny))


def doubled(x: np.ndarray) -> np.ndarray:
    """Return exactly twice each entry."""
    return x + x
