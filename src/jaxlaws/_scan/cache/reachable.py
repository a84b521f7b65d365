"""A digest of all code and data that can be reached from some objects.

A trace does not show a branch for other sizes, an eager call's own way, or a custom rule. Their code can be reached
from the function, through the globals and attributes that it names. Installed code counts by its name alone, since its
version is part of every fingerprint.
"""

import functools
import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FunctionType, GetSetDescriptorType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive

from ..._arrays.pytrees import is_array, is_key
from ..._compat import compat
from ..._errors import attempt
from ..._subjects.isolation import is_installed

MAX_OBJECTS = 200_000
_ATOMS = type(None), type(...), bool, int, float, complex, str, bytes, GetSetDescriptorType, MemberDescriptorType
_NAMES_ANYTHING = {"getattr", "globals", "vars", "eval", "exec", "import_module", "attrgetter", "__dict__"}
_PLUMBING = {"__builtins__", "__loader__", "__spec__", "__warningregistry__", "_abc_impl", "__firstlineno__"}


class Unreadable(Exception):
    """Something may change that no digest would show."""


@dataclass
class Digest:
    """`lines` also changes when code only moves within its file."""

    content: Any = field(default_factory=hashlib.sha256)
    lines: Any = field(default_factory=hashlib.sha256)
    _places: dict[int, int] = field(default_factory=dict)  # by identity, which ends cycles
    _objects: list[object] = field(default_factory=list)  # kept alive, so that no identity is used twice
    _names: set[str] = field(default_factory=set)  # all that the code so far has named
    _unread: list[dict[str, object]] = field(default_factory=list)  # of each module, what no code has named yet

    def add(self, *roots: object) -> None:
        waiting = list(roots)
        while waiting:
            for each in waiting:
                waiting += self._visit(each)
            waiting = list(self._read_modules())

    def _write(self, *facts: object) -> None:
        self.content.update(ascii(facts).encode())

    def _visit(self, value: Any) -> list[object]:
        """Write what sets the object apart, and return its parts."""
        if type(value) in _ATOMS or isinstance(value, np.dtype):
            self._write(value)
            return []
        if type(value) is not tuple:  # Python shares equal tuples or not, as it likes
            if id(value) in self._places:
                self._write("again", self._places[id(value)])
                return []
            self._places[id(value)] = len(self._objects)
            self._objects.append(value)
        if len(self._objects) > MAX_OBJECTS:
            raise Unreadable
        parts = list(self._list_parts(value))
        self._write(type(value).__name__, len(parts))
        return parts

    def _list_parts(self, value: Any) -> Iterable[object]:
        if type(value) in (tuple, list):
            return value
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        if isinstance(value, Mapping) and type(value).__module__ == "builtins":
            return value.items()
        if is_array(value):
            array = np.asarray(jax.random.key_data(value) if is_key(value) else value)
            contents = array.tolist() if array.dtype == object else hashlib.sha256(array.tobytes()).hexdigest()
            return str(value.dtype), array.shape, getattr(value, "weak_type", False), contents
        if isinstance(value, CodeType):
            return self._list_code(value)
        if isinstance(value, ModuleType):
            return self._list_module(value)
        return _list_definition(value)

    def _list_code(self, code: CodeType) -> Iterable[object]:
        self._names.update(_list_names(code))
        self.lines.update(ascii((code.co_filename, code.co_firstlineno, code.co_linetable)).encode())
        parameters = code.co_varnames, code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
        return code.co_code, code.co_consts, code.co_names, code.co_flags, code.co_exceptiontable, *parameters

    def _list_module(self, module: ModuleType) -> Iterable[object]:
        if not is_editable(module):
            return [module.__name__]
        self._unread.append({name: x for name, x in vars(module).items() if name not in _PLUMBING})
        file = vars(module).get("__file__") or ".py"
        return [module.__name__, None if file.endswith((".py", ".ipynb")) else Path(file).stat().st_mtime_ns]

    def _read_modules(self) -> Iterator[object]:
        """A module may be handed to any function, so it is read by the names of all."""
        takes_all = not self._names.isdisjoint(_NAMES_ANYTHING)
        for unread in self._unread:
            for name in sorted(unread if takes_all else unread.keys() & self._names):
                yield name, unread.pop(name)


