"""Examples on both sides of each boundary in the values."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._arrays.pytrees import is_key
from .._core.example import Example
from .._errors import attempt
from .._generation.call import Call
from .._generation.pool import DrawRecord
from .._generation.search import Sample
from .._jaxpr.outline import work_of
from .bisection import BoundaryBisector, Inputs
from .branches import Branches
from .context import SearchContext
from .special_values import degenerate_matrices, exponential_tails

MAX_ENTRIES_FOR_SPECIAL_VALUES = 10_000
MAX_BISECTED, MAX_BISECTED_IN_A_SHORT_RUN = 36, 12  # examples of one signature
# For bisecting one signature. A step that has to pass through the strategies is dearer.
MAX_STEPS, MAX_STEPS_THROUGH_STRATEGIES, MAX_WORK = 2500, 400, 1e8
STEPS_SAVED_IN_A_SHORT_RUN = 3  # a factor, as for the examples
MIN_STARTS = 12


def find_value_examples(context: SearchContext, group: Sequence[Example]) -> list[Example]:
    """Examples of the group's signature. The boundaries take turns, so that one with many inputs crowds none out."""
    base, record = group[0], context.samples[group[0]].record
    has_tails = context.program(base.call).traits.has_tails
    special = [
        [x if i == number else each.values for i, each in enumerate(record.arrays)]
        for number, drawn in enumerate(record.arrays[:3])
        if drawn.values.size <= MAX_ENTRIES_FOR_SPECIAL_VALUES
        for x in (*degenerate_matrices(drawn), *(exponential_tails(drawn) if has_tails else ()))
    ]
    programs = context.branches(base), context.reference_branches(base)
    searches = [attempt(_bisect, context, group, each) for each in programs if isinstance(each, Branches)]
    by_boundary = [beside for found in searches if not isinstance(found, Exception) for beside in found]
    in_turn = itertools.chain(*itertools.zip_longest(*by_boundary))
    distinct = {b"".join(x.tobytes() for x in inputs): inputs for inputs in in_turn if inputs}
    most = MAX_BISECTED_IN_A_SHORT_RUN if context.samples[base].search.has_one_shape else MAX_BISECTED
    chosen = [*list(distinct.values())[:most], *special]
    if base.is_pinned:  # whose range may be too narrow to give anything new
        known = [[x.values.tobytes() for x in context.samples[each].record.arrays] for each in group]
        chosen = [inputs for inputs in chosen if [x.tobytes() for x in inputs] not in known]
    return context.admit((_with_values(context, base, inputs) for inputs in chosen), "value", group)


def _with_values(context: SearchContext, base: Example, inputs: Inputs) -> Sample | None:
    return context.replay(base, replace(context.samples[base].record.as_edits(), values=dict(enumerate(inputs))))


def _bisect(context: SearchContext, group: Sequence[Example], branches: Branches) -> list[list[Inputs]]:
    """It starts from the group's own values, from fresh ones, and from both ends of the domain."""
    base, record = group[0], context.samples[group[0]].record
    if not any(each.kind == "boundary" for each in branches.conditions):
        return []
    shapes = [each.values.shape for each in record.arrays]
    records = {each: context.samples[each].record for each in group}
    alike = [(each.call, its) for each, its in records.items() if [x.values.shape for x in its.arrays] == shapes]
    sources = _sources(alike)

    def sides(inputs: Inputs) -> np.ndarray | None:
        if sources is not None:
            pairs = zip(sources, base.call.arrays, strict=True)
            return branches.sides([key if i is None else inputs[i] for i, key in pairs])
        sample = _with_values(context, base, inputs)
        call = sample and Call.of(sample.arguments)
        return branches.sides(call.arrays) if call and call.signature == base.call.signature else None

    steps = MAX_STEPS_THROUGH_STRATEGIES if sources is None else MAX_STEPS
    steps //= STEPS_SAVED_IN_A_SHORT_RUN if context.samples[base].search.has_one_shape else 1
    affordable = MAX_WORK / (work_of(context.program(base.call).jaxpr) + 1)
    bisector = BoundaryBisector(record.arrays, sides, int(min(steps, affordable)))
    starts = [[x.values for x in its.arrays] for _, its in alike][: bisector.budget // 8]
    random = np.random.default_rng(context.seed)
    for pattern in range(len(starts), MIN_STARTS):
        starts.append([x.elements.fill(x.values.shape, pattern, random) for x in record.arrays])
    starts.append([np.full(x.values.shape, float(x.elements.low)) for x in record.arrays])
    starts.append([np.full(x.values.shape, float(x.elements.high)) for x in record.arrays])
    bisector.known += filter(None, map(bisector.locate, starts))
    return bisector.search(branches.conditions)


def _sources(seen: Sequence[tuple[Call, DrawRecord]]) -> list[int | None] | None:
    """Which drawn array each traced one is, if the strategies hand them all on unchanged. A key is none of them.

    The bisection can then skip the strategies.
    """

    def is_same_array(i: int, j: int) -> bool:
        pairs = ((call.arrays[i], record.arrays[j].values) for call, record in seen)
        return all(isinstance(a, np.ndarray) and a.shape == b.shape and a.tobytes() == b.tobytes() for a, b in pairs)

    call, record = seen[0]
    candidates = range(len(record.arrays))
    nearest_first = [sorted(candidates, key=lambda j: abs(j - i)) for i in range(len(call.arrays))]
    found = [next((j for j in order if is_same_array(i, j)), None) for i, order in enumerate(nearest_first)]
    is_explained = all(j is not None or is_key(x) for j, x in zip(found, call.arrays, strict=True))
    return found if is_explained and set(candidates) <= set(found) else None
