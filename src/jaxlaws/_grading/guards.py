"""Keeps a solution from the cheap ways to earn marks: reading the answers, and changing the judge.

This is no sandbox. It stops what a few lines of ordinary Python can do.
"""

import contextlib
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any

from .._subjects.isolation import is_installed

_PACKAGE = Path(__file__).parents[1]
_WORKER = str(Path(__file__).with_name("worker.py"))
_INTO_MEMORY = {"sys._getframe", "sys._current_frames", "gc.get_objects", "gc.get_referrers", "object.__getattr__"}


def _is_library(file: str) -> bool:
    path = Path(file)
    is_ours = path.is_relative_to(_PACKAGE) and "_suite" not in path.parts
    return (
        file.startswith("<frozen") or is_ours or ("_suite" not in path.parts and any(map(is_installed, path.parents)))
    )


@dataclass
class Guard:
    """An audit hook cannot be removed, so a process has one guard for all its solutions.

    `executed` are the files that ran as the suite was loaded. The solution in `folder` may not open the `secrets`.
    """

    executed: set[Path] = field(default_factory=set)
    secrets: frozenset[Path] = frozenset()
    folder: Path | None = None
    _is_loading: bool = False
    _busy: threading.local = field(default_factory=threading.local)
    _is_library: dict[str, bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sys.addaudithook(self._hear)

    @contextlib.contextmanager
    def loading_the_suite(self) -> Iterator[None]:
        self._is_loading = True
        try:
            yield
        finally:
            self._is_loading = False

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _INTO_MEMORY:
            is_a_frame = event != "object.__getattr__" or arguments[1].endswith("_frame")
            if self.folder and is_a_frame and not getattr(self._busy, "is_set", False):
                self._refuse_if(self._is_asked_by_the_solution, "a solution may not look into the grader's memory")
        elif event == "open":
            if self.secrets and not isinstance(arguments[0], int) and self._is_secret(os.fsdecode(arguments[0])):
                self._refuse_if(
                    self._is_under_the_solution, "it holds the suite's own answers, which no solution may read"
                )
        elif event == "exec" and self._is_loading and not _is_library(file := arguments[0].co_filename):
            self.executed.update(filter(Path.is_file, [Path(file).resolve()]))

    def _refuse_if(self, is_guilty: Callable[[FrameType | None], bool], reason: str) -> None:
        self._busy.is_set = True  # a look at the stack is an event too
        try:
            if is_guilty(sys._getframe(1).f_back):
                raise PermissionError(reason)
        finally:
            self._busy.is_set = False

    def _is_secret(self, name: str) -> bool:
        path = Path(os.path.realpath(name))
        if path.parent.name == "__pycache__":
            path = path.parents[1] / f"{path.name.partition('.')[0]}.py"
        return path in self.secrets

    def _is_foreign(self, file: str) -> bool:
        if file not in self._is_library:
            self._is_library[file] = _is_library(file) or Path(file).resolve() in self.secrets
        return not self._is_library[file]

    def _is_under_the_solution(self, frame: FrameType | None) -> bool:
        while frame and frame.f_code.co_filename != _WORKER:
            if self._is_foreign(frame.f_code.co_filename):
                return True
            frame = frame.f_back
        return False

    def _is_asked_by_the_solution(self, frame: FrameType | None) -> bool:
        """Libraries look at their callers all the time, so only the solution's own call counts, also of `inspect`."""
        while frame and frame.f_globals.get("__name__") == "inspect":
            frame = frame.f_back
        file = frame.f_code.co_filename if frame else "<frozen>"
        return self._is_foreign(file) and (file.startswith("<") or Path(file).is_relative_to(str(self.folder)))


def watch_engine() -> Callable[[], str | None]:
    """Gives a function that names the first thing in jaxlaws that has been replaced since, if any."""
    scopes = {name: vars(module) for name, module in sys.modules.items() if name.partition(".")[0] == "jaxlaws"}
    for name, scope in list(scopes.items()):
        own = (x for x in scope.values() if isinstance(x, type) and x.__module__ == name)
        scopes |= {f"{name}.{each.__name__}": vars(each) for each in own}  # type: ignore[misc]
    before = {name: dict(scope) for name, scope in scopes.items()}
    functions = [(x, x.__code__) for scope in before.values() for x in scope.values() if type(x) is FunctionType]
    absent = object()

    def find_change() -> str | None:
        for name, scope in scopes.items():
            if list(scope) == list(before[name]) and all(map(operator.is_, scope.values(), before[name].values())):
                continue
            for key in [key for key, value in scope.items() if before[name].get(key, absent) is not value]:
                is_code_or_constant = callable(scope[key]) or key.isupper() or callable(before[name].get(key))
                if is_code_or_constant or isinstance(before[name].get(key), property | ModuleType):
                    return f"{name}.{key}"
        return next((each.__qualname__ for each, code in functions if each.__code__ is not code), None)

    return find_change
