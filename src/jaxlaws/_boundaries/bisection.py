"""Finds inputs on both sides of each boundary, by bisection.

Take two inputs on different sides. Their midpoint differs in side from at least one of them, so keeping that pair
keeps a boundary between the two while the distance halves. This needs neither continuity nor a formula for the
boundary. It ends when the dtype holds no value between them, so even a boundary of one point is met exactly.

Where entry i of the sides depends on entry i of the input alone, all entries are bisected at once for the price of one.
That is tried first, and checked by its outcome. Otherwise the whole input moves along a line, for one entry's sake.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from .._generation.pool import DrawnArray
from .._numerics.entries import is_far, largest, real_or_complex
from .branches import Condition

Inputs = list[np.ndarray]  # one array for each that the strategies drew
MAX_HALVINGS = 70  # from 1e6 down to the last bit of 1e-7
RANDOM_PAIRS = 2  # for each boundary, since abs(x) < c has two ends


@dataclass(frozen=True)
class Position:
    """Inputs, and their sides of every boundary."""

    inputs: Inputs
    sides: np.ndarray


@dataclass
class BoundaryBisector:
    """`sides` gives None for inputs outside the domain. `budget` counts the calls of it that are left."""

    drawn: Sequence[DrawnArray]
    sides: Callable[[Inputs], np.ndarray | None]
    budget: int
    known: list[Position] = field(default_factory=list)

    def locate(self, values: Sequence[np.ndarray]) -> Position | None:
        """The nearest inputs in the domain, and their sides. None once the budget is spent."""
        self.budget -= 1
        inputs = [each.fit(x) for each, x in zip(self.drawn, values, strict=True)]
        sides = self.sides(inputs) if self.budget >= 0 else None
        return None if sides is None else Position(inputs, sides)

    def search(self, conditions: Sequence[Condition]) -> list[list[Inputs]]:
        """For each boundary that is crossed, the inputs beside it. What one search finds is a start for the next."""
        found: list[list[Inputs]] = []
        done: list[slice] = []
        for place in (each.place for each in conditions if each.kind != "branch"):
            known = np.array([each.sides for each in self.known])
            is_repeat = any(np.array_equal(known[:, place], known[:, earlier]) for earlier in done)
            if self.budget > 0 and not is_repeat:
                beside = [each for pair in self._pairs(place, known[:, place]) for each in self._cross(place, *pair)]
                self.known += beside
                found.append([each.inputs for each in beside])
                done.append(place)
        return found

    def _pairs(self, place: slice, sides: np.ndarray) -> Iterator[tuple[Position, Position, int | None]]:
        """Pairs of inputs on different sides, each with the one entry to bisect for, or None for all entries.

        `sides` has a row for each known input, and a column for each entry of the boundary.
        """
        random = np.random.default_rng(place.start)
        changing = np.flatnonzero(np.fmax.reduce(sides) > np.fmin.reduce(sides))
        if not changing.size:
            return
        for _ in range(RANDOM_PAIRS):
            priority = random.random(sides.shape) * np.isfinite(sides)
            one, other = _opposite_rows(sides, priority)
            if np.ptp(np.nan_to_num(sides).astype(float)) > 2:  # among many steps, any two will do
                one = priority.argmax(axis=0)
                other = (priority * (sides != sides[one, np.arange(one.size)])).argmax(axis=0)
            entry = int(random.choice(changing))
            start, end = self.known[one[entry]], self.known[other[entry]]
            first = second = None
            if one.size > 1 and any(each.values.size == one.size for each in self.drawn):
                first, second = self._combine(one, start), self._combine(other, start)
            if first and second and _differ(place, first, second)[changing].all():
                yield first, second, None
            else:
                yield start, end, entry
        # The last pair is of the smallest inputs, which do not overflow.
        heights = np.array([max(largest(real_or_complex(x)) for x in each.inputs) for each in self.known])
        one, other = _opposite_rows(sides, np.isfinite(sides) / (1 + heights[:, None]))
        yield self.known[one[changing[-1]]], self.known[other[changing[-1]]], int(changing[-1])

    def _combine(self, rows: np.ndarray, rest: Position) -> Position | None:
        """Entry i is taken from the known input `rows[i]`. Arrays of another size are those of `rest`."""
        values = list(rest.inputs)
        for i, x in enumerate(rest.inputs):
            if x.size == rows.size:
                known = np.array([each.inputs[i].ravel() for each in self.known])
                values[i] = known[rows, np.arange(x.size)].reshape(x.shape)
        return self.locate(values)

    def _cross(self, place: slice, start: Position, end: Position, entry: int | None) -> list[Position]:
        """The last inputs on the first side, the first ones off it, and if those are on the boundary, the next."""
        found = self._bisect(place, start, end, entry)
        if found:
            found += self._bisect(place, found[1], end, entry)[1:]
        return found

    def _bisect(self, place: slice, start: Position, end: Position, entry: int | None) -> list[Position]:
        """Neighbouring inputs on different sides, or nothing."""
        differs = _differ(place, start, end)
        if not (differs.any() if entry is None else differs[entry]):
            return []
        low, high = self._narrow(place, start, end, entry)
        crossed = differs & (low.sides[place] != high.sides[place])
        if entry is None and crossed.sum() * 2 <= differs.sum():  # so the entries depend on each other after all
            return self._bisect(place, start, end, int(differs.argmax()))
        return [low, high] if crossed.any() else []

    def _narrow(self, place: slice, start: Position, end: Position, entry: int | None) -> tuple[Position, Position]:
        """Each entry goes by its own side, or all go by that of `entry`."""
        low, high = list(map(_finite, start.inputs)), list(map(_finite, end.inputs))
        count = start.sides[place].size
        moving = [entry is not None or x.size == count for x in low]
        for _ in range(MAX_HALVINGS):
            middle = [a / 2 + b / 2 if moves else a for a, b, moves in zip(low, high, moving, strict=True)]
            if (there := self.locate(middle)) is None:
                break
            stays = there.sides[place] == start.sides[place]
            if entry is None:
                masks = [stays.reshape(x.shape) if x.size == count else False for x in low]
            else:
                masks = [stays[entry] for _ in low]
            low, high = list(map(np.where, masks, middle, low)), list(map(np.where, masks, high, middle))
            if all(map(_are_neighbours, self.drawn, low, high)):
                break
        return self.locate(low) or start, self.locate(high) or start


def _opposite_rows(sides: np.ndarray, priority: np.ndarray) -> list[np.ndarray]:
    """For each column, a row on its lowest side and one on its highest.

    Rows in between are on the boundary already, as zeros often are, and would only lead back to themselves.
    """
    return [(priority * (sides == end.reduce(sides))).argmax(axis=0) for end in (np.fmin, np.fmax)]


def _differ(place: slice, one: Position, other: Position) -> np.ndarray:
    return is_far(one.sides[place], other.sides[place], 0)


def _finite(x: np.ndarray) -> np.ndarray:
    return np.nan_to_num(real_or_complex(x), posinf=0, neginf=0)


def _are_neighbours(drawn: DrawnArray, low: np.ndarray, high: np.ndarray) -> bool:
    """Whether the domain holds nothing between them."""
    domain = drawn.elements
    gap = 0.5 if domain.is_whole else domain.eps / 4 * np.maximum(np.abs(low), domain.smallest)
    return bool((np.abs(high - low) <= gap).all())
