"""All aimed examples of a run, and the branches that even they did not take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._arrays.pytrees import is_key
from .._core.example import Example, by_signature
from .._core.selection import covering, size_of
from .._errors import attempted, summary
from .._jaxpr import walker
from .._jaxpr.origins import Line
from .context import SearchContext
from .reference_cost import measure_reach
from .shapes import at_shapes
from .values import at_seams

MAX_OTHER_VARIANTS = 6


@dataclass
class BoundarySearch:
    ground: SearchContext

    @cached_property
    def examples(self) -> list[Example]:
        ground = self.ground
        if not ground.bases:
            return []
        reach = measure_reach(ground)
        shaped = [each for group in ground.bases for each in at_shapes(ground, group[0], reach)]
        kinds = by_signature([each for each in shaped if each.boundary == "program"])[:2]
        groups = [*ground.bases, *kinds, *_other_variants(ground)]
        return [*shaped, *(each for group in groups for each in at_seams(ground, group))]

    def unsearched(self) -> list[str]:
        """Notes on the parts of the program whose seams and branches could not be read."""
        firsts = [group[0] for group in self.ground.bases]
        others = [group[0] for group in by_signature([each for each in self.examples if each.boundary == "program"])]
        programs = [self.ground.program(each.call) for each in (*firsts, *others)]
        closed = [name for each in programs if not each.trace_error for name in walker.not_entered(each.jaxpr)]
        errors = [branches for each in firsts if isinstance(branches := self.ground.branches(each), Exception)]
        notes = [
            f"the program inside {name} could not be entered, so its boundaries were not searched" for name in closed
        ]
        notes += [f"the boundaries of the program could not be read ({summary(error)})" for error in errors[:1]]
        return list(dict.fromkeys(notes))

    def unreached(self) -> list[str]:
        """The ways of the author's own branches that no example took. Other shapes are compiled only if some remain."""
        first = [group[0].call.signature for group in self.ground.bases]
        groups = by_signature([*self.ground.context.examples, *self.examples]) if first else []
        missing: dict[tuple[Line, int], set[int]] = {}
        for group in sorted(groups, key=lambda group: group[0].call.signature not in first):
            is_first = group[0].call.signature in first
            if not (is_first or any(missing.values())) or isinstance(
                branches := self.ground.branches(group[0]), Exception
            ):
                continue
            open_branches = [
                (g, (g.line, g.ways)) for g in branches.gauges if g.line and (is_first or missing.get((g.line, g.ways)))
            ]
            sides = [attempted(branches.sides, each.call.arrays) for each in group if open_branches]
            for gauge, key in open_branches:
                taken = {way for each in sides if isinstance(each, np.ndarray) for way in np.unique(each[gauge.place])}
                missing[key] = missing.get(key, set(range(gauge.ways))) - taken
        return [
            f"{('the false branch', 'the true branch')[way] if count == 2 else f'branch {way}'} at {line}: {line.text}"
            for (line, count), ways in missing.items()
            for way in sorted(ways)
        ]


def _other_variants(ground: SearchContext) -> list[list[Example]]:
    """A short shape of each further combination of dtypes and static values.

    Where an argument may be an index, also a shape that can be sharded: its seams move with the shards.
    """
    drawn = [each for each in ground.context.examples if each in ground.samples and size_of(each) in ("small", "even")]
    groups = {group[0].call.variant: group for group in sorted(by_signature(drawn), key=len)}
    known = [group[0].call.variant for group in ground.bases]
    others = [group for variant, group in groups.items() if variant not in known][:MAX_OTHER_VARIANTS]
    indexed = [each for each in drawn if any(not is_key(x) and x.dtype.kind == "i" for x in each.call.arrays)]
    even = by_signature(covering("even", variants=2)(indexed))
    return others + [group for group in even if group not in (*others, *ground.bases)]
