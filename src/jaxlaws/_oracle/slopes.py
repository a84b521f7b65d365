"""Holds JAX's derivatives to finite differences."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.observation import HELD, Observation, advise, failed, skipped, soften, with_exemptions
from .._numerics import thresholds
from .._numerics.differences import Differences, Slope
from .._numerics.entries import is_far, is_near
from .exemptions import Exemptions, Mask, apply_exemptions
from .naming import along, input_name, result_name
from .nudging import nudges
from .point import Point, keep_structure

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
    def _move(self) -> np.ndarray:
        if self.around.ties is not None:
            return self.around.scale * self.point.direction[self.around.ties]
        unit = self.point.direction if self.alone is None else np.arange(self.point.x.size) == self.alone
        return self.around.scale * unit

    @cached_property
    def direction(self) -> np.ndarray:
        return keep_structure(self.point, self._move)

    @cached_property
    def slopes(self) -> np.ndarray:
        return self._at(self.around.x)

    def measure_noise(self) -> np.ndarray:
        """How much the claims of inputs a few roundings away differ among themselves."""
        moved = itertools.islice(nudges([self.around.x], thresholds.GRADIENT_ROUNDINGS * self.around.eps), 4, None)
        ties = slice(None) if self.around.ties is None else self.around.ties
        return np.nan_to_num(np.ptp([self._at(np.asarray(x)[ties]) for (x,) in moved], axis=0))

    def _at(self, x: np.ndarray) -> np.ndarray:
        point, moves = self.point, self.direction != 0
        found = point.wide.at(x, self.direction, point.weights).slopes
        reverse = found["reverse"][moves] @ self.direction[moves] if "reverse" in found else np.nan
        return np.append(found.get("forward", np.full(point.weights.shape, np.nan)), reverse)

    def refute(self, suspect: Mask, authority: Differences) -> tuple[Refuted, list[str]]:
        """Which suspects are wrong, and the exemptions that spared the others.

        Of very many, a sample is judged, since each takes many rows of differences.
        """
        places = np.arange(suspect.size)
        if suspect.size >= MANY:
            places = np.unique(np.quantile(places[suspect], np.linspace(0, 1, MAX_SUSPECTS), method="nearest"))
        own = self.around.among(places)
        differences = own if authority is self.around else authority.among(places)
        measured = Measurement(self, places, own, differences, differences.slope(self.direction))
        slope = measured.slope.value
        if own.is_fine:
            allowed = thresholds.WHOLLY_WRONG * np.abs(slope) + self.point.example.context.fixed_tolerance
        else:
            allowed = self.point.allowance(slope, self.point.wide.modes)
        allowed = allowed + thresholds.AGREEMENT * np.abs(slope)
        wrong, used = apply_exemptions(SLOPE_EXEMPTIONS, measured, suspect[places] & (measured.gap > allowed))
        return {int(places[i]): (slope[i], allowed[i]) for i in np.flatnonzero(wrong)}, used

    def failure(self, wrong: Refuted, place: int, remark: str = "") -> Observation:
        point, (slope, allowed) = self.point, wrong[place]
        mode = "forward" if place < point.weights.size else "reverse"
        if self.alone is not None and np.array_equal(self.direction, self._move):
            unit, by = self.around.scale[self.alone], f"by {input_name(point, self.alone)}"
        else:
            unit, by = 1, along(point, self.direction)
        what = f"{mode} mode, the derivative of {result_name(point, place)} {by}"
        values = f"got {self.slopes[place] / unit:.7g}, expected {slope / unit:.7g} from differences"
        return failed(f"{what}: {values} (allowance {allowed / unit:.2g}){remark}", "slope")


@dataclass(frozen=True)
class Measurement:
    """The slope that `differences` give for some `places` of a claim. They are the reference's, or else `own`."""

    claim: Claim
    places: np.ndarray
    own: Differences
    differences: Differences
    slope: Slope

    @cached_property
    def claimed(self) -> np.ndarray:
        return self.claim.slopes[self.places]

    @cached_property
    def gap(self) -> np.ndarray:
        return np.asarray(np.abs(self.claimed - self.slope.value))


def _is_uncertain(measured: Measurement, off: Mask) -> Mask:
    """The quotients differ between the left and the right, as at a kink, or between step sizes."""
    return ~(measured.gap > measured.differences.margin * measured.slope.error_estimate)


def _agrees_at_some_step(measured: Measurement, off: Mask) -> Mask:
    """Some quotient of the function or the reference is near the claim, so the others have stepped over something."""
    near = measured.gap / thresholds.NEARLY_THE_CLAIM
    agrees = measured.slope.comes_within(measured.claimed, near)
    if measured.differences is measured.own or agrees[off].all():
        return agrees
    return agrees | measured.own.slope(measured.claim.direction).comes_within(measured.claimed, near)


def _is_not_linear(measured: Measurement, off: Mask) -> Mask:
    """Slopes along different directions do not add up, as at a tie in a median. No gradient can give them all."""
    differences = measured.differences
    return ~(measured.gap > differences.margin / thresholds.ROUGHNESS_SHARE * differences.roughness)


def _has_kinks_that_cancel(measured: Measurement, off: Mask) -> Mask:
    """The weighted sum is smooth by chance, as |x| - |-x| is. Each kink in it may still take any slope of its own."""
    claim, weights = measured.claim, np.abs(measured.claim.point.weights)
    is_the_sum = measured.places == weights.size
    if not (off & is_the_sum).any() or weights.size >= MANY:
        return np.zeros_like(off)
    spreads = np.nan_to_num(claim.around.slope(claim.direction).error_estimate[:-1], posinf=0)
    return is_the_sum & (measured.gap <= weights @ spreads)


