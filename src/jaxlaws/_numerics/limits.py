"""What a gradient tends to as its input approaches a point from several sides. NumPy only."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from . import thresholds
from .entries import largest

Limit = Literal["one", "several", "infinite", "unknown"]
Evaluate = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # the value and the gradient


def limit_of_gradient(evaluate: Evaluate, x: np.ndarray, moves: Sequence[np.ndarray], eps: float) -> Limit:
    """Whether the gradients around `x` tend to one limit, to several as at a kink, or to infinity as at a pole.

    A continuous function whose gradient has one limit at a point is differentiable there, by the mean value theorem.
    Unlike a difference quotient, a gradient can be taken at any distance. So this sees the slope of 1e12 that a
    guard such as `norm + 1e-12` makes, and a small kink beside a large slope. A side where the value is not finite
    lies outside the domain, and is left out. At a jump, and where gradients drown in rounding, it is unknown.
    """
    centre = evaluate(x)[0]
    sides = [(move, *evaluate(x + thresholds.APPROACH[1] * move)) for move in moves]
    inside = [(move, slope) for move, value, slope in sides if np.isfinite(value).all()]
    moves = [move for move, slope in inside if np.isfinite(slope).all()]
    gradients, jump = [], np.inf  # the gradients are by distance, side and entry
    for distance in thresholds.APPROACH if len(moves) > 1 else ():
        values, slopes = map(np.array, zip(*(evaluate(x + distance * move) for move in moves), strict=True))
        if not (np.isfinite(values).all() and np.isfinite(slopes).all()):
            break  # the move is lost to rounding
        gradients.append(slopes)
        jump = min(jump, largest(values - centre))
    if len(gradients) < 3 or jump > thresholds.AGREEMENT * max(largest(centre), 1):
        return "unknown"

    def spread(nearest: int) -> np.ndarray:
        return np.asarray(np.ptp(gradients[-nearest:], axis=(0, 1)))

    noise = thresholds.GRADIENT_ROUNDINGS * eps * largest(gradients[-1]) + thresholds.SETTLED**6 * spread(0)
    if (spread(2) <= np.maximum(thresholds.SETTLED * spread(3), noise)).all():
        return "one" if len(moves) == len(inside) else "unknown"
    before, drift = np.diff(gradients[-3:], axis=0)
    if (np.abs(drift).max(axis=0) <= thresholds.SETTLED * spread(1) + noise).all():
        return "several"
    keeps_growing = (before * drift > 0) & (np.abs(drift) > np.maximum(np.abs(before) / 2, noise))
    return "infinite" if keeps_growing.any() else "unknown"
