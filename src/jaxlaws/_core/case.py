"""One example, as a law sees it. docs/reference.md lists its members."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
from jax.extend.core import ClosedJaxpr

from .._arrays.pytrees import Array, Function, Tree, on_device, unbox
from .._generation.call import StandIn
from .._subjects.watch import Spy, Watched
from .example import Example
from .traits import Traits

T = TypeVar("T")


@dataclass(frozen=True)
class Case:
    """What a law is given: the function, one input, its result, and other examples.

    Example:
        >>> @jl.law
        ... def odd(case):
        ...     yield jl.equal(case.f(-case.args[0]), -case.result)
        >>> jl.check(jnp.tanh, jl.arrays("3"), laws=[odd], examples=3).ok
        True
    """

    _example: Example

    @property
    def f(self) -> Function:
        """The function under test."""
        return self._example.context.subject.call

    @property
    def subject(self) -> Any:
        """The object that was passed to `check`, such as a `jl.Steps`. To call it, use `f`."""
        f = self._example.context.subject.f
        return f.value if isinstance(f, StandIn) else f

    @property
    def args(self) -> tuple[Tree, ...]:
        """The positional arguments. Every use gives fresh copies, so no call can spoil them for the next."""
        return self._example.call.filled(self.arrays)[0]

    @property
    def kwargs(self) -> dict[str, Tree]:
        """The keyword arguments, as fresh copies."""
        return self._example.call.filled(self.arrays)[1]

    @property
    def result(self) -> Tree:
        """`f(*args, **kwargs)`. Where that raises, the example is left to the `runs` law, if the contract has it."""
        return unbox(self._example.result)

    @property
    def error(self) -> Exception | None:
        """What `f(*args, **kwargs)` raises, if anything."""
        return self._example.error

    @property
    def expected(self) -> Tree:
        """The reference's answer."""
        return self._example.expected

    @property
    def arrays(self) -> list[jax.Array]:
        """Fresh copies of the traced leaves of all arguments."""
        return list(map(on_device, self._example.call.arrays))

    @property
    def apply(self) -> Function:
        """The function of `*arrays` alone, which any JAX transformation can take."""
        return self._example.program.apply

    @property
    def jitted(self) -> jax.stages.Wrapped:
        """`jax.jit(apply)`, compiled once for all laws."""
        return self._example.program.jitted

    @property
    def jaxpr(self) -> ClosedJaxpr:
        """The program of `apply`, traced once for all laws."""
        return self._example.program.jaxpr

    @property
    def traits(self) -> Traits:
        """What that program does, such as `is_random` or `accumulates`."""
        return self._example.program.traits

    @property
    def trace_error(self) -> Exception | None:
        """What tracing `apply` raises, if anything."""
        return self._example.program.trace_error

    @property
    def other(self) -> "Case":
        """An example with the same shapes, dtypes and static values. It is this one only if there is no other."""
        return next(map(Case, self._example.siblings), self)

    @property
    def others(self) -> list["Case"]:
        """One example for each other combination of shapes, dtypes and static values."""
        own = self._example
        first = {each.call.signature: each for each in reversed(own.context.examples)}
        others = [each for each in reversed(first.values()) if each.call.signature != own.call.signature]
        own.note_companions(others)
        return list(map(Case, others))

    @property
    def batch(self) -> list["Case"]:
        """This example, and two more of its shapes on which the function raises nothing."""
        return [self if each == self._example else Case(each) for each in self._example.batch]

    def with_arrays(self, arrays: Sequence[Array]) -> "Case":
        """This example with other values for `arrays`."""
        return Case(self._example.with_arrays(arrays))

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make()` gave for this key on the first example with these shapes, dtypes and static values."""
        return self._example.program.cache.fetch(("once", key), make)

    def watched(self, spies: Mapping[str, Spy]) -> Watched:
        """The function, loaded afresh with spies on these dotted names, such as "jax.jit"."""
        context = self._example.context
        return context.cache.fetch(("watched", *spies.items()), lambda: Watched.load(context.subject, spies))


def example_of(case: Case) -> Example:
    """The engine's side of a case, for handing it to the oracle."""
    return case._example  # noqa: SLF001
