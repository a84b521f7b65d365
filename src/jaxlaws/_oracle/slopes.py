"""Holds JAX's derivatives to finite differences."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.observation import HELD, Observation, failed, skipped, softened
from .._numerics import thresholds
from .._numerics.differences import Differences
from .._numerics.entries import is_far, is_near
from .derivatives import MODES
from .naming import along, input_name, result_name
from .nudging import nudges
from .point import Point, keeping_structure

ALONE = 3  # entries of the input that are also moved one at a time
MAX_SUSPECTS = 1000  # that are judged in a result of MANY entries
MANY = 50_000  # among this many entries, three are not worth a pass over all the others each
ON_PURPOSE = "If the gradient is meant to differ, state it with reference=jl.jax_reference(...) or use jl.nondiff(...)."


Refuted = dict[int, tuple[float, float]]  # by place in the result: the slope, and the allowance


@dataclass(frozen=True)
class Claim:
    """What JAX says of one direction: forward mode for each entry of the result, and last reverse mode for its sum."""

    point: Point
    around: Differences
    alone: int | None  # the entry of the input that moves, if only one does

    @cached_property
    def _aim(self) -> np.ndarray:
        if self.around.ties is not None:
            return self.around.scale * self.point.direction[self.around.ties]
        unit = self.point.direction if self.alone is None else np.arange(self.point.x.size) == self.alone
        return self.around.scale * unit

    @cached_property
    def direction(self) -> np.ndarray:
        return keeping_structure(self.point, self._aim)

    @cached_property
    def slopes(self) -> np.ndarray:
        return self._at(self.around.x)

    def _noise(self) -> np.ndarray:
        """How much the claims of inputs a few roundings away differ among themselves."""
        moved = itertools.islice(nudges([self.around.x], thresholds.GRADIENT_ROUNDINGS * self.around.eps), 4, None)
        ties = slice(None) if self.around.ties is None else self.around.ties
        return np.nan_to_num(np.ptp([self._at(np.asarray(x)[ties]) for (x,) in moved], axis=0))

    def _at(self, x: np.ndarray) -> np.ndarray:
        point, moves = self.point, self.direction != 0
        found = point.wide.at(x, self.direction, point.weights).slopes
        reverse = found["reverse"][moves] @ self.direction[moves] if "reverse" in found else np.nan
        return np.append(found.get("forward", np.full(point.weights.shape, np.nan)), reverse)

    def refuted(self, suspect: np.ndarray, authority: Differences) -> Refuted:
        """Which of the suspects are wrong. Of very many, a sample is judged: each takes many rows of differences."""
        places = np.arange(suspect.size)
        if suspect.size >= MANY:
            places = np.unique(np.quantile(places[suspect], np.linspace(0, 1, MAX_SUSPECTS), method="nearest"))
        own, claimed = self.around.among(places), self.slopes[places]
        judge = own if authority is self.around else authority.among(places)
        slope = judge.slope(self.direction)
        allowed = self.point.allowance(slope.value, self.point.wide.modes)
        if own.is_fine:
            allowed = thresholds.WHOLLY_WRONG * np.abs(slope.value) + self.point.example.context.fixed_tolerance
        wrong = suspect[places] & judge.refutes(slope, claimed, allowed)
        if wrong.any() and judge is not own:
            gap = np.abs(claimed - slope.value) / thresholds.NEARLY_THE_CLAIM
            wrong &= ~own.slope(self.direction).comes_within(claimed, gap)
        if wrong.any():
            wrong &= is_far(claimed, slope.value, thresholds.OWN_ERROR_MARGIN * self._noise()[places])
        # A jump in one entry, such as a sign, can spoil the others.
        if wrong.any() and (self.around.is_steep(self.direction) or self._climbs_stairs(slope.step[wrong].min())):
            wrong &= False
        allowed = allowed + thresholds.AGREEMENT * np.abs(slope.value)
        return {int(places[i]): (slope.value[i], allowed[i]) for i in np.flatnonzero(wrong)}

    def _climbs_stairs(self, step: float) -> bool:
        """Whether a rounding has steps so fine that the differences saw a ramp."""
        here, *sides = (self.point.wide.stairs(self.around.x + side * step * self.direction) for side in (0, 1, -1))
        return bool((is_far(sides[0], here, 0) & is_far(sides[1], here, 0)).any())

    def failure(self, place: int, slope: float, allowed: float) -> Observation:
        point, mode = self.point, MODES[place < self.point.weights.size]
        if self.alone is not None and np.array_equal(self.direction, self._aim):
            unit, by = self.around.scale[self.alone], f"by {input_name(point, self.alone)}"
        else:
            unit, by = 1, along(point, self.direction)
        return failed(
            f"{mode} mode, the derivative of {result_name(point, place)} {by}: got {self.slopes[place] / unit:.7g}, "
            f"expected {slope / unit:.7g} from differences (allowance {allowed / unit:.2g})",
            "slope",
        )


def against_differences(point: Point) -> Iterator[Observation]:
    x = point.x
    if point.own.eps > thresholds.EPS_OF_16_BITS:
        yield skipped("it computes in 16 bits, where differences say nothing")
        return
    at_boundaries = (
        np.argsort(np.where(point.movable, (x != 0) + 2 * point.random().random(x.size), np.inf))
        if x.size < MANY
        else np.zeros(0, int)
    )
    for alone in [*(int(i) for i in at_boundaries[:ALONE] if point.movable[i]), *[None] * (x.size > 1)]:
        claim = Claim(point, point.own, alone)
        judged = np.isfinite(claim.slopes) & np.isfinite(point.own.centre)
        confirmed, unresolved = point.own.confirms(claim.direction, claim.slopes)
        if (judged & confirmed).any():
            yield HELD
        if (suspect := judged & ~confirmed).any():
            for place, (slope, allowed) in claim.refuted(suspect, point.authority).items():
                found = claim.failure(place, slope, allowed)
                yield replace(found, message=f"{found.message}\n{ON_PURPOSE}")
                return
        if (small := judged & unresolved).any() and not point.slack:  # a solver's tolerance is absolute too
            yield from _when_small(Claim(point, point.fine, alone), small)
    yield from _along_ties(point)


def _along_ties(point: Point) -> Iterator[Observation]:
    """Equal entries are moved together. That crosses no kink, so there is one right slope however a tie is shared out.

    An entry may also sit on a kink of its own, as 0 does for `relu`. So the claim must be wrong further on too.
    """
    _, first, groups = np.unique(point.x, return_index=True, return_inverse=True)
    if first.size == point.x.size or point.example.call.structures or point.example.program.traits.decomposes:
        return
    here = Claim(point, replace(point.own, ties=first[groups]), None)
    if not (wrong := _refuted(here)):
        return
    further = point.x + thresholds.LONGEST_STEP * np.abs(here.direction) * np.sqrt(2)
    for place in sorted(wrong.keys() & _refuted(replace(here, around=replace(here.around, x=further))).keys())[:1]:
        found = here.failure(place, *wrong[place])
        yield replace(found, message=f"{found.message}\nEqual entries move together here, so their shares must add up.")


def _refuted(claim: Claim) -> Refuted:
    judged = np.isfinite(claim.slopes) & np.isfinite(claim.around.centre)
    suspect = judged & ~claim.around.confirms(claim.direction, claim.slopes)[0]
    return claim.refuted(suspect, claim.around) if suspect.any() else {}


def _when_small(claim: Claim, small: np.ndarray) -> Iterator[Observation]:
    """A slope that is lost beside 1 is measured at its own size, where the value has all its digits."""
    point, fine = claim.point, claim.around
    rough, exact = point.rough.value, point.exact.value
    is_sound = is_near(rough, exact, thresholds.WELL_COMPUTED * np.abs(exact)) & (point.wide is not point.native)
    central, noise = fine.central(claim.direction)
    suspect = small & np.append(is_sound, is_sound[point.weights != 0].all()) & (np.abs(central) > point.tiny)
    if not (
        suspect := suspect & is_far(claim.slopes, central, thresholds.WHOLLY_WRONG * np.abs(central) + noise)
    ).any():
        return
    wrong = {place: each for place, each in claim.refuted(suspect, fine).items() if abs(each[0]) > point.tiny}
    lost = point.own.rounding / thresholds.LONGEST_STEP  # by a right rule that subtracts numbers near 1
    beyond = [place for place, (slope, _) in wrong.items() if is_far(claim.slopes[place], slope, lost[place])]
    for place in [*beyond, *wrong][:1]:
        found = claim.failure(place, *wrong[place])
        yield found if beyond else softened(found, "; a slope this small is either wrong or lost to rounding")
