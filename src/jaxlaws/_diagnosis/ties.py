"""Names the comparison that stands at a tie. There JAX takes the slope of one branch, which may fit neither side."""

from collections.abc import Sequence

import numpy as np

from .._arrays import formatting
from .._arrays.pytrees import Function, Tree, is_inexact, widen
from .._core.observation import Cause
from .._jaxpr import primitives
from .._jaxpr.history import History, Value
from .._jaxpr.origins import branching_line, line_of

MAX_OTHERS = 4


def blame_tie(f: Function, arguments: Sequence[Tree]) -> Cause | None:
    """The first tie that decides one of the author's own branches, or else the first in a `max`, a `sort` or the like.

    Several ties can share the blame, so the lines of the others are named too.
    """
    history = History()
    history.of(f, *arguments)
    tied = {value: at for value in history.values if (at := _find_tie(value)) is not None and line_of(value.chain)}
    selects = (each for each in history.values if each.primitive == "select_n" and branching_line(each.chain))
    deciding = {tie for each in selects for tie in _list_conditions(each.operands[0])}
    suspects = [value for value in tied if value in deciding] or list(tied)
    if not suspects:
        return None
    first, *others = dict.fromkeys(filter(None, (line_of(value.chain) for value in suspects)))
    name = suspects[0].primitive
    story = f"{name} is at a tie, at {formatting.number(tied[suspects[0]])}"
    if others:
        story += f"; other ties are at {', '.join(map(str, others[:MAX_OTHERS]))}"
    return Cause(first, name, story)


def _find_tie(value: Value) -> float | None:
    """The number at which the operation's candidates are equal, if they are."""
    if not value.operands or not all(is_inexact(each.array) for each in value.operands):
        return None
    if len(value.operands) == 2 and value.operands[0] is value.operands[1]:  # x == x only asks for NaN
        return None
    given = [widen(each.array) for each in value.operands]
    if value.primitive in primitives.COMPARING | {"max", "min", "clamp"}:
        left, right = np.broadcast_arrays(given[0], given[1])
        equal = left[left == right]
    elif value.primitive in ("abs", "sign"):
        equal = given[0][given[0] == 0]
    elif value.primitive in primitives.ORDERING:
        numbers, counts = np.unique(given[0], return_counts=True)
        equal = numbers[(counts > 1) & (np.isin(numbers, value.array) | (not is_inexact(value.array)))]
    else:
        return None
    return equal.flat[0] if equal.size else None


def _list_conditions(value: Value) -> list[Value]:
    """The comparisons that a boolean is made of."""
    if value.primitive in primitives.COMPARING:
        return [value]
    return [each for operand in value.operands if not is_inexact(operand.array) for each in _list_conditions(operand)]
