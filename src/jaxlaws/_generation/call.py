"""The arguments of one call, and their split into traced arrays and static rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import jax
import numpy as np
from jax.tree_util import PyTreeDef

from .._arrays.arguments import Named, list_lines, name_positional
from .._arrays.pytrees import Array, Tree, is_array, is_inexact, paths_of
from .._compat import compat
from .._numerics.structures import restore_structure

Role = Literal["static", "nondiff"]
_NEXT_LINE = "\n" + " " * len("input: ")


@dataclass(frozen=True, eq=False)
class Marked:
    """A value that is not traced, or not differentiated."""

    value: Tree
    role: Role


@dataclass(frozen=True, eq=False)
class Arguments:
    """One call, as `jl.arguments` makes it."""

    args: tuple[Tree, ...]
    kwargs: Mapping[str, Tree] = field(default_factory=dict)


class StandIn:
    """A static leaf that stands for `value`, and can write the source that makes it again."""

    value: Any

    def to_source(self, write: Callable[[object], str]) -> str:
        raise NotImplementedError


def arguments(*args: object, **kwargs: object) -> Arguments:
    """The arguments of one whole call: to pin, or to return from a strategy whose arguments depend on each other.

    Args:
        *args: The positional arguments, as values and not as strategies.
        **kwargs: The keyword arguments.

    Example:
        >>> at_zero = jl.arguments(np.zeros(3, "float32"))
        >>> jl.check(jnp.sin, jl.arrays("n"), pinned=[at_zero], examples=0, laws=["jit"]).ok
        True
    """
    return Arguments(args, kwargs)


@dataclass(frozen=True, eq=False)
class Call:
    """Arguments, flattened. Array leaves are traced unless marked static; all other leaves are static."""

    treedef: PyTreeDef
    leaves: tuple[Any, ...]
    roles: tuple[Role | None, ...]
    weak: frozenset[int] = frozenset()  # the traced leaves that reach the function weakly typed
    structures: Mapping[int, str] = field(default_factory=dict)  # by position in `arrays`

    @classmethod
    def of(cls, given: "Arguments | Call") -> "Call":
        if isinstance(given, Call):
            return given
        outer, outer_treedef = jax.tree.flatten((given.args, dict(given.kwargs)))
        values = [leaf.value if isinstance(leaf, Marked) else leaf for leaf in outer]
        marks = [leaf.role if isinstance(leaf, Marked) else None for leaf in outer]
        leaves, treedef = jax.tree.flatten(jax.tree.unflatten(outer_treedef, values))
        spread = [mark for mark, value in zip(marks, values, strict=True) for _ in jax.tree.leaves(value)]
        roles = tuple(mark if is_array(leaf) else "static" for mark, leaf in zip(spread, leaves, strict=True))
        as_jax_sees = (x if role == "static" else _canonical(x) for x, role in zip(leaves, roles, strict=True))
        weak = (i for i, leaf in enumerate(leaves) if roles[i] != "static" and getattr(leaf, "weak_type", False))
        return cls(treedef, tuple(as_jax_sees), roles, frozenset(weak))

    @cached_property
    def arrays(self) -> list[Array]:
        """The traced leaves."""
        return [leaf for leaf, role in zip(self.leaves, self.roles, strict=True) if role != "static"]

    @cached_property
    def differentiable(self) -> list[int]:
        """Positions in `arrays` of those that have a gradient."""
        roles = [role for role in self.roles if role != "static"]
        return [i for i, leaf in enumerate(self.arrays) if roles[i] is None and is_inexact(leaf)]

    @cached_property
    def signature(self) -> tuple[object, ...]:
        """Equal for two calls that one compiled program can serve."""
        return ((self.treedef, self.weak), *map(_identity, self.leaves, self.roles))

    @cached_property
    def variant(self) -> tuple[object, ...]:
        """The signature without its shapes."""
        leaves = zip(self.leaves, self.roles, self.signature[1:], strict=True)
        return (self.signature[0], *(identity if role == "static" else leaf.dtype for leaf, role, identity in leaves))

    def has_ranks_of(self, other: "Call") -> bool:
        """Whether the two differ only in the sizes and values of their arrays."""
        return self.variant == other.variant and [x.ndim for x in self.arrays] == [x.ndim for x in other.arrays]

    def to_arguments(self) -> Arguments:
        """The inverse of `of`: the leaves in their trees, with their marks."""
        marked = [Marked(x, role) if role else x for x, role in zip(self.leaves, self.roles, strict=True)]
        return Arguments(*self.treedef.unflatten(marked))

    @property
    def size(self) -> int:
        """The number of entries in the traced leaves."""
        return sum(x.size for x in self.arrays)

    def filled(self, arrays: Sequence[Array]) -> tuple[tuple[Tree, ...], dict[str, Tree]]:
        """`(args, kwargs)` with these values in place of the traced leaves."""
        leaves = list(self.with_arrays(arrays).leaves)
        for i in self.weak:
            leaves[i] = compat.weaken(leaves[i]) if isinstance(leaves[i], jax.Array) else leaves[i]
        pairs = zip(leaves, self.roles, strict=True)
        return self.treedef.unflatten(_static(leaf) if role == "static" else leaf for leaf, role in pairs)

    def restore_structure(self, arrays: Sequence[Array]) -> list[Array]:
        """Values near this call's, such as widened or nudged ones, with their declared structure made exact again."""
        structures = self.structures
        return [restore_structure(structures[i], np.asarray(x)) if i in structures else x for i, x in enumerate(arrays)]

    def names(self, f: object) -> list[str]:
        """Each leaf as the function's author would write it, such as `params['offset']`."""
        return [name + path for name, tree in self._name_arguments(f) for path in paths_of(tree)]

    def _name_arguments(self, f: object) -> Named:
        args, kwargs = self.treedef.unflatten(self.leaves)
        return [*name_positional(f, args), *sorted(kwargs.items())]

    def with_arrays(self, arrays: Sequence[Array]) -> "Call":
        """The same call with these values in place of the traced leaves."""
        given = iter(arrays)
        leaves = (x if role == "static" else next(given) for x, role in zip(self.leaves, self.roles, strict=True))
        return replace(self, leaves=tuple(leaves))

    def describe(self, f: object) -> str:
        """The arguments by the names that `f` gives them, one a line, indented to follow "input: "."""
        return _NEXT_LINE.join(self._list_lines(f))

    def __str__(self) -> str:
        """The arguments, on one line."""
        return "; ".join(self._list_lines(None))

    def _list_lines(self, f: object) -> list[str]:
        static = (i for i, role in enumerate(self.roles) if role == "static")
        remarks = {i: "NumPy " for i in static if isinstance(self.leaves[i], np.ndarray)}
        remarks |= {i: "weak " for i in self.weak if not getattr(self.leaves[i], "weak_type", False)}
        return list_lines(self._name_arguments(f), self.leaves, remarks) or ["no arguments"]


def _static(leaf: object) -> object:
    if isinstance(leaf, StandIn):
        return leaf.value
    return leaf.copy() if isinstance(leaf, np.ndarray) else leaf


def _canonical(leaf: Array) -> Array:
    """Without x64, JAX rounds a 64-bit input. The reference must see the rounded one."""
    if isinstance(leaf, jax.Array):
        return leaf
    with np.errstate(all="ignore"):
        return np.asarray(leaf, dtype=jax.dtypes.canonicalize_dtype(leaf.dtype))


def _identity(leaf: Any, role: Role | None) -> object:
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
