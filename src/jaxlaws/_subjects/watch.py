"""Spies on JAX, for what values cannot show. JAX is put back after every load and every call."""

import contextlib
import functools
import importlib
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import jax

from .._arrays.pytrees import Function, Tree
from .._compat.compiles import recording, start_afresh
from .._errors import is_users
from .isolation import is_installed
from .subject import BoundSubject

Spy = Function  # spy(watched, real, *args, **kwargs)


_PLUMBING = "jax.", "jaxlaws._", "numpy."


class BrokenSpy(BaseException):
    """A spy raised. Not an Exception, so that no law takes it for the solution's doing."""


def _aliases(real: Function, name: str, subject: BoundSubject) -> Iterator[tuple[ModuleType, str]]:
    """The same function in its package's other public modules, and in that of a subject that cannot be reloaded."""
    package = str(getattr(real, "__module__", "")).partition(".")[0]
    for module_name, module in list(sys.modules.items()):
        if module_name.partition(".")[0] == package and "._" not in module_name and vars(module).get(name) is real:
            yield module, name
    home = sys.modules.get(getattr(subject.f, "__module__", ""))
    if home and subject.origin is None and not home.__name__.startswith(f"{package}."):
        yield from ((home, alias) for alias, value in vars(home).items() if value is real)


def _is_local(frame: FrameType) -> bool:
    return is_users(frame) and not is_installed(Path(frame.f_code.co_filename))


def _spied(spy: Spy, watched: "Watched", real: Function, args: Sequence[object], kwargs: Mapping[str, object]) -> Tree:
    """Its frame marks the place in a traceback where a spy was called."""
    return spy(watched, real, *args, **kwargs)


@dataclass(eq=False)
class Watched:
    """A function whose calls of some JAX names go through spies. Call it as you would the function.

    A law gets one from `case.watched`. A spy is called as `spy(watched, real, *args, **kwargs)`.

    Attributes:
        notes: For the spies to add to. They last as long as this copy, since a cached trace is not seen twice.
        args: Those of the call in progress. None while the file is loading, when a spy should change no value.

    Example:
        >>> def note_the_call(watched, real, *args):
        ...     watched.notes.append("sin")
        ...     return real(*args)
        >>> spies = {"jax.numpy.sin": note_the_call}
        >>> @jl.law
        ... def calls_sin(case):
        ...     watched = case.watched(spies)
        ...     watched(*case.args)
        ...     yield jl.holds("sin" in watched.notes, "it does not call jnp.sin")
        >>> jl.check(lambda x: jnp.sin(x), jl.arrays("3"), laws=[calls_sin], examples=2).ok
        True
    """

    notes: list[Any] = field(default_factory=list)
    args: tuple[Tree, ...] | None = None
    _subject: BoundSubject = field(init=False)
    _proxies: dict[tuple[ModuleType, str], Function] = field(default_factory=dict)
    _files: set[str] = field(default_factory=set)  # where the spies are written
    _active: bool = False

    @classmethod
    def load(cls, subject: BoundSubject, spies: Mapping[str, Spy]) -> "Watched":
        watched = cls()
        for dotted, spy in spies.items():
            module_name, _, name = dotted.rpartition(".")
            watched._files.add(getattr(getattr(getattr(spy, "func", spy), "__code__", None), "co_filename", ""))
            module = importlib.import_module(module_name)
            real = getattr(module, name)
            proxy = watched._proxy(name, real, spy)
            watched._proxies |= dict.fromkeys([(module, name), *_aliases(real, name, subject)], proxy)
        # Asserts are left out: they are right to reject the values that a spy marks.
        with watched._installed(), recording() as compiled:
            watched._subject, errors = subject.afresh(asserts=False)
        for error in errors:
            watched._blame_the_spy(error)
        if compiled:  # the file tried itself out, and left unmarked traces in JAX's caches
            start_afresh()
        return watched

    @property
    def is_reloaded(self) -> bool:
        """Whether the function was loaded again with the spies in place, so that they have seen all that it did."""
        return self._subject.origin is not None

    def __call__(self, /, *args: object, **kwargs: object) -> Tree:
        self.args = args
        try:
            with self._installed():
                return jax.block_until_ready(self._subject.call(*args, **kwargs))
        except Exception as error:
            self._blame_the_spy(error)
            raise
        finally:
            self.args = None

    def _blame_the_spy(self, error: Exception) -> None:
        """An error is the spy's if it arose in the spy's own code. An `assert` there is a verdict on the solution."""
        frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
        own = [frame.f_code for frame in frames if frame.f_code is _spied.__code__ or _is_local(frame)]
        is_spys = bool(own) and (own[-1] is _spied.__code__ or own[-1].co_filename in self._files)
        is_one_file = getattr(getattr(self._subject.f, "__code__", None), "co_filename", None) in self._files
        if is_spys and is_one_file:  # then only the spy's own frames can be told from the function's
            is_spys = _spied.__code__ in own[-2:]
        if is_spys and not isinstance(error, AssertionError):
            raise BrokenSpy from error

    def _proxy(self, name: str, real: Function, spy: Spy) -> Function:
        @functools.wraps(real)
        def proxy(*args: object, **kwargs: object) -> Tree:
            caller = sys._getframe(1)
            # JAX's own use names the function. One that a user handed to JAX, as to `tree.map`, does not.
            by_jax = caller.f_globals.get("__name__", "").startswith(_PLUMBING) and name in caller.f_code.co_names
            return real(*args, **kwargs) if by_jax or not self._active else _spied(spy, self, real, args, kwargs)

        if hasattr(real, "reduce"):  # a ufunc
            for method in "reduce", "accumulate", "outer", "at", "reduceat":
                setattr(proxy, method, getattr(real, method))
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


@contextlib.contextmanager
def profiled(on_event: Callable[[FrameType, str, Any], None]) -> Iterator[None]:
    before = sys.getprofile()
    sys.setprofile(on_event)
    try:
        yield
    finally:
        sys.setprofile(before)
