"""What the search works on: the examples of a run, a way to draw others like them, and their programs."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import jax

from .._core.example import Boundary, Example, RunContext, by_signature, is_inside, per_signature
from .._core.program import Program
from .._core.selection import covering
from .._errors import attempt
from .._generation.call import Call
from .._generation.elements import ZEROS
from .._generation.pool import Edits
from .._generation.search import Sample
from .._subjects.subject import BoundSubject
from .branches import Branches, find_branches

MAX_VARIANTS = 3
MAX_KEPT = 200
MAX_PINNED_ENTRIES = 10_000


@dataclass
class SearchContext:
    """`samples` tells how each example was drawn. Those that the search admits are added to it.

    `draw_pinned` gives a pinned example as if it had been drawn.
    """

    run: RunContext
    seed: int
    samples: dict[Example, Sample]
    draw_pinned: Callable[[Example], Sample | None]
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
        return self._keep_traceable(by_signature(covering("small", variants=MAX_VARIANTS)(drawn)))

    @cached_property
    def pinned_bases(self) -> list[list[Example]]:
        """The same of the pinned examples, the smallest first. Of a signature that is drawn too, those are enough."""
        known = {group[0].call.signature for group in self.bases}
        pinned = [each for each in self.run.examples if each.is_pinned and each.call.signature not in known]
        small = [each for each in pinned if 0 < each.call.size <= MAX_PINNED_ENTRIES]
        groups = self._keep_traceable(sorted(by_signature(small), key=lambda group: group[0].call.size))
        groups = [[each for each in group if self.draw_pinned(each)] for group in groups[:MAX_VARIANTS]]
        return list(filter(None, groups))

    def _keep_traceable(self, groups: list[list[Example]]) -> list[list[Example]]:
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
        return sample.search.replay(sample, replace(plan, edits=edits, turn=plan.turn if turn is None else turn))

    def draw_zeros(self, base: Example, edits: Edits) -> Sample | None:
        """For a trace at other sizes. Every solution of an exercise asks for the same, so the search keeps some."""
        sample = self.samples[base]
        kept, key = sample.search.zeros, (sample.number, repr(edits))
        found = kept[key] if key in kept else self.replay(base, edits, ZEROS)
        if self.run.subject.origin and len(kept) < MAX_KEPT:
            kept[key] = found
        return found

    def admit(
        self, samples: Iterable[Sample | None], boundary: Boundary, company: Sequence[Example] = ()
    ) -> list[Example]:
        """Those inside the domain."""
        found: list[Example] = []
        for sample in filter(None, samples):
            is_guess = sample.search.is_guess
            example = Example(self.run, sample.call, lambda: [*company, *found], boundary=boundary, is_guess=is_guess)
            if is_inside(example):
                self.samples[example] = replace(sample, number=-1)
                found.append(example)
        return found

    def branches(self, example: Example) -> Branches | Exception:
        call = example.call
        if self.traced_subject is self.run.subject:
            return _find_own_branches(Example(self.run, call))
        if call.signature not in self._branches:
            self._branches[call.signature] = attempt(find_branches, self.program(call).apply, call.arrays)
        return self._branches[call.signature]

    def reference_branches(self, example: Example) -> Branches | Exception | None:
        """Only a reference that is written in JAX has a program to read."""
        reference = self.run.reference
        if reference is None or not reference.is_jax:
            return None
        return attempt(find_branches, Program(reference.call, example.call).apply, example.call.arrays)


@per_signature
def _find_own_branches(example: Example) -> Branches | Exception:
    return attempt(find_branches, example.program.apply, example.call.arrays)
