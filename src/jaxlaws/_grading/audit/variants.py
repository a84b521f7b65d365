"""Wrong variants of a model solution. Each changes one expression, and leaves the rest of the text as it is."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass

_OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Div],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.MatMult: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
}
_PAIRS = [("sum", "mean"), ("max", "min"), ("maximum", "minimum"), ("argmax", "argmin"), ("sin", "cos"), ("std", "var")]
_PAIRS += [("floor", "ceil"), ("any", "all"), ("cumsum", "cumprod"), ("zeros", "ones"), ("zeros_like", "ones_like")]
_CONFUSED = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])}


@dataclass(frozen=True)
class Variant:
    """`function` holds the change. One that only stops a gradient is wrong only where gradients are asked for."""

    text: str
    function: str
    stops_gradient: bool = False


def list_variants(text: str) -> list[Variant]:
    tree = ast.parse(text)
    has_jax = any(
        alias.name.partition(".")[0] == "jax" and not alias.asname
        for x in tree.body
        if isinstance(x, ast.Import)
        for alias in x.names
    )
    found: dict[str, Variant] = {}
    for top in tree.body:
        name = getattr(top, "name", "")
        for node in _list_expressions(top):
            for new in _list_changes(node):
                found.setdefault(changed := _replace(text, node, new), Variant(changed, name))
        for node in _list_values(top):
            changed = _replace(text, node, f"jax.lax.stop_gradient({ast.unparse(node)})")
            changed = changed if has_jax else f"{changed.rstrip()}\nimport jax\n"
            found.setdefault(changed, Variant(changed, name, stops_gradient=True))
    return list(found.values())


def _list_expressions(top: ast.stmt) -> Iterator[ast.expr]:
    """Those of definitions and constants, but not of annotations, checks and messages."""

    def walk(node: ast.AST) -> Iterator[ast.expr]:
        if isinstance(node, ast.Assert | ast.Raise | ast.JoinedStr | ast.arg):
            return
        if isinstance(node, ast.expr):
            yield node
        for field, value in ast.iter_fields(node):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and field not in ("annotation", "returns"):
                    yield from walk(child)

    return walk(top) if isinstance(top, ast.FunctionDef | ast.ClassDef | ast.Assign | ast.AnnAssign) else iter(())


def _list_values(top: ast.stmt) -> Iterator[ast.expr]:
    """What a function assigns or returns."""
    for node in ast.walk(top) if isinstance(top, ast.FunctionDef) else ():
        if isinstance(node, ast.Assign | ast.Return) and node.value:
            yield node.value


def _list_changes(node: ast.expr) -> Iterator[str]:
    def write(**fields: object) -> str:
        changed = copy.copy(node)
        vars(changed).update(fields)
        return ast.unparse(changed)

    match node:
        case ast.BinOp(op=op):
            yield from (write(op=other()) for other in _OPERATORS.get(type(op), ()))
            if isinstance(op, ast.Add | ast.Sub | ast.Mult | ast.Div):
                yield ast.unparse(node.left)
        case ast.Compare(ops=[op]):
            yield from (write(ops=[other()]) for other in _OPERATORS.get(type(op), ()))
        case ast.UnaryOp(operand=operand):
            yield ast.unparse(operand)
        case ast.Constant(value=bool(value)):
            yield repr(not value)
        case ast.Constant(value=int(value)):
            yield from (repr(value + 1), f"{value - 1}")
        case ast.Constant(value=float(value)):
            yield repr(2 * value or 1.0)
        case ast.Attribute(attr=name, value=value):
            yield from (
                [write(attr=_CONFUSED[name])] if name in _CONFUSED else [ast.unparse(value)] if name == "T" else []
            )
        case ast.Call(func=function, args=args, keywords=keywords):
            yield from (ast.unparse(each) for each in args[:1] if not isinstance(each, ast.Starred))
            if isinstance(function, ast.Attribute) and not args:  # a method, whose input stands before it
                yield ast.unparse(function.value)
            yield from (write(keywords=[x for x in keywords if x is not dropped]) for dropped in keywords)


def _replace(text: str, node: ast.expr, new: str) -> str:
    """With brackets only where the meaning needs them. Columns count bytes."""
    lines = text.encode().splitlines(keepends=True)
    start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
    end = sum(map(len, lines[: (node.end_lineno or 1) - 1])) + (node.end_col_offset or 0)
    bare, bracketed = ((text.encode()[:start] + x.encode() + text.encode()[end:]).decode() for x in (new, f"({new})"))
    try:
        return bare if ast.dump(ast.parse(bare)) == ast.dump(ast.parse(bracketed)) else bracketed
    except SyntaxError:
        return bracketed
