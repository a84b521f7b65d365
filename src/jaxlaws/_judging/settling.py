"""Spares the eager call on aimed shapes that a trace or one compiled call can vouch for."""

import contextlib
from collections.abc import Sequence
from functools import partial

from .._jax import walker
from .._jax.arrays import boxed
from .._model.example import Example
from .allowances import stretch_of
from .answers import observed
from .compare import align
from .values import precision_of

MOST_EQUATIONS_WITHOUT_A_REFERENCE = 600  # a longer program takes a second to compile


def unsettled(aimed: Sequence[Example], chosen: Sequence[Example]) -> list[Example]:
    """All but the shapes with a known program on which an eager call would show nothing. Those are not counted."""
    return [each for each in aimed if each.aim != "shape" or not each.kept("settled", partial(_is_settled, each))]


def _is_settled(example: Example) -> bool:
    bench = example.bench
    if bench.subject.origin is not None or bench.tolerance is not None or example.program.trace_error:
        return False
    if bench.reference is None:  # then only the compiler could differ at this shape, and it does so in sums
        is_long = sum(1 for _ in walker.equations(example.program.jaxpr)) > MOST_EQUATIONS_WITHOUT_A_REFERENCE
        return is_long or not example.program.traits.accumulates
    with contextlib.suppress(Exception):
        got = example.program.compiled(example.call.arrays)
        pairs = align(observed(example, got), observed(example, boxed(example.expected)))
        precision = precision_of(example, pairs)
        stretch = stretch_of(example, precision)
        return not any(pair.off(stretch * pair.rounding(precision)).any() for pair in pairs)
    return False
