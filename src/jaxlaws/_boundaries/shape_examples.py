"""Examples at the sizes where the program changes."""

from collections.abc import Iterator
from dataclasses import replace

import jax

from .._arrays.pytrees import is_inexact
from .._core.example import Boundary, Example
from .._core.program import Program
from .._core.traits import narrowest
from .._errors import attempt
from .._generation import pool
from .._generation.call import Call
from .._generation.elements import NONFINITE
from .._generation.pool import Edits
from .._generation.search import Sample
from .._jaxpr.outline import Outline, outline_of
from .code_constants import find_integers
from .context import SearchContext
from .reference_cost import count_entries
from .size_search import Sizes, SizeSurvey, choose_sizes
from .special_values import lone_nonfinite

TURNS = 0, 2, 8  # the patterns of values that each new shape gets: ordinary, uniform and tied
TRACED_EQUATIONS = 2500  # in all, to find the shapes
MAX_ENTRIES, MAX_ENTRIES_IN_16_BITS = 300_000, 5000
MAX_WITH_NONFINITE = 3  # arrays of one example


def find_shape_examples(context: SearchContext, base: Example, max_entries: float) -> list[Example]:
    """Examples like `base` at other sizes. No array gets more than `max_entries`."""
    record = context.samples[base].record
    if not (names := list(record.sizes)) or context.samples[base].search.has_one_shape:
        return []

    def edits(sizes: Sizes) -> Edits:
        return Edits(dict(zip(names, sizes, strict=True)), dict(enumerate(record.options)))

    def trace(sizes: Sizes) -> tuple[Sizes, Outline] | None:
        if count_entries(record, edits(sizes).sizes) > max_entries:
            return None
        sample = context.draw_zeros(base, edits(sizes))
        if sample is None or list(sample.record.sizes) != names:
            return None
        call = Call.of(sample.arguments)
        traced = attempt(jax.make_jaxpr(Program(context.traced_subject.call, call).apply), *call.arrays)
        outline = Outline(type(traced).__name__) if isinstance(traced, Exception) else outline_of(traced)
        is_affordable = not isinstance(traced, Exception) or max(sizes) <= pool.LONG
        return (tuple(sample.record.sizes.values()), outline) if is_affordable else None

    is_narrow = narrowest(x.dtype for x in base.call.arrays if is_inexact(x)).is_16_bit
    max_entries = min(MAX_ENTRIES_IN_16_BITS if is_narrow else MAX_ENTRIES, max_entries)
    relatives = [each for each in context.run.examples if each.call.variant == base.call.variant]
    their_sizes = [context.samples[each].record.sizes for each in relatives if each in context.samples]
    pooled = list(dict.fromkeys(tuple(sizes.values()) for sizes in their_sizes if list(sizes) == names))
    survey = SizeSurvey(trace, tuple(record.sizes.values()), TRACED_EQUATIONS // len(context.bases))
    statics = [abs(x) for x in base.call.leaves if type(x) is int]
    found = choose_sizes(survey, pooled, statics, context.seed, find_integers(context.run.subject.f))
    usual = found.usual if base is context.bases[0][0] else []

    def draw(sizes: Sizes, boundary: Boundary) -> list[Example]:
        samples = [each for turn in TURNS if (each := context.replay(base, edits(sizes), turn))]
        return context.admit([*samples, *(_with_nonfinite(samples[0]) if samples else ())], boundary)

    new = [each for sizes in found.new for each in draw(sizes, "program")]
    return new + [each for sizes in found.blocks + usual for each in draw(sizes, "shape")]


def _with_nonfinite(sample: Sample) -> Iterator[Sample | None]:
    """The same arrays with one NaN or infinity, where they may hold one, and then with many.

    One alone shows most: several of them make a sum NaN even if some are dropped.
    """
    plan, edits = sample.record.plan, sample.record.as_edits()
    allowing = [(number, drawn) for number, drawn in enumerate(sample.record.arrays) if drawn.elements.nonfinite]
    for number, drawn in allowing[:MAX_WITH_NONFINITE]:
        for values in lone_nonfinite(drawn):
            changed = replace(edits, values={**edits.values, number: values})
            yield sample.search.replay(sample, replace(plan, edits=changed))
    if allowing:
        yield sample.search.replay(sample, replace(plan, turn=NONFINITE))
