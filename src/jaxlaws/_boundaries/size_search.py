"""Finds the sizes at which a program changes.

Python decides every test of a shape while JAX traces, so a jaxpr never shows the test, only the way that was taken.
Two sizes that took the same ways give the same equations apart from their shapes: they are of one *kind*. So a ladder
of sizes is traced and sorted into kinds, and the place where two kinds meet is bisected for. A trace costs a tenth of
a compile, so many sizes are traced, and only a few of each kind are run.
"""

import itertools
import math
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from .._jaxpr.outline import Outline

T = TypeVar("T")
Sizes = tuple[int, ...]  # one for each name
LADDER = (*range(2, 19), 20, 21, 24, 25, 28, 30, 32, 33, 48, 50, 64, 65, 100, 128, 129, 256, 257, 512, 1000, 1024, 4096)
SHORT_LADDER = 2, 4, 6, 10, 16, 33, 64, 128, 1024  # for each of several names
# XLA takes other paths for long arrays, from 4,096 entries on and from 32,768. The shorter serves where work is dear.
VERY_LONG = 2**15 + 1, 2**12 + 1
MAX_WORK, MAX_WORK_FOR_A_NEW_KIND = 3e6, 3e7  # in entries computed: a few milliseconds, or a few dozen
MAX_EQUATIONS = 300  # beyond the first program's: one that is unrolled further takes seconds to compile
MAX_KINDS, MAX_BLOCKS, MAX_EDGES, MAX_CONSTANTS = 6, 2, 3, 8
MIN_BLOCK = 3


@dataclass
class SizeSurvey:
    """The outline of each set of sizes that has been tried.

    `trace` gives the sizes as the domain has bounded them and their outline, or None where there is no such input.
    `budget` counts the equations that may still be traced.
    """

    trace: Callable[[Sizes], tuple[Sizes, Outline] | None]
    base: Sizes
    budget: int
    outlines: dict[Sizes, Outline] = field(default_factory=dict)
    _bounded: dict[Sizes, Sizes | None] = field(default_factory=dict)

    def visit(self, sizes: Sizes, max_work: float = MAX_WORK_FOR_A_NEW_KIND) -> Sizes | None:
        """These sizes as the domain has them, if they are worth their cost."""
        if sizes not in self._bounded:
            found = None if self._would_be_too_long(sizes) else self.trace(sizes)
            self._bounded[sizes] = found and found[0]
            if found:
                self.outlines[found[0]] = found[1]
                self.budget -= found[1].equations + 5
        if (bounded := self._bounded[sizes]) is None:
            return None
        outline, first = self.outlines[bounded], next(iter(self.outlines.values()))
        return bounded if outline.work <= max_work and outline.equations <= first.equations + MAX_EQUATIONS else None

    def _would_be_too_long(self, sizes: Sizes) -> bool:
        """A Python loop shows in the programs of the next smaller sizes, and tracing it for these could take hours."""
        smaller = sorted((s for s in self.outlines if all(map(operator.le, s, sizes))), key=math.prod)[-3:]
        counts = [self.outlines[each].equations for each in smaller]
        is_growing = len(counts) == 3 and counts[0] <= counts[1] < counts[2]
        if not is_growing or counts[2] < 2 * self.outlines[self.base].equations:
            return False
        return counts[2] * max(a / max(b, 1) for a, b in zip(sizes, smaller[2], strict=True)) > 4 * MAX_EQUATIONS

    def with_side(self, position: int, side: int) -> Sizes:
        return (*self.base[:position], side, *self.base[position + 1 :])

    def kinds(self) -> dict[Sizes, Hashable]:
        """The kind of each size: its skeleton, and those of its constants that the size has chosen."""
        groups = _group(self.outlines.values(), lambda outline: outline.skeleton)
        chosen = {skeleton: _chosen_constants(same) for skeleton, same in groups.items()}
        return {s: (o.skeleton, *(o.constants[i] for i in chosen[o.skeleton])) for s, o in self.outlines.items()}


