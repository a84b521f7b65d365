"""The arguments of one call, and their split into traced arrays and static rest."""

import contextlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax.export import is_symbolic_dim

Role = Literal["static", "nondiff"]


@dataclass(frozen=True, eq=False)
class Marked:
    """A value that is not traced, or not differentiated."""

    value: Any
    role: Role


@dataclass(frozen=True, eq=False)
class Arguments:
    """One call, as `jl.arguments` makes it."""

    args: tuple[Any, ...]
    kwargs: Mapping[str, Any] = field(default_factory=dict)


class StandIn:
    """A static leaf that stands for `value`, and can say how to make it again."""

    value: Any

    def spelt(self, spell: Callable[[Any], str]) -> str:
        raise NotImplementedError


def arguments(*args: Any, **kwargs: Any) -> Arguments:
    """The arguments of one whole call: to pin, or to return from a strategy whose arguments depend on each other."""
    return Arguments(args, kwargs)


def is_array(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray | np.generic | jax.Array) and not isinstance(leaf, str | bytes)


def is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def is_inexact(leaf: Any) -> bool:
    return is_array(leaf) and jnp.issubdtype(leaf.dtype, jnp.inexact)


def on_host(leaf: Any) -> Any:
    """An array as NumPy. Keys and everything else stay as they are."""
    return np.asarray(leaf) if is_array(leaf) and not is_key(leaf) else leaf


def widened(leaf: Any) -> Any:
    """A NumPy copy of an array, floats in 64 bits."""
    if not is_array(leaf) or is_key(leaf):
        return leaf
    return np.array(leaf, dtype=("c16" if leaf.dtype.kind == "c" else "f8") if is_inexact(leaf) else None)


def on_device(leaf: Any, target: Any = None) -> jax.Array:
    """A JAX array that shares no memory with `leaf`. Without a target, a committed array keeps its placement."""
    if target is None and isinstance(leaf, jax.Array) and leaf.committed:
        target = leaf.sharding
    if is_key(leaf):
        return jax.random.wrap_key_data(on_device(jax.random.key_data(leaf), target), impl=jax.random.key_impl(leaf))
    return jax.device_put(np.array(leaf), target)


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class Opaque:
    """A leaf of a result that is no array, such as a module's activation function, on its way through jit."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Opaque) and is_same(self.value, other.value)

    def __hash__(self) -> int:
        return hash(type(self.value))

    def __repr__(self) -> str:
        return repr(self.value)


def is_same(one: Any, other: Any) -> bool:
    """Equality for anything at all: false where `==` has no answer."""
    with contextlib.suppress(Exception):
        return one is other or bool(np.array_equal(one, other) if isinstance(one, np.ndarray) else one == other)
    return False


def boxed(result: Any) -> Any:
    def box(leaf: Any) -> Any:
        if is_symbolic_dim(leaf):
            return jnp.asarray(leaf)
        return leaf if is_array(leaf) or isinstance(leaf, int | float | complex) else Opaque(leaf)

    return jax.tree.map(box, result)


def unboxed(result: Any) -> Any:
    def is_box(node: Any) -> bool:
        return isinstance(node, Opaque)

    boxes = filter(is_box, jax.tree.leaves(result, is_leaf=is_box))
    return jax.tree.map(lambda x: x.value if is_box(x) else x, result, is_leaf=is_box) if any(boxes) else result


def stacked(leaves: Sequence[Any], axis: int) -> Any:
    """Stacked on the host, which compiles nothing."""
    if is_key(leaves[0]):
        bits = np.stack([jax.random.key_data(leaf) for leaf in leaves], axis)
        return jax.random.wrap_key_data(jax.device_put(bits), impl=jax.random.key_impl(leaves[0]))
    return np.stack([np.asarray(leaf) for leaf in leaves], axis)


@dataclass(frozen=True, eq=False)
class Call:
    """Arguments, flattened. Array leaves are traced unless marked static; all other leaves are static."""

    treedef: Any
    leaves: tuple[Any, ...]
    roles: tuple[Role | None, ...]

    @classmethod
    def of(cls, given: Arguments) -> "Call":
        outer, outer_treedef = jax.tree.flatten((given.args, dict(given.kwargs)))
        values = [leaf.value if isinstance(leaf, Marked) else leaf for leaf in outer]
        marks = [leaf.role if isinstance(leaf, Marked) else None for leaf in outer]
        leaves, treedef = jax.tree.flatten(jax.tree.unflatten(outer_treedef, values))
        spread = [mark for mark, value in zip(marks, values, strict=True) for _ in jax.tree.leaves(value)]
        roles = tuple(mark if is_array(leaf) else "static" for mark, leaf in zip(spread, leaves, strict=True))
        as_jax_sees = (x if role == "static" else _canonical(x) for x, role in zip(leaves, roles, strict=True))
        return cls(treedef, tuple(as_jax_sees), roles)

    @cached_property
    def arrays(self) -> list[Any]:
        """The traced leaves."""
        return [leaf for leaf, role in zip(self.leaves, self.roles, strict=True) if role != "static"]

    @cached_property
    def differentiable(self) -> list[int]:
        """Positions in `arrays` of those that have a gradient."""
        roles = [role for role in self.roles if role != "static"]
        return [i for i, leaf in enumerate(self.arrays) if roles[i] is None and is_inexact(leaf)]

    @cached_property
    def signature(self) -> tuple[Hashable, ...]:
        """Equal for two calls that one compiled program can serve."""
        return (self.treedef, *map(_identity, self.leaves, self.roles))

    @cached_property
    def variant(self) -> tuple[Hashable, ...]:
        """The signature without its shapes."""
        leaves = zip(self.leaves, self.roles, self.signature[1:], strict=True)
        return (self.treedef, *(identity if role == "static" else leaf.dtype for leaf, role, identity in leaves))

    def filled(self, arrays: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """`(args, kwargs)` with these values in place of the traced leaves."""
        given = iter(arrays)
        return self.treedef.unflatten(
            _static(leaf) if role == "static" else next(given)
            for leaf, role in zip(self.leaves, self.roles, strict=True)
        )


def _static(leaf: Any) -> Any:
    return leaf.value if isinstance(leaf, StandIn) else leaf.copy() if isinstance(leaf, np.ndarray) else leaf


def _canonical(leaf: Any) -> Any:
    """Without x64, JAX rounds a 64-bit input. The reference must see the rounded one."""
    if isinstance(leaf, jax.Array):
        return leaf
    with np.errstate(all="ignore"):
        return np.asarray(leaf, dtype=jax.dtypes.canonicalize_dtype(leaf.dtype))


def _identity(leaf: Any, role: Role | None) -> Any:
    if role != "static":
        return leaf.shape, leaf.dtype, role, leaf.sharding if isinstance(leaf, jax.Array) and leaf.committed else None
    if isinstance(leaf, np.ndarray):
        return leaf.shape, leaf.dtype, leaf.tobytes()
    if isinstance(leaf, float):
        return float, repr(leaf)  # NaN equals itself here, and -0.0 is not 0.0
    try:
        hash(leaf)
    except TypeError:
        return id(leaf)
    return type(leaf), leaf
