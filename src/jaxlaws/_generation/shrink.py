"""Shrinks the arrays of a failing example: shorter axes first, then simpler values."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .pool import DrawnArray, DrawRecord, Edits

Attempt = Callable[[Edits], DrawRecord | None]  # the record of the edited example, if that still fails
FEW = 16  # up to this many entries are tried one by one


def shrink_arrays(record: DrawRecord, attempt: Attempt, *, saves_compiles: bool = False) -> None:
    """Call `attempt` with ever simpler edits, each built on the last that it accepted.

    With `saves_compiles`, the failing row of a long axis is first sought at the full length, by repeating halves of it.
    """

    def first_accepted(candidates: Iterator[Edits]) -> bool:
        nonlocal record
        accepted = next(filter(None, map(attempt, candidates)), None)
        record = accepted or record
        return accepted is not None

    first_accepted(_all_equal(record))
    for name in list(record.sizes):
        length = record.sizes.get(name, 0) if saves_compiles and record.sizes.get(name, 0) > FEW else 1
        while length > 1 and first_accepted(_repeat_halves(record, name, length := (length + 1) // 2)):
            pass
        while name in record.sizes and first_accepted(_short_windows(record, name)):
            pass
        # Where no short window fails, the length itself matters: bisect for the shortest prefix.
        passes = FEW - 1
        while record.sizes.get(name, 0) - passes > 1:
            middle = (passes + record.sizes[name]) // 2
            if not first_accepted(iter([_window(record, name, 0, middle)])):
                passes = middle
    for number in range(len(record.options)):
        first_accepted(_earlier_options(record, number))
    first_accepted(_all_equal(record))
    for number in range(len(record.arrays)):
        size = record.arrays[number].values.size
        for part in [slice(None), *(slice(i, i + 1) for i in range(size) if 1 < size <= FEW)]:
            first_accepted(_simpler_values(record, number, part))


def _all_equal(record: DrawRecord) -> Iterator[Edits]:
    """Values that let a failure which depends on the shape alone survive any cut."""
    if any(drawn.values.any() for drawn in record.arrays):
        for fill in np.zeros_like, np.ones_like:
            yield replace(record.as_edits(), values={i: fill(drawn.values) for i, drawn in enumerate(record.arrays)})


def _short_windows(record: DrawRecord, name: str) -> Iterator[Edits]:
    """Few lengths, since each costs a compile, but many places."""
    size = record.sizes[name]
    lengths = range(size) if size <= FEW else (0, 1, 2, 4, 8)
    for length in sorted({max(length, record.least[name]) for length in lengths} - {size}):
        last = size - length if length and any(name in drawn.axes for drawn in record.arrays) else 0
        for start in np.unique(np.linspace(0, last, min(last + 1, FEW // 2 if size > FEW else FEW)).astype(int)):
            yield _window(record, name, start, length)
    if size > FEW and (half := max(size // 2, record.least[name])) < size:
        yield _window(record, name, 0, half)
        yield _window(record, name, size - half, half)


def _repeat_halves(record: DrawRecord, name: str, half: int) -> Iterator[Edits]:
    """The first `half` entries along the axis, and then the next, over and over."""
    for start in 0, half:
        places = (start + np.arange(record.sizes[name]) % half) % record.sizes[name]
        picks = (
            [places if axis == name else np.arange(n) for axis, n in zip(x.axes, x.values.shape, strict=True)]
            for x in record.arrays
        )
        values = (x.values[np.ix_(*pick)] for x, pick in zip(record.arrays, picks, strict=True))
        yield replace(record.as_edits(), values=dict(enumerate(values)))


def _window(record: DrawRecord, name: str, start: int, length: int) -> Edits:
    def cut(drawn: DrawnArray) -> np.ndarray:
        return drawn.values[tuple(slice(start, start + length) if axis == name else slice(None) for axis in drawn.axes)]

    values = dict(enumerate(map(cut, record.arrays)))
    return replace(record.as_edits(), sizes={**record.sizes, name: length}, values=values)


def _earlier_options(record: DrawRecord, number: int) -> Iterator[Edits]:
    edits = record.as_edits()
    if edits.options.get(number):
        yield replace(edits, options={**edits.options, number: 0})


def _simpler_values(record: DrawRecord, number: int, part: slice) -> Iterator[Edits]:
    edits, drawn = record.as_edits(), record.arrays[number]
    flat = drawn.values.ravel()
    old = flat[part].astype(complex if flat.dtype.kind == "c" else float)
    simpler: list[ArrayLike] = [0, 1, np.sign(old.real), *(_round(old, digits) for digits in (1, 2, 3, 5))]
    for new in simpler:
        values = flat.copy()
        values[part] = drawn.elements.fit(new)
        if values.tobytes() == flat.tobytes():
            return
        yield replace(edits, values={**edits.values, number: values.reshape(drawn.values.shape)})


def _round(values: np.ndarray, digits: int) -> np.ndarray:
    with np.errstate(all="ignore"):
        unit = 10.0 ** (np.floor(np.log10(np.abs(values))) + 1 - digits)
        return np.where(np.isfinite(values / unit), np.round(values / unit) * unit, values)