def _group(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _chosen_constants(same: Sequence[Outline]) -> list[int]:
    """A constant that takes just two or three values over many sizes was chosen by a test, and not computed."""
    columns = zip(*(outline.constants for outline in same), strict=True)
    return [i for i, values in enumerate(columns) if 1 < len(set(values)) <= min(3, len(same) // 4)]


@dataclass(frozen=True)
class Targets:
    """Sizes with a program that the pool lacks, sizes around its blocks, and those that are always worth a look."""

    new: list[Sizes]
    blocks: list[Sizes]
    usual: list[Sizes]


def choose_sizes(
    survey: SizeSurvey, pooled: Sequence[Sizes], statics: Sequence[int], seed: int, constants: Sequence[int] = ()
) -> Targets:
    """`pooled` are the sizes that a run has anyway.

    `statics` are the static whole numbers among its arguments, and `constants` those in its code.
    """
    count = len(survey.base)
    positions = sorted({0, min(1, count - 1), count - 1})
    for sizes in survey.base, *sorted(pooled, key=math.prod):
        if max(sizes) <= 64:
            survey.visit(sizes)
    named = [each for each in constants if each > 2][:MAX_CONSTANTS]
    sides = dict.fromkeys([*(LADDER if count == 1 else SHORT_LADDER), *named, *(each + 1 for each in named)])
    ladder = [survey.with_side(i, side) for side in sides for i in positions]
    spreads = (0, 8) if count > 1 else ()  # all names grow at once, equal or each a little longer than the last
    together = [tuple(side + step * i for i in range(count)) for side in (4, 12, 40, 136) for step in spreads]
    for sizes in sorted(ladder + together, key=max):
        if survey.budget > 0 and (max(sizes) < 200 or sizes in ladder):
            survey.visit(sizes)
    usual = _usual(survey, positions, together, seed)
    blocks = _around_blocks(survey, positions, statics)
    new = _new_kinds(survey, pooled)
    blocks = [each for each in dict.fromkeys(blocks) if each not in (*new, *pooled)]
    return Targets(new, blocks, [each for each in dict.fromkeys(usual) if each not in (*new, *blocks, *pooled)])


def _usual(survey: SizeSurvey, positions: Sequence[int], together: Sequence[Sizes], seed: int) -> list[Sizes]:
    """A square, the longest that all axes can be at once, and a very long first and last axis.

    One name gets a middling length.
    """
    middling = (64, 96, 128, 192, 256)[seed % 5]
    # Of each list, the first that is affordable is taken.
    wanted: list[Sequence[Sizes]] = [together[:1], together[:2:-2]] if together else [[(middling,)]]
    for i in positions:  # the program of each counts, though not each is run for its length alone
        survey.visit(survey.with_side(i, VERY_LONG[0]))
    for i in dict.fromkeys([positions[0], positions[-1]]):
        thinnest = tuple(VERY_LONG[-1] if j == i else 1 for j in range(len(survey.base)))
        wanted.append([*(survey.with_side(i, side) for side in VERY_LONG), thinnest])
    found = (next(filter(None, (survey.visit(sizes, MAX_WORK) for sizes in each)), None) for each in wanted)
    return list(filter(None, found))


def _around_blocks(survey: SizeSurvey, positions: Sequence[int], statics: Sequence[int]) -> list[Sizes]:
    """A block is a length that the program makes whatever its input's, or a static argument."""
    made = Counter(side for sizes, outline in survey.outlines.items() for side in outline.sides - set(sizes))
    constant = [side for side, times in made.most_common() if times * 3 >= len(survey.outlines) > 6]
    blocks = [each for each in dict.fromkeys([*statics, *constant]) if each >= MIN_BLOCK][:MAX_BLOCKS]
    sides = [side for b in blocks for side in ((b, 2 * b - 1, 2 * b, 2 * b + 1) if b > 8 else (2 * b, 2 * b + 1))]
    wanted = [survey.with_side(i, side) for side in sides for i in {positions[0], positions[-1]}]
    return list(filter(None, (survey.visit(sizes, MAX_WORK) for sizes in wanted)))


def _new_kinds(survey: SizeSurvey, pooled: Sequence[Sizes]) -> list[Sizes]:
    """The smallest and the largest of each kind that the pool lacks, and both sides of the places where kinds meet."""
    kinds = survey.kinds()
    affordable = sorted((s for s in list(kinds) if survey.visit(s) and min(s)), key=math.prod)
    known = {kinds.get(sizes) for sizes in (survey.base, *pooled)}
    fresh = [same for kind, same in _group(affordable, kinds.get).items() if kind not in known]
    if len(fresh) > MAX_KINDS:  # it changes with every size, so a spread will do
        fresh = [fresh[i] for i in np.linspace(0, len(fresh) - 1, MAX_KINDS // 2).astype(int)]
        return [same[0] for same in fresh]
    later = [same[len(same) // 2] for same in fresh if len(same) > 1]
    return list(dict.fromkeys([*(same[0] for same in fresh), *later, *_edges(survey, affordable, kinds)]))


def _edges(survey: SizeSurvey, affordable: Sequence[Sizes], kinds: Mapping[Sizes, Hashable]) -> list[Sizes]:
    """Where one long stretch of sizes ends and another begins, along the first name."""
    line = sorted(s for s in affordable if s[1:] == survey.base[1:] and s[0] > 4)
    changes = [(a, b) for a, b in itertools.pairwise(line) if kinds[a] != kinds[b]]
    if len(changes) > MAX_EDGES:
        return []
    found = []
    for low, high in changes:
        skeleton = survey.outlines[low].skeleton
        while high[0] - low[0] > 1 and (middle := survey.visit(survey.with_side(0, (low[0] + high[0]) // 2))):
            if not low < middle < high:
                break
            low, high = (middle, high) if survey.outlines[middle].skeleton == skeleton else (low, middle)
        found += [low, high]
    return found
