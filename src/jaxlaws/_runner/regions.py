"""Says among which inputs a fault lives. That ranks a finding, and never excuses one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from .._arrays.pytrees import Array, is_inexact, widen
from .._core.example import Example, is_inside
from .._core.selection import size_of
from .._generation.call import Call
from .._generation.pool import Edits
from .._generation.search import Sample
from .._reports.report import Region
from .examples import Examples
from .trial import Finding, Trial

TINY, HUGE = 1e-3, 30  # between these magnitudes a number is plain
PLAIN_DRAWS, MOVES = 8, 3
MOVE = 0.05  # of an entry's size: enough to leave a tie and the cancellation around it


def is_ordinary(trial: Trial, found: Finding, examples: Examples) -> bool:
    """Whether a recorded call fails, or some plain draw does. `found` has not been shrunk."""
    if found.example.is_pinned and trial.contract.is_guess:
        return True
    return any(_fails(trial, found, call) for call in _draw_plain_calls(found.example, examples))


def _fails(trial: Trial, found: Finding, call: Call) -> bool:
    example = Example(found.example.context, call, lambda: [found.example], is_guess=found.example.is_guess)
    return is_inside(example) and trial.observe(example, False).is_like(found)


def find_region(trial: Trial, shrunk: Finding) -> Region:
    """For a fault that no plain draw shows, the smallest example tells.

    It is extreme if it goes with that example's tiny and huge values, and at a boundary if it goes with a small move.
    """
    fails = partial(_fails, trial, shrunk)
    if size_of(shrunk.example) == "empty":
        return "boundary"
    call = shrunk.example.call
    if _has_extremes(call) and not fails(call := _change_floats(call, _make_plain)):
        return "extreme"
    if not any(map(is_inexact, call.arrays)):
        return "ordinary" if shrunk.example.is_pinned else "boundary"
    return "ordinary" if any(map(fails, move_off_ties(call))) else "boundary"


def move_off_ties(call: Call) -> Iterator[Call]:
    """A few calls near this one, none of which has a tie or a zero among its floats."""
    random = np.random.default_rng(0)
    return (_change_floats(call, lambda x: _move(x, random)) for _ in range(MOVES))


def _draw_plain_calls(example: Example, examples: Examples) -> Iterator[Call]:
    """With the example's static values, at its own sizes and at those of a small example."""
    samples = examples.samples
    alike = (each for each in samples if each.call.variant == example.call.variant)
    small = next((each for each in alike if size_of(each) in ("small", "even")), example)
    for base in dict.fromkeys([small, example]):
        if base in samples and size_of(base) != "empty":
            yield from _draw_like(samples[base], example.call)


def _draw_like(sample: Sample, failing: Call) -> Iterator[Call]:
    """The first turn of a plan draws ordinary values. What Hypothesis chose is repeated, and so may not be plain."""
    record = sample.record
    edits = Edits(record.sizes, dict(enumerate(record.options)))
    for number in range(PLAIN_DRAWS if record.arrays else 1):
        plan = replace(record.plan, seed=record.plan.seed + number + 1, turn=0, tries=0, edits=edits)
        plain = sample.search.replay(sample, plan)
        if plain and (record.arrays or not any(map(is_inexact, failing.arrays))):
            yield plain.call


def _has_extremes(call: Call) -> bool:
    floats = [widen(x) for x in call.arrays if is_inexact(x)]
    return not all(np.array_equal(_make_plain(x), x) for x in floats)


def _make_plain(x: np.ndarray) -> np.ndarray:
    """Signs, zeros and ties are kept."""
    finite = np.nan_to_num(x, nan=1, posinf=HUGE, neginf=-HUGE)
    size = np.abs(finite)
    is_plain = (size == 0) | ((size >= TINY) & (size <= HUGE))
    return np.where(is_plain, finite, finite / np.where(is_plain, 1, size) * np.where(size < TINY, 0.125, 3))


def _move(x: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A zero moves to the side on which the other entries are."""
    side = -1 if x.real.max(initial=0) == 0 and x.any() else 1
    return np.where(x == 0, side * random.uniform(MOVE, 1, x.shape), x * (1 + random.uniform(-MOVE, MOVE, x.shape)))


def _change_floats(call: Call, change: Callable[[np.ndarray], np.ndarray]) -> Call:
    def changed(x: Array) -> Array:
        return np.asarray(change(widen(x)), x.dtype) if is_inexact(x) else x

    return call.with_arrays(call.restore_structure(list(map(changed, call.arrays))))
