"""Spares the calls and compiles that a trace, or one compiled call, can vouch for."""

import contextlib
from collections.abc import Sequence

from .._arrays.pytrees import box
from .._core.example import Example, by_signature, per_example
from .._core.law import Law
from .._core.observation import Observation, skipped
from .answers import observed
from .budget import long_sum_factor
from .compare import align
from .values import precision_of


def select_worth_calling(at_boundaries: Sequence[Example], chosen: Sequence[Example]) -> list[Example]:
    """All but the shapes with a known program on which an eager call would show nothing. Those are not counted.

    The largest shape is always called, since eager code may take a way of its own for large inputs.
    """
    largest = max(by_signature(at_boundaries), key=lambda group: sum(x.size for x in group[0].call.arrays), default=[])
    return [each for each in at_boundaries if each in largest or not _needs_no_call(each)]


def only_traced(law: Law, at_boundaries: Sequence[Example]) -> int:
    """How many shapes were settled for this law without running anything."""
    if law.boundary is not select_worth_calling or any(each.context.reference for each in at_boundaries):
        return 0
    return len(by_signature(at_boundaries)) - len(by_signature(select_worth_calling(at_boundaries, ())))


def _needs_no_call(example: Example) -> bool:
    context = example.context
    if example.boundary != "shape" or context.subject.origin is not None or context.tolerance is not None:
        return False
    if example.program.trace_error:
        return False
    if context.reference is None:  # then only the compiler could differ at this shape, and it does so in sums
        return example.program.traits.is_long or not example.program.traits.accumulates
    return _is_right_when_compiled(example, id(context.observe))


@per_example
def _is_right_when_compiled(example: Example, observe_id: int) -> bool:
    """`observe_id` keeps apart the answers for laws with different `observe=`."""
    with contextlib.suppress(Exception):
        got = example.program.compiled(example.call.arrays)
        pairs = align(observed(example, got), observed(example, box(example.expected)))
        precision = precision_of(example, pairs)
        factor = long_sum_factor(example, precision)
        return not any(pair.off(factor * pair.rounding(precision)).any() for pair in pairs)
    return False


def spared(example: Example, outcome: str) -> Observation | None:
    """The note with which a law leaves out some of its programs, where each is dear and they hardly differ."""
    is_spared = example.program.traits.is_long_and_entrywise and not example.is_pinned
    return skipped(f"the program is long and treats each entry alone, so {outcome}") if is_spared else None
