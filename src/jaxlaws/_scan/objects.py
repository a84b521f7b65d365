"""Takes the objects among a call's arguments apart into arrays, and builds them again for each call of the function.

The laws then see only built-in containers and `Parts`, so no library's class has to bear what they do to a tree.
"""

import copy
import enum
import functools
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np

from .._arrays.pytrees import Function, Tree, is_array

MAX_DEPTH = 20
_NOT_TAKEN_APART = {"jax", "jaxlib", "numpy", *sys.stdlib_module_names} - {"__main__"}
Rebuild = Callable[[Sequence[Any]], Any]  # from all arrays of the object


@dataclass(frozen=True)
class _PathKey:
    path: str

    def __str__(self) -> str:
        return self.path


@dataclass(frozen=True, eq=False)
class Layout:
    """All of an object but its arrays. `paths` lead to those, and `constants` are the whole numbers that it holds."""

    class_name: str
    paths: tuple[str, ...]
    rebuild: Rebuild
    constants: tuple[int, ...]
    is_pytree: bool


@jax.tree_util.register_pytree_with_keys_class
@dataclass(frozen=True, eq=False)
class Parts:
    """An object, as a pytree of its arrays."""

    arrays: Sequence[Any]
    layout: Layout

    def __repr__(self) -> str:
        return f"{self.layout.class_name}(...)"

    def tree_flatten_with_keys(self) -> tuple[list[tuple[_PathKey, Any]], Layout]:
        return list(zip(map(_PathKey, self.layout.paths), self.arrays, strict=True)), self.layout

    @classmethod
    def tree_unflatten(cls, layout: Layout, arrays: Sequence[Any]) -> "Parts":
        return cls(tuple(arrays), layout)


def is_parts(node: object) -> bool:
    return isinstance(node, Parts)


def list_parts(tree: Tree) -> list[Parts]:
    return list(filter(is_parts, jax.tree.leaves(tree, is_leaf=is_parts)))


def take_apart(tree: Tree, *, opens_plain_objects: bool) -> Tree:
    """An object that is no pytree stays as it is if it holds no array, or without `opens_plain_objects`."""

    def as_parts(value: Any) -> Any:
        if not (_is_pytree(value) or (opens_plain_objects and _is_plain_object(value))):
            return value
        arrays: list[tuple[str, Any]] = []
        rebuild = _split(value, "", arrays, (), opens_plain_objects)
        fields = list(_walk(value))
        # A pytree without keys only numbers its children. Of several paths to one array, the shortest is taken.
        by_identity = {id(leaf): path for path, leaf in sorted(fields, key=lambda field: -len(field[0]))}
        paths = tuple(by_identity.get(id(x), path) for path, x in arrays)
        constants = tuple(x for _, x in fields if type(x) is int)
        layout = Layout(type(value).__name__, paths, rebuild, constants, _is_pytree(value))
        return Parts([x for _, x in arrays], layout) if arrays or layout.is_pytree else value

    return jax.tree.map(as_parts, tree, is_leaf=lambda node: not _is_container(node))


def put_together(tree: Tree) -> Tree:
    """A tree without `Parts` is handed on as the same object, so that a change to it shows."""
    if not list_parts(tree):
        return tree
    return jax.tree.map(lambda x: x.layout.rebuild(x.arrays) if is_parts(x) else x, tree, is_leaf=is_parts)


def _is_container(node: object) -> bool:
    return node is None or isinstance(node, tuple) or type(node) in (list, dict)


def _is_pytree(value: object) -> bool:
    return not jax.tree_util.all_leaves([value])


def _is_plain_object(value: object) -> bool:
    is_foreign = type(value).__module__.partition(".")[0] not in _NOT_TAKEN_APART or type(value) is SimpleNamespace
    return is_foreign and not isinstance(value, type | enum.Enum) and not is_array(value)


def has_attributes(value: object) -> bool:
    """Whether it is an object of a library's class that can be written by its attributes."""
    return _is_plain_object(value) and not isinstance(value, tuple | list | dict) and not hasattr(value, "__name__")


