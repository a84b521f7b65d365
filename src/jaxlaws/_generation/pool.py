"""The pool: the few shapes that a run uses. A new shape costs a compile; new values cost almost nothing.

So our strategies do not ask Hypothesis while a check runs. Each example has a `DrawPlan`, which names a shape of the
pool and a pattern of values. A `DrawRecord` answers the strategies from that plan, and keeps the answers. To shrink an
example or move it to a boundary, it is drawn again with `Edits` in its plan.
"""

import math
import zlib
from collections.abc import Hashable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from .._errors import UsageError
from .elements import BROAD, PATTERNS, Elements
from .structuring import give_structure

LONG = 1500  # entries along an open axis of the long example; shared out where a name stands on several axes
MAX_RETRIED_SHAPES = 6
USUAL_SIDE = 8  # the mean of the sizes that are tried after a filter has rejected the pool's
Kind = Literal["empty", "one", "odd", "even", "long", "any"]
SHARES: dict[Kind, int] = {"empty": 0, "one": 20, "odd": 44, "even": 22, "long": 14, "any": 20}


@dataclass(frozen=True)
class Slot:
    """One shape of the pool. `focus` is the one name that is empty or long; `option` picks among pooled values.

    Its repr seeds the values, so a new name for it or for a field changes every example.
    """

    kind: Kind
    focus: str | None = None
    option: int = 0
    mixed: bool = False


@dataclass
class Requirements:
    """What the strategies have asked for so far. Generation starts again whenever this grows.

    `repeats` is the highest power of each named size in one array's entries. `options` is the most values that a pooled
    choice has, and `choosers` counts those choices.
    """

    repeats: dict[str, int] = field(default_factory=dict)
    bounds: dict[str, tuple[int, int | None]] = field(default_factory=dict)
    options: int = 1
    choosers: int = 0

    def slots(self, extra: int) -> list[Slot]:
        """Empty, one, odd, dividing over four devices and long; each pooled value; then `extra` more."""
        names = list(self.repeats)
        foci = list(dict.fromkeys(names[:1] + names[-1:]))
        shapes = [Slot("odd"), Slot("empty"), Slot("one"), Slot("even"), *(Slot("long", name) for name in foci)]
        shapes += [Slot("empty", name) for name in names[:3] if len(names) > 1] + [Slot("any")] * extra
        slots = [Slot(slot.kind, slot.focus, option) for option, slot in enumerate(shapes)]
        slots += [Slot("odd", option=option) for option in range(1, self.options)]
        if self.options <= 8:
            slots += [Slot("empty", option=option) for option in range(2, self.options + 1)]
        if self.choosers > 1:
            slots += [Slot("odd", option=option, mixed=True) for option in range(min(self.options, 3))]
        return slots


class RequirementsGrew(BaseException):
    """Not an Exception, so that Hypothesis lets it through."""


