"""Writes a function of a notebook or script as a file of its own, with the statements that it depends on."""

import ast
import functools
import inspect
import linecache
import re
import symtable
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import cloudpickle

from .._errors import UsageError, attempt

_IMPORTS = ast.Import, ast.ImportFrom


def extract_function(f: Callable[..., object]) -> tuple[str, str]:
    """Its name, and the text. What no statement defines, such as an argument of an enclosing function, is pickled."""
    inner = inspect.unwrap(f)
    scope = dict(getattr(inner, "__globals__", vars(sys.modules["__main__"])))
    scope |= inspect.getclosurevars(inner).nonlocals if inspect.isfunction(inner) else {}
    own = getattr(f, "__name__", "")
    name = next((each for each in (own, *scope) if scope.get(each) is f and not each.startswith("_")), own)
    if not name.isidentifier():
        raise UsageError("Give the function the name of its exercise, with def or by assigning it.")
    kept, free = _slice(_statements(inner, scope), name)
    values = {each: scope[each] for each in free if each in scope} | ({name: f} if name in free else {})
    folders = [str(Path(entry).resolve()) for entry in ("", *sys.path)]
    head = [f"import pickle, sys; sys.path += [each for each in {folders!r} if each not in sys.path]"]
    head += [f"{each} = pickle.loads({cloudpickle.dumps(value)!r})" for each, value in values.items()]
    futures = [each for each in kept if getattr(each, "module", "") == "__future__"]
    rest = [each for each in kept if each not in futures]
    return name, "\n".join([*map(ast.unparse, futures), *head, *map(ast.unparse, rest)])


def _statements(f: object, scope: Mapping[str, Any]) -> list[ast.stmt]:
    """Those of the cells that have run, or of its file, and then of each block that encloses it."""
    code = getattr(f, "__code__", None)
    own = "".join(linecache.getlines(code.co_filename, dict(scope))) if code else ""
    cells = scope["In"] if isinstance(scope.get("In"), list) else [own]
    found = [statement for cell in cells for statement in _parse(cell).body]
    if code and "<locals>" in code.co_qualname:
        line = code.co_firstlineno  # which is that of the first decorator, if there is one
        for node in ast.walk(_parse(own)):
            if isinstance(node, ast.FunctionDef) and node.lineno < line <= (node.end_lineno or 0):
                found += [x for x in node.body if x.lineno <= line + len(getattr(x, "decorator_list", ()))]
    return found


def _parse(text: str) -> ast.Module:
    tree = attempt(ast.parse, text)
    return tree if isinstance(tree, ast.Module) else ast.Module([], [])


def _slice(statements: Sequence[ast.stmt], name: str) -> tuple[list[ast.stmt], set[str]]:
    """The statements that the name's last value rests on, and the names that none of them binds.

    This is a backward program slice. Going up from the end, a statement is kept if it binds or changes a name that is
    still needed, and then what it reads is needed. The pass is repeated until the kept functions read no new global.
    """
    modules = {bound for each in statements if isinstance(each, _IMPORTS) for bound in _binds(each)}
    late = {name}  # a function reads its globals when it is called, so those count as they are at the end
    while True:
        kept, needed, read = [], set(late), set[str]()
        for statement in reversed(statements):
            if needed & (_binds(statement) | _changes(statement) - modules) or _is_a_setting(statement):
                kept.append(statement)
                now, later = _reads(statement)
                needed, read = needed - _binds(statement) | now, read | later
        if read <= late:
            return kept[::-1], needed
        late |= read


def _binds(statement: ast.stmt) -> set[str]:
    return {each.get_name() for each in _table(statement).get_symbols() if each.is_assigned() or each.is_imported()}


def _reads(statement: ast.stmt) -> tuple[set[str], set[str]]:
    """The global names that it reads as it runs, and those that its functions will."""

    def inside(table: symtable.SymbolTable) -> set[str]:
        own = {each.get_name() for each in table.get_symbols() if each.is_global() and each.is_referenced()}
        return own.union(*map(inside, table.get_children()))

    table = _table(statement)
    now = {each.get_name() for each in table.get_symbols() if each.is_referenced()}
    return now | _changes(statement), set().union(*map(inside, table.get_children()))


@functools.lru_cache(1000)
def _table(statement: ast.stmt) -> symtable.SymbolTable:
    table = attempt(symtable.symtable, ast.unparse(statement), "cell", "exec")
    return symtable.symtable("", "cell", "exec") if isinstance(table, Exception) else table


def _changes(statement: ast.stmt) -> set[str]:
    """As `f.defjvp(...)`, `@f.defjvp`, `table[0] = 1` and `n += 1` do."""
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Attribute() as target)) | ast.AugAssign(target=target):
            targets: list[Any] = [target]
        case ast.Assign(targets=assigned):
            targets = [each for each in assigned if isinstance(each, ast.Attribute | ast.Subscript)]
        case _:
            targets = [each for each in getattr(statement, "decorator_list", ()) if isinstance(each, ast.Attribute)]
    return {match[0] for each in targets if (match := re.match(r"\w+(?![\w(])", ast.unparse(each)))}


def _is_a_setting(statement: ast.stmt) -> bool:
    return bool(re.match(r"from \S+ import \*|from __future__|(jax\.)?config\.update\(", ast.unparse(statement)))
