"""A contract: inputs, a reference, laws and known limitations. Any implementation can be plugged into it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType

import hypothesis
from hypothesis import strategies as st

from .._arrays.pytrees import Function
from .._compat import hypothesis_internals
from .._generation.call import Arguments
from .._reports.marks import Points
from .._reports.report import Waiver
from .._subjects.loading import Loaded
from .._subjects.subject import Subject
from .example import Reference
from .law import Law


@dataclass(frozen=True)
class Known:
    """A limitation that is accepted: `law` fails, for this reason, where `when(*args, **kwargs)` is true."""

    law: str
    reason: str
    when: Function | None = None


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

    def subject(self, loaded: Loaded) -> Subject | None:
        """The implementation that this file or module offers, if any."""
        f = getattr(loaded.module, self.name, None)
        if not callable(f):
            return None
        return Subject(
            self.name, loaded.source.label, Offering(loaded.module) if self.is_module else f, loaded.scope, loaded
        )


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
    offered: Mapping[str, Law]  # those that can be named, chosen or not
    asked_for: frozenset[str] = frozenset()  # those that `laws=` names one by one
    reference: Reference | None = None
    tolerance: Mapping[str, float | Function] = field(default_factory=dict)  # by law, or under "all"
    observe: Mapping[str, Function] = field(default_factory=dict)
    pinned: tuple[Arguments, ...] = ()
    skip: Mapping[str, str] = field(default_factory=dict)
    waived: tuple[str, ...] = ()  # for a whole run, from the command line
    known: tuple[Known, ...] = ()
    examples: int | None = None
    seed: int | None = None
    strict: bool = False
    settings: hypothesis.settings | None = None
    points: Points = field(default_factory=dict)
    weight: int = 1  # how many of the profile's examples one of ours is worth

    @property
    def is_graded(self) -> bool:
        return isinstance(self.target, Exercise) and not self.target.is_module

    def waiver(self, law: str) -> Waiver | None:
        if law in self.waived or (law in self.offered and self.offered[law].extends in self.waived):
            return "--skip-law"
        return "skip=" if law in self.skip else None

    def hypothesis_settings(self) -> hypothesis.settings:
        return self.settings or hypothesis_internals.profile()

    def example_count(self) -> int:
        by_profile = self.hypothesis_settings().max_examples
        return max(by_profile // self.weight, 1) if self.examples is None else self.examples