def _is_noisy(measured: Measurement, off: Mask) -> Mask:
    """The claim itself scatters as far between inputs that are a few float64 roundings apart."""
    noise = measured.claim.measure_noise()[measured.places]
    return ~is_far(measured.claimed, measured.slope.value, thresholds.OWN_ERROR_MARGIN * noise)


def _is_steep(measured: Measurement, off: Mask) -> Mask:
    """The quotients grow as the step falls, as at a pole or a jump. A jump in one entry can spoil the others."""
    return np.full(off.shape, measured.claim.around.is_steep(measured.claim.direction))


def _has_fine_steps(measured: Measurement, off: Mask) -> Mask:
    """A rounding to whole numbers has steps so fine that the differences saw a ramp."""
    claim, step = measured.claim, measured.slope.step[off].min()
    here, up, down = (claim.point.wide.stairs(claim.around.x + side * step * claim.direction) for side in (0, 1, -1))
    return np.full(off.shape, (is_far(up, here, 0) & is_far(down, here, 0)).any())


SLOPE_EXEMPTIONS: Exemptions[Measurement] = {
    "uncertain_slope": _is_uncertain,
    "another_step": _agrees_at_some_step,
    "not_linear": _is_not_linear,
    "cancelling_kinks": _has_kinks_that_cancel,
    "noisy_derivative": _is_noisy,
    "steep": _is_steep,
    "fine_steps": _has_fine_steps,
}


def judge_against_differences(point: Point) -> Iterator[Observation]:
    if point.own.eps > thresholds.EPS_OF_16_BITS:
        yield skipped("it computes in 16 bits, where differences say nothing")
        return
    for alone in _choose_moves(point):
        claim = Claim(point, point.own, alone)
        judged = np.isfinite(claim.slopes) & np.isfinite(point.own.centre)
        confirmed, unresolved = point.own.confirms(claim.direction, claim.slopes)
        if (judged & confirmed).any():
            yield HELD
        if (suspect := judged & ~confirmed).any():
            wrong, used = claim.refute(suspect, point.authority)
            if wrong:
                yield advise(claim.failure(wrong, min(wrong)), ON_PURPOSE)
                return
            yield with_exemptions(skipped(""), used)
        if (small := judged & unresolved).any() and not point.slack:  # a solver's tolerance is absolute too
            yield from _judge_small_slopes(Claim(point, point.fine, alone), small)
    yield from _judge_along_ties(point)


def _choose_moves(point: Point) -> list[int | None]:
    """A few entries to move alone, by preference zeros, and then None for all at once."""
    x = point.x
    if x.size >= MANY:
        return [None]
    order = np.argsort(np.where(point.movable, (x != 0) + 2 * point.random().random(x.size), np.inf))
    alone: list[int | None] = [int(i) for i in order[:ALONE] if point.movable[i]]
    return [*alone, None] if x.size > 1 else alone


def _judge_along_ties(point: Point) -> Iterator[Observation]:
    """Equal entries are moved together. That crosses no kink, so there is one right slope however a tie is shared out.

    An entry may also sit on a kink of its own, as 0 does for `relu`. So the claim must be wrong further on too.
    """
    _, first, groups = np.unique(point.x, return_index=True, return_inverse=True)
    if first.size == point.x.size or point.example.call.structures or point.example.program.traits.decomposes:
        return
    here = Claim(point, replace(point.own, ties=first[groups]), None)
    if not (wrong := _refute_alone(here)):
        return
    further = point.x + thresholds.LONGEST_STEP * np.abs(here.direction) * np.sqrt(2)
    if places := wrong.keys() & _refute_alone(replace(here, around=replace(here.around, x=further))).keys():
        yield here.failure(wrong, min(places), "\nEqual entries move together here, so their shares must add up.")


def _refute_alone(claim: Claim) -> Refuted:
    judged = np.isfinite(claim.slopes) & np.isfinite(claim.around.centre)
    suspect = judged & ~claim.around.confirms(claim.direction, claim.slopes)[0]
    return claim.refute(suspect, claim.around)[0] if suspect.any() else {}


def _judge_small_slopes(claim: Claim, small: np.ndarray) -> Iterator[Observation]:
    """A slope that is lost beside 1 is measured at its own size, where the value has all its digits."""
    point, fine = claim.point, claim.around
    rough, exact = point.rough.value, point.exact.value
    is_sound = is_near(rough, exact, thresholds.WELL_COMPUTED * np.abs(exact)) & (point.wide is not point.native)
    central, noise = fine.central(claim.direction)
    suspect = small & np.append(is_sound, is_sound[point.weights != 0].all()) & (np.abs(central) > point.tiny)
    suspect &= is_far(claim.slopes, central, thresholds.WHOLLY_WRONG * np.abs(central) + noise)
    if not suspect.any():
        return
    refuted, used = claim.refute(suspect, fine)
    wrong = {place: each for place, each in refuted.items() if abs(each[0]) > point.tiny}
    lost = point.own.rounding / thresholds.LONGEST_STEP  # by a right rule that subtracts numbers near 1
    beyond = [place for place, (slope, _) in wrong.items() if is_far(claim.slopes[place], slope, lost[place])]
    if beyond:
        yield claim.failure(wrong, beyond[0])
    elif wrong:
        yield soften(claim.failure(wrong, min(wrong), "; a slope this small is either wrong or lost to rounding"))
    else:
        yield with_exemptions(skipped(""), used)
