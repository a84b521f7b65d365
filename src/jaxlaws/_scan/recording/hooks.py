"""Sees each call of some functions and its return, under whatever name they were imported. Nothing is replaced."""

import contextlib
import importlib.abc
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import CodeType, FrameType, ModuleType
from typing import Any

OnFrame = Callable[[FrameType], None]
FREE_TOOLS = 3, 4  # Python keeps the other numbers for debuggers, coverage, profilers and optimisers


def watching(
    codes: Collection[CodeType], on_call: OnFrame, on_return: OnFrame
) -> contextlib.AbstractContextManager[None]:
    """A call that raises has no return."""
    return (_monitoring if hasattr(sys, "monitoring") else _tracing)(codes, on_call, on_return)


@contextlib.contextmanager
def _monitoring(codes: Collection[CodeType], on_call: OnFrame, on_return: OnFrame) -> Iterator[None]:
    """From Python 3.12 on, all other code runs at full speed."""
    monitoring: Any = vars(sys)["monitoring"]
    tool, events = next(each for each in FREE_TOOLS if monitoring.get_tool(each) is None), monitoring.events
    monitoring.use_tool_id(tool, "jaxlaws")
    monitoring.register_callback(tool, events.PY_START, lambda *_: on_call(sys._getframe(1)))
    monitoring.register_callback(tool, events.PY_RETURN, lambda *_: on_return(sys._getframe(1)))
    for code in codes:
        monitoring.set_local_events(tool, code, events.PY_START | events.PY_RETURN)
    try:
        yield
    finally:
        for code in codes:
            monitoring.set_local_events(tool, code, 0)
        monitoring.free_tool_id(tool)


@contextlib.contextmanager
def _tracing(codes: Collection[CodeType], on_call: OnFrame, on_return: OnFrame) -> Iterator[None]:
    watched = set(map(id, codes))  # hashing a code object would read all its constants

    def on_any_call(frame: FrameType, event: str, argument: object) -> Any:
        if id(frame.f_code) not in watched:
            return None
        frame.f_trace_lines = False
        on_call(frame)
        return on_event

    def on_event(frame: FrameType, event: str, argument: object) -> Any:
        if event == "return":
            on_return(frame)
        return after_exception if event == "exception" else on_event

    def after_exception(frame: FrameType, event: str, argument: object) -> Any:
        """An exception that leaves a frame looks like a return of None."""
        if event == "return" and argument is not None:
            on_return(frame)
        return after_exception

    before = sys.gettrace(), threading.gettrace()
    sys.settrace(on_any_call)
    threading.settrace(on_any_call)
    try:
        yield
    finally:
        sys.settrace(before[0])
        threading.settrace(before[1])


@dataclass(eq=False)
class ImportHook(importlib.abc.MetaPathFinder):
    """Calls `on_import` once the first module that `is_wanted` has run. It leaves the finding to the other finders."""

    is_wanted: Callable[[ModuleSpec], bool]
    on_import: Callable[[ModuleType], None]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (each.find_spec(name, path, target) for each in later)), None)
        if spec and spec.loader and self.is_wanted(spec):
            spec.loader = _LoaderWithHook(spec.loader, self.on_import)
        return spec


@dataclass(frozen=True)
class _LoaderWithHook(importlib.abc.Loader):
    loader: Any
    on_import: Callable[[ModuleType], None]

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self.loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        self.on_import(module)