def is_editable(module: object) -> bool:
    """Whether it is the user's own, and not an installed one."""
    if not isinstance(module, ModuleType):
        return True
    place = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
    return place is not None and module.__name__.partition(".")[0] not in ("jax", "jaxlaws") and _is_users(place)


@functools.cache
def _is_users(file: str) -> bool:
    return not any(map(is_installed, Path(file).resolve().parents))


def _list_names(code: CodeType) -> set[str]:
    """A string may name an attribute or a module too."""
    inner = (_list_names(each) for each in code.co_consts if isinstance(each, CodeType))
    texts = (*code.co_names, *(each for each in code.co_consts if isinstance(each, str)))
    return {part for text in texts for part in text.split(".")}.union(*inner)


def _list_definition(value: Any) -> Iterable[object]:
    if isinstance(value, FunctionType):
        return _list_function(value)
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, property):
        return value.fget, value.fset, value.fdel
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, functools.cached_property):
        return [value.func]
    if isinstance(value, type):
        if not is_editable(sys.modules.get(value.__module__)):
            return value.__module__, value.__qualname__
        return type(value), value.__bases__, *(each for each in vars(value).items() if each[0] not in _PLUMBING)
    if isinstance(value, Primitive):
        if not compat.is_jaxs_own(value):  # its rules are in JAX's tables
            raise Unreadable
        return [value.name]
    return _list_state(value)


def _list_function(f: FunctionType) -> Iterator[object]:
    """An installed function may be a decorator's, and hold the user's."""
    held = [attempt(getattr, cell, "cell_contents") for cell in f.__closure__ or ()]  # it may be empty
    if not is_editable(sys.modules.get(f.__globals__.get("__name__", ""))):
        yield from (f.__code__.co_filename, f.__code__.co_qualname, vars(f).get("__wrapped__"))
        if "registry" in vars(f):  # of `functools.singledispatch`
            yield vars(f)["registry"]
        elif not _is_installed_by_name(f):
            yield from held
        return
    names = _list_names(f.__code__)
    scope = f.__globals__.keys() - _PLUMBING
    named = scope if names & {"globals", "eval", "exec"} else scope & names
    yield from (f.__code__, f.__defaults__, f.__kwdefaults__, f.__annotations__, vars(f), *held)
    yield from ((name, f.__globals__[name]) for name in sorted(named))
    unbound = names - scope
    imported = sorted(name for name in list(sys.modules) if name.rpartition(".")[2] in unbound)
    yield from filter(is_editable, filter(None, map(sys.modules.get, imported)))  # inside the function


def _is_installed_by_name(value: object) -> bool:
    module = sys.modules.get(str(getattr(value, "__module__", "")))
    return not is_editable(module) and vars(module).get(str(getattr(value, "__name__", ""))) is value


def _list_state(value: Any) -> Iterable[object]:
    """What a pickle would hold. For a wrapper in C, such as that of `jax.jit`, it is the wrapped function."""
    if callable(value) and _is_installed_by_name(value):
        return value.__module__, value.__name__
    if callable(value) and hasattr(value, "__wrapped__") and not isinstance(type(value).__call__, FunctionType):
        return [value.__wrapped__]
    if isinstance(reduced := attempt(value.__reduce_ex__, 4), Exception):
        raise Unreadable
    if isinstance(reduced, str):
        return type(value), reduced, sys.modules.get(str(getattr(value, "__module__", "")))
    return type(value), *(list(each) if isinstance(each, Iterator) else each for each in reduced)
