"""Picks the examples that a law compiles for. Each signature costs a compile, and each example of it nothing."""

from collections.abc import Callable, Hashable, Sequence
from typing import Literal

from .example import Example, by_signature

LONG = 200  # entries in the largest array
Size = Literal["empty", "one", "small", "even", "long"]
SIZES: tuple[Size, ...] = ("small", "even", "long", "one", "empty")  # those that show most come first
Selection = Callable[[Sequence[Example]], Sequence[Example]]


def size_of(example: Example) -> Size:
    """An even example has an axis that divides over four devices, and a small one has none."""
    shapes = [array.shape for array in example.call.arrays]
    counts = [array.size for array in example.call.arrays]
    if 0 in counts:
        return "empty"
    if max(counts, default=1) == 1:
        return "one"
    if max(counts) > LONG:
        return "long"
    return "even" if any(side % 4 == 0 for shape in shapes for side in shape) else "small"


def covering(
    *sizes: Size, variants: int, each: int | None = None, where: Callable[[Example], bool] = lambda example: True
) -> Selection:
    """Pinned examples, and the signatures that show these sizes and every dtype and static value.

    Up to `variants` signatures are spent on the latter, at the first size where possible. `each` limits the
    examples of a signature. Examples that fail `where` are chosen only if there are no others.
    """

    def select(examples: Sequence[Example]) -> list[Example]:
        drawn = [example for example in examples if not example.is_pinned]
        groups = by_signature([example for example in drawn if where(example)] or drawn)
        groups.sort(key=lambda group: (_rank(size_of(group[0]), sizes), -len(group)))
        chosen: list[list[Example]] = []
        shown: set[Hashable] = set()
        for group in groups:
            if len(chosen) < variants and (not chosen or _choices(group[0]) - shown):
                chosen.append(group)
                shown |= _choices(group[0])
        for size in sizes:
            if size not in (size_of(group[0]) for group in chosen):
                chosen += [group for group in groups if size_of(group[0]) == size][:1]
        wanted = {example for group in chosen for example in group[:each]}
        return [example for example in examples if example.is_pinned or example in wanted]

    return select


def first_of_each_shape(count: int | None) -> Selection:
    return list if count is None else lambda examples: [x for same in by_signature(examples) for x in same[:count]]


def _rank(size: Size, sizes: Sequence[Size]) -> int:
    return [sizes[0], *SIZES].index(size)


def _choices(example: Example) -> set[Hashable]:
    return set(enumerate(example.call.variant))


BoundarySelection = Callable[[Sequence[Example], Sequence[Example]], Sequence[Example]]


def select_all_boundaries(at_boundaries: Sequence[Example], chosen: Sequence[Example]) -> Sequence[Example]:
    return at_boundaries


def select_cheap_boundaries(at_boundaries: Sequence[Example], chosen: Sequence[Example]) -> Sequence[Example]:
    """For a law that compiles much: the boundaries in the programs that it has, and the two smallest new programs."""
    new = by_signature([each for each in at_boundaries if each.boundary == "program"])[:2]
    return select_compiled_boundaries(at_boundaries, [*chosen, *(group[0] for group in new)])


def select_compiled_boundaries(at_boundaries: Sequence[Example], chosen: Sequence[Example]) -> Sequence[Example]:
    """Those that cost no further compile."""
    signatures = {each.call.signature for each in chosen}
    return [each for each in at_boundaries if each.call.signature in signatures]
