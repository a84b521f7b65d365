"""What is judged: the protocol that every kind of subject follows. `_laws/subjects.py` holds the kinds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from hypothesis import strategies as st

from .._generation.call import Arguments, Call
from .._subjects.loading import Loaded
from .._subjects.subject import BoundSubject
from .law import Law, order_laws
from .options import Options

Calls = st.SearchStrategy[Arguments | Call] | None  # None where there are only pinned calls


class Subject(Protocol):
    """All that the runner and the reproducer know of a kind of subject."""

    weight: ClassVar[int] = 1  # how many of the Hypothesis profile's examples one of its examples is worth
    searches_boundaries: ClassVar[bool] = False
    is_graded: ClassVar[bool] = False
    owns_all_errors: ClassVar[bool] = False  # whatever a law raises is the subject's failure, and not the law's
    script_options: ClassVar[tuple[str, ...]] = ()  # as source, for the call of `check` in a reproducer

    def bind(self) -> "BoundSubject | Exercise":
        """What is called, or the exercise whose implementations will be."""

    @property
    def offered_laws(self) -> Mapping[str, Law]:
        """The laws that apply, by name."""

    def choose_laws(self, options: Options) -> tuple[Law, ...]:
        """The laws that run, in their order."""
        return order_laws(options.get("laws") or "all", self.offered_laws)

    def draw_calls(self, strategies: Sequence[object], options: Options) -> Calls:
        """One strategy of whole calls, from the user's strategies."""

    def complete_options(self, strategies: Sequence[object], options: Options) -> Options:
        """Reject what this kind cannot take, and add the options that the subject brings with it."""
        return options


class Adapter:
    """The base of a public object that describes a subject. It tells a reproducer how to write it."""

    @property
    def recipe(self) -> tuple[object, ...]:
        """The public name that makes it, and the arguments. Without these it is imported from where the user has it."""
        return ()

    @property
    def neighbour(self) -> Any:
        """An object of the user's, in whose module it can be found."""
        return self


@dataclass(frozen=True)
class Exercise:
    """Stands for whichever implementation is plugged in: the function of this name, or the module that has it."""

    name: str
    is_module: bool = False

    def subject(self, loaded: Loaded) -> BoundSubject | None:
        """The implementation that this file or module offers, if any."""
        found = getattr(loaded.module, self.name, None)
        if not callable(found):
            return None
        f = (lambda: loaded.module) if self.is_module else found
        return BoundSubject(self.name, loaded.source.label, f, loaded.scope, loaded)


def exercise(name: str) -> Exercise:
    """In `conforms`, the function of this name in whatever `--impl` or `jaxlaws grade` plugs in.

    Args:
        name: The name under which each implementation defines the function.

    Example:
        >>> test_double = jl.conforms(jl.exercise("double"), jl.arrays("n"), reference=lambda x: 2 * x)
        >>> test_double()  # only `pytest --impl FILE` or `jaxlaws grade` can run it
        Traceback (most recent call last):
        jaxlaws._errors.UsageError: An exercise has no implementation of its own...
    """
    return Exercise(name)


def module_with(name: str) -> Exercise:
    """In `conforms`, whichever `--impl` defines this name. `case.f()` gives the module. `grade` leaves it out.

    Args:
        name: A function or class that the module must define.

    Example:
        >>> @jl.law
        ... def has_a_default(case):
        ...     yield jl.holds(case.f().Unit() is not None, "Unit() gives nothing")
        >>> test_units = jl.conforms(jl.module_with("Unit"), pinned=[jl.arguments()], laws=[has_a_default])
        >>> test_units()  # only `pytest --impl FILE` can run it
        Traceback (most recent call last):
        jaxlaws._errors.UsageError: An exercise has no implementation of its own...
    """
    return Exercise(name, is_module=True)
