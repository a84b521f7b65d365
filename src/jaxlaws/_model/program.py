"""The function under test with its static arguments fixed: what all examples of one signature share."""

import contextlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr

from .._inputs.call import Call
from .._jax import compat
from .._jax.arrays import Array, Function, Tree, boxed, is_inexact, on_device, on_host, widened
from .._jax.compiles import recording
from .._jax.quick import quick_jit
from .._jax.variants import shaken
from .._jax.walker import bind, evaluate, is_one_jit
from .traits import Traits

T = TypeVar("T")


class Memo(dict[Hashable, Any]):
    """What a law builds once, such as a compiled transformation."""

    def __call__(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self:
            self[key] = make()
        return self[key]


@dataclass
class Habits:
    """What one signature has shown of a function holds for the others."""

    compiles_anew: bool = False  # on every eager call, as a loop over a lambda does


@dataclass(eq=False)
class Program:
    """`apply` is a function of the traced arrays alone."""

    f: Function
    call: Call
    kept: Memo = field(default_factory=Memo)

    habits: Habits = field(default_factory=Habits)
    is_called: bool = False

    @property
    def compiles_anew(self) -> bool:
        return self.habits.compiles_anew and self.is_called and not self.trace_error

    def apply(self, *arrays: Array) -> Tree:
        if self.compiles_anew and self._is_as_traced(arrays):
            return self._replayed(*arrays)
        args, kwargs = self.call.filled(arrays)
        return boxed(self.f(*args, **kwargs))

    def eager(self, arrays: Sequence[Array]) -> Tree:
        """The result on fresh copies of these arrays."""
        copies = list(map(on_device, arrays))
        with recording() as compiled:
            result = jax.block_until_ready(self.apply(*copies))
        if self._is_as_traced(copies):
            self.habits.compiles_anew |= self.is_called and bool(compiled)
            self.is_called = True
        return result

    def _is_as_traced(self, arrays: Sequence[Array]) -> bool:
        pairs = zip(arrays, self.call.arrays, strict=True)
        return all(not isinstance(x, jax.core.Tracer) and (x.shape, x.dtype) == (y.shape, y.dtype) for x, y in pairs)

    def _replayed(self, *arrays: Array) -> Tree:
        """The traced program, one equation at a time as in an eager call. Its loops compile only once."""
        results = evaluate(self.jaxpr, arrays, lambda _, equation, operands: bind(equation, operands))
        return jax.tree.unflatten(self._structure, [x if isinstance(x, jax.Array) else jnp.asarray(x) for x in results])

    @cached_property
    def _structure(self) -> Tree:
        return jax.tree.structure(jax.eval_shape(self.jitted, *self.call.arrays))

    @cached_property
    def jitted(self) -> jax.stages.Wrapped:
        return jax.jit(lambda *arrays: self.apply(*arrays))

    def compiled(self, arrays: Sequence[Array]) -> Tree:
        """A function that only hands its arrays to a jitted one has been compiled by its eager call."""
        if self._is_one_jit and self._is_as_traced(arrays):
            return jax.block_until_ready(self._replayed(*map(on_device, arrays)))
        return jax.block_until_ready(self.jitted(*arrays))

    @cached_property
    def _is_one_jit(self) -> bool:
        return not self.trace_error and not self.traits.names_a_device and is_one_jit(self.jaxpr)

    @cached_property
    def trace_error(self) -> Exception | None:
        try:
            self.jitted.trace(*self.call.arrays)
        except Exception as error:
            return error
        return None

    @cached_property
    def traits(self) -> Traits:
        return Traits() if self.trace_error else Traits.of(self.jaxpr)

    @cached_property
    def jaxpr(self) -> ClosedJaxpr:
        return self.jitted.trace(*self.call.arrays).jaxpr

    def in_float64(self, arrays: Sequence[Array], *, eagerly: bool = False) -> Tree | None:
        """The result of the same code in float64, or None if it does not run so or then draws other random numbers."""
        if self.traits.is_random:
            return None
        run = self.apply if eagerly or self.trace_error else self.jitted
        with compat.enable_x64(), contextlib.suppress(Exception):
            return jax.tree.map(on_host, run(*map(_wide_copy, arrays)))
        return None

    def shaken(self, arrays: Sequence[Array], eps: float, trial: int) -> Tree | None:
        """As `in_float64`, with errors of about `eps` wherever the code rounds. None if it cannot be traced."""
        if self.traits.is_random or self.trace_error:
            return None
        with compat.enable_x64(), contextlib.suppress(Exception):
            return jax.tree.map(on_host, self._shaken(np.float64(eps), np.float64(trial), *map(_wide_copy, arrays)))
        return None

    @cached_property
    def _shaken(self) -> Function:
        floats = [jnp.finfo(array.dtype) for array in self.call.arrays if is_inexact(array)]
        dtype = max(floats, key=lambda info: float(info.eps), default=jnp.finfo(np.float32)).dtype
        return quick_jit(partial(shaken, self.apply, dtype))


def _wide_copy(array: Array) -> jax.Array:
    return on_device(widened(array))
