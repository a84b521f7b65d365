"""How large an input the reference can be asked about.

Its work is counted and never timed, so that a seed gives the same examples on every machine. Work that grows no faster
than the input sets no limit: the search's largest input then costs a fixed multiple of the long ordinary ones. Other
work is taken to be quadratic, and the input may grow until that work would reach its bound.
"""

import math
import sys
import tracemalloc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FrameType

import jax

from .._arrays.pytrees import Tree, widen
from .._core.example import Example, by_signature
from .._core.program import Program
from .._errors import attempt
from .._generation import pool
from .._generation.pool import DrawRecord, Edits
from .._generation.search import Sample
from .._jaxpr import walker
from .._jaxpr.outline import work_of
from .context import SearchContext

MAX_LINES, MAX_BYTES = 2e7, 2e9  # in one call: some seconds of either
BYTES_AN_ENTRY = 8
GROWTH = 16  # between the two sizes at which the work is counted
STEEPEST_LINEAR = 1.4  # as an exponent: well above the growth of a sort, and well below that of a square


@dataclass(frozen=True)
class Work:
    """The lines of Python that one call runs, and the bytes that it allocates in all."""

    lines: float
    allocated: float


def measure_max_entries(context: SearchContext) -> float:
    """The most entries that an array may have. Two shapes are measured, since either end may be the dear axis."""
    if context.run.reference is None:
        return math.inf
    drawn = [group[0] for group in by_signature([each for each in context.run.examples if not each.is_pinned])]
    longest = sorted(drawn, key=lambda each: _size(context.samples[each]))[-2:]
    sizes = [_size(context.samples[each]) for each in longest]
    measured = [each for each, size in zip(longest, sizes, strict=True) if size * GROWTH > sizes[-1] > 0]
    return min((_max_entries(context, each) for each in measured), default=math.inf)


def count_entries(record: DrawRecord, sizes: Mapping[str, int]) -> int:
    """About how many the largest array that grows with these sizes would have, before anything is drawn."""
    named = (zip(x.axes, x.values.shape, strict=True) for x in record.arrays if any(x.axes))
    shapes = ([sizes.get(name or "", side) for name, side in axes] for axes in named)
    powers = (size ** record.requirements.repeats[name] for name, size in sizes.items())
    return max([*map(math.prod, shapes), *powers], default=0)


def _size(sample: Sample) -> int:
    return count_entries(sample.record, sample.record.sizes)


def _max_entries(context: SearchContext, example: Example) -> float:
    size, work, linear = _size(context.samples[example]), _count_work(example), _most_if_linear(context, example)
    counts = (work.lines, linear.lines, MAX_LINES), (work.allocated, linear.allocated, MAX_BYTES)
    limits = [size * math.sqrt(bound / count) for count, most, bound in counts if count > most]
    if not limits:
        return math.inf
    rounded = 2 ** math.floor(math.log2(min(limits))) + 1  # so that a few stray bytes change nothing
    return max(rounded, size, pool.LONG)


def _most_if_linear(context: SearchContext, example: Example) -> Work:
    """From the work on a shorter example. It is nothing where the domain has none that is much shorter."""
    sample = context.samples[example]
    sizes, repeats = sample.record.sizes, sample.record.requirements.repeats
    name = max(sizes, key=lambda name: sizes[name] ** repeats[name])
    shorter = {**sizes, name: max(int(sizes[name] / GROWTH ** (1 / repeats[name])), 1)}
    short = context.replay(example, Edits(shorter, dict(enumerate(sample.record.options))))
    if short is None or not 0 < _size(short) * GROWTH / 2 <= _size(sample):
        return Work(0, 0)
    work, factor = _count_work(Example(context.run, short.call)), (_size(sample) / _size(short)) ** STEEPEST_LINEAR
    return Work(work.lines * factor, work.allocated * factor)


def _count_work(example: Example) -> Work:
    """Python cannot see the buffers of a reference in JAX, but its trace tells of them."""
    reference, call = example.context.reference, example.call
    if reference and reference.is_jax:
        program = attempt(jax.make_jaxpr(Program(reference.call, call).apply), *call.arrays)
        if not isinstance(program, Exception):
            return Work(sum(1 for _ in walker.equations(program)), BYTES_AN_ENTRY * work_of(program))
    arrays = [widen(x) for x in call.arrays]
    return _watch(lambda: attempt(example.ask, arrays))


def _watch(run: Callable[[], object]) -> Work:
    """What a line allocates is how far the peak of memory has risen since the line before."""
    lines = allocated = held = 0

    def count(frame: FrameType, event: str, argument: object) -> Tree:
        nonlocal lines, allocated, held
        now, peak = tracemalloc.get_traced_memory()
        lines, allocated, held = lines + 1, allocated + max(peak - held, 0), now
        tracemalloc.reset_peak()
        return count

    other_tracer, was_tracing = sys.gettrace(), tracemalloc.is_tracing()
    tracemalloc.start()
    tracemalloc.reset_peak()
    held = tracemalloc.get_traced_memory()[0]
    sys.settrace(count)
    try:
        run()
    finally:
        sys.settrace(other_tracer)
        if not was_tracing:
            tracemalloc.stop()
    return Work(lines, allocated)
