"""All boundary examples of a run, and the branches that even they did not take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._arrays.pytrees import is_key
from .._core.example import Example, by_signature
from .._core.selection import covering, size_of
from .._errors import attempt, summary
from .._jaxpr import walker
from .._jaxpr.origins import Line
from .branches import Branches
from .context import SearchContext
from .reference_cost import measure_max_entries
from .shape_examples import find_shape_examples
from .value_examples import find_value_examples

MAX_OTHER_VARIANTS = 6


@dataclass
class BoundarySearch:
    context: SearchContext

    @cached_property
    def examples(self) -> list[Example]:
        """First the sizes, since a size with a program of its own has boundaries of its own in the values."""
        context = self.context
        max_entries = measure_max_entries(context) if context.bases else 0
        shaped = [each for group in context.bases for each in find_shape_examples(context, group[0], max_entries)]
        groups = [*context.bases, *_new_programs(shaped)[:2], *context.pinned_bases]
        groups += _other_variants(context) if context.bases else []
        return [*shaped, *(each for group in groups for each in find_value_examples(context, group))]

    def unsearched(self) -> list[str]:
        """Notes on the parts of the program whose boundaries and branches could not be read."""
        firsts = [group[0] for group in self.context.bases]
        others = [group[0] for group in _new_programs(self.examples)]
        programs = [self.context.program(each.call) for each in (*firsts, *others)]
        closed = [name for each in programs if not each.trace_error for name in walker.not_entered(each.jaxpr)]
        errors = [branches for each in firsts if isinstance(branches := self.context.branches(each), Exception)]
        notes = [
            f"the program inside {name} could not be entered, so its boundaries were not searched" for name in closed
        ]
        notes += [f"the boundaries of the program could not be read ({summary(error)})" for error in errors[:1]]
        return list(dict.fromkeys(notes))

    def unreached(self) -> list[str]:
        """The ways of the author's own branches that no example took. Other shapes are compiled only if some remain."""
        first = [group[0].call.signature for group in self.context.bases]
        groups = by_signature([*self.context.run.examples, *self.examples]) if first else []
        missing: dict[tuple[Line, int], set[int]] = {}
        for group in sorted(groups, key=lambda group: group[0].call.signature not in first):
            is_first = group[0].call.signature in first
            branches = self.context.branches(group[0]) if is_first or any(missing.values()) else None
            if not isinstance(branches, Branches):
                continue
            named = [(each.place, (each.line, each.ways)) for each in branches.conditions if each.line]
            wanted = [(place, key) for place, key in named if is_first or missing.get(key)]
            sides = [attempt(branches.sides, each.call.arrays) for each in group if wanted]
            for place, (line, count) in wanted:
                taken = {way for each in sides if isinstance(each, np.ndarray) for way in np.unique(each[place])}
                missing[line, count] = missing.get((line, count), set(range(count))) - taken
        return [_describe(line, way, count) for (line, count), ways in missing.items() for way in sorted(ways)]


def _describe(line: Line, way: int, count: int) -> str:
    branch = ("the false branch", "the true branch")[way] if count == 2 else f"branch {way}"
    return f"{branch} at {line}: {line.text}"


def _new_programs(examples: list[Example]) -> list[list[Example]]:
    return by_signature([each for each in examples if each.boundary == "program"])


def _other_variants(context: SearchContext) -> list[list[Example]]:
    """A short shape of each further combination of dtypes and static values.

    Where an argument may be an index, also a shape that can be sharded: its boundaries move with the shards.
    """
    drawn = [each for each in context.run.examples if not each.is_pinned and size_of(each) in ("small", "even")]
    groups = {group[0].call.variant: group for group in sorted(by_signature(drawn), key=len)}
    known = [group[0].call.variant for group in context.bases]
    others = [group for variant, group in groups.items() if variant not in known][:MAX_OTHER_VARIANTS]
    indexed = [each for each in drawn if any(not is_key(x) and x.dtype.kind == "i" for x in each.call.arrays)]
    even = by_signature(covering("even", variants=2)(indexed))
    return others + [group for group in even if group not in (*others, *context.bases)]
