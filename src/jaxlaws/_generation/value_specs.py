"""What the values of one argument share over several calls, as a spec that draws others like them.

Whatever holds of all the values is kept, even if it may be chance: a domain that is too narrow misses a defect, but one
that is too wide accuses a right function.
"""

import math
from collections.abc import Sequence, Set
from dataclasses import replace

import jax
import numpy as np

from .._arrays.pytrees import Array, is_inexact, is_key, may_be_raw_keys, widen
from .._jaxpr import primitives
from .._numerics.structures import mirror
from .domain import ArraySpec, Bounds, KeySpec
from .elements import limits

MIN_MAGNITUDE = 1e-6  # unless a value is smaller. Below it, a power or a quotient of everyday code leaves float32
MIN_PROBABILITY = 1e-3
MANY = 100  # so many values that come within a hundredth of 0 or 1 were drawn from a range that ends there
TOLERANCE, TOLERANCE_IN_16_BITS = 1e-5, 1e-2  # for a sum or a norm that is meant to be 1
MAX_CONDITION = 1e6
_SOLVING = primitives.DECOMPOSING | {"triangular_solve", "custom_linear_solve"}
# Without one of these a program treats the entries of a row alike, so their order cannot be part of its domain.
_READING_BY_POSITION = {"slice", "gather", "dynamic_slice", "split", "unstack", "while", "scan", "conv_general_dilated"}


def find_value_spec(values: Sequence[Array], operations: Set[str], *, widens: bool) -> ArraySpec | KeySpec | None:
    """A spec without its shape, or None where no other values are known to be valid.

    `operations` are the names of the program's primitives. With `widens`, the range grows by about a factor of two.
    """
    first = values[0]
    if is_key(first):
        return KeySpec() if not first.ndim and first.dtype == jax.random.key(0).dtype else None
    spec = ArraySpec(dtypes=(first.dtype.name,))
    if may_be_raw_keys(first):
        return spec
    filled = [widen(each) for each in values if each.size]
    if not filled or not all(np.isfinite(each).all() for each in filled):
        return None
    entries = np.concatenate([part.ravel() for each in filled for part in _parts(each)])
    if is_inexact(first):
        spec = _with_float_range(spec, entries, widens)
    elif first.dtype.kind != "b" or entries.min() == entries.max():
        spec = replace(spec, bounds=(int(entries.min()), int(entries.max())))
    tolerance = TOLERANCE if first.dtype.itemsize > 2 else TOLERANCE_IN_16_BITS
    return _with_structure(spec, filled, operations, tolerance)


def find_mask_spec(values: Sequence[Array], operations: Set[str]) -> ArraySpec | None:
    """For floats that are labels or a mask. None if some are neither 0 nor 1, or if they may be one-hot."""
    if not all(np.isin(x, (0, 1)).all() for x in values) or all(x.ndim and (x.sum(-1) == 1).all() for x in values):
        return None
    spec = find_value_spec([np.asarray(x, "int8") for x in values], operations, widens=False)
    return replace(spec, cast=values[0].dtype.name) if isinstance(spec, ArraySpec) else None


def _parts(x: np.ndarray) -> list[np.ndarray]:
    return [x.real, x.imag] if x.dtype.kind == "c" else [x]


def _with_float_range(spec: ArraySpec, entries: np.ndarray, widens: bool) -> ArraySpec:
    low, high = _widen_range(entries) if widens else (float(entries.min()), float(entries.max()))
    bottom, top = limits(np.dtype(spec.dtypes[0]))
    smallest = float(np.abs(entries[entries != 0]).min(initial=MIN_MAGNITUDE))
    options = (("min_magnitude", _round_outwards(smallest, -1)),) if low <= 0 <= high else ()
    return replace(spec, bounds=(max(low, bottom), min(high, top)), options=options)


def _widen_range(entries: np.ndarray) -> tuple[float, float]:
    """It crosses neither 0 nor 1, where the domains of most functions end."""
    low, high = float(entries.min()), float(entries.max())
    if low < 0 < high:
        reach = _widen_upwards(max(-low, high), entries.size)
        return -reach, reach
    if low < 0:
        nearest, farthest = _widen_range(-entries)
        return -farthest, -nearest
    if entries.size >= MANY and low < high / MANY:
        return 0, _widen_upwards(high, entries.size)
    if low >= 1 and high > 1:
        return _round_outwards((1 + low) / 2, -1), _widen_upwards(high, entries.size)
    return _round_outwards(low / 2, -1), _widen_upwards(high, entries.size)


