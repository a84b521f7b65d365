"""One example, as a law sees it. Its eager result and its reference answer are shared by all laws."""

import contextlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from . import _compat
from ._call import Arguments, Call, is_inexact, on_device, on_host, unboxed, widened
from ._errors import UsageError, summary
from ._law import Unjudged
from ._program import Memo, Program
from ._subject import Subject
from ._watch import Spy, Watched

# These say that the reference cannot take the input. Any other exception says that it is broken.
REFUSALS = (ValueError, ArithmeticError, IndexError, AssertionError, NotImplementedError)


class BrokenReference(Exception):
    """The reference raised something that no input excuses. The cause says what."""


@dataclass(frozen=True)
class Reference:
    """Gives the right answer, from NumPy arguments or, if `is_jax`, from JAX ones."""

    call: Callable[..., Any]
    is_jax: bool = False


@dataclass(eq=False)
class Bench:
    """What all examples of one run share."""

    subject: Subject
    reference: Reference | None = None
    tolerance: float | Callable[..., Any] | None = None
    observe: Callable[[Any], Any] | None = None
    has_runs: bool = True
    cases: list["Case"] = field(default_factory=list)
    kept: Memo = field(default_factory=Memo)

    @property
    def fixed_tolerance(self) -> float:
        """The user's tolerance if it is a number. One that is a function speaks of the reference alone."""
        return self.tolerance if isinstance(self.tolerance, int | float) else 0


@dataclass(eq=False)
class Case:
    """What a law is given: `f`, `args`, `kwargs`, `result`, `expected`, and other examples."""

    _bench: Bench
    _call: Call
    _draw_siblings: Callable[[], list["Case"]] | None = None
    _is_pinned: bool = False
    _used: list["Case"] = field(default_factory=list)  # the other examples that the present law has looked at

    @property
    def f(self) -> Callable[..., Any]:
        """The function under test."""
        return self._bench.subject.call

    @property
    def args(self) -> tuple[Any, ...]:
        """The positional arguments. Every use gives fresh copies, so no call can spoil them for the next."""
        return self._fresh()[0]

    @property
    def kwargs(self) -> dict[str, Any]:
        return self._fresh()[1]

    @property
    def result(self) -> Any:
        """`f(*args, **kwargs)`. Where that raises, the example is left to the `runs` law, if the contract has it."""
        return unboxed(self._result)

    @property
    def _result(self) -> Any:
        result, error = self._outcome
        if error is None:
            return result
        if self._bench.has_runs:
            raise Unjudged(f"cannot be judged where the function raises ({summary(error)})")
        raise error

    @property
    def expected(self) -> Any:
        """The reference's answer."""
        if self._bench.reference is None:
            raise Unjudged("no reference was given")
        return self._answer[0]

    @property
    def other(self) -> "Case":
        """An example with the same shapes, dtypes and static values. It is this one only if there is no other."""
        return (self._siblings or [self])[0]

    @property
    def others(self) -> list["Case"]:
        """One example for each other combination of shapes, dtypes and static values."""
        first = {case._call.signature: case for case in reversed(self._bench.cases)}
        others = [case for signature, case in first.items() if signature != self._call.signature][::-1]
        self._used += others
        return others

    def watched(self, spies: Mapping[str, Spy]) -> Watched:
        """The function, loaded afresh with spies on these dotted names, such as "jax.jit"."""
        return self._bench.kept(("watched", *spies.items()), lambda: Watched.load(self._bench.subject, spies))

    def _fresh(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return self._call.filled([on_device(array) for array in self._call.arrays])

    @cached_property
    def _program(self) -> Program:
        return self._bench.kept(self._call.signature, lambda: Program(self.f, self._call))

    @cached_property
    def _outcome(self) -> tuple[Any, Exception | None]:
        try:
            return self._program.eager(self._call.arrays), None
        except Exception as error:
            return None, error

    @cached_property
    def _answer(self) -> tuple[Any, Exception | None]:
        """The reference's answer, or its refusal."""
        try:
            return self._ask([widened(array) for array in self._call.arrays]), None
        except REFUSALS as refusal:
            return None, refusal
        except Exception as error:
            raise BrokenReference from error

    @property
    def _in_domain(self) -> bool:
        return self._bench.reference is None or self._answer[1] is None

    def _ask(self, arrays: Sequence[Any], factor: float = 1) -> Any:
        """The reference's answer for other values of the traced arrays, and Python floats scaled by `factor`."""
        reference = self._bench.reference
        assert reference
        call = replace(self._call, leaves=tuple(x * factor if type(x) is float else x for x in self._call.leaves))

        def answer(given: Sequence[Any]) -> Any:
            args, kwargs = call.filled(list(map(on_device, given)) if reference.is_jax else given)
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                found = reference.call(*args, **kwargs)
            return jax.tree.map(on_host, found) if reference.is_jax else found

        if not reference.is_jax:
            return answer(arrays)
        if not self._program.traits.is_random:  # float64 draws other numbers, and not all code runs in it
            with _compat.enable_x64(), contextlib.suppress(Exception):
                return answer(arrays)
        return answer([x.astype(own.dtype) if is_inexact(x) else x for x, own in zip(arrays, call.arrays, strict=True)])

    @property
    def _siblings(self) -> list["Case"]:
        """Up to two other examples of this signature."""
        self._used += self._found_siblings
        return self._found_siblings

    @cached_property
    def _found_siblings(self) -> list["Case"]:
        if self._draw_siblings:
            candidates = self._draw_siblings()
        else:
            cases = self._bench.cases
            place = cases.index(self) + 1 if self in cases else 0
            candidates = cases[place:] + cases[:place]
        return [c for c in candidates if c is not self and c._call.signature == self._call.signature][:2]

    def _with(self, arrays: Sequence[Any]) -> "Case":
        """This example with other values for its traced arrays."""
        given = iter(arrays)
        call = self._call
        leaves = tuple(x if role == "static" else next(given) for x, role in zip(call.leaves, call.roles, strict=True))
        return Case(self._bench, Call(call.treedef, leaves, call.roles))


def case_of(bench: Bench, arguments: Arguments, draw_siblings: Callable[[], list[Case]] | None = None) -> Case:
    return Case(bench, Call.of(arguments), draw_siblings)


def jax_reference(g: Callable[..., Any]) -> Reference:
    """A JAX function as the reference. It runs in float64, and its derivatives say what the gradient should be."""
    if not callable(g):
        raise UsageError(f"g={g!r:.80} is not callable.")
    return Reference(g, is_jax=True)
