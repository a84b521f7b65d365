"""What `uses` and `avoids` share: a spy that also follows a transformation to the calls of what it returns."""

import contextlib
import functools
import importlib
import types
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import jax

from ..._arrays.pytrees import Function, Tree
from ..._compat.compiles import start_afresh
from ..._core.case import Case
from ..._core.law import Law
from ..._errors import UsageError, attempt, show, unknown
from ..._subjects.watch import Spy, Watched

LONGEST_WITHOUT_JIT = 16  # without jit, every turn of a scan compiles a slice of its own
OnCall = Callable[[Watched, str, Tree, Sequence[Tree]], Tree]  # gets the name, the result, and all that went in


def check_names(names: Sequence[str], law: str) -> None:
    if not names:
        raise UsageError(f'jl.{law} needs a dotted name, such as "jax.vmap".')
    for dotted in names:
        module, _, name = str(dotted).rpartition(".")
        if not isinstance(dotted, str) or isinstance(home := attempt(importlib.import_module, module), Exception):
            raise UsageError(f'{show(dotted)} is no dotted name of a function, such as "jax.vmap".')
        if not callable(getattr(home, name, None)):
            raise unknown(f"function in {module}", name, dir(home))


def name_law(made: Law, verb: str, names: Sequence[str], sentence: str) -> Law:
    """It does not shrink, since the simplest input would say nothing of the mistake."""
    name = f"{verb}_{names[0].rpartition('.')[2]}"
    return replace(made, name=name, sentence=sentence, recipe=(verb, *names), shrinks=False)


def spies_for(names: Sequence[str], on_call: OnCall) -> dict[str, Spy]:
    def spy(name: str, watched: Watched, real: Function, /, *args: object, **kwargs: object) -> Tree:
        return _follow(real(*args, **kwargs), [args, kwargs], partial(on_call, watched, name), watched)

    return {name: partial(spy, name) for name in names}


def _follow(result: Tree, given: list[Tree], on_call: Function, watched: Watched) -> Tree:
    if callable(result) and not isinstance(result, type) and jax.tree_util.all_leaves([result]):
        return _Followed(result, given, on_call, watched)
    return result if watched.args is None else on_call(result, given)


class _Followed:
    """A transformed function. It passes for the real one: as a method, and with attributes such as `lower`."""

    def __init__(self, function: Function, given: list[Tree], on_call: Function, watched: Watched) -> None:
        functools.update_wrapper(self, function, updated=())
        self._parts = function, given, on_call, watched

    def __call__(self, /, *args: object, **kwargs: object) -> Tree:
        function, given, on_call, watched = self._parts
        return _follow(function(*args, **kwargs), [*given, args, kwargs], on_call, watched)

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        return self if instance is None else types.MethodType(self, instance)

    def __getattr__(self, name: str) -> object:
        return getattr(self._parts[0], name)


def call_watched(watched: Watched, case: Case) -> Tree:
    """No cached trace may hide a call. So jit is switched off, or else the caches are cleared if no spy is heard."""
    if all(side <= LONGEST_WITHOUT_JIT for array in case.arrays for side in array.shape):
        with jax.disable_jit(), contextlib.suppress(Exception):
            return watched(*case.args, **case.kwargs)
    earlier, heard = case.once(watched, list[None]), len(watched.notes)
    may_be_cached = bool(earlier) or not watched.is_reloaded
    earlier.append(None)
    result = watched(*case.args, **case.kwargs)
    if may_be_cached and len(watched.notes) == heard:
        start_afresh()
        return watched(*case.args, **case.kwargs)
    return result
