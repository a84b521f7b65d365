"""Shapes written as in jaxtyping: "", "3 n", "*batch c", "#b n", "n+1", "_ ..."."""

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass

from .._errors import UsageError

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


@dataclass(frozen=True)
class Axis:
    """A size as arithmetic on names, or None for one that nothing shares. A variadic axis stands for several."""

    size: ast.expr | None
    variadic: bool = False
    broadcasts: bool = False

    @property
    def name(self) -> str | None:
        return self.size.id if isinstance(self.size, ast.Name) else None


def parse(shape: str) -> tuple[Axis, ...]:
    if not isinstance(shape, str):
        raise UsageError(f'shape={shape!r} is not a string. Write it as in jaxtyping, such as "" or "3 n".')
    axes = tuple(_axis(word, shape) for word in shape.split())
    if sum(axis.variadic for axis in axes) > 1:
        raise UsageError(f"shape={shape!r} has more than one axis with a * or ...")
    return axes


def _axis(word: str, shape: str) -> Axis:
    if word == "...":
        return Axis(None, variadic=True)
    labelled = word.lstrip("*#")
    prefix, text = word.removesuffix(labelled), labelled.rpartition("=")[2]
    try:
        size = ast.parse(text, mode="eval").body
        evaluate(size, lambda name: 1)
    except (SyntaxError, ValueError, ZeroDivisionError):
        raise UsageError(
            f"shape={shape!r} has the axis {word!r}, which is no size, name or sum of them. Separate axes by spaces."
        ) from None
    if "*" in prefix and not isinstance(size, ast.Name):
        raise UsageError(f"shape={shape!r} has the axis {word!r}, but only a name can follow a *.")
    return Axis(None if text.startswith("_") else size, "*" in prefix, "#" in prefix)


def evaluate(size: ast.expr, lookup: Callable[[str], int]) -> int:
    match size:
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            return value
        case ast.Name(id=name):
            return lookup(name)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](evaluate(left, lookup), evaluate(right, lookup))
    raise ValueError(ast.unparse(size))
