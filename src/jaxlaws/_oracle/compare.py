"""The one comparator: structure, shape and values, against an allowance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np

from .._arrays import formatting
from .._arrays.pytrees import Opaque, Tree, is_array, is_inexact, is_key, is_same, widen
from .._core.observation import HELD, Observation, failed
from .._numerics.entries import Precision, is_near, real_or_complex

Allowance = np.ndarray | float


class Misaligned(Exception):
    """Two values differ in structure or shape. The message says how."""


@dataclass(frozen=True)
class Pair:
    """One leaf of a result beside what was expected there. Both are NumPy arrays of one shape."""

    path: str
    got: np.ndarray
    expected: np.ndarray
    is_padding: np.ndarray | bool = False

    @cached_property
    def is_whole(self) -> bool:
        return not is_inexact(self.got) and not is_inexact(self.expected)

    @property
    def is_equal(self) -> bool:
        """Most pairs are, and then need no allowance. One with a NaN is not."""
        return self.got.dtype == self.expected.dtype and bool((self.got == self.expected).all())

    @property
    def wraps_around(self) -> bool:
        """Whether `got` is what the expected integers become in its narrower dtype."""
        is_narrower = self.is_whole and self.got.dtype.kind in "iu" and self.got.itemsize < self.expected.itemsize
        return is_narrower and np.array_equal(self.got, self.expected.astype(self.got.dtype))

    @cached_property
    def top(self) -> float:
        return float(jnp.finfo(self.got.dtype).max) if is_inexact(self.got) else np.inf

    @cached_property
    def size(self) -> np.ndarray:
        """|expected|, or zero where that is outside the result's range."""
        size = np.abs(real_or_complex(self.expected))
        return np.where(np.isfinite(size) & (size <= self.top), size, 0)

    def rounding(self, precision: Precision) -> np.ndarray:
        """What rounding alone explains: relative to the entry and to the largest one, with no absolute floor."""
        if not is_inexact(self.got):
            return np.zeros(self.got.shape)
        return precision.multiple * precision.eps * (self.size + self.largest) + precision.tiny

    @cached_property
    def largest(self) -> float:
        return float(self.size.max(initial=0, where=np.logical_not(self.is_padding)))

    def off(self, allowed: Allowance) -> np.ndarray:
        """Which entries differ by more than is allowed."""
        got, expected = real_or_complex(self.got), real_or_complex(self.expected)
        with np.errstate(all="ignore"):
            near = is_near(got, expected, allowed)
            if self.is_whole:  # 64-bit integers that differ can be the same float
                return np.asarray((self.got != self.expected) & ~(near & (np.asarray(allowed) > 0)))
            if near.all():
                return np.zeros(got.shape, bool)
            reaches_top = np.abs(expected) + allowed >= self.top
            if "c" in (got.dtype.kind, expected.dtype.kind):  # the parts of a non-finite complex are arbitrary
                return np.asarray(~(near | (~np.isfinite(got) & (np.isnan(expected) | reaches_top))))
            overflowed = np.isinf(got) & (np.sign(got) == np.sign(expected)) & reaches_top
            return np.asarray(~(near | overflowed | (np.isnan(got) & np.isnan(expected))))

    def failure(self, off: np.ndarray, allowed: Allowance, prefix: str = "") -> Observation:
        first = real_or_complex(self.got)[off].flat[0], real_or_complex(self.expected)[off].flat[0]
        return failed(prefix + self.describe(off, allowed), self.path, bool(np.isfinite(first).all()))

    @property
    def is_only_nan(self) -> bool:
        return not self.is_whole and bool(np.isnan(real_or_complex(self.got)).all())

    def describe(self, off: np.ndarray, allowed: Allowance) -> str:
        """Got and expected, and the first entry that is off."""
        index = tuple(int(i) for i in np.argwhere(off)[0])
        allowance = float(np.broadcast_to(allowed, off.shape)[index])
        margin = f" (allowance {allowance:.2g})" if allowance else ""
        where = f"at {self.path}: " if self.path else ""
        expected = self.expected
        if is_inexact(self.got) and self.got.dtype.kind == expected.dtype.kind:
            with np.errstate(all="ignore"):
                expected = expected.astype(self.got.dtype)
        entry = f"got {formatting.number(self.got[index])}, expected {formatting.number(expected[index])}{margin}"
        if off.size > formatting.SHOWN:  # the few entries that fit into a line would most likely be equal
            return f"{where}at index {list(index)} {entry}; entries that differ: {off.sum():,} of {off.size:,}"
        whole = f"{where}got {formatting.values(self.got)}, expected {formatting.values(expected)}"
        if not index:
            return whole + margin
        at = f"at index {list(index)}"
        if off.size == 1:
            return f"{whole} {at}{margin}"
        return f"{whole}; {at} {entry}"


