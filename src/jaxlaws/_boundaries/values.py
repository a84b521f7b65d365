"""Examples on both sides of each seam in the values."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._arrays.pytrees import is_key
from .._core.example import Example
from .._errors import attempted
from .._generation.call import Call
from .._generation.pool import DrawRecord
from .._generation.shrink import unchanged
from .._jaxpr.outline import work_of
from .bisection import BoundaryBisector, Inputs
from .branches import Branches
from .context import SearchContext
from .landmarks import degenerate, tails

MAX_ENTRIES_FOR_LANDMARKS = 10_000
MAX_AT_SEAMS = 36  # examples of one signature
STEPS, STEPS_THROUGH_STRATEGIES, WORK = 2500, 400, 1e8  # for bisecting one signature


def at_seams(ground: SearchContext, group: Sequence[Example]) -> list[Example]:
    base, record = group[0], ground.samples[group[0]].record
    edits = unchanged(record)
    has_tails = ground.program(base.call).traits.has_tails
    landmarks = [
        [x if i == number else each.values for i, each in enumerate(record.arrays)]
        for number, drawn in enumerate(record.arrays[:3])
        if drawn.values.size <= MAX_ENTRIES_FOR_LANDMARKS
        for x in (*degenerate(drawn), *(tails(drawn) if has_tails else ()))
    ]
    hunts = [attempted(_hunted, ground, group, each) for each in (ground.branches(base), ground.references_seams(base))]
    by_seam = [beside for bisector in hunts if not isinstance(bisector, Exception) for beside in bisector]
    in_turn = itertools.chain(*itertools.zip_longest(*by_seam))
    distinct = {b"".join(x.tobytes() for x in inputs): inputs for inputs in in_turn if inputs}
    chosen = [*list(distinct.values())[:MAX_AT_SEAMS], *landmarks]
    samples = (ground.replayed(base, replace(edits, values=dict(enumerate(each)))) for each in chosen)
    return ground.admitted(samples, "value", group)


def _hunted(
    ground: SearchContext, group: Sequence[Example], branches: Branches | Exception | None
) -> list[list[Inputs]]:
    base, record = group[0], ground.samples[group[0]].record
    if not isinstance(branches, Branches) or not any(gauge.kind == "seam" for gauge in branches.gauges):
        return []
    shapes = [each.values.shape for each in record.arrays]
    alike = [each for each in group if [x.values.shape for x in ground.samples[each].record.arrays] == shapes]
    sources = _sources([(each.call, ground.samples[each].record) for each in alike])

    def sides(inputs: Inputs) -> np.ndarray | None:
        if sources is not None:
            return branches.sides(
                [x if i is None else inputs[i] for i, x in zip(sources, base.call.arrays, strict=True)]
            )
        sample = ground.replayed(base, replace(unchanged(record), values=dict(enumerate(inputs))))
        call = sample and Call.of(sample.arguments)
        return branches.sides(call.arrays) if call and call.signature == base.call.signature else None

    work = work_of(ground.program(base.call).jaxpr)
    bisector = BoundaryBisector(
        record.arrays, sides, int(min(STEPS_THROUGH_STRATEGIES if sources is None else STEPS, WORK / (work + 1)))
    )
    ends = [
        [np.full(x.values.shape, float(getattr(x.elements, end))) for x in record.arrays] for end in ("low", "high")
    ]
    starts = [[x.values for x in ground.samples[each].record.arrays] for each in alike][: bisector.budget // 8]
    random = np.random.default_rng(ground.search.seed)
    starts += [[x.elements.fill(x.values.shape, mix, random) for x in record.arrays] for mix in range(len(starts), 12)]
    bisector.known += filter(None, map(bisector.at, [*starts, *ends]))
    return bisector.along(branches.gauges)


def _sources(seen: Sequence[tuple[Call, DrawRecord]]) -> list[int | None] | None:
    """Which drawn array each traced one is, if the strategies hand them all on unchanged."""

    def is_same_array(i: int, j: int) -> bool:
        pairs = ((call.arrays[i], record.arrays[j].values) for call, record in seen)
        return all(isinstance(a, np.ndarray) and a.shape == b.shape and a.tobytes() == b.tobytes() for a, b in pairs)

    call, record = seen[0]
    candidates = range(len(record.arrays))
    found = [
        next((j for j in sorted(candidates, key=lambda j: abs(j - i)) if is_same_array(i, j)), None)
        for i in range(len(call.arrays))
    ]
    return (
        found
        if set(candidates) <= set(found)
        and all(j is not None or is_key(x) for j, x in zip(found, call.arrays, strict=True))
        else None
    )
