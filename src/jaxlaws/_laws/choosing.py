"""Picks the examples that a law compiles for. Each signature costs a compile, and each example of it nothing."""

from collections.abc import Callable, Hashable, Sequence
from typing import Literal

from .._case import Case
from .._law import Selection, by_signature

LONG = 200  # entries in the largest array
Size = Literal["empty", "one", "small", "even", "long"]


def size_of(case: Case) -> Size:
    """An even example has an axis that divides over four devices, and a small one has none."""
    shapes = [array.shape for array in case._call.arrays]
    counts = [array.size for array in case._call.arrays]
    if 0 in counts:
        return "empty"
    if max(counts, default=1) == 1:
        return "one"
    if max(counts) > LONG:
        return "long"
    return "even" if any(side % 4 == 0 for shape in shapes for side in shape) else "small"


def covering(
    *sizes: Size, variants: int, each: int | None = None, where: Callable[[Case], bool] = lambda case: True
) -> Selection:
    """Pinned examples, and the signatures that show these sizes and every dtype and static value.

    Up to `variants` signatures are spent on the latter, at the first size where possible. `each` limits the
    examples of a signature. Examples that fail `where` are chosen only if there are no others.
    """

    def select(cases: Sequence[Case]) -> list[Case]:
        drawn = [case for case in cases if not case._is_pinned]
        groups = by_signature([case for case in drawn if where(case)] or drawn)
        groups.sort(key=lambda group: (_rank(size_of(group[0]), sizes), -len(group)))
        chosen: list[list[Case]] = []
        shown: set[Hashable] = set()
        for group in groups:
            if len(chosen) < variants and (not chosen or _choices(group[0]) - shown):
                chosen.append(group)
                shown |= _choices(group[0])
        for size in sizes:
            if size not in (size_of(group[0]) for group in chosen):
                chosen += [group for group in groups if size_of(group[0]) == size][:1]
        wanted = {case for group in chosen for case in group[:each]}
        return [case for case in cases if case._is_pinned or case in wanted]

    return select


def _rank(size: Size, sizes: Sequence[Size]) -> int:
    return [sizes[0], "small", "even", "long", "one", "empty"].index(size)


def _choices(case: Case) -> set[Hashable]:
    return set(enumerate(case._call.variant))
