"""Spies on JAX, for what values cannot show. JAX is put back after every load and every call."""

import contextlib
import functools
import importlib
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import jax

from .._jax.arrays import Function, Tree
from .._jax.compiles import recording, start_afresh
from .subject import Subject

Spy = Function  # spy(watched, real, *args, **kwargs)


@dataclass(eq=False)
class Watched:
    """A function whose calls of some JAX names go through spies. Call it as you would the function.

    A spy is called as `spy(watched, real, *args, **kwargs)`. It may add to `notes`, which last as long as
    this copy, since a cached trace is not seen twice. `args` are those of the call in progress; they are
    None while the file is loading, when a spy should change no value.
    """

    notes: list[Any] = field(default_factory=list)
    args: tuple[Tree, ...] | None = None
    _subject: Subject = field(init=False)
    _proxies: dict[tuple[ModuleType, str], Function] = field(default_factory=dict)
    _active: bool = False

    @classmethod
    def load(cls, subject: Subject, spies: Mapping[str, Spy]) -> "Watched":
        watched = cls()
        for dotted, spy in spies.items():
            module_name, _, name = dotted.rpartition(".")
            module = importlib.import_module(module_name)
            watched._proxies[module, name] = watched._proxy(name, getattr(module, name), spy)
        # Asserts are left out: they are right to reject the values that a spy marks.
        with watched._installed(), recording() as compiled:
            watched._subject = subject.afresh(asserts=False)
        if compiled:  # the file tried itself out, and left unmarked traces in JAX's caches
            start_afresh()
        return watched

    def __call__(self, /, *args: object, **kwargs: object) -> Tree:
        self.args = args
        try:
            with self._installed():
                return jax.block_until_ready(self._subject.call(*args, **kwargs))
        finally:
            self.args = None

    def _proxy(self, name: str, real: Function, spy: Spy) -> Function:
        @functools.wraps(real)
        def proxy(*args: object, **kwargs: object) -> Tree:
            caller = sys._getframe(1)
            # JAX's own use names the function. One that a user handed to JAX, as to `tree.map`, does not.
            by_jax = caller.f_globals.get("__name__", "").startswith("jax.") and name in caller.f_code.co_names
            return real(*args, **kwargs) if by_jax or not self._active else spy(self, real, *args, **kwargs)

        return proxy

    @contextlib.contextmanager
    def _installed(self) -> Iterator[None]:
        before = {place: getattr(*place) for place in self._proxies}
        self._active = True
        try:
            for place, proxy in self._proxies.items():
                setattr(*place, proxy)
            yield
        finally:
            self._active = False
            for place, real in before.items():
                setattr(*place, real)