def read_fields(value: object) -> dict[str, Any]:
    """Its attributes, whether they are in a dict or in slots."""
    state: Any = object.__getstate__(value)
    return {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else dict(state or {})


def _split(value: Any, path: str, arrays: list[tuple[str, Any]], above: tuple[int, ...], opens: bool) -> Rebuild:
    """Appends the arrays, each once however often the object refers to it.

    Containers are made anew for each call, so that no cache in an object outlives it.
    """

    def split_all(children: Sequence[tuple[str, Any]]) -> Callable[[Sequence[Any]], list[Any]]:
        parts = [_split(child, path + key, arrays, (*above, id(value)), opens) for key, child in children]
        return lambda given: [each(given) for each in parts]

    if is_array(value):
        if not any(x is value for _, x in arrays):
            arrays.append((path, value))
        return operator.itemgetter([x is value for _, x in arrays].index(True))
    if id(value) in above or len(above) > MAX_DEPTH:
        return lambda given: value
    if type(value) is dict:  # whose order JAX would not keep
        values = split_all([(f"[{key!r}]", child) for key, child in value.items()])
        return lambda given: dict(zip(value, values(given), strict=True))
    if _is_pytree(value):
        keyed, treedef = jax.tree_util.tree_flatten_with_path(value, is_leaf=lambda node: node is not value)
        children = split_all([(jax.tree_util.keystr(key), child) for key, child in keyed])
        return lambda given: jax.tree.unflatten(treedef, children(given))
    if opens and _is_plain_object(value):
        fields = read_fields(value)
        attributes = split_all([(f".{name}", child) for name, child in fields.items()])
        if any(is_array(leaf) for _, leaf in _walk(value)):
            return lambda given: _copy_with(value, dict(zip(fields, attributes(given), strict=True)))
    return lambda given: value


def _copy_with(value: object, fields: dict[str, Any]) -> object:
    made = copy.copy(value)
    for name, field in fields.items():
        object.__setattr__(made, name, field)
    return made


def _walk(value: Any, path: str = "", above: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Whatever lies in its attributes, with the path that a person would write."""
    children: dict[str, Any] = {}
    if isinstance(value, dict):
        children = {f"[{key!r}]": child for key, child in value.items()}
    elif isinstance(value, list | tuple):
        keys = [f".{name}" for name in getattr(value, "_fields", ())] or [f"[{i}]" for i in range(len(value))]
        children = dict(zip(keys, value, strict=True))
    elif _is_plain_object(value):
        children = {f".{name}": child for name, child in read_fields(value).items()}
    yield path, value
    for key, child in children.items() if id(value) not in above and len(above) < MAX_DEPTH else ():
        yield from _walk(child, path + key, (*above, id(value)))


def has_objects(result: Tree) -> bool:
    """Whether there is more in it than arrays, numbers and text in built-in containers."""
    leaves = jax.tree.leaves(result, is_leaf=lambda node: not _is_container(node))
    return not all(is_array(x) or isinstance(x, int | float | complex | str | enum.Enum | np.dtype) for x in leaves)


def adapt(f: Function) -> Function:
    """`f` for arguments that were taken apart. Of an object that it returns only the arrays can be compared."""

    def adapted(*args: Tree, **kwargs: Tree) -> Tree:
        result = f(*map(put_together, args), **{name: put_together(value) for name, value in kwargs.items()})
        return list_arrays(result) if has_objects(result) else result

    return functools.update_wrapper(adapted, f, ("__name__", "__doc__"), ())


# The source of these two is written into reproducers and tests.


def build(cls: Any, /, **attributes: Any) -> Any:
    """An object with these attributes, without a call of its constructor."""
    made = cls.__new__(cls)
    for name, value in attributes.items():
        object.__setattr__(made, name, value)
    return made


def list_arrays(result: Any, depth: int = 5) -> list[Any]:
    """The arrays in a result, also in the attributes of objects that are no pytrees."""
    found = []
    for leaf in jax.tree.leaves(result):
        if isinstance(leaf, jax.Array | np.ndarray):
            found.append(leaf)
        elif depth and hasattr(leaf, "__dict__") and not hasattr(leaf, "__name__"):
            found += list_arrays(vars(leaf), depth - 1)
    return found
