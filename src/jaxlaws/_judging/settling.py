"""Spares the eager call on aimed shapes that one compiled call can vouch for."""

import contextlib
from collections.abc import Sequence
from functools import partial

from .._jax.arrays import boxed
from .._model.example import Example
from .allowances import stretch_of
from .answers import observed
from .compare import align
from .values import precision_of


def unsettled(aimed: Sequence[Example], chosen: Sequence[Example]) -> list[Example]:
    """All but the shapes with a known program whose compiled result is the reference's. Those are not counted."""
    return [each for each in aimed if each.aim != "shape" or not each.kept("settled", partial(_is_settled, each))]


def _is_settled(example: Example) -> bool:
    bench = example.bench
    if bench.reference is None or bench.subject.origin is not None or bench.tolerance is not None:
        return False
    with contextlib.suppress(Exception):
        got = example.program.compiled(example.call.arrays)
        pairs = align(observed(example, got), observed(example, boxed(example.expected)))
        precision = precision_of(example, pairs)
        stretch = stretch_of(example, precision)
        return not any(pair.off(stretch * pair.rounding(precision)).any() for pair in pairs)
    return False
