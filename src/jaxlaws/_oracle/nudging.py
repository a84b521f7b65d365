"""Inputs that lie a rounding or a few away from given ones."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from .._arrays.pytrees import Array, is_inexact, widen
from .._numerics import thresholds
from .._numerics.entries import largest


def nudges(arrays: Sequence[Array], eps: float) -> Iterator[list[Array]]:
    """The arrays with every float moved by one eps: all up, down, outward and inward, then each its own way."""
    random, reach = np.random.default_rng(0), thresholds.NUDGE_REACH
    for way in 1, -1:
        yield _scaled(arrays, lambda wide: way * eps * np.sign(wide.real))  # noqa: B023
        yield _scaled(arrays, lambda wide: way * eps)  # noqa: B023
    for _ in range(thresholds.RANDOM_NUDGES):
        yield _scaled(arrays, lambda wide: eps * random.uniform(-reach, reach, wide.shape))


def nudges_by_norm(arrays: Sequence[Array], eps: float) -> Iterator[list[Array]]:
    """The arrays with every entry of a matrix, zeros too, moved by one eps of its largest."""
    random = np.random.default_rng(0)

    def moved(matrix: np.ndarray) -> np.ndarray:
        move = random.uniform(-1, 1, matrix.shape)
        move = (move + np.swapaxes(move, -1, -2) if matrix.shape[-1] == matrix.shape[-2] else move) * eps
        return np.asarray(widen(matrix) + move * largest(widen(matrix)), matrix.dtype)

    for _ in range(thresholds.RANDOM_NUDGES):
        yield [moved(np.asarray(x)) if is_inexact(x) and x.ndim > 1 else x for x in arrays]


def all_nudges(arrays: Sequence[Array], eps: float, *, decomposes: bool) -> list[list[Array]]:
    """The nudges by entry, and for a program that decomposes a matrix also those by norm."""
    by_norm = nudges_by_norm(arrays, eps) if decomposes else ()
    return [*nudges(arrays, eps), *by_norm]


def neighbours(arrays: Sequence[Array], eps: float) -> Iterator[list[Array]]:
    """The arrays, and others near enough to be computed the same way but far enough to round differently."""
    random = np.random.default_rng(0)
    yield list(arrays)
    nearest = thresholds.NEAREST_NEIGHBOUR * eps
    for reach in np.geomspace(nearest, thresholds.FARTHEST_NEIGHBOUR, thresholds.RANDOM_NUDGES):
        yield _scaled(arrays, lambda wide: reach * random.uniform(-1, 1, wide.shape))  # noqa: B023


def _scaled(arrays: Sequence[Array], change: Callable[[np.ndarray], np.ndarray | float]) -> list[Array]:
    with np.errstate(all="ignore"):
        return [np.asarray(widen(x) * (1 + change(widen(x))), x.dtype) if is_inexact(x) else x for x in arrays]
