"""Keeps a few calls for each combination of static arguments, within limits of time and of bytes."""

import contextlib
import sys
import zlib
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from types import FrameType, ModuleType
from typing import Any

import jax
import numpy as np

from ..._errors import attempt, summary
from . import hooks
from .snapshots import MAX_BYTES, RecordedArray, TooLarge, take_snapshot
from .store import RecordedCall, Store
from .targets import Target, find_called, find_targets, normalise, read_arguments
from .tracers import find_values

# Of one function in one test: the calls that are looked at, and those among them whose arguments look alike.
MAX_LOOKS, MAX_LOOKS_ALIKE = 200, 8
# Of one function in one scope: the calls that are kept, those with the same static arguments, and with the same shapes.
MAX_CALLS, MAX_CALLS_ALIKE, MAX_CALLS_OF_A_SHAPE = 200, 16, 8
MAX_BYTES_OF_A_FUNCTION, MAX_BYTES_IN_ALL = 4 * MAX_BYTES, 2**30


@dataclass(frozen=True)
class _Pending:
    """A call that has not yet returned. It is counted under each of its `quotas` if it does."""

    subject: str
    call: RecordedCall
    quotas: tuple[Hashable, ...]


@dataclass
class Recorder:
    """Quotas start again with each scope, a class or scope of tests, so it does not matter which process runs which."""

    module: ModuleType
    names: Sequence[str]
    store: Store
    is_from_docstring: bool = False
    _scope: str = ""
    _test: str = ""
    _looks: Counter[Hashable] = field(default_factory=Counter)  # in this test
    _kept: Counter[Hashable] = field(default_factory=Counter)  # in this scope
    _pending: dict[int, list[_Pending]] = field(default_factory=dict)  # by the id of the frame
    _bytes: int = 0

    def __post_init__(self) -> None:
        self._targets = {id(code): each for code, each in find_targets(self.module, self.names).items()}

    def recording(self) -> contextlib.AbstractContextManager[None]:
        codes = [each[0].function.__code__ for each in self._targets.values()]
        return hooks.watching(codes, self._on_call, self._on_return)

    def begin(self, scope: str, test: str) -> None:
        if scope != self._scope:
            self._kept.clear()
        self._scope, self._test = scope, test
        self._looks.clear()
        self._pending.clear()

    def _on_call(self, frame: FrameType) -> None:
        """Nothing that goes wrong here may reach the test."""
        self._pending.pop(id(frame), None)  # of an earlier call that raised
        with contextlib.suppress(Exception):
            args, kwargs = read_arguments(frame)
            for target in find_called(self._targets[id(frame.f_code)], frame, args):
                if self._is_worth_a_look(target.name, (*args, *kwargs.values())):
                    found = attempt(self._look, frame, target, args[len(target.bound) :], kwargs)
                    if isinstance(found, Exception):
                        self.store.save_reason(target.name, _describe(found))
                    elif found:
                        self._pending.setdefault(id(frame), []).append(found)

    def _is_worth_a_look(self, subject: str, arguments: Sequence[Any]) -> bool:
        is_full = self._kept[subject] >= MAX_CALLS or self._kept[subject, "bytes"] >= MAX_BYTES_OF_A_FUNCTION
        alike = subject, *map(_glance_at, arguments)
        if is_full or self._looks[subject] >= MAX_LOOKS or self._looks[alike] >= MAX_LOOKS_ALIKE:
            return False
        self._looks.update([subject, alike])
        return self._bytes < MAX_BYTES_IN_ALL

    def _look(self, frame: FrameType, target: Target, args: Sequence[Any], kwargs: dict[str, Any]) -> _Pending | None:
        """The arrays are copied now, since the function may change or donate them."""
        rest, leaves = take_snapshot(normalise(target.f, args, kwargs))
        is_direct = not self._is_called_by_a_target(frame)
        alike = target.name, zlib.crc32(rest), is_direct
        of_a_shape = *alike, *(getattr(x, "shape", ()) for x in leaves)
        if self._kept[alike] >= MAX_CALLS_ALIKE or self._kept[of_a_shape] >= MAX_CALLS_OF_A_SHAPE:
            return None
        behind = attempt(find_values, frame) if any(isinstance(x, jax.core.Tracer) for x in leaves) else {}
        behind = {} if isinstance(behind, Exception) else behind
        copies = tuple(RecordedArray.of(x, behind.get(id(x))) if _is_array(x) else x for x in leaves)
        is_x64 = bool(jax.config.jax_enable_x64)  # type: ignore[attr-defined]
        call = RecordedCall(rest, copies, is_direct, is_x64, self.is_from_docstring, self.module.__name__, (*sys.path,))
        same = *of_a_shape, *map(_checksum, copies)
        return None if self._kept[same] else _Pending(target.name, call, (target.name, alike, of_a_shape, same))

    def _is_called_by_a_target(self, frame: FrameType) -> bool:
        caller = frame.f_back
        while caller and id(caller.f_code) not in self._targets:
            caller = caller.f_back
        return caller is not None

    def _on_return(self, frame: FrameType) -> None:
        for pending in self._pending.pop(id(frame), ()):
            with contextlib.suppress(Exception):
                size = self.store.save(pending.subject, f"{self._test} {self._kept[pending.subject]}", pending.call)
                self._kept.update(pending.quotas)
                self._kept[pending.subject, "bytes"] += size
                self._bytes += size


def _is_array(leaf: object) -> bool:
    return not isinstance(leaf, float | np.floating)


def _glance_at(argument: Any) -> Any:
    """What tells two arguments apart at no cost."""
    return argument if type(argument) in (str, bool, int) else type(argument)


def _checksum(leaf: Any) -> Hashable:
    if not isinstance(leaf, RecordedArray):
        return leaf
    return leaf.dtype, None if leaf.values is None else zlib.crc32(leaf.values.tobytes())


def _describe(error: Exception) -> str:
    if isinstance(error, TooLarge):
        return f"its calls have more than {MAX_BYTES // 2**20} MiB of arguments"
    return f"its arguments could not be recorded ({summary(error)})"
