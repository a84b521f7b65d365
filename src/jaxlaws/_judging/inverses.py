"""The rule for a round trip. What the first function's rounding has lost, no inverse can bring back."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import jax
import numpy as np

from .._errors import attempted
from .._jax import compat
from .._jax.arrays import Array, Tree, is_inexact, on_host, unboxed, widened
from .._model.example import Example
from .._model.observation import HELD, Observation, failed, skipped, softened, worst_of
from .._model.traits import narrowest
from .._numerics import thresholds
from .._numerics.entries import Precision, distance, real_or_complex
from .compare import Misaligned, Pair, align, within
from .nudging import nudges

Back = Callable[[Tree, Sequence[Array]], Tree]  # the inverse of a result, beside these traced arrays


def round_trip(example: Example, got: Tree, start: Tree, back: Back) -> Observation:
    try:
        pairs = align(got, start)
    except Misaligned as difference:
        return failed(f"after the inverse: {difference}", Misaligned)
    arrays, (leaves, structure) = example.call.arrays, jax.tree.flatten(jax.tree.map(on_host, unboxed(example.result)))
    precision = narrowest([*(x.dtype for x in leaves if is_inexact(x)), *(pair.got.dtype for pair in pairs)])
    if not any(pair.got.size for pair in pairs):
        return skipped("")
    if within(pairs, [pair.rounding(precision) for pair in pairs]) is HELD:
        return HELD
    if any(is_inexact(x) and np.isinf(widened(x)).any() for x in leaves):
        return skipped("a result that overflows cannot be undone")

    def undone(result: Tree, given: Sequence[Array] = arrays) -> list[np.ndarray]:
        found = attempted(lambda: align(start, back(result, given)))
        if isinstance(found, Exception):
            return [real_or_complex(pair.got) for pair in pairs]
        return [real_or_complex(pair.expected) for pair in found]

    moved = [
        *nudges(leaves, precision.multiple * precision.eps),
        *(_off_zero(leaves, way * precision.tiny) for way in (1, -1)),
    ]
    near = [undone(jax.tree.unflatten(structure, each)) for each in moved]
    exact, wide = example.program.in_float64(arrays, eagerly=True), list(map(widened, arrays))
    with compat.enable_x64():
        of_rounded = undone(jax.tree.unflatten(structure, list(map(widened, leaves))), wide)
        of_exact = undone(unboxed(exact), wide) if exact is not None else of_rounded
    verdicts = (
        _verdict(
            pair,
            precision,
            np.array([each[i] for each in near]),
            of_rounded[i],
            of_exact[i],
            example.bench.fixed_tolerance,
        )
        for i, pair in enumerate(pairs)
    )
    return worst_of(verdicts)


def _off_zero(leaves: Sequence[Tree], by: float) -> list[Tree]:
    return [np.where(x == 0, by, x).astype(x.dtype) if is_inexact(x) else x for x in leaves]


def _verdict(
    pair: Pair, precision: Precision, near: np.ndarray, of_rounded: np.ndarray, of_exact: np.ndarray, tolerance: float
) -> Observation:
    """`near` holds the inverses of results a few roundings away. The other two are computed in float64."""
    lost = distance(near, pair.got).max(axis=0) + thresholds.OWN_ERROR_MARGIN * distance(of_rounded, of_exact)
    allowed = pair.rounding(precision) + lost + tolerance * (1 + pair.size)
    is_saturated = np.isfinite(near).any(axis=0) & ~(
        np.isfinite(near).all(axis=0) & np.isfinite(real_or_complex(pair.got))
    )
    if not (off := pair.off(allowed) & ~is_saturated).any():
        return HELD
    seen = pair.failure(off, allowed, "after the inverse: ")
    is_right_when_wide = not (off & replace(pair, got=of_exact).off(allowed)).any()
    return (
        softened(seen, "; right in float64, so the inverse is unstable rather than wrong")
        if is_right_when_wide
        else seen
    )
