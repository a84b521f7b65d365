"""Tells from a frame which public function or method was called, and with which arguments."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from ..._errors import attempt
from ..listing import look_up

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
MAX_WRAPPERS = 10


@dataclass(frozen=True)
class Target:
    """`f` is what a user calls, and `function` the outermost Python function that then runs.

    That gets `bound` ahead of the user's arguments. `owner` is the public class of a method.
    """

    name: str
    f: Callable[..., Any]
    function: FunctionType
    bound: tuple[Any, ...]
    owner: type | None

    def is_running_in(self, frame: FrameType, args: Sequence[Any]) -> bool:
        """Functions from one decorator share their code, and differ in what they close over."""
        cells = zip(self.function.__code__.co_freevars, self.function.__closure__ or (), strict=True)
        is_same_closure = all(frame.f_locals.get(name) is cell.cell_contents for name, cell in cells)
        return is_same_closure and all(x is y for x, y in zip(self.bound, args, strict=False))


def find_called(targets: Sequence[Target], frame: FrameType, args: Sequence[Any]) -> list[Target]:
    """A function may have several names. A method that many classes inherit goes to the nearest to that of `self`."""
    running = [each for each in targets if each.is_running_in(frame, args)]
    methods = {each.owner: each for each in reversed(running) if each.owner}
    bases = type(args[0]).__mro__ if args else ()
    without_self = (each for each in running if each.owner and (each.bound or _is_static(each)))
    method = next((methods[base] for base in bases if base in methods), None) or next(without_self, None)
    return [*(each for each in running if not each.owner), *filter(None, [method])]


def _is_static(target: Target) -> bool:
    return isinstance(inspect.getattr_static(target.owner, target.name.rpartition(".")[2]), staticmethod)


def find_targets(module: ModuleType, names: Sequence[str]) -> Mapping[CodeType, list[Target]]:
    targets: dict[CodeType, list[Target]] = {}
    for name in names:
        holder, f = look_up(module, name.rpartition(".")[0]), look_up(module, name)
        function, bound = (None, ()) if isinstance(f, type) else _find_function(f)
        if function and not function.__code__.co_flags & _SUSPENDS:
            owner = holder if isinstance(holder, type) else None
            targets.setdefault(function.__code__, []).append(Target(name, f, function, bound, owner))
    return targets


def _find_function(f: Any) -> tuple[FunctionType | None, tuple[Any, ...]]:
    bound: tuple[Any, ...] = ()
    for _ in range(MAX_WRAPPERS):
        if type(f) is FunctionType:
            return f, bound
        if inspect.ismethod(f):
            f, bound = f.__func__, (f.__self__, *bound)
        elif isinstance(f, functools.partial):
            f, bound = f.func, (*f.args, *bound)
        elif callable(f):
            f = getattr(f, "__wrapped__", None) or f.__call__
    return None, ()


def read_arguments(frame: FrameType) -> Arguments:
    """Those of a frame that has not yet changed its parameters."""
    code, values = frame.f_code, frame.f_locals
    names, star, double_star = inspect.getargs(code)
    args = [values.get(name) for name in names[: code.co_argcount]]
    kwargs = {name: values.get(name) for name in names[code.co_argcount :]}
    return (*args, *values.get(star or "", ())), kwargs | dict(values.get(double_star or "", {}))


def normalise(f: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Arguments:
    """One spelling for each call: a parameter with a default is passed by keyword, and only if it has another value."""
    bound = attempt(lambda: inspect.signature(f).bind(*args, **kwargs))
    if isinstance(bound, Exception):
        return tuple(args), dict(kwargs)
    given = [(bound.signature.parameters[name], value) for name, value in bound.arguments.items()]
    by_position: list[Any] = []
    by_keyword: dict[str, Any] = {}
    for parameter, value in given:
        if parameter.kind is parameter.VAR_POSITIONAL:
            return bound.args, bound.kwargs
        if parameter.kind is parameter.VAR_KEYWORD:
            by_keyword |= value
        elif parameter.kind is parameter.POSITIONAL_ONLY or (
            parameter.kind is parameter.POSITIONAL_OR_KEYWORD and parameter.default is parameter.empty
        ):
            by_position.append(value)
        elif value is not parameter.default:
            by_keyword[parameter.name] = value
    return tuple(by_position), by_keyword
