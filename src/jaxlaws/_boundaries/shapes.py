"""Examples at the sizes where the program changes."""

from collections.abc import Iterator
from dataclasses import replace

import jax

from .._arrays.pytrees import is_inexact
from .._core.example import Boundary, Example
from .._core.program import Program
from .._core.traits import narrowest
from .._errors import attempted
from .._generation import pool
from .._generation.call import Call
from .._generation.elements import NONFINITE, ZEROS
from .._generation.pool import Edits
from .._generation.search import Sample
from .._generation.shrink import unchanged
from .._jaxpr.outline import Outline, outline_of
from .constants import find_integers
from .context import SearchContext
from .landmarks import lone_nonfinite
from .reference_cost import count_entries
from .size_search import Scouting, Sizes, targets

TURNS = 0, 2, 8  # the mixes that an aimed shape gets: ordinary, uniform and tied
TRACED_EQUATIONS = 2500  # in all, to find the shapes
MAX_ENTRIES_AIMED, MAX_ENTRIES_IN_16_BITS = 300_000, 5000
MAX_WITH_NONFINITE = 3  # arrays of one example


def at_shapes(ground: SearchContext, base: Example, reach: float) -> list[Example]:
    record = ground.samples[base].record
    if not (names := list(record.sizes)):
        return []

    def edits(sizes: Sizes) -> Edits:
        return Edits(dict(zip(names, sizes, strict=True)), dict(enumerate(record.options)))

    def trace(sizes: Sizes) -> tuple[Sizes, Outline] | None:
        fits = count_entries(record, edits(sizes).sizes) <= most_entries
        if not fits or not (sample := ground.replayed(base, edits(sizes), ZEROS)) or list(sample.record.sizes) != names:
            return None
        call = Call.of(sample.arguments)
        traced = attempted(jax.make_jaxpr(Program(ground.reader.call, call).apply), *call.arrays)
        outline = Outline(type(traced).__name__) if isinstance(traced, Exception) else outline_of(traced)
        is_affordable = not isinstance(traced, Exception) or max(sizes) <= pool.LONG
        return (tuple(sample.record.sizes.values()), outline) if is_affordable else None

    is_narrow = narrowest(x.dtype for x in base.call.arrays if is_inexact(x)).is_16_bit
    most_entries = min(MAX_ENTRIES_IN_16_BITS if is_narrow else MAX_ENTRIES_AIMED, reach)
    kin = [
        ground.samples[each].record.sizes
        for each in ground.context.examples
        if each in ground.samples and each.call.variant == base.call.variant
    ]
    pooled = list(dict.fromkeys(tuple(sizes.values()) for sizes in kin if list(sizes) == names))
    survey = Scouting(trace, tuple(record.sizes.values()), TRACED_EQUATIONS // len(ground.bases))
    statics = [abs(x) for x in base.call.leaves if type(x) is int]
    found = targets(survey, pooled, statics, ground.search.seed, find_integers(ground.context.subject.f))
    is_first = base is ground.bases[0][0]

    def drawn(sizes: Sizes, boundary: Boundary) -> list[Example]:
        samples = [each for turn in TURNS if (each := ground.replayed(base, edits(sizes), turn))]
        return ground.admitted([*samples, *(_with_nonfinite(ground, samples[0]) if samples else ())], boundary)

    new = [each for sizes in found.new for each in drawn(sizes, "program")]
    return new + [each for sizes in found.blocks + found.usual * is_first for each in drawn(sizes, "shape")]


def _with_nonfinite(ground: SearchContext, sample: Sample) -> Iterator[Sample | None]:
    """The same arrays with one NaN or infinity, where they may hold one, and then with many.

    One alone shows most: several of them make a sum NaN even if some are dropped.
    """
    plan, edits = sample.record.plan, unchanged(sample.record)
    allowing = [(number, drawn) for number, drawn in enumerate(sample.record.arrays) if drawn.elements.nonfinite]
    for number, drawn in allowing[:MAX_WITH_NONFINITE]:
        for values in lone_nonfinite(drawn):
            changed = replace(edits, values={**edits.values, number: values})
            yield ground.search.replay(sample, replace(plan, edits=changed))
    if allowing:
        yield ground.search.replay(sample, replace(plan, turn=NONFINITE))