def _widen_upwards(high: float, count: int) -> float:
    if high > 1:
        return _round_outwards(2 * high, 1)
    if high in (0, 1) or (count >= MANY and high > 1 - 1 / MANY):
        return 1
    wider = min(2 * high, (1 + high) / 2)
    return wider if _round_outwards(wider, 1) == 1 else _round_outwards(wider, 1)


def _round_outwards(value: float, way: int) -> float:
    """To two digits, so that a domain is easy to read."""
    if not value or not math.isfinite(value):
        return value
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{way * math.ceil(round(way * value / unit, 6)) * unit:.2g}")


def _with_structure(
    spec: ArraySpec, values: Sequence[np.ndarray], operations: Set[str], tolerance: float
) -> ArraySpec | None:
    def add(structure: str, bounds: Bounds = spec.bounds) -> ArraySpec:
        return replace(spec, bounds=bounds, options=(*spec.options, ("structure", structure)))

    rows = [each for each in values if each.ndim and each.shape[-1] > 1]
    if not rows or rows[0].dtype.kind == "b" or spec.bounds[0] == spec.bounds[1]:
        return spec
    is_float = rows[0].dtype.kind in "fc"
    held = _find_structures(rows, tolerance) if is_float else set()
    if operations & _READING_BY_POSITION and rows[0].dtype.kind != "c":
        held |= _find_orders(rows)
    reach = max(abs(each or 0) for each in spec.bounds)
    if {"unit", "simplex"} <= held or {"lower", "upper"} <= held:  # one-hot or diagonal, which could stand for anything
        return None
    if "simplex" in held:
        return add("simplex", (min(MIN_PROBABILITY, *(float(each.min()) for each in rows)), 1))
    if "orthogonal" in held:  # it may have to be a rotation
        return None
    if "unit" in held:
        return add("unit", (-1, 1))
    if "positive-definite" in held and operations & _SOLVING:
        return add("positive-definite", (-reach, reach))
    if shapes := [name for name in ("symmetric", "lower", "upper") if name in held]:
        return None if operations & _SOLVING and shapes != ["symmetric"] else add(shapes[0])
    if "invertible" in held and operations & _SOLVING:
        return add("invertible", (-reach, reach))
    if "increasing" in held and is_float:
        return add("increasing")
    if held & {"increasing", "decreasing"} or ("distinct" in held and not is_float):  # such as a permutation
        return None if is_float or max(x.shape[-1] for x in rows) > 2 or spec.bounds == (0, 1) else spec
    return add("sorted") if "sorted" in held else spec


def _find_structures(values: Sequence[np.ndarray], tolerance: float) -> set[str]:
    """Those that every row or matrix has."""

    def of(x: np.ndarray) -> set[str]:
        tests = {
            "simplex": x.dtype.kind != "c" and (x >= 0).all() and np.allclose(x.sum(-1), 1, 0, tolerance),
            "unit": np.allclose(np.linalg.norm(x, axis=-1), 1, 0, tolerance),
        }
        if x.ndim > 1 and x.shape[-1] == x.shape[-2] and np.ptp(np.abs(x)):  # a constant matrix says nothing of this
            is_symmetric = np.allclose(x, mirror(x), 0, tolerance * np.abs(x).max())
            tests |= {
                "symmetric": is_symmetric,
                "positive-definite": is_symmetric and (np.linalg.eigvalsh(x) > 0).all(),
                "lower": not np.triu(x, 1).any(),
                "upper": not np.tril(x, -1).any(),
                "orthogonal": np.allclose(x @ mirror(x), np.eye(x.shape[-1]), 0, tolerance),
                "invertible": (np.linalg.cond(x) < MAX_CONDITION).all(),
            }
        return {name for name, holds in tests.items() if holds}

    return set.intersection(*map(of, values))


def _find_orders(values: Sequence[np.ndarray]) -> set[str]:
    steps = np.concatenate([np.diff(each.astype(float)).ravel() for each in values])
    tests = {
        "increasing": (steps > 0).all(),
        "decreasing": (steps < 0).all(),
        "sorted": (steps >= 0).all() and steps.any(),
        "distinct": all(np.diff(np.sort(each)).all() for each in values),
    }
    return {name for name, holds in tests.items() if holds}
