"""Slopes from function values alone, and how far they can be trusted. NumPy only; callers silence its warnings."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from . import thresholds
from .entries import is_near, largest


@dataclass(frozen=True)
class Slope:
    """One-sided difference quotients along a direction, by step (largest first), side and entry of the result.

    A long step errs by curvature and a short one by rounding, and the best length is not known in advance. Between the
    two lies a plateau, where neighbouring steps agree; their spread estimates the error. This is the idea of Ridders's
    method. At a kink the two sides never agree, so the estimate stays as large as the kink.
    """

    quotients: np.ndarray
    noise: np.ndarray  # by step and entry
    steps: np.ndarray

    @cached_property
    def _plateau(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By entry: the two neighbouring steps whose quotients agree best, their slope, and their spread."""
        finite = np.where(np.isfinite(self.quotients), self.quotients, np.nan)
        pairs = np.concatenate([finite[:-1], finite[1:]], axis=1)
        spread = np.fmax.reduce(pairs, axis=1) - np.fmin.reduce(pairs, axis=1) + self.noise[1:]
        has_a_side = (np.isfinite(finite[:-1]) & np.isfinite(finite[1:])).any(axis=1)
        spread = np.where(has_a_side, spread, np.inf)
        step, entries = spread.argmin(axis=0), np.arange(spread.shape[1])
        sides = finite[step + 1, :, entries]
        return step, (np.fmax.reduce(sides, axis=1) + np.fmin.reduce(sides, axis=1)) / 2, spread[step, entries]

    @property
    def value(self) -> np.ndarray:
        return self._plateau[1]

    @property
    def step(self) -> np.ndarray:
        """The step at which `value` was measured."""
        return self.steps[self._plateau[0] + 1]

    @cached_property
    def error_estimate(self) -> np.ndarray:
        """How far the slope may be from `value`. Infinite where smaller steps tell another story."""
        step, value, spread = self._plateau
        strays = np.abs(self.quotients - value) > thresholds.STRAY * (spread + self.noise[:, None])
        is_smaller = np.arange(len(self.noise))[:, None, None] > step
        return np.where((strays & is_smaller).any(axis=(0, 1)), np.inf, spread)

    def comes_within(self, claimed: np.ndarray, gap: np.ndarray) -> np.ndarray:
        """Where some quotient that is precise enough to tell is this close to the claim."""
        return np.asarray(((np.abs(self.quotients - claimed) < gap) & (self.noise[:, None] < gap)).any((0, 1)))


