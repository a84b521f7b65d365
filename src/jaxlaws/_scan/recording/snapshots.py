"""A call's arguments in a form that another process can read: their arrays and floats, and a pickle of the rest.

The pickler meets every array, however deep it lies in an object or a closure. Calls whose pickles are equal differ only
in their arrays and floats.
"""

import io
import pickle
import pkgutil
import sys
import threading
import unittest
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType, SimpleNamespace
from typing import Any

import cloudpickle
import jax
import numpy as np

from ..._arrays.pytrees import is_key
from ..._errors import attempt

MAX_BYTES = 8 * 2**20  # of one call
_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}


class TooLarge(Exception):
    """The call has more than `MAX_BYTES`."""


@dataclass(frozen=True)
class RecordedArray:
    """`values` are None for a typed key, whose `impl` is named, and for a tracer whose values are unknown."""

    shape: tuple[int, ...]
    dtype: np.dtype | None
    values: np.ndarray | None
    is_numpy: bool = False
    impl: str | None = None
    is_weak: bool = False

    @classmethod
    def of(cls, x: Any, behind: np.ndarray | None) -> "RecordedArray":
        """`behind` are the values of a tracer."""
        shape = tuple(map(int, x.shape))
        if is_key(x):
            return cls(shape, None, None, impl=str(jax.random.key_impl(x)))
        values = behind if isinstance(x, jax.core.Tracer) else np.array(x)
        return cls(shape, np.dtype(x.dtype), values, isinstance(x, np.ndarray), is_weak=getattr(x, "weak_type", False))


class NotRecorded:
    """Stands for what no pickle can hold, such as an open file. A function that needs it raises."""


def take_snapshot(value: object) -> tuple[bytes, list[Any]]:
    """The pickle, and the arrays and floats that it leaves out. They are not copied yet."""
    buffer = _BoundedBuffer()
    pickler = _Pickler(buffer)
    pickler.dump(value)
    if buffer.tell() + sum(x.size * x.dtype.itemsize for x in pickler.leaves if hasattr(x, "dtype")) > MAX_BYTES:
        raise TooLarge
    return buffer.getvalue(), pickler.leaves


def restore_snapshot(rest: bytes, leaves: Sequence[Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return leaves[place]

    return Unpickler(io.BytesIO(rest)).load()


class _BoundedBuffer(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > MAX_BYTES:
            raise TooLarge
        return super().write(data)


class _Pickler(cloudpickle.Pickler):
    def __init__(self, buffer: io.BytesIO) -> None:
        super().__init__(buffer)
        self.leaves: list[Any] = []
        self._places: dict[int, int] = {}  # by identity, so that what shares an array still does afterwards

    def persistent_id(self, value: Any) -> int | None:
        if type(value) in (str, int, tuple, dict, list, bool):  # most are, and JAX's own test is slow
            return None
        is_numpy = type(value) is np.ndarray and value.dtype.kind not in "OSUMm"
        if not (is_numpy or isinstance(value, float | np.floating | jax.Array)):
            return None
        if id(value) not in self._places or isinstance(value, float):
            self._places[id(value)] = len(self.leaves)
            self.leaves.append(value)
        return self._places[id(value)]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType) or type(value) in self.dispatch_table:
            return super().reducer_override(value)
        if callable(value) and (
            name := _find_importable_name(value)
        ):  # a copy of `jax.nn.relu` would be another object
            return pkgutil.resolve_name, (name,)
        if isinstance(value, unittest.TestCase):  # a test's lambda closes over it for its data
            return _make_namespace, ({name: x for name, x in vars(value).items() if name != "_outcome"},)
        if isinstance(attempt(value.__reduce_ex__, self.proto), Exception):
            return _LOCKS.get(type(value), NotRecorded), ()
        return NotImplemented


def _make_namespace(fields: dict[str, Any]) -> SimpleNamespace:
    return SimpleNamespace(**fields)


def _find_importable_name(value: Callable[..., Any]) -> str | None:
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    if not isinstance(name, str) or module == "__main__":
        return None
    return f"{module}:{name}" if getattr(sys.modules.get(str(module)), name, None) is value else None
