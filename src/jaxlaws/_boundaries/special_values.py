"""Values that need no search: singular matrices, low ranks, repeated eigenvalues, tails and NaN."""

import itertools
import math

import numpy as np

from .._generation.pool import DrawnArray


def degenerate_matrices(drawn: DrawnArray) -> list[np.ndarray]:
    """Of small whole numbers, so that the dependence is exact. Leading axes hold the same matrix."""
    if drawn.values.ndim < 2 or min(drawn.values.shape[-2:]) < 2:
        return []
    rows, columns = drawn.values.shape[-2:]
    random, eye = np.random.default_rng(rows), np.eye(rows, columns)

    def of_rank(rank: int) -> np.ndarray:
        return np.asarray(random.integers(1, 3, (rows, rank)) @ random.integers(0, 2, (rank, columns)) + 0.0)

    general = random.integers(1, 5, (rows, columns)) + 4 * eye
    matrices = [eye, *(eye * (np.arange(columns) != i) for i in {0, 1, min(rows, columns) - 1}), eye[::-1], eye + 1]
    matrices += [general[[1, *range(1, rows)]], general * (np.arange(rows) != 1)[:, None], of_rank(1), of_rank(2)]
    scale = 2.0 ** min(math.floor(math.log2(drawn.elements.largest / 8)), 0)
    return [drawn.fit(np.broadcast_to(scale * each, drawn.values.shape)) for each in matrices]


def exponential_tails(drawn: DrawnArray) -> list[np.ndarray]:
    """Arrays that together step through both tails of an exponential, as far as the domain goes."""
    sizes = 4 * 1.2 ** np.arange(19)
    values = [x for x in (*-sizes, *sizes) if drawn.elements.low <= x <= drawn.elements.high]
    count = drawn.values.size
    starts = range(0, len(values), count) if count and not drawn.elements.is_whole else ()
    return [drawn.fit(np.resize(values[start:], drawn.values.shape)) for start in starts]


def lone_nonfinite(drawn: DrawnArray) -> list[np.ndarray]:
    """The array with each NaN or infinity of its domain in one entry: the first, one inside, and the last.

    A compiler sums a long axis in blocks, and has other code for where it starts and for what is left over.
    """
    count, found = drawn.values.size, []
    places = sorted({0, count // 3, count - 1}) if count else []
    for value, place in itertools.product(drawn.elements.nonfinite, places):
        found.append(drawn.values.copy())
        found[-1].flat[place] = value
    return found
