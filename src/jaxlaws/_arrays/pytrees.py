"""Arrays and pytrees on their way between NumPy and JAX."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
from jax.export import is_symbolic_dim
from jax.sharding import Sharding

Array: TypeAlias = np.ndarray | jax.Array  # a NumPy scalar behaves as the first
Tree: TypeAlias = Any  # a pytree, or one leaf of it
Function: TypeAlias = Callable[..., Tree]
_ARRAYS, _TEXTS = (np.ndarray, np.generic, jax.Array), (str, bytes)
_is_subdtype = cache(jnp.issubdtype)  # it is asked of every leaf, many times over


def is_array(leaf: object) -> TypeGuard[Array]:
    return type(leaf) is np.ndarray or (isinstance(leaf, _ARRAYS) and not isinstance(leaf, _TEXTS))


def is_key(leaf: object) -> bool:
    return (
        type(leaf) is not np.ndarray and isinstance(leaf, jax.Array) and _is_subdtype(leaf.dtype, jax.dtypes.prng_key)
    )


def keys_like(keys: Tree, bits: Tree) -> Tree:
    """These bits as keys of the same kind. Raw keys are their own bits."""
    return jax.random.wrap_key_data(bits, impl=jax.random.key_impl(keys)) if is_key(keys) else bits


def may_be_raw_keys(array: Array) -> bool:
    """Those of `jax.random.PRNGKey` have no dtype of their own."""
    return array.dtype == "uint32" and array.shape[-1:] == (2,)


def is_inexact(leaf: object) -> bool:
    return is_array(leaf) and _is_subdtype(leaf.dtype, jnp.inexact)


def on_host(leaf: Tree) -> Tree:
    """An array as NumPy. Keys and everything else stay as they are."""
    return np.asarray(leaf) if is_array(leaf) and not is_key(leaf) else leaf


def widen(leaf: Tree) -> Tree:
    """A NumPy copy of an array, floats in 64 bits."""
    if not is_array(leaf) or is_key(leaf):
        return leaf
    return np.array(leaf, dtype=("c16" if leaf.dtype.kind == "c" else "f8") if is_inexact(leaf) else None)


def on_device(leaf: Array, target: jax.Device | Sharding | None = None) -> jax.Array:
    """A JAX array that shares no memory with `leaf`. Without a target, a committed array keeps its placement."""
    if target is None and isinstance(leaf, jax.Array) and leaf.committed:
        target = leaf.sharding
    if is_key(leaf):
        return keys_like(leaf, on_device(jax.random.key_data(leaf), target))
    return jax.device_put(np.array(leaf), target)


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class Opaque:
    """A leaf of a result that is no array, such as a module's activation function, on its way through jit."""

    value: object

    def __eq__(self, other: object) -> bool:
        """An object that equals everything equals nothing here."""
        if not isinstance(other, Opaque) or any(is_same(each.value, object()) for each in (self, other)):
            return False
        return is_same(self.value, other.value)

    def __hash__(self) -> int:
        return hash(type(self.value))

    def __repr__(self) -> str:
        return repr(self.value)


def is_same(one: object, other: Any) -> bool:
    """Equality for anything at all: false where `==` has no answer."""
    with contextlib.suppress(Exception):
        return one is other or bool(np.array_equal(one, other) if isinstance(one, np.ndarray) else one == other)
    return False


def box(result: Tree) -> Tree:
    """The result in a form that jit can return: each leaf that is no array or number becomes `Opaque`."""

    def box_leaf(leaf: Tree) -> object:
        if is_symbolic_dim(leaf):
            return jnp.asarray(leaf)
        return leaf if is_array(leaf) or isinstance(leaf, int | float | complex) else Opaque(leaf)

    return jax.tree.map(box_leaf, result)


def unbox(result: Tree) -> Tree:
    """The inverse of `box`. A result without boxes is not rebuilt."""

    def is_box(node: object) -> bool:
        return isinstance(node, Opaque)

    boxes = filter(is_box, jax.tree.leaves(result, is_leaf=is_box))
    return jax.tree.map(lambda x: x.value if is_box(x) else x, result, is_leaf=is_box) if any(boxes) else result


def stack_leaves(leaves: Sequence[Array], axis: int) -> Array:
    """Stacked on the host, which compiles nothing."""
    if is_key(leaves[0]):
        bits = np.stack([jax.random.key_data(leaf) for leaf in leaves], axis)
        return keys_like(leaves[0], jax.device_put(bits))
    return np.stack([np.asarray(leaf) for leaf in leaves], axis)


def paths_of(tree: Tree) -> list[str]:
    """The text that leads to each leaf."""
    return [jax.tree_util.keystr(path) for path, _ in jax.tree_util.tree_leaves_with_path(tree)]
