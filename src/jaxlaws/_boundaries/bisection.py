"""Finds inputs on both sides of each seam, by bisecting between inputs that stand on different sides."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from .._generation.pool import DrawnArray
from .._numerics.entries import is_far, largest, real_or_complex
from .branches import Gauge

Inputs = list[np.ndarray]  # one array for each that the strategies drew
MAX_HALVINGS = 70  # from 1e6 down to the last bit of 1e-7
PAIRS = 3  # for each seam: abs(x) < c has two ends, and the last pair is of small inputs, which do not overflow


@dataclass(frozen=True)
class Standing:
    """Inputs, and their sides of every seam."""

    inputs: Inputs
    sides: np.ndarray


@dataclass
class BoundaryBisector:
    """`sides` gives None for inputs outside the domain. `budget` counts the calls of it that are left."""

    drawn: Sequence[DrawnArray]
    sides: Callable[[Inputs], np.ndarray | None]
    budget: int
    known: list[Standing] = field(default_factory=list)

    def at(self, values: Sequence[np.ndarray]) -> Standing | None:
        self.budget -= 1
        inputs = [each.fit(x) for each, x in zip(self.drawn, values, strict=True)]
        sides = self.sides(inputs) if self.budget >= 0 else None
        return None if sides is None else Standing(inputs, sides)

    def along(self, gauges: Sequence[Gauge]) -> list[list[Inputs]]:
        """For each seam that is crossed, the inputs beside it. What one seam finds is a start for the next."""
        found: list[list[Inputs]] = []
        done: list[slice] = []
        for place in (gauge.place for gauge in gauges if gauge.kind != "branch"):
            known = np.array([each.sides for each in self.known])
            if self.budget > 0 and not any(np.array_equal(known[:, place], known[:, earlier]) for earlier in done):
                beside = [each for pair in self._pairs(place, known[:, place]) for each in self._crossing(place, *pair)]
                self.known += beside
                found.append([each.inputs for each in beside])
                done.append(place)
        return found

    def _pairs(self, place: slice, sides: np.ndarray) -> Iterator[tuple[Standing, Standing, int | None]]:
        """Inputs on different sides: put together entry by entry where that works, and else as they are.

        With the second kind comes the one entry to bisect for.
        """
        random = np.random.default_rng(place.start)
        turning = np.flatnonzero(np.fmax.reduce(sides) > np.fmin.reduce(sides))
        heights = np.array([max(largest(real_or_complex(x)) for x in each.inputs) for each in self.known])
        for is_last in np.arange(PAIRS * bool(turning.size)) == PAIRS - 1:
            luck = (1 / (1 + heights[:, None]) if is_last else random.random(sides.shape)) * np.isfinite(sides)
            # Inputs that are on the seam already, such as zeros, would lead back to themselves.
            one, other = ((luck * (sides == end.reduce(sides))).argmax(axis=0) for end in (np.fmin, np.fmax))
            if np.ptp(np.nan_to_num(sides)) > 2 and not is_last:  # among many steps, any two will do
                one = luck.argmax(axis=0)
                other = (luck * (sides != sides[one, np.arange(one.size)])).argmax(axis=0)
            entry = turning[-1] if is_last else random.choice(turning)
            whole = self.known[one[entry]], self.known[other[entry]]
            mixed = (
                [self._mixed(rows, whole[0]) for rows in (one, other)]
                if self._is_entrywise(one.size) and not is_last
                else []
            )
            if (
                mixed
                and mixed[0]
                and mixed[1]
                and is_far(mixed[0].sides[place], mixed[1].sides[place], 0)[turning].all()
            ):
                yield mixed[0], mixed[1], None
            else:
                yield *whole, int(entry)

    def _is_entrywise(self, count: int) -> bool:
        return count > 1 and any(each.values.size == count for each in self.drawn)

    def _mixed(self, rows: np.ndarray, rest: Standing) -> Standing | None:
        def mixed(i: int, x: np.ndarray) -> np.ndarray:
            column = np.array([each.inputs[i].ravel() for each in self.known])
            return column[rows, np.arange(x.size)].reshape(x.shape) if x.size == rows.size else x

        return self.at(list(itertools.starmap(mixed, enumerate(rest.inputs))))

    def _crossing(self, place: slice, start: Standing, end: Standing, entry: int | None) -> list[Standing]:
        """The last inputs on the first side, the first ones off it, and if those are on the seam, the next."""
        found = self._bisected(place, start, end, entry)
        if found and is_far(found[1].sides[place], end.sides[place], 0).any():
            found += self._bisected(place, found[1], end, entry)[1:]
        return found

    def _bisected(self, place: slice, start: Standing, end: Standing, wanted: int | None) -> list[Standing]:
        differs = is_far(start.sides[place], end.sides[place], 0)
        ways = [None, int(differs.argmax())] if wanted is None else [wanted] * bool(differs[wanted])
        for entry in ways if differs.any() else ():
            low, high = self._narrowed(place, start, end, entry)
            crossed = differs & (low.sides[place] != high.sides[place])
            if crossed.sum() * 2 > differs.sum() or (entry is not None and crossed.any()):
                return [low, high]
        return []

    def _narrowed(self, place: slice, start: Standing, end: Standing, entry: int | None) -> tuple[Standing, Standing]:
        """Each entry goes by its own side, or all go by that of `entry`."""
        low, high = (
            [np.nan_to_num(real_or_complex(x), posinf=0, neginf=0) for x in each.inputs] for each in (start, end)
        )
        for _ in range(MAX_HALVINGS):
            count = start.sides[place].size
            middle = [
                a / 2 + b / 2 if entry is not None or a.size == count else a for a, b in zip(low, high, strict=True)
            ]
            if (there := self.at(middle)) is None:
                break
            stays = there.sides[place] == start.sides[place]
            masks = [
                stays[entry] if entry is not None else stays.reshape(x.shape) if x.size == count else True for x in low
            ]
            low = list(map(np.where, masks, middle, low))
            high = [
                np.where(m, b, x) if entry is not None or x.size == count else x
                for m, b, x in zip(masks, high, middle, strict=True)
            ]
            if all(map(_are_neighbours, self.drawn, low, high)):
                break
        return self.at(low) or start, self.at(high) or start


def _are_neighbours(drawn: DrawnArray, low: np.ndarray, high: np.ndarray) -> bool:
    """Whether the domain holds nothing between them."""
    domain = drawn.elements
    gap = 0.5 if domain.is_whole else domain.eps / 4 * np.maximum(np.abs(low), domain.smallest)
    return bool((np.abs(high - low) <= gap).all())
