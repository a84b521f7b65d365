"""A few combinations of options that hold every valid pair of their values.

Most faults need one option or two (Kuhn, Wallace and Gallo, 2004), and one combination holds many pairs. The
combinations are chosen greedily, as in AETG (Cohen et al., 1997).
"""

import itertools
from collections.abc import Callable, Iterator, Sequence

Level = tuple[int, int]  # a factor, and one of its values. The value 0 is its default
Row = tuple[int, ...]  # a value for each factor
ALONE = 1000  # a value that no row has yet is worth this many pairs


def cover_pairs(counts: Sequence[int], is_valid: Callable[[Row], bool], *, singles_only: bool = False) -> Iterator[Row]:
    """Factor i has the values from 0 to `counts[i]` - 1. The first rows show each value, so they can be used alone."""
    levels = [(factor, value) for factor, count in enumerate(counts) for value in range(count)]
    wanted: dict[tuple[Level, ...], int] = {(each,): ALONE for each in levels if each[1]}
    if not singles_only:
        wanted |= {(a, b): 1 for a, b in itertools.combinations(levels, 2) if a[0] != b[0] and (a[1] or b[1])}

    def gain(row: Row) -> int:
        return sum(wanted.get(each, 0) for each in _list_parts(row))

    while wanted:
        fixed = dict(first := next(iter(wanted)))
        start = tuple(fixed.get(factor, 0) for factor in range(len(counts)))
        free = [factor for factor in range(len(counts)) if factor not in fixed]
        # A value may be valid only beside another, as a second axis needs a matrix.
        others = (_with(start, factor, value) for factor, value in levels if value and factor in free)
        row = next(filter(is_valid, itertools.chain([start], others)), None)
        if row is None:
            del wanted[first]
            continue
        for factor in free:
            candidates = sorted((_with(row, factor, value) for value in range(counts[factor])), key=gain, reverse=True)
            row = next((each for each in candidates if gain(each) > gain(row) and is_valid(each)), row)
        for each in _list_parts(row):
            wanted.pop(each, None)
        yield row


def _with(row: Row, factor: int, value: int) -> Row:
    return (*row[:factor], value, *row[factor + 1 :])


def _list_parts(row: Row) -> list[tuple[Level, ...]]:
    return [*itertools.combinations(enumerate(row), 1), *itertools.combinations(enumerate(row), 2)]
