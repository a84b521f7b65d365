"""Values as people read them in a message."""

import functools
import re

import jax
import numpy as np

from .._errors import shorten
from .pytrees import Array, Tree, is_array, is_inexact, is_key
from .runs import Runs, find_runs

SHOWN = 12
FEW_RUNS, MAX_RUNS = 4, 8
MAX_WHOLE, MAX_WIDTH = 64, 160  # the entries and the characters of an array that is still written out
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def number(value: object) -> str:
    """The shortest text that names this scalar in its own dtype."""
    scalar = np.asarray(value)
    text = f"{float(scalar):.4g}" if scalar.dtype.name == "bfloat16" else str(scalar[()])
    return text.removesuffix(".0")


def values(array: Array, most: int = SHOWN, edge: int = 3) -> str:
    """With more than `most` entries, only the first and last `edge` of each axis."""
    text = np.array2string(np.asarray(array), threshold=most, edgeitems=edge, separator=", ", formatter={"all": number})
    return " ".join(text.split())


def collapse(array: np.ndarray) -> str:
    """The values on one line, where a long array shows what stands out: `all 0 except 2.5 at [37]`."""
    if array.size <= SHOWN or array.dtype == object:
        return values(array)
    runs = find_runs(array)
    if len(runs.starts) <= FEW_RUNS:
        return _write_runs(array, runs)
    if array.size <= MAX_WHOLE and len(whole := values(array, MAX_WHOLE)) <= MAX_WIDTH:
        return whole
    if runs.background is not None or len(runs.starts) <= MAX_RUNS:
        return _write_runs(array, runs)
    return _write_edges(array)


def _write_runs(array: np.ndarray, runs: Runs) -> str:
    """Of too many runs, those that are not finite are kept first."""
    kept = np.sort(np.argsort(_mark_finite(array.flat[runs.starts]), kind="stable")[:MAX_RUNS])
    listed = ", ".join(_write_run(array, runs.starts[i], runs.stops[i]) for i in kept)
    if left := int(np.delete(runs.stops - runs.starts, kept).sum()):
        listed += f", and {left} more"
    if runs.background is None:
        return listed
    return f"all {number(array.flat[runs.background])}" + (listed and f" except {listed}")


def _write_run(array: np.ndarray, start: int, stop: int) -> str:
    *outer, first = np.unravel_index(start, array.shape)
    last = f"{first}:{first + stop - start}" if stop - start > 1 else first
    return f"{number(array.flat[start])} at [{', '.join(map(str, [*outer, last]))}]"


def _write_edges(array: np.ndarray) -> str:
    """The corners, and the first entry that is not finite."""
    edges = values(array, edge=max(4 - array.ndim, 1))
    odd = np.flatnonzero(~_mark_finite(array))
    return shorten(edges, 2 * MAX_WIDTH) + (f" with {_write_run(array, odd[0], odd[0] + 1)}" if odd.size else "")


def _mark_finite(array: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.isfinite(array) if is_inexact(array) else np.ones(array.shape, bool)


def array_type(array: Array | jax.core.ShapedArray) -> str:
    return f"{array.dtype}[{','.join(map(str, array.shape))}]"


def placement(array: jax.Array) -> str:
    ids = sorted(device.id for device in array.devices())
    if len(ids) > 1:
        return f"{'replicated' if array.is_fully_replicated else 'sharded'} over devices {ids}"
    return f"committed to device {ids[0]}" if array.committed else f"uncommitted on device {ids[0]}"


class Text(str):
    """Shown without quotes inside a container."""

    __repr__ = str.__str__


def value(tree: Tree) -> str:
    if is_key(tree):
        return f"key {values(jax.random.key_data(tree))}"
    if is_array(tree):
        where = f" ({placement(tree)})" if isinstance(tree, jax.Array) and tree.committed else ""
        weak = "weak " if getattr(tree, "weak_type", False) else ""
        return f"{weak}{array_type(tree)} {collapse(np.asarray(tree))}{where}"
    if type(tree) in (list, tuple, dict):
        return shorten(repr(jax.tree.map(lambda x: Text(value(x)), tree, is_leaf=lambda x: x is not tree)), 600)
    return shorten(_write_object(tree), 600)


def _write_object(thing: object) -> str:
    """A callable by its name, and anything else without its address, which differs from run to run."""
    if isinstance(thing, functools.partial):
        keywords = (f"{name}={value(each)}" for name, each in thing.keywords.items())
        return f"partial({', '.join([*map(value, (thing.func, *thing.args)), *keywords])})"
    if callable(thing) and isinstance(name := getattr(thing, "__name__", None), str):
        return name
    return repr(thing) if isinstance(thing, str) else _ADDRESS.sub("", " ".join(repr(thing).split()))
