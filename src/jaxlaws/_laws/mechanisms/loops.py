"""`no_python_loop`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn

from ..._compat import compat
from ..._core.case import Case, example_of
from ..._core.example import Example
from ..._core.law import Law, law
from ..._core.observation import HELD, Findings, Observation, failed, raised, skipped
from ..._core.selection import size_of
from ..._errors import attempt
from ..._jaxpr import walker
from ..._jaxpr.origins import JAX_ITSELF, line_of, owner

SLACK = 20  # equations that a program may gain with the size, as for padding, without having a loop
MAX_GAINS = 2  # times that it may gain any
STRETCHES = 8, 16, 32, 64  # what is added to a short axis, so that a loop over it outgrows both


@dataclass(frozen=True)
class Trace:
    types: str
    length: int


def no_python_loop() -> Law:
    """The law that the function can be traced, and that its trace does not grow with the input.

    Example:
        >>> jl.check(lambda x: sum(list(x)), jl.arrays("3"), laws=[jl.no_python_loop()], examples=2).ok
        False
    """

    @law(needs=["runs"], sizes=["small"], variants=1, per_shape=1)
    def no_python_loop(case: Case) -> Findings:
        """Leave loops over the data to JAX: the function can be traced, and its trace does not grow with the input."""
        own = example_of(case)
        related = [each for each in map(example_of, (case, *case.others)) if each.call.variant == own.call.variant]
        filled = [each for each in related if size_of(each) not in ("empty", "one") or each == own]
        by_size = sorted(filled, key=lambda each: sum(array.size for array in each.call.arrays))
        seen = [_judge_growth(_trace(each.program.jaxpr) for each in by_size if each.program.trace_error is None)]
        yield seen[0]
        for example in by_size:
            if error := example.program.trace_error:
                yield raised(error, "cannot be traced: ", brief=True)
        seen += [_judge_growth(_trace_stretched(own, shapes, steps)) for shapes, steps in _short_axes(own, related)]
        yield from seen[1:]
        if HELD not in seen:
            yield skipped("it can be traced for one shape only, so a loop over that cannot be seen")

    return replace(no_python_loop, recipe=("no_python_loop",), shrinks=False, waits_for_values=True)


def _judge_growth(traces: Iterator[Trace]) -> Observation:
    """The traces come from small inputs to large. They are made one by one, since a long loop is slow to trace."""
    records: list[Trace] = []
    compared = 0
    for trace in traces:
        compared += 1
        if not records or trace.length > records[-1].length:
            records.append(trace)
        first, last = records[0], records[-1]
        if len(records) > 1 + MAX_GAINS or last.length > first.length + SLACK:
            sizes = [f"{each.length} equations for {each.types}" for each in (first, last)]
            return failed(f"the trace grows with the input, from {sizes[0]} to {sizes[1]}")
    return HELD if compared > 1 else skipped("")


def _short_axes(own: Example, related: Sequence[Example]) -> Iterator[tuple[list[np.ndarray], list[np.ndarray]]]:
    """The shapes to start from and a step for each axis, where the examples are too short to show a loop.

    Steps in proportion to how much each axis varies keep relations such as `n + 1` and `2 * n`. An axis that is fixed
    while others vary is no part of the input's size. If none varies, each length is stretched in turn.
    """
    ranks = [x.ndim for x in own.call.arrays]
    alike = [each.call.arrays for each in related if [x.ndim for x in each.call.arrays] == ranks]
    sides = [np.array([x.shape for x in arrays], int) for arrays in zip(*alike, strict=True)]
    shapes, spreads = [np.array(x.shape, int) for x in own.call.arrays], [np.ptp(each, axis=0) for each in sides]
    if any(spread.any() for spread in spreads):
        steps = [np.where(spread < SLACK, spread, 0) for spread in spreads]
        if any(step.any() for step in steps):
            yield shapes, steps
        return
    for side in sorted({side for shape in shapes for side in shape.tolist()}):
        yield shapes, [(shape == side).astype(int) for shape in shapes]


def _trace_stretched(own: Example, shapes: Sequence[np.ndarray], steps: Sequence[np.ndarray]) -> Iterator[Trace]:
    """These shapes lie outside the domain, so nothing is run on them, and the function is free to refuse them."""
    longest_step = max(step.max(initial=0) for step in steps)
    for stretch in STRETCHES:
        sides = [shape + math.ceil(stretch / longest_step) * step for shape, step in zip(shapes, steps, strict=True)]
        types = [jax.ShapeDtypeStruct(shape.tolist(), x.dtype) for shape, x in zip(sides, own.call.arrays, strict=True)]
        if isinstance(program := attempt(jax.make_jaxpr(own.program.apply), *types), Exception):
            return
        yield _trace(program)


def _trace(program: ClosedJaxpr) -> Trace:
    return Trace(", ".join(each.str_short() for each in program.in_avals), _length(program))


def _length(program: Jaxpr | ClosedJaxpr) -> int:
    """JAX's own loops and special cases do not count: `associative_scan` recurses, and `det` has formulas up to 3x3."""
    counted = [each for each in program.eqns if "associative_scan" not in (x[2] for x in compat.frames_of(each))]
    inner = [body for each in counted for body in walker.nested(each) if any(map(_is_authors, walker.equations(body)))]
    return len(counted) + sum(map(_length, inner))


def _is_authors(equation: JaxprEqn) -> bool:
    line = line_of((equation,))
    return line is not None and owner(line.file) < JAX_ITSELF
