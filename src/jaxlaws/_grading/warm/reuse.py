"""Says whether a worker may grade another solution. A wrong no only costs time, so the rule is strict.

A plain solution imports numerical libraries, and calls them. Whatever else it changes is its own module, which is
dropped, or JAX's caches and settings, which are cleared and restored for every solution anyway.
"""

import ast
import linecache
import re
import sys
from pathlib import Path

import psutil

from ..._errors import attempt
from ..._workers.jobs import MIB

MAX_SOLUTIONS, MAX_MEMORY = 500, 1024 * MIB  # of one worker
PLAIN_MODULES = {"jax", "numpy", "scipy", "jaxtyping", "math", "functools", "itertools", "typing", "collections"}
PLAIN_MODULES |= {"dataclasses", "__future__"}
_REACHES_FURTHER = re.compile(
    r"_.*|.*_p|.*register.*|def_.*|set(_.*|[a-z]{3,})|clear.*|.*_?config|core|extend|interpreters|experimental|monitoring"
    r"|distributed|lib|ctypes.*|sys|os|eval|exec|compile|open|vars|globals|locals|getattr|delattr|breakpoint|get_type_hints"
    r"|load|save.*|tofile|memmap|seed|.*_frame|update_wrapper|wraps|errstate|printoptions|default_device|enable_.*"
)
_HARMLESS = {"_", "__name__", "__init__", "__call__", "__future__", "setdiff1d"}


def is_plain(text: bytes) -> bool:
    if isinstance(tree := attempt(ast.parse, text), Exception):
        return True  # nothing of it runs
    own = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            paths = [f"{getattr(node, 'module', '') or ''}.{alias.name}".lstrip(".") for alias in node.names]
            if any(path.partition(".")[0] not in PLAIN_MODULES or _reaches_further(*path.split(".")) for path in paths):
                return False
        elif isinstance(node, ast.Attribute):
            if _reaches_further(node.attr) or not isinstance(node.ctx, ast.Load):
                return False
        elif isinstance(node, ast.Name) and _reaches_further(node.id):
            is_builtin = node.id.startswith("__") or node.id in vars(sys.modules["builtins"])
            if is_builtin and node.id not in own:
                return False
    return True


def _reaches_further(*names: str) -> bool:
    return any(name not in _HARMLESS and _REACHES_FURTHER.fullmatch(name) for name in names)


def clean_up(text: bytes, path: Path, graded: int) -> bool:
    """Forget the solution, and say whether the worker is as good as new."""
    for name in [name for name in sys.modules if name.startswith("_solution_")]:
        del sys.modules[name]
    linecache.cache.pop(str(path), None)
    is_young = graded < MAX_SOLUTIONS and psutil.Process().memory_info().rss < MAX_MEMORY
    return is_young and is_plain(text)
