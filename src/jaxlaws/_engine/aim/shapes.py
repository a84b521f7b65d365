"""Examples at the sizes where the program changes."""

import math
import time
import tracemalloc
from collections.abc import Mapping

import jax

from ..._errors import attempted
from ..._inputs import pool
from ..._inputs.aim.shapes import Scouting, Sizes, targets
from ..._inputs.call import Call
from ..._inputs.elements import ZEROS
from ..._inputs.pool import Edits, Tape
from ..._jax.arrays import is_inexact, widened
from ..._jax.outline import Outline, outline_of
from ..._model.example import Aimed, Example
from ..._model.program import Program
from ..._model.traits import narrowest
from .ground import Ground

TURNS = 0, 2, 8  # the mixes that an aimed shape gets: ordinary, uniform and tied
TRACED_EQUATIONS = 2500  # in all, to find the shapes
MOST_ENTRIES_AIMED, MOST_ENTRIES_IN_16_BITS = 300_000, 5000
REFERENCE_SECONDS, REFERENCE_BYTES = 20, 1e9  # that a reference may take, were it quadratic


def at_shapes(ground: Ground, base: Example, reach: float) -> list[Example]:
    tape = ground.samples[base].tape
    if not (names := list(tape.sizes)):
        return []

    def edits(sizes: Sizes) -> Edits:
        return Edits(dict(zip(names, sizes, strict=True)), dict(enumerate(tape.options)))

    def trace(sizes: Sizes) -> tuple[Sizes, Outline] | None:
        fits = _entries(tape, edits(sizes).sizes) <= most_entries
        if not fits or not (sample := ground.replayed(base, edits(sizes), ZEROS)) or list(sample.tape.sizes) != names:
            return None
        call = Call.of(sample.arguments)
        traced = attempted(jax.make_jaxpr(Program(ground.reader.call, call).apply), *call.arrays)
        outline = Outline(type(traced).__name__) if isinstance(traced, Exception) else outline_of(traced)
        is_affordable = not isinstance(traced, Exception) or max(sizes) <= pool.LONG
        return (tuple(sample.tape.sizes.values()), outline) if is_affordable else None

    is_narrow = narrowest(x.dtype for x in base.call.arrays if is_inexact(x)).is_16_bit
    most_entries = min(MOST_ENTRIES_IN_16_BITS if is_narrow else MOST_ENTRIES_AIMED, reach)
    kin = [
        ground.samples[each].tape.sizes
        for each in ground.bench.examples
        if each in ground.samples and each.call.variant == base.call.variant
    ]
    pooled = list(dict.fromkeys(tuple(sizes.values()) for sizes in kin if list(sizes) == names))
    survey = Scouting(trace, tuple(tape.sizes.values()), TRACED_EQUATIONS // len(ground.bases))
    found = targets(survey, pooled, [abs(x) for x in base.call.leaves if type(x) is int], ground.search.seed)
    is_first = base is ground.bases[0][0]

    def drawn(sizes: Sizes, aim: Aimed) -> list[Example]:
        return ground.admitted((ground.replayed(base, edits(sizes), turn) for turn in TURNS), aim)

    new = [each for sizes in found.new for each in drawn(sizes, "program")]
    return new + [each for sizes in found.blocks + found.usual * is_first for each in drawn(sizes, "shape")]


def references_reach(ground: Ground) -> float:
    """How many entries the reference can be asked about. No trace says what it costs, so it is measured."""
    if ground.bench.reference is None:
        return math.inf
    largest = max(ground.bench.examples, key=_size)
    arrays, was_tracing = [widened(x) for x in largest.call.arrays], tracemalloc.is_tracing()
    started = time.thread_time()
    attempted(largest.ask, arrays)
    seconds = time.thread_time() - started
    tracemalloc.start()
    before = tracemalloc.get_traced_memory()[0]
    attempted(largest.ask, arrays)
    peak = tracemalloc.get_traced_memory()[1] - before
    if not was_tracing:
        tracemalloc.stop()
    return max(_size(largest), pool.LONG) * max(
        math.sqrt(min(REFERENCE_SECONDS / (seconds + 1e-6), REFERENCE_BYTES / (peak + 1))), 1
    )


def _size(example: Example) -> int:
    return max((getattr(x, "size", 0) for x in example.call.leaves), default=0)


def _entries(tape: Tape, sizes: Mapping[str, int]) -> float:
    """About how many the largest array would have, before anything is drawn."""
    shapes = (
        [sizes.get(name or "", side) for name, side in zip(x.axes, x.values.shape, strict=True)] for x in tape.arrays
    )
    return max([*map(math.prod, shapes), *(size ** tape.needs.repeats[name] for name, size in sizes.items())])