@dataclass(frozen=True)
class Differences:
    """The neighbourhood of `x` under a function between real vectors that rounds by `eps`.

    A coarse one takes inputs and intermediates to be of size 1 at least. A fine one takes each entry at its own size.
    """

    function: Callable[[np.ndarray], np.ndarray]
    x: np.ndarray
    eps: float
    is_fine: bool = False
    height: float = 0  # of entries of the result that have been left out
    ties: np.ndarray | None = None  # the number of each entry's group, if only moves that keep each group equal count

    def among(self, places: np.ndarray) -> "Differences":
        """The same for a few entries of the result."""
        return replace(self, function=lambda x: self.function(x)[places], height=largest(self.centre))

    @cached_property
    def centre(self) -> np.ndarray:
        return self.function(self.x)

    @cached_property
    def scale(self) -> np.ndarray:
        """The length of a unit step for each entry of `x`. An entry that is not finite stays where it is."""
        least = np.where(self.is_fine & (self.x != 0), 0, 1)
        return np.where(np.isfinite(self.x), np.maximum(np.abs(self.x), least), 0)

    @cached_property
    def rounding(self) -> np.ndarray:
        """Of each entry of the result."""
        sizes = np.abs(self.centre) if self.is_fine else max(1, self.height, largest(self.x), largest(self.centre))
        return thresholds.ROUNDINGS * self.eps * np.broadcast_to(sizes, self.centre.shape)

    def _quotient(self, direction: np.ndarray, step: float) -> np.ndarray:
        with contextlib.suppress(Exception):  # a step may leave the domain
            moved = self.function(self.x + step * direction)
            if moved.shape == self.centre.shape:
                return np.asarray((moved - self.centre) / step)
        return np.full(self.centre.shape, np.nan)

    def central(self, direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One central difference, and its noise."""
        step = self.eps ** (1 / 3)
        return (self._quotient(direction, step) + self._quotient(direction, -step)) / 2, self.rounding / step

    def confirms(self, direction: np.ndarray, claimed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where one central difference already agrees, and where the slope is too small for it to tell."""
        central, noise = self.central(direction)
        size = np.maximum(np.abs(central), np.abs(claimed))
        agrees = is_near(claimed, central, thresholds.AGREEMENT * np.abs(central) + noise)
        return agrees, (size > 0) & (noise > thresholds.UNRESOLVED * size)

    def curvature(self, direction: np.ndarray, weights: np.ndarray) -> tuple[float, float] | None:
        """The second derivative of a weighted sum and its error, if left, middle and right agree at every step."""
        found = []
        for step in thresholds.CURVATURE_STEPS:
            heights = [self._quotient(direction, k * step) @ weights * k * step if k else 0 for k in range(-2, 3)]
            found += list(np.diff(heights, 2) / step**2)
        noise = self.rounding @ np.abs(weights) / min(thresholds.CURVATURE_STEPS) ** 2
        middle, spread = float(found[-2]), float(np.ptp(found))
        return (middle, spread + noise) if spread <= thresholds.CURVATURE_AGREEMENT * abs(middle) + noise else None

    def slope(self, direction: np.ndarray) -> Slope:
        shortest = min(thresholds.SHORTEST_STEP_IN_EPS * self.eps, thresholds.SHORTEST_STEP)
        steps = np.geomspace(thresholds.LONGEST_STEP, shortest, thresholds.STEPS)
        quotients = [[self._quotient(direction, side * step) for side in (1, -1)] for step in steps]
        moved = self.is_fine * thresholds.ROUNDINGS * self.eps * np.nan_to_num(np.fmax(*np.abs(quotients[0])))
        return Slope(np.array(quotients), (self.rounding + moved) / steps[:, None], steps)

    @property
    def margin(self) -> float:
        """How many times its error estimate a slope must be from a claim, to refute it."""
        return thresholds.SURE if self.eps < thresholds.EPS_OF_FLOAT32 else thresholds.SURE_IN_FLOAT32

    @cached_property
    def _probes(self) -> tuple[list[Slope], list[Slope]]:
        """Slopes along random directions, and along the sums of neighbours among those."""
        directions = np.random.default_rng(0).uniform(-1, 1, (thresholds.PROBES, self.x.size))
        directions = (directions if self.ties is None else directions[:, self.ties]) * self.scale
        return list(map(self.slope, directions)), [self.slope(a + b) for a, b in itertools.pairwise(directions)]

    @cached_property
    def roughness(self) -> np.ndarray:
        """How far slopes are from adding up. At a tie in a median they agree on both sides, and still do not."""
        singles, sums = self._probes
        defects = [
            np.abs(both.value - a.value - b.value) + both.error_estimate + a.error_estimate + b.error_estimate
            for (a, b), both in zip(itertools.pairwise(singles), sums, strict=True)
        ]
        return np.nan_to_num(np.max(defects, axis=0), nan=np.inf)

    def is_smooth(self, suspects: Sequence[int]) -> bool:
        """Whether every entry is differentiable, from all sides. `suspects` are entries of `x` to try alone."""
        for slope in (self.slope(self.scale * (np.arange(self.x.size) == i)) for i in suspects):
            is_defined = np.isfinite(slope.quotients[thresholds.STEPS // 2 :]).all()
            if not (is_defined and _is_small(slope.error_estimate, slope.value)):
                return False
        singles = self._probes[0]
        is_inside = all(np.isfinite(slope.quotients[thresholds.STEPS // 2 :]).all() for slope in singles)
        return is_inside and _is_small(self.roughness, np.abs([slope.value for slope in singles]).max(axis=0))

    def is_steep(self, direction: np.ndarray | None = None) -> bool:
        """Whether quotients grow as the step falls, as at a pole or a jump and unlike at a kink."""
        if direction is None:
            direction = self.scale * np.random.default_rng(0).uniform(0.5, 1, self.x.size)
        steps = thresholds.FAR_STEP, thresholds.NEAR_STEP
        far, near = (np.abs([self._quotient(direction, side * step) for side in (1, -1)]) for step in steps)
        grows = near > thresholds.STEEP_GROWTH * far + self.rounding / thresholds.NEAR_STEP
        return bool((grows | (np.isfinite(self.centre) & ~np.isfinite(near).any(axis=0))).any())


def _is_small(error_estimate: np.ndarray, slope: np.ndarray) -> bool:
    return bool((error_estimate <= thresholds.AGREEMENT * (1 + np.abs(slope))).all())