def align(got: Tree, expected: Tree, path: str = "") -> list[Pair]:
    """Pair up the numeric leaves. Tuples, named tuples and lists count as one kind of container."""
    where = f"at {path}: " if path else ""
    if _is_numeric(got) and (_is_numeric(expected) or _is_list_of_numbers(expected)):
        pair = Pair(path, _array(got), _array(expected))
        if pair.got.shape != pair.expected.shape:
            ours, theirs = (f"{formatting.values(x)} of shape {x.shape}" for x in (pair.got, pair.expected))
            raise Misaligned(f"{where}got {ours}, expected {theirs}")
        return [pair]
    (kind, children), (other_kind, others) = _opened(got), _opened(expected)
    if _is_numeric(got) or _is_numeric(expected) or not is_same((kind, children.keys()), (other_kind, others.keys())):
        held = kind.value if isinstance(kind, Opaque) else None
        is_object = hasattr(held, "__dict__") and not callable(held)
        hint = f". A {type(held).__name__} is no pytree, so JAX cannot see into it" if is_object else ""
        raise Misaligned(f"{where}got {formatting.value(got)}, expected {formatting.value(expected)}{hint}")
    return [pair for key, child in children.items() for pair in align(child, others[key], path + key)]


def _is_numeric(value: object) -> bool:
    return is_array(value) or isinstance(value, bool | int | float | complex)


def _is_list_of_numbers(value: object) -> bool:
    return isinstance(value, list) and all(_is_list_of_numbers(x) or (_is_numeric(x) and not np.ndim(x)) for x in value)


def _array(leaf: Tree) -> np.ndarray:
    array = np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf)
    return array.astype(float) if array.dtype in (object, np.longdouble) else array


def _opened(node: Tree) -> tuple[object, dict[str, Tree]]:
    """What kind of container this is, and its children by the text that leads to them."""
    if isinstance(node, Opaque):
        return node, {}
    if isinstance(node, Mapping):
        return Mapping, {f"[{key!r}]": child for key, child in node.items()}
    if isinstance(node, tuple | list):
        return Sequence, {f"[{i}]": child for i, child in enumerate(node)}
    children, treedef = jax.tree_util.tree_flatten_with_path(node, is_leaf=lambda child: child is not node)
    if jax.tree_util.treedef_is_leaf(treedef) and children:
        return (None if _is_numeric(node) else Opaque(node)), {}
    return treedef, {jax.tree_util.keystr(key): child for key, child in children}


def within(pairs: Sequence[Pair], allowances: Sequence[Allowance], prefix: str = "") -> Observation:
    """Every entry is within its allowance. A failure describes the first that is not."""
    for pair, allowed in zip(pairs, allowances, strict=True):
        if (off := pair.off(allowed)).any():
            return pair.failure(off, allowed, prefix)
    return HELD


def within_tolerance(pairs: Sequence[Pair], tolerance: float, prefix: str = "") -> Observation:
    """As `within`, with one number that is both relative and absolute. Zero is exact, in the result's dtype."""
    with np.errstate(all="ignore"):
        rounded = list(map(_in_own_dtype, pairs))
    return within(rounded, [tolerance * (1 + pair.size) for pair in pairs], prefix)


def _in_own_dtype(pair: Pair) -> Pair:
    """The pair with what is expected rounded to the dtype of the result, if both are real or both complex."""
    is_same_kind = is_inexact(pair.got) and pair.expected.dtype.kind == widen(pair.got).dtype.kind
    return Pair(pair.path, pair.got, pair.expected.astype(pair.got.dtype)) if is_same_kind else pair
