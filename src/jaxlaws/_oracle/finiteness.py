"""A gradient that is NaN or infinite. It fails where there is a slope, warns at a kink, and is right at a pole."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import jax.numpy as jnp
import numpy as np

from .._core.observation import Observation, failed, skipped, soften
from .._diagnosis.causes import blame_non_finite
from .._numerics import thresholds
from .._numerics.entries import is_near, largest
from .._numerics.limits import Limit, limit_of_gradient
from .derivatives import flat, float_leaves
from .naming import derivative_name
from .point import Point

Place = Literal["smooth", "kink", "pole"]
MAX_SUSPECTS = 6  # entries of the input that are also moved one at a time


def judge_finiteness(point: Point) -> Iterator[Observation]:
    if not (np.isfinite(point.rough.value).all() and np.isfinite(point.exact.value).all()):
        return  # zero times infinity spoils other entries too
    # Forward mode multiplies a non-finite input by its zero direction, so there only reverse mode can be judged.
    mode = next(iter(point.rough.slopes))
    if mode == "forward" and not point.movable.all():
        return
    got, exact = point.rough.slopes[mode], point.exact.slopes[mode]
    fits = ~(np.isfinite(exact) & (np.abs(exact) > _largest_float(point) / thresholds.GRADIENT_ROUNDINGS))
    lost = ~np.isfinite(got) & fits & (point.movable if mode == "reverse" else True)
    if not lost.any():
        return
    has_nan = np.isnan(got[lost]).any()
    place = int((lost & np.isnan(got) if has_nan else lost).argmax())
    found = f"{mode} mode, {derivative_name(point, mode, place)}: got {got[place]}"
    seen = replace(failed(found), clue=point.clue(blame_non_finite, mode, place))

    if np.isfinite(exact[lost]).all():
        seen = replace(seen, message=f"{found}, expected {exact[place]:.7g} as in float64", fault=("lost",))
        is_defect = has_nan and _is_steady(point, mode, lost)
        yield seen if is_defect else soften(seen, ", so unstable rather than wrong")
        return
    kind = _classify(point, mode, lost, point.x)
    if kind == "smooth" and not _hides_a_kink(point, mode, lost):
        yield replace(seen, message=f"{found}, although the function is smooth there", fault=("not finite",))
    elif has_nan and kind != "pole":
        yield soften(replace(seen, fault=("kink",)), " at a kink, where any slope between the sides would do")
    elif has_nan:
        yield skipped("a NaN gradient was not judged at a pole or a jump, where no slope exists")


def _largest_float(point: Point) -> float:
    return min(float(jnp.finfo(array.dtype).max) for array in point.native.inputs + point.native.outputs)


def _moves(point: Point) -> list[np.ndarray]:
    """Two moves up and two down, one pair of which stays inside a domain that ends here, and two of mixed signs."""
    sizes = point.random().uniform(0.25, 1, (2, point.x.size)) * point.own.scale
    mixed = np.where(point.direction < 0, -1, 1) * sizes[0]
    return [*sizes, *-sizes, mixed, -mixed]


def _is_steady(point: Point, mode: str, lost: np.ndarray) -> bool:
    """Whether the float64 gradient hardly moves within a rounding of 1, or of a larger input.

    Otherwise the input may lie on a kink or a pole in its own dtype, which float64 narrowly misses.
    """
    exact, reach = point.exact.slopes[mode][lost], thresholds.NEAREST_NEIGHBOUR * point.native.modes.eps
    allowed = thresholds.SAME_BRANCH * largest(exact)
    there = [point.derivatives(point.wide, point.x + reach * move) for move in _moves(point)]
    is_inside = all(np.isfinite(each.value).all() for each in there)
    return is_inside and all(is_near(each.slopes[mode][lost], exact, allowed).all() for each in there)


def _classify(point: Point, mode: str, lost: np.ndarray, x: np.ndarray) -> Place:
    """By the gradients around `x`, and where those cannot tell, by differences of the values."""

    def limit_of(entries: np.ndarray) -> Limit:
        def evaluate(at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            found = point.derivatives(point.wide, at)
            return found.value, found.slopes[mode][entries]

        return limit_of_gradient(evaluate, x, _moves(point), point.wide.modes.eps)

    limit = limit_of(lost)
    if limit == "one":
        return "smooth"
    if limit == "several":  # another entry's slope may still be infinite, as that of x**y by y is at 0 and 0
        return "pole" if limit_of(np.ones_like(lost)) == "infinite" else "kink"
    suspects = [int(i) for i in np.flatnonzero(lost)[:MAX_SUSPECTS] if mode == "reverse"]
    own, theirs = (point.own, point.authority) if x is point.x else (replace(point.own, x=x),) * 2
    if own.is_smooth(suspects) and theirs.is_smooth(suspects):
        return "smooth"
    return "pole" if limit == "infinite" or own.is_steep() else "kink"


def _hides_a_kink(point: Point, mode: str, lost: np.ndarray) -> bool:
    """Whether it is smooth by accident: as the spread of a single entry is, or as `norm(x) * y` is where y is 0."""
    if any(1 in x.shape for x in point.native.inputs) and _is_constant(point):
        return True
    if mode != "reverse":
        return False
    moved = point.x + np.isfinite(point.exact.slopes[mode]) * np.abs(point.direction) * point.own.scale / 2
    there = point.derivatives(point.wide, moved)
    is_lost_too = np.isfinite(there.value).all() and not np.isfinite(there.slopes[mode][lost]).all()
    return bool(is_lost_too and (moved != point.x).any() and _classify(point, mode, lost, moved) != "smooth")


def _is_constant(point: Point) -> bool:
    far = point.own.function(point.x + point.own.scale * point.direction / 2)
    others = (flat(float_leaves(other.result)) for other in point.example.batch)
    return np.array_equal(far, point.own.centre) and all(np.array_equal(y, point.rough.value) for y in others)
