"""Finds the runs of one value in an array."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Runs:
    """Stretches of equal entries along the last axis, as places in the flat array.

    `background` is the place of a value that fills more than half of the array. Its own runs are left out.
    """

    starts: np.ndarray
    stops: np.ndarray
    background: int | None


def find_runs(array: np.ndarray) -> Runs:
    """Entries are compared by their bits, so NaN equals itself and -0 is not 0. The array has at least one axis."""
    bits = _view_bits(array)
    is_start = np.concatenate([[True], bits[1:] != bits[:-1]])
    is_start[:: array.shape[-1]] = True
    starts = np.flatnonzero(is_start)
    stops = np.append(starts[1:], bits.size)
    is_median = bits == np.partition(bits, bits.size // 2)[bits.size // 2]  # a majority always holds the median
    if 2 * np.count_nonzero(is_median) <= bits.size:
        return Runs(starts, stops, None)
    kept = ~is_median[starts]
    return Runs(starts[kept], stops[kept], int(is_median.argmax()))


def _view_bits(array: np.ndarray) -> np.ndarray:
    kind = "u" if array.itemsize in (1, 2, 4, 8) else "V"
    return np.ascontiguousarray(array).reshape(-1).view(f"{kind}{array.itemsize}")
