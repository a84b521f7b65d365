"""Gives drawn values the structure that was asked for. Values that have it already stay as they are."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from hypothesis import assume

from .._errors import UsageError, unknown
from .._numerics import thresholds
from .._numerics.entries import distance, real_or_complex
from .._numerics.structures import OF_ANY_DTYPE, OF_MATRICES, SQUARE, STRUCTURES, mirror, restore_structure
from .elements import Elements

CONDITION, CONDITION_IN_16_BITS = 100, 4  # of an invertible or positive definite matrix, at most
UNEVENNESS = 10  # the steps of an increasing row are about this many times smaller than even ones, at most
MIN_NORM, MAX_NORM = 1e-2, 1e2  # of such a matrix, so that a determinant of a dozen rows stays in range


def check_structure(structure: str, shape: str, domains: Sequence[Elements]) -> None:
    if structure not in STRUCTURES:
        raise unknown("structure", str(structure), STRUCTURES)
    if problem := _find_problem(structure, shape, domains):
        raise UsageError(f"structure={structure!r} {problem}.")


def _find_problem(structure: str, shape: str, domains: Sequence[Elements]) -> str | None:
    rank = 2 if structure in OF_MATRICES else 1
    axes = shape.split()[-rank:]
    if len(axes) < rank or any(axis[0] in "*.#" for axis in axes):
        return f"needs {'two axes' if rank == 2 else 'an axis'} at the end of the shape"
    if structure in SQUARE and (len(set(axes)) > 1 or "_" in axes):
        return 'needs a square, such as "n n"'
    if structure not in OF_ANY_DTYPE and any(each.is_whole for each in domains):
        return "needs a float dtype"
    if structure in ("simplex", "sorted", "distinct", "increasing") and any(each.dtype.kind == "c" for each in domains):
        return "needs a real dtype"
    if any(each.nonfinite for each in domains):
        return "leaves no room for NaN or infinity"
    if not all(_has_room(structure, each) for each in domains):
        return "does not fit between min_value and max_value"
    return None


def _has_room(structure: str, domain: Elements) -> bool:
    if structure in ("unit", "orthogonal", "simplex"):
        return domain.high >= 1 and (domain.low < 1 if structure == "simplex" else domain.low <= -1)
    if structure == "increasing":
        return domain.low < domain.high
    return structure in OF_ANY_DTYPE or domain.low < 0 < domain.high


def give_structure(domain: Elements, values: np.ndarray) -> np.ndarray:
    """`values` lie in the domain."""
    if domain.structure is None or not values.size:
        return values
    if domain.structure in ("positive-definite", "invertible"):
        return _well_conditioned(domain, values)
    if domain.structure == "distinct":
        return np.apply_along_axis(partial(_distinct, domain), -1, values)
    if domain.structure == "increasing":
        return _spread_out(domain, values)
    if domain.structure == "simplex":
        return _simplex(domain, np.abs(real_or_complex(values)))
    if domain.structure == "unit":
        values = np.where(values.any(-1, keepdims=True), values, np.ones_like(values))
    made = restore_structure(domain.structure, values)
    is_rounded = domain.structure in ("unit", "orthogonal") and distance(made, values).max() <= domain.eps
    return values if is_rounded else made


def _well_conditioned(domain: Elements, values: np.ndarray) -> np.ndarray:
    """Clips the singular values. No entry exceeds the largest of them, so the result stays within the bounds."""
    is_definite = domain.structure == "positive-definite"
    given = real_or_complex(restore_structure("symmetric", values) if is_definite else values)
    if is_definite:
        sizes, left = np.linalg.eigh(given)
        right = mirror(left)
    else:
        left, sizes, right = np.linalg.svd(given)
    condition = CONDITION_IN_16_BITS if domain.eps > thresholds.EPS_OF_16_BITS else CONDITION
    most, norm = min(-domain.low, domain.high, MAX_NORM), np.abs(sizes).max(-1, keepdims=True)
    if (sizes * condition >= norm).all() and (min(MIN_NORM, most / 4) <= norm).all() and (norm <= most).all():
        return given.astype(domain.dtype)
    top = np.clip(np.where(norm > 0, norm, 1), min(2 * MIN_NORM, most / 2), most * (1 - 4 * domain.eps))
    sizes = top * np.maximum(np.abs(sizes) / np.where(norm > 0, norm, 1), 1.25 / condition)
    sizes = np.where(norm > 0, sizes, top)
    return restore_structure(str(domain.structure), (left * sizes[..., None, :] @ right).astype(domain.dtype))


def _distinct(domain: Elements, row: np.ndarray) -> np.ndarray:
    repeats = np.setdiff1d(np.arange(row.size), np.unique(row, return_index=True)[1])
    middle = np.clip(0, domain.low, domain.high)
    reach = np.clip([middle - 2 * row.size, middle + 2 * row.size], domain.low, domain.high)
    spare = np.setdiff1d(domain.fit(np.linspace(reach[0], reach[1], 4 * row.size + 1)), row)
    assume(spare.size >= repeats.size)
    row = row.copy()
    row[repeats] = spare[np.linspace(0, spare.size - 1, repeats.size).astype(int)]
    return row


def _spread_out(domain: Elements, values: np.ndarray) -> np.ndarray:
    """Sorts each row and pushes its entries apart, first upwards and then back under the upper bound."""
    rows, count = np.sort(real_or_complex(values)), values.shape[-1]
    span = np.minimum(domain.high - domain.low, np.maximum(np.abs(rows).max(-1, keepdims=True), 1))
    gap = span / (UNEVENNESS * count)
    if (np.diff(real_or_complex(values)) >= gap / 2).all():
        return values
    steps = gap * np.arange(count)
    raised = np.maximum.accumulate(rows - steps, axis=-1) + steps
    made = domain.fit(np.minimum(raised, domain.high - steps[..., ::-1]))
    assume((np.diff(real_or_complex(made)) > 0).all())
    return made


def _simplex(domain: Elements, weights: np.ndarray) -> np.ndarray:
    """In whole multiples of eps, so that the sum is exactly 1 in this dtype and in every wider one."""
    total, count = round(1 / domain.eps), weights.shape[-1]
    least = math.ceil(max(domain.low, 0) * total)
    assume(least * count <= total)
    if (weights.sum(-1) == 1).all() and not (weights * total % 1).any():
        return weights.astype(domain.dtype)
    weights = np.where(weights.any(-1, keepdims=True), weights, 1).cumsum(-1)
    parts = np.diff(np.rint(weights / weights[..., -1:] * (total - least * count)), prepend=0)
    return np.asarray((parts + least) / total, domain.dtype)
