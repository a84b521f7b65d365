"""Shapes written as in jaxtyping: "", "3 n", "*batch c", "#b n", "n+1", "n**2", "_ ..."."""

import ast
import contextlib
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from .._errors import UsageError

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, exponent: int(base ** min(exponent, 64)),
}
_FUNCTIONS: dict[str, Callable[..., int]] = {"min": min, "max": max, "abs": abs}
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?![\w(])")  # which may be a Python keyword, as `in` is


@dataclass(frozen=True)
class Axis:
    """A size as arithmetic on names, or None for one that nothing shares. A variadic axis stands for several."""

    size: ast.expr | None
    variadic: bool = False
    broadcasts: bool = False

    @property
    def name(self) -> str | None:
        return self.size.id[1:] if isinstance(self.size, ast.Name) else None

    @cached_property
    def degrees(self) -> dict[str, int]:
        """How fast the size grows with each name in it: 2 for `n**2`."""
        if (size := self.size) is None:
            return {}
        names = [x.id[1:] for x in ast.walk(size) if isinstance(x, ast.Name) and x.id[0] == "_"]
        grown = {name: evaluate(size, lambda each, name=name: 64 if each == name else 1) for name in names}  # type: ignore[misc]
        return {name: max(round(math.log(max(value, 1), 64)), 1) for name, value in grown.items()}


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
    prefix, text = "", word
    while text[:1] in ("*", "#", "_", "?") or "=" in text:  # a label before an equals sign only documents
        prefix, text = (prefix + text[0], text[1:]) if text[0] in "*#_?" else (prefix, text.partition("=")[2])
    if "_" in prefix:
        return Axis(None, "*" in prefix, "#" in prefix)
    try:  # each name gets an underscore in front, so that none is a keyword
        size = ast.parse(_NAME.sub(r"_\g<0>", text), mode="eval").body
        evaluate(size, lambda name: 64)
    except (SyntaxError, ValueError, TypeError):
        problem = f"shape={shape!r} has the axis {word!r}, which is no size, name or sum of them"
        raise UsageError(f"{problem}. Separate axes by spaces.") from None
    if "*" in prefix and not isinstance(size, ast.Name):
        raise UsageError(f"shape={shape!r} has the axis {word!r}, but only a name can follow a *.")
    return Axis(size, "*" in prefix, "#" in prefix)


def evaluate(size: ast.expr, lookup: Callable[[str], int]) -> int:
    match size:
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            return value
        case ast.Name(id=name):
            return lookup(name[1:])
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            with contextlib.suppress(ZeroDivisionError):
                return _OPERATORS[type(op)](evaluate(left, lookup), evaluate(right, lookup))
            return -1  # no array has that size, so the example is left out
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -evaluate(operand, lookup)
        case ast.Call(func=ast.Name(id=name), args=args, keywords=[]) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*(evaluate(each, lookup) for each in args))
    raise ValueError(ast.unparse(size))
