"""The function under test with its static arguments fixed: what all examples of one signature share."""

import contextlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import jax

from .._inputs.call import Call
from .._jax import compat
from .._jax.arrays import Array, Function, Tree, boxed, on_device, on_host, widened
from .traits import Traits

T = TypeVar("T")


class Memo(dict[Hashable, Any]):
    """What a law builds once, such as a compiled transformation."""

    def __call__(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self:
            self[key] = make()
        return self[key]


@dataclass(eq=False)
class Program:
    """`apply` is a function of the traced arrays alone."""

    f: Function
    call: Call
    kept: Memo = field(default_factory=Memo)

    def apply(self, *arrays: Array) -> Tree:
        args, kwargs = self.call.filled(arrays)
        return boxed(self.f(*args, **kwargs))

    def eager(self, arrays: Sequence[Array]) -> Tree:
        """The result on fresh copies of these arrays."""
        return jax.block_until_ready(self.apply(*map(on_device, arrays)))

    @cached_property
    def jitted(self) -> jax.stages.Wrapped:
        return jax.jit(lambda *arrays: self.apply(*arrays))

    def compiled(self, arrays: Sequence[Array]) -> Tree:
        return jax.block_until_ready(self.jitted(*arrays))

    @cached_property
    def trace_error(self) -> Exception | None:
        try:
            self.jitted.trace(*self.call.arrays)
        except Exception as error:
            return error
        return None

    @cached_property
    def traits(self) -> Traits:
        return Traits() if self.trace_error else Traits.of(self.jitted.trace(*self.call.arrays).jaxpr)

    def in_float64(self, arrays: Sequence[Array], *, eagerly: bool = False) -> Tree | None:
        """The result of the same code in float64, or None if it does not run so or then draws other random numbers."""
        if self.traits.is_random:
            return None
        run = self.apply if eagerly or self.trace_error else self.jitted
        with compat.enable_x64(), contextlib.suppress(Exception):
            return jax.tree.map(on_host, run(*(on_device(widened(array)) for array in arrays)))
        return None