@dataclass(frozen=True)
class Edits:
    """What replaces a plan's own answers: sizes by name, and options and arrays by the order of their draws."""

    sizes: Mapping[str, int] = field(default_factory=dict)
    options: Mapping[int, int] = field(default_factory=dict)
    values: Mapping[int, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class DrawPlan:
    """All that our strategies need to know for one example."""

    seed: int
    slot: Slot
    turn: int  # which example of its slot this is, and so which pattern of values it gets
    edits: Edits = Edits()
    tries: int = 0  # how often a filter has rejected it


@dataclass(frozen=True)
class DrawnArray:
    """An array as `jl.arrays` made it. `axes` holds the name of each axis whose size is just a name."""

    values: np.ndarray
    axes: tuple[str | None, ...]
    elements: Elements

    def fit(self, values: np.ndarray) -> np.ndarray:
        return give_structure(self.elements, self.elements.fit(values))


def make_plans(requirements: Requirements, seed: int, count: int, extra: int) -> list[DrawPlan]:
    """`count` examples shared out over the slots. Every slot gets one, even if that makes more."""
    slots = requirements.slots(extra)
    kinds = [slot.kind for slot in slots]
    weights = [SHARES[slot.kind] / kinds.count(slot.kind) for slot in slots]
    turns = [1] * len(slots)
    for _ in range(count - len(slots)):
        turns[max(range(len(slots)), key=lambda i: weights[i] / turns[i])] += 1
    return [DrawPlan(seed, slot, turn) for slot, n in zip(slots, turns, strict=True) for turn in range(n)]


def plan_retry(plan: DrawPlan, accepted: Sequence[Mapping[str, int]]) -> DrawPlan:
    """The next try at a plan that a filter rejects: other values, and by turns other sizes and some that passed."""
    luck = zlib.crc32(repr((plan.slot, plan.turn, plan.tries)).encode())
    reuses = accepted and (luck % 2 or len(accepted) >= MAX_RETRIED_SHAPES)
    sizes = accepted[luck // 2 % len(accepted)] if reuses else {}
    return replace(plan, edits=Edits(sizes), tries=plan.tries + 1)


@dataclass
class DrawRecord:
    """Answers our strategies from a plan while one example is drawn, and keeps what it answered."""

    plan: DrawPlan
    requirements: Requirements
    sizes: dict[str, int] = field(default_factory=dict)
    least: dict[str, int] = field(default_factory=dict)
    options: list[int] = field(default_factory=list)
    arrays: list[DrawnArray] = field(default_factory=list)
    anonymous: int = 0

    def _random(self, *keys: Hashable) -> np.random.Generator:
        return np.random.default_rng([self.plan.seed, zlib.crc32(repr((self.plan.slot, keys)).encode())])

    def as_edits(self) -> Edits:
        """The edits that give this very example again."""
        return Edits(self.sizes, dict(enumerate(self.options)), {i: each.values for i, each in enumerate(self.arrays)})

    def new_name(self) -> str:
        self.anonymous += 1
        return f"_{self.anonymous}"

    def size(self, name: str, low: int, high: int | None, repeats: int = 1) -> int:
        if self.requirements.repeats.get(name, 0) < repeats:
            self.requirements.repeats[name] = repeats
            raise RequirementsGrew
        if name in self.sizes:
            return self._agree(name, low, high)
        low, high = _overlap(name, (low, high), self.requirements.bounds.get(name, (0, None)))
        size = max(self.plan.edits.sizes.get(name, self._pooled(name, low, high)), low)
        self.sizes[name], self.least[name] = size if high is None else min(size, high), low
        return self.sizes[name]

    def _agree(self, name: str, low: int, high: int | None) -> int:
        """A name has one size, so it must lie within the bounds of every array that uses it."""
        size = self.sizes[name]
        if size < low or (high is not None and size > high):
            self.requirements.bounds[name] = _overlap(name, (low, high), self.requirements.bounds.get(name, (0, None)))
            raise RequirementsGrew
        self.least[name] = max(self.least[name], low)
        return size

    def _pooled(self, name: str, low: int, high: int | None) -> int:
        """The size that the slot gives this name. Names differ where they can, so that swapped axes show."""
        slot, position = self.plan.slot, list(self.requirements.repeats).index(name)
        random = self._random(name)
        longest = int(LONG ** (1 / self.requirements.repeats[name])) if high is None else high
        if self.plan.tries:  # a filter has rejected the pool's size, so mostly try a random one
            random = self._random(name, self.plan.turn, self.plan.tries)
            if (luck := random.random()) < 0.9:
                size = int(random.exponential(USUAL_SIDE) if luck < 0.7 else random.integers(max(longest - low, 0) + 1))
                return low + size % (max(longest - low, 0) + 1)
        if slot.kind == "long" and slot.focus == name:
            return longest if high is not None else int(random.integers(longest * 7 // 10, longest))
        if slot.kind == "any":
            size = int(max(longest, 2) ** random.random()) + 1
            return 1 << size.bit_length() - 1 if random.random() < 0.4 else size
        if slot.kind == "empty" and slot.focus in (None, name):
            return low
        if slot.kind == "one":
            return 1
        if slot.kind == "even":
            return max((8, 4, 12)[position % 3], math.ceil(low / 4) * 4)
        if slot.kind == "odd":
            return max(int(self._random().permutation([3, 5, 7])[position % 3]), low | 1)
        return 2 + position % 2

    def rank(self) -> int:
        """How many axes a `*batch` stands for."""
        return {"one": 0, "even": 2}.get(self.plan.slot.kind, 1)

    def option(self, count: int) -> int:
        """Which of `count` pooled values this example has."""
        number = len(self.options)
        if count > self.requirements.options or number >= self.requirements.choosers:
            self.requirements.options = max(count, self.requirements.options)
            self.requirements.choosers = max(number + 1, self.requirements.choosers)
            raise RequirementsGrew
        offset = number if self.plan.slot.mixed else 0
        pooled = self.plan.slot.option + offset + self.plan.tries
        self.options.append(self.plan.edits.options.get(number, pooled) % count)
        return self.options[-1]

    def array(self, shape: tuple[int, ...], axes: tuple[str | None, ...], elements: Elements) -> np.ndarray:
        number, turn = len(self.arrays), self.plan.turn + self.plan.tries
        if (edited := self.plan.edits.values.get(number)) is not None:
            values = np.resize(edited, shape)
            is_as_drawn = elements.structure and np.array_equal(give_structure(elements, values), values)
            values = values if is_as_drawn else elements.fit(values)
        else:
            # Later arguments mostly share the first one's pattern, now and then its very values, and otherwise differ.
            luck = self._random(turn, "relation", number).random() if number and turn > 1 else 0.5
            random = self._random(turn, 0 if luck < 0.1 else number)
            other = int(random.choice([*BROAD, int(random.integers(len(PATTERNS)))]))
            values = elements.fill(shape, other if luck > 0.55 else turn, random)
        values = give_structure(elements, values)
        self.arrays.append(DrawnArray(values, axes, elements))
        return values.copy()


def _overlap(name: str, *bounds: tuple[int, int | None]) -> tuple[int, int | None]:
    low, high = max(low for low, _ in bounds), min((high for _, high in bounds if high is not None), default=None)
    if high is not None and low > high:
        raise UsageError(f"No size for {name!r} lies within the bounds of every argument that uses it.")
    return low, high


CURRENT_RECORD: ContextVar[DrawRecord | None] = ContextVar("jaxlaws record", default=None)
