"""A contract: inputs, a reference, laws and known limitations. Any implementation can be plugged into it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from hypothesis import strategies as st

from ._call import Arguments
from ._case import Reference
from ._law import Law
from ._loading import Loaded, Source
from ._subject import Subject


@dataclass(frozen=True)
class Known:
    """A limitation that is accepted: `law` fails, for this reason, where `when(*args, **kwargs)` is true."""

    law: str
    reason: str
    when: Callable[..., Any] | None = None


@dataclass(frozen=True)
class Offering:
    """A whole module as the subject. Whatever a law raises while it uses the module is the module's failure."""

    module: ModuleType

    def __call__(self) -> ModuleType:
        return self.module


@dataclass(frozen=True)
class Exercise:
    """Stands for whichever implementation is plugged in: the function of this name, or the module that has it."""

    name: str
    is_module: bool = False

    def subject(self, origin: Source, loaded: Loaded) -> Subject | None:
        """The implementation that this file or module offers, if any."""
        f = getattr(loaded.module, self.name, None)
        if not callable(f):
            return None
        return Subject(self.name, origin.label, Offering(loaded.module) if self.is_module else f, loaded.scope, origin)


def exercise(name: str) -> Exercise:
    """In `conforms`, the function of this name in whatever `--impl` or `jaxlaws grade` plugs in."""
    return Exercise(name)


def module_with(name: str) -> Exercise:
    """In `conforms`, whichever `--impl` defines this name. `case.f()` gives the module. `grade` leaves it out."""
    return Exercise(name, is_module=True)


@dataclass(frozen=True, eq=False)
class Contract:
    """`examples` and `seed` are None where Hypothesis's own profile and seed decide."""

    target: Subject | Exercise
    calls: st.SearchStrategy[Arguments] | None
    laws: tuple[Law, ...]
    reference: Reference | None = None
    tolerance: float | Callable[..., Any] | None = None
    observe: Callable[[Any], Any] | None = None
    pinned: tuple[Arguments, ...] = ()
    skip: Mapping[str, str] = field(default_factory=dict)
    known: tuple[Known, ...] = ()
    examples: int | None = None
    seed: int | None = None
    strict: bool = False
    weight: int = 1  # how many of the profile's examples one of ours is worth

    @property
    def is_graded(self) -> bool:
        return isinstance(self.target, Exercise) and not self.target.is_module

    def example_count(self, by_profile: int) -> int:
        return max(by_profile // self.weight, 1) if self.examples is None else self.examples


def contract_of(test: Any) -> Contract | None:
    """The contract behind what `conforms` returned."""
    return vars(test).get("_jaxlaws_contract") if callable(test) and hasattr(test, "__code__") else None
