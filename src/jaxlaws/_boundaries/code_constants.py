"""The whole numbers that a function's code holds. A test of a shape leaves no mark in the trace, but needs one."""

import functools
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType

from .._errors import attempt
from .._jaxpr.origins import JAX_ITSELF, owner

MAX_OBJECTS = 2000


def find_integers(f: object) -> list[int]:
    """Those of the function and of the functions that it names, the nearest first."""
    found: dict[int, object] = {id(f): f}
    waiting = [f]
    for each in waiting:
        for part in _parts(each):
            if id(part) not in found and len(found) < MAX_OBJECTS:
                found[id(part)] = part
                waiting.append(part)
    return list(dict.fromkeys(each for each in waiting if type(each) is int))


def _parts(value: object) -> Iterator[object]:
    if isinstance(value, tuple | list):
        yield from value[:MAX_OBJECTS]
    elif isinstance(value, set | frozenset):
        yield from sorted(each for each in value if type(each) is int)
    elif isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, MethodType):
        yield value.__func__
    elif isinstance(value, CodeType):
        yield from value.co_consts
    elif isinstance(value, FunctionType) and owner(value.__code__.co_filename) < JAX_ITSELF:
        yield from (value.__code__, value.__defaults__, *(value.__kwdefaults__ or {}).values())
        yield from (value.__globals__.get(name) for name in _names(value.__code__))
        yield from (attempt(getattr, cell, "cell_contents") for cell in value.__closure__ or ())  # it may be empty
    elif callable(value) and not isinstance(value, type):
        yield inspect.getattr_static(value, "__wrapped__", None)
        yield inspect.getattr_static(type(value), "__call__", None)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
