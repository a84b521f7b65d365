"""The arguments of a call as people read them: by name, and a tree's leaves by their paths."""

import contextlib
import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import jax
import numpy as np

from . import formatting
from .pytrees import Tree, is_array, is_key

MAX_LINES = 30  # shared among the arguments
MIN_LEAVES = 2  # of each argument, however many there are
Named = list[tuple[str, Tree]]


class NamesArguments:
    """A subject whose signature does not say what its arguments are."""

    def name_arguments(self, args: Sequence[Tree]) -> Named:
        """Trees that hold all leaves of `args`, in their order."""
        raise NotImplementedError


@dataclass(frozen=True)
class _Part:
    """What one line shows. `place` is its position among the call's leaves, if it is one of them."""

    name: str
    value: Tree
    place: int | None


def name_positional(f: object, args: Sequence[Tree]) -> Named:
    """By the parameters of `f`. Those that `*xs` takes are `xs[0]`, `xs[1]` and so on."""
    if isinstance(f, NamesArguments):
        return f.name_arguments(args)
    parameters = _list_parameters(f)
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest, skipped = next(((p.name, len(names)) for p in parameters if p.kind is p.VAR_POSITIONAL), ("args", 0))
    names += [f"{rest}[{i - skipped}]" for i in range(len(names), len(args))]
    return list(zip(names, args, strict=False))


def _list_parameters(f: object) -> list[inspect.Parameter]:
    with contextlib.suppress(TypeError, ValueError):
        return list(inspect.signature(f).parameters.values())  # type: ignore[arg-type]
    return []


def list_lines(named: Named, leaves: Sequence[Tree], remarks: Mapping[int, str]) -> list[str]:
    """A line for each argument or leaf. `leaves` are those of all arguments, and a remark goes before one of them."""
    places = itertools.count()
    arguments = [(name, list(_split(name, tree, leaves, places))) for name, tree in named]
    share = _find_share([len(parts) for _, parts in arguments])

    def write(part: _Part) -> str:
        remark = "" if part.place is None else remarks.get(part.place, "")
        return f"{part.name} = {remark}{formatting.value(part.value)}"

    return [line for name, parts in arguments for line in _write_at_most(share, name, parts, write)]


def _split(name: str, tree: Tree, leaves: Sequence[Tree], places: Iterator[int]) -> Iterator[_Part]:
    for path, node in jax.tree_util.tree_leaves_with_path(tree, is_leaf=_is_one_value):
        own = [next(places) for _ in jax.tree.leaves(node)]
        place = own[0] if own and own[0] < len(leaves) and is_array(node) else None
        yield _Part(name + jax.tree_util.keystr(path), node if place is None else leaves[place], place)


def _is_one_value(node: Tree) -> bool:
    """None and an empty tree have no leaf to show. `(0, 1)` reads better whole than as two."""
    leaves = jax.tree.leaves(node)
    is_plain = type(node) in (tuple, list, dict) and len(leaves) <= formatting.SHOWN
    return not leaves or (is_plain and not any(map(is_array, leaves)))


def _find_share(counts: Sequence[int]) -> int:
    """The most leaves of each argument with which all of them fit."""
    shares = range(MAX_LINES, MIN_LEAVES, -1)
    return next((share for share in shares if sum(min(count, share) for count in counts) <= MAX_LINES), MIN_LEAVES)


def _write_at_most(share: int, name: str, parts: Sequence[_Part], write: Callable[[_Part], str]) -> list[str]:
    """Of too many leaves, the arrays that are not all zero are kept first, and then the static values."""
    if len(parts) <= share:
        return list(map(write, parts))
    telling = [i for i, part in enumerate(parts) if not _is_all_zero(part.value)]
    kept = sorted(sorted(telling, key=lambda i: not is_array(parts[i].value))[:share])
    left, lost = len(parts) - len(kept), len(telling) - len(kept)
    count = f"{left}{' more' if kept else ''} {'leaf' if left == 1 else 'leaves'}"
    contents = f"{lost} not all zero" if lost else "all zero"
    return [*(write(parts[i]) for i in kept), f"{name} has {count} ({contents}); at most {share} are shown"]


def _is_all_zero(value: Tree) -> bool:
    return is_array(value) and not is_key(value) and value.dtype != object and not np.count_nonzero(np.asarray(value))
