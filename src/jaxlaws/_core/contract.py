"""A contract: inputs, a reference, laws and known limitations. Any implementation can be plugged into it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import hypothesis

from .._arrays.pytrees import Function
from .._compat import hypothesis_internals
from .._generation.call import Arguments, Call
from .._reports.marks import Points
from .._reports.report import Waiver
from .._subjects.subject import BoundSubject
from .cache import Cache
from .example import Reference
from .law import Law
from .options import Known
from .subject import Calls, Exercise, Subject

FEW_LAWS = 10


@dataclass(frozen=True, eq=False)
class Contract:
    """`examples` and `seed` are None where Hypothesis's own profile and seed decide."""

    subject: Subject
    target: BoundSubject | Exercise
    calls: Calls
    laws: tuple[Law, ...]
    offered: Mapping[str, Law]  # those that can be named, chosen or not
    asked_for: frozenset[str] = frozenset()  # those that `laws=` names one by one
    reference: Reference | None = None
    tolerance: Mapping[str, float | Function] = field(default_factory=dict)  # by law, or under "all"
    observe: Mapping[str, Function] = field(default_factory=dict)
    pinned: tuple[Arguments | Call, ...] = ()
    skip: Mapping[str, str] = field(default_factory=dict)
    waived: tuple[str, ...] = ()  # for a whole run, from the command line
    known: tuple[Known, ...] = ()
    examples: int | None = None
    seed: int | None = None
    strict: bool = False
    settings: hypothesis.settings | None = None
    points: Points = field(default_factory=dict)
    is_guess: bool = False  # nobody has vouched for what `calls` draws, and the pinned calls were recorded
    sizes: Mapping[str, int] = field(default_factory=dict)  # of the named axes in the usual shape
    has_one_shape: bool = False
    salt: int | None = None  # a second seed, for a few examples that no other solution gets
    explains: bool = True  # a finding is shrunk, and gets a region and a cause
    drawn: Cache = field(default_factory=Cache)  # the samples of earlier runs; all copies share it

    @property
    def is_graded(self) -> bool:
        return self.subject.is_graded

    @property
    def asks_much(self) -> bool:
        """An exercise from a model solution has every law, where one that is written by hand has a few."""
        return len(self.laws) > FEW_LAWS

    def waiver(self, law: str) -> Waiver | None:
        if law in self.waived or (law in self.offered and self.offered[law].extends in self.waived):
            return "--skip-law"
        return "skip=" if law in self.skip else None

    def hypothesis_settings(self) -> hypothesis.settings:
        return self.settings or hypothesis_internals.profile()

    def example_count(self) -> int:
        by_profile = self.hypothesis_settings().max_examples
        return max(by_profile // self.subject.weight, 1) if self.examples is None else self.examples
