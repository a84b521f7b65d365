"""What the search works on: the examples of a run, a way to draw others like them, and their programs."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import jax

from .._core.example import Boundary, Example, RunContext, by_signature, is_inside
from .._core.program import Program
from .._core.selection import covering
from .._errors import attempt
from .._generation.call import Call
from .._generation.pool import Edits
from .._generation.search import Sample, Search
from .._subjects.subject import BoundSubject
from .branches import Branches, find_branches

MAX_VARIANTS = 3


@dataclass
class SearchContext:
    """`samples` tells how each example was drawn. Those that the search admits are added to it."""

    run: RunContext
    search: Search
    samples: dict[Example, Sample]
    _programs: dict[Hashable, Program] = field(default_factory=dict)  # of the copy, by signature
    _branches: dict[Hashable, Branches | Exception] = field(default_factory=dict)  # by signature

    @cached_property
    def traced_subject(self) -> BoundSubject:
        """What is traced: where the subject can be loaded again, a copy, whose state tracing may spoil."""
        copy = attempt(self.run.subject.afresh)
        return self.run.subject if isinstance(copy, Exception) else copy[0]

    @cached_property
    def bases(self) -> list[list[Example]]:
        """Where the search starts: groups of small examples that can be traced, each of one signature."""
        drawn = [each for each in self.run.examples if not each.is_pinned and each.call.arrays]
        groups = by_signature(covering("small", variants=MAX_VARIANTS)(drawn))
        groups = [group for group in groups if group[0].error or jax.tree.leaves(group[0].result)]
        return [group for group in groups if self.program(group[0].call).trace_error is None]

    def program(self, call: Call) -> Program:
        if self.traced_subject is self.run.subject:
            return Example(self.run, call).program
        return self._programs.setdefault(call.signature, Program(self.traced_subject.call, call))

    def replay(self, base: Example, edits: Edits, turn: int | None = None) -> Sample | None:
        """Draw the example again with these edits, so that they pass through the user's own maps and filters."""
        sample = self.samples[base]
        plan = sample.record.plan
        return self.search.replay(sample, replace(plan, edits=edits, turn=plan.turn if turn is None else turn))

    def admit(
        self, samples: Iterable[Sample | None], boundary: Boundary, company: Sequence[Example] = ()
    ) -> list[Example]:
        """Those inside the domain."""
        found: list[Example] = []
        for sample in filter(None, samples):
            example = Example(self.run, sample.call, lambda: [*company, *found], boundary=boundary)
            if is_inside(example):
                self.samples[example] = replace(sample, number=-1)
                found.append(example)
        return found

    def branches(self, example: Example) -> Branches | Exception:
        call = example.call
        if call.signature not in self._branches:
            self._branches[call.signature] = attempt(find_branches, self.program(call).apply, call.arrays)
        return self._branches[call.signature]

    def reference_branches(self, example: Example) -> Branches | Exception | None:
        """Only a reference that is written in JAX has a program to read."""
        reference = self.run.reference
        if reference is None or not reference.is_jax:
            return None
        return attempt(find_branches, Program(reference.call, example.call).apply, example.call.arrays)
