"""The rule for a round trip. What the first function's rounding has lost, no inverse can bring back."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np

from .._arrays.pytrees import Array, Tree, is_inexact, on_host, unbox, widen
from .._compat import compat
from .._core.example import Example
from .._core.observation import HELD, Observation, failed, skipped, soften, worst_of
from .._core.traits import narrowest
from .._errors import attempt
from .._numerics import thresholds
from .._numerics.entries import Precision, distance, largest, real_or_complex
from .._reports.report import Status
from .compare import Misaligned, Pair, align, within
from .nudging import nudges

Back = Callable[[Tree, Sequence[Array]], Tree]  # the inverse of a result, beside these traced arrays
RAY = 1, 4, 16  # how far results are moved, in allowances for rounding, to see where the inverse is heading
DIVERGING = 0.8  # along that ray a logarithm moves in equal steps, and the steps of a root shrink by more than this
BISECTIONS = 30
NEAR_OVERFLOW = 1e-3  # the last finite result before a true overflow is at least this share of the largest float


@dataclass(frozen=True)
class Inverses:
    """For one leaf, what the inverse gives for results other than the one that was computed.

    `near` has a row for each result a few roundings away, and `rays` has RAY upwards and RAY downwards.
    `of_rounded` and `of_exact` are computed in float64, from the result as it is and as float64 gives it.
    `of_runs` has a row for each run of the function with other rounding errors, if the inverse gave an infinity.
    """

    near: np.ndarray
    rays: np.ndarray
    of_rounded: np.ndarray
    of_exact: np.ndarray
    of_runs: np.ndarray


def judge_round_trip(example: Example, got: Tree, start: Tree, back: Back) -> Observation:
    try:
        pairs = align(got, start)
    except Misaligned as difference:
        return failed(f"after the inverse: {difference}", Misaligned)
    arrays, (leaves, structure) = example.call.arrays, jax.tree.flatten(jax.tree.map(on_host, unbox(example.result)))
    precision = narrowest([*(x.dtype for x in leaves if is_inexact(x)), *(pair.got.dtype for pair in pairs)])
    if not any(pair.got.size for pair in pairs):
        return skipped("")
    if within(pairs, [pair.rounding(precision) for pair in pairs]) == HELD:
        return HELD

    def undone(result: Sequence[Tree], given: Sequence[Array] = arrays) -> list[np.ndarray]:
        found = attempt(lambda: align(start, back(jax.tree.unflatten(structure, result), given)))
        if isinstance(found, Exception):
            return [real_or_complex(pair.got) for pair in pairs]
        return [real_or_complex(pair.expected) for pair in found]

    def undone_in_float64(result: Sequence[Tree]) -> list[np.ndarray]:
        with compat.enable_x64():
            return undone(list(map(widen, result)), list(map(widen, arrays)))

    off_zero = [_off_zero(leaves, way * precision.tiny) for way in (1, -1)]
    moved = [*nudges(leaves, precision.multiple * precision.eps), *off_zero]
    near = list(map(undone, moved))
    rays = [undone_in_float64([_moved(x, way * far, precision) for x in leaves]) for way in (1, -1) for far in RAY]
    exact, of_rounded = example.program.in_float64(arrays), undone_in_float64(leaves)
    of_exact = of_rounded if exact is None else undone_in_float64(jax.tree.leaves(unbox(exact)))
    has_infinity = any(np.isinf(widen(pair.got)).any() for pair in pairs)
    trials = range(1, thresholds.STOCHASTIC_RUNS + 1) if has_infinity else ()
    runs = (example.program.round_stochastically(arrays, precision.eps, trial) for trial in trials)
    of_runs = [of_exact, *(undone_in_float64(jax.tree.leaves(unbox(run))) for run in runs if run is not None)]
    places = range(len(pairs))
    inverses = [Inverses(_rows(near, i), _rows(rays, i), of_rounded[i], of_exact[i], _rows(of_runs, i)) for i in places]
    seen = worst_of(_verdict(example, pair, precision, each) for pair, each in zip(pairs, inverses, strict=True))
    if seen.status is not Status.PASSED and _overflows(example):
        return skipped("a result that overflows cannot be undone")
    return seen


def _rows(trees: Sequence[Sequence[np.ndarray]], leaf: int) -> np.ndarray:
    return np.array([leaves[leaf] for leaves in trees])


def _off_zero(leaves: Sequence[Tree], by: float) -> list[Tree]:
    return [np.where(x == 0, by, x).astype(x.dtype) if is_inexact(x) else x for x in leaves]


def _moved(leaf: Tree, by: int, precision: Precision) -> Tree:
    """In float64, moved by so many allowances for rounding. An infinity comes back into the range of its dtype."""
    if not is_inexact(leaf) or np.iscomplexobj(leaf):
        return leaf
    wide, top = widen(leaf), float(jnp.finfo(leaf.dtype).max)
    with np.errstate(all="ignore"):
        unit = np.maximum(precision.multiple * precision.eps * np.abs(wide), precision.tiny)
        return np.where(np.isinf(wide), np.sign(wide) * top / (1 + abs(by)), wide + by * unit)


def _verdict(example: Example, pair: Pair, precision: Precision, inverses: Inverses) -> Observation:
    lost = distance(inverses.near, pair.got).max(axis=0)
    lost += thresholds.OWN_ERROR_MARGIN * distance(inverses.of_rounded, inverses.of_exact)
    allowed = pair.rounding(precision) + lost + example.context.fixed_tolerance * (1 + pair.size)
    off = pair.off(allowed)
    if (saturated := off & _is_saturated(pair, inverses, allowed)).any():
        off &= ~saturated & ~np.isnan(real_or_complex(pair.got))  # an infinity spreads NaN through a sum
    if not off.any():
        if (lost > max(largest(pair.size), 1)).all() and not saturated.any():
            return skipped("in some examples, one rounding of the result moves the inverse by more than its size")
        return HELD
    seen = pair.failure(off, allowed, "after the inverse: ")
    if not (wrong := off & replace(pair, got=inverses.of_exact).off(allowed)).any():
        return soften(seen, "; right in float64, so the inverse is unstable rather than wrong")
    if not (wrong & ~_is_lost_on_the_way(pair, inverses)).any():
        return soften(seen, "; a rounding inside the function has lost the input, so unstable rather than wrong")
    return seen


def _is_lost_on_the_way(pair: Pair, inverses: Inverses) -> np.ndarray:
    """As in `log(1 + exp(-60))`: other rounding errors give a finite inverse, and the input lies beyond it."""
    got, start, others = real_or_complex(pair.got).real, real_or_complex(pair.expected).real, inverses.of_runs.real
    with np.errstate(all="ignore"):
        return np.asarray(np.isinf(got) & (np.isfinite(others) & (np.sign(got) * (start - others) >= 0)).any(axis=0))


def _is_saturated(pair: Pair, inverses: Inverses, allowed: np.ndarray) -> np.ndarray:
    """Where the result has been rounded to the edge of the inverse's domain, from an input that belongs there.

    `tanh` is 1 for every input from 9 on. Towards that edge the inverse grows without bound, so any input beyond its
    last finite value fits. Where it has a limit, as a root has at 0, only an input near that limit fits.
    """
    got, start = real_or_complex(pair.got), real_or_complex(pair.expected).real
    is_at_an_edge = ~(np.isfinite(inverses.near).all(axis=0) & np.isfinite(got))
    fits = np.zeros(got.shape, bool)
    for nearest, middle, farthest in np.split(inverses.rays.real, 2):
        with np.errstate(all="ignore"):
            step, beyond = nearest - middle, np.sign(nearest - middle) * (start - nearest)
            diverges = step / (middle - farthest) >= DIVERGING
            diverges |= np.isinf(got) & (np.sign(got.real) == np.sign(step))
            is_near_the_limit = beyond <= thresholds.OWN_ERROR_MARGIN * np.abs(step) + allowed
            fits |= np.isfinite(step) & (step != 0) & (beyond >= -allowed) & (diverges | is_near_the_limit)
    return np.asarray(is_at_an_edge & fits)


def _overflows(example: Example) -> bool:
    """Whether the result is infinite because it has outgrown its dtype.

    The inputs are scaled towards zero, to find by bisection where the infinity begins. Just before a true overflow the
    result is huge, and before a needless infinity it is not.
    """

    def floats_at(scale: float) -> list[np.ndarray]:
        arrays = [np.asarray(widen(x) * scale, x.dtype) if is_inexact(x) else x for x in example.call.arrays]
        return [np.asarray(x) for x in jax.tree.leaves(attempt(example.program.eager, arrays)) if is_inexact(x)]

    def is_infinite(scale: float) -> bool:
        return any(np.isinf(widen(x)).any() for x in floats_at(scale))

    if not is_infinite(1):
        return False
    low, high = float(np.finfo(np.float64).tiny) ** 0.5, 1.0
    for _ in range(BISECTIONS):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if is_infinite(middle) else (middle, high)
    return any(largest(widen(x)) > NEAR_OVERFLOW * float(jnp.finfo(x.dtype).max) for x in floats_at(low))
