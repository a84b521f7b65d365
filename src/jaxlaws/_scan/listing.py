"""A module's own public functions and methods."""

import importlib
import inspect
import re
import warnings
from functools import partial
from types import ModuleType
from typing import Any

from .._errors import attempt
from .._laws.objects.spellings import is_bijection, is_distribution

_ARITHMETIC = "add sub mul matmul truediv floordiv mod pow"
OPERATORS = {"__call__", "__getitem__", "__neg__", "__abs__", *(f"__{name}__" for name in _ARITHMETIC.split())}
_FOR_JAX = "tree_flatten", "tree_flatten_with_keys", "tree_unflatten"  # which only JAX calls
_TESTS = re.compile(r"(.*_)?(tests?|testing|conftest)(_.*)?")


def look_up(module: object, dotted: str) -> Any:
    """A submodule is imported if it has to be. The empty name is the module's."""
    for name in filter(None, dotted.split(".")):
        if isinstance(module, ModuleType) and not hasattr(module, name):
            attempt(importlib.import_module, f"{module.__name__}.{name}")
        module = getattr(module, name, None)
    return module


def list_subjects(module: ModuleType) -> list[str]:
    """Its functions, distributions and bijections, and each `Class.method`. Failing those, the same of its modules."""
    classes = {each: name for name, each in reversed(_list_members(module).items()) if isinstance(each, type)}
    methods = [f"{name}.{method}" for cls, name in reversed(classes.items()) for method in _list_methods(cls, module)]
    wholes = [name for cls, name in reversed(classes.items()) if _has_laws_of_its_own(cls)]
    if found := [*list_functions(module), *wholes, *methods]:
        return found
    inner = {
        name: each for name, each in vars(module).items() if _is_public_submodule(each, f"{module.__name__}.{name}")
    }
    return [f"{name}.{subject}" for name, each in inner.items() for subject in list_subjects(each)]


def list_functions(module: ModuleType) -> list[str]:
    return [name for name, each in _list_members(module).items() if not isinstance(each, type)]


def _has_laws_of_its_own(cls: type) -> bool:
    return (is_distribution(cls) or is_bijection(cls)) and not inspect.isabstract(cls)


def is_method(name: str, module: ModuleType) -> bool:
    return isinstance(look_up(module, name.rpartition(".")[0]), type)


def _list_members(module: ModuleType) -> dict[str, Any]:
    """The callables in `__all__`, or else those without an underscore that the module's own package defines."""
    declared = getattr(module, "__all__", None)
    names = [name for name in list(vars(module) if declared is None else declared) if isinstance(name, str)]
    with warnings.catch_warnings(action="ignore"):  # a deprecated name warns as it is read
        members = {name: attempt(getattr, module, name) for name in names if not name.startswith("_")}

    def is_own(f: object) -> bool:
        if not callable(f) or _find_package(f) in ("typing", "jaxtyping"):
            return False
        return declared is not None or _find_package(f) == module.__name__.partition(".")[0] or _is_local(f, module)

    return {name: each for name, each in members.items() if is_own(each)}


def _find_package(f: object) -> str:
    return str(getattr(f.func if isinstance(f, partial) else f, "__module__", "")).partition(".")[0]


def _list_methods(cls: type, module: ModuleType) -> list[str]:
    """Also those that it inherits within the package. A property is no method."""
    own = [each for each in cls.__mro__ if _find_package(each) == module.__name__.partition(".")[0]]
    names = dict.fromkeys(name for each in own for name in vars(each) if name in OPERATORS or not name.startswith("_"))

    def is_listed(name: str) -> bool:
        stored, f = inspect.getattr_static(cls, name), attempt(getattr, cls, name)
        is_bound = hasattr(type(stored), "__get__") and callable(f) and not isinstance(f, type)
        is_bound &= "property" not in type(stored).__name__
        return is_bound and name not in _FOR_JAX and not getattr(f, "__isabstractmethod__", False)

    return list(filter(is_listed, names))


def _is_public_submodule(value: object, dotted: str) -> bool:
    name = dotted.rpartition(".")[2]
    is_public = not name.startswith("_") and not _TESTS.fullmatch(name)
    return isinstance(value, ModuleType) and value.__name__ == dotted and is_public


def _is_local(f: object, module: ModuleType) -> bool:
    """What a decorator of another package has wrapped, without passing on its name."""
    cells = (attempt(lambda cell: cell.cell_contents, cell) for cell in getattr(f, "__closure__", None) or ())
    return any(getattr(each, "__module__", None) == module.__name__ for each in cells)
