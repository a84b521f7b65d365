"""The rule for derivatives: against differences, against themselves in float64, and through vmap."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import jax
import numpy as np

from .._errors import summary, with_user_frames
from .._jax import compat
from .._model.observation import HELD, Observation, failed, skipped, warned
from .._model.program import Program
from .._model.traits import narrowest
from .._numerics import thresholds
from .._numerics.entries import all_alike, is_far, largest
from .derivatives import MODES, flat, float_leaves
from .point import Point, entry, keeping_symmetry, name_of

ALONE = 3  # entries of the input that are also moved one at a time
ON_PURPOSE = "If the gradient is meant to differ, state it with reference=jl.jax_reference(...) or use jl.nondiff(...)."


def judge_derivatives(point: Point) -> list[Observation]:
    reference = point.example.bench.reference
    stated_by = reference.call if reference and reference.is_jax else None
    with np.errstate(all="ignore"):
        slopes = _against_stated(point, stated_by) if stated_by else _against_differences(point)
        return [*slopes, *_finiteness(point), *_against_float64(point), *_through_vmap(point)]


def _against_differences(point: Point) -> Iterator[Observation]:
    x, own = point.x, point.own
    if own.eps > thresholds.EPS_OF_16_BITS:
        yield skipped("it computes in 16 bits, where differences say nothing")
        return
    aimed = np.argsort(np.where(point.movable, (x != 0) + 2 * point.random().random(x.size), np.inf))
    for alone in [*(int(i) for i in aimed[:ALONE] if point.movable[i]), *[None] * (x.size > 1)]:
        aim = own.scale * (point.direction if alone is None else np.arange(x.size) == alone)
        direction = keeping_symmetry(point, aim)
        alone = alone if np.array_equal(direction, aim) else None
        found = point.wide.at(x, direction, point.weights)
        forward = np.full(found.value.shape, np.nan) if found.forward is None else found.forward
        reverse = np.nan if found.reverse is None else found.reverse[direction != 0] @ direction[direction != 0]
        claimed = np.append(forward, reverse)
        judged = np.isfinite(claimed) & np.isfinite(own.centre)
        confirmed = judged & own.confirms(direction, claimed)
        if confirmed.any():
            yield HELD
        if (confirmed == judged).all():
            continue
        slope = point.authority.slope(direction)
        allowed = point.allowance(slope.value, own.eps)
        wrong = judged & ~confirmed & point.authority.refutes(slope, claimed, allowed)
        if wrong.any() and point.authority is not own:
            wrong &= ~own.slope(direction).comes_within(
                claimed, np.abs(claimed - slope.value) / thresholds.NEARLY_THE_CLAIM
            )
        if wrong.any() and not own.is_steep(direction):  # a jump in one entry, such as a sign, can spoil the others
            place = int(wrong.argmax())
            unit = 1 if alone is None else own.scale[alone]
            by = (
                "along a random direction"
                if alone is None
                else f"by {name_of(point, point.native.inputs, 'input', alone)}"
            )
            yield failed(
                f"{MODES[place < forward.size]} mode, {name_of(point, point.native.outputs, 'result', place)} {by}: "
                f"got {claimed[place] / unit:.7g}, expected {slope.value[place] / unit:.7g} from differences "
                f"(allowance {(allowed + thresholds.AGREEMENT * np.abs(slope.value))[place] / unit:.2g})\n{ON_PURPOSE}"
            )
            return


def _against_stated(point: Point, traceable: Callable[..., object]) -> Iterator[Observation]:
    """Against a JAX reference's own derivatives. At a kink, anything between its two sides will do."""
    program = point.example.program
    twin = program.kept("stated", lambda: Program(traceable, program.call))
    theirs = replace(point.wide, apply=twin.apply)
    if len(theirs.modes.errors) == len(MODES):
        yield skipped(f"the reference has no gradient: {summary(theirs.modes.errors['reverse'])}")
        yield from _against_differences(point)
        return
    step = np.sqrt(point.wide.modes.eps) * np.abs(point.direction) * np.maximum(np.abs(np.nan_to_num(point.x)), 1)
    for mode in MODES:
        got, expected = getattr(point.exact, mode), getattr(point.derivatives(theirs), mode)
        if got is None or expected is None:
            continue
        allowed = point.allowance(expected, point.wide.modes.eps) + thresholds.AGREEMENT * np.abs(expected)
        if is_far(got, expected, allowed).any():
            ways = [1, -1, *point.random().choice([-1, 1], (thresholds.RANDOM_NUDGES, step.size))]
            near = np.array([getattr(point.derivatives(theirs, point.x + way * step), mode) for way in ways])
            allowed = allowed + thresholds.SIDES_MARGIN * np.abs(near - expected).max(axis=0)
        yield _compared(point, mode, got, expected, allowed, f"{mode} mode", "by the reference", failed)


def _compared(
    point: Point,
    mode: str,
    got: np.ndarray,
    expected: np.ndarray,
    allowed: np.ndarray,
    how: str,
    source: str,
    verdict: Callable[[str], Observation],
) -> Observation:
    """Entries that are not finite are left to `_finiteness`."""
    if mode == "reverse":
        got, expected = keeping_symmetry(point, got), keeping_symmetry(point, expected)
    judged = np.isfinite(got) & np.isfinite(expected)
    off = is_far(got, expected, allowed)
    if not off.any():
        return HELD if judged.any() else skipped("")
    place = int(off.argmax())
    return verdict(
        f"{how}, {entry(point, mode, place)}: got {got[place]:.7g}, expected {expected[place]:.7g} {source} "
        f"(allowance {allowed[place]:.2g})"
    )


def _finiteness(point: Point) -> Iterator[Observation]:
    """NaN where the function is smooth fails, at a kink it warns, and at a pole it is the answer."""
    if not (np.isfinite(point.rough.value).all() and np.isfinite(point.exact.value).all()):
        return  # zero times infinity spoils other entries too
    # Forward mode multiplies a non-finite input by its zero direction, so there only reverse mode can be judged.
    mode = "forward" if point.rough.reverse is None else "reverse"
    if mode == "forward" and not point.movable.all():
        return
    got, exact = getattr(point.rough, mode), getattr(point.exact, mode)
    fits = ~(np.isfinite(exact) & (np.abs(exact) > _range(point) / thresholds.GRADIENT_ROUNDINGS))
    lost = ~np.isfinite(got) & fits & (point.movable if mode == "reverse" else True)
    if not lost.any():
        return
    place, suspects = int(lost.argmax()), [int(i) for i in np.flatnonzero(lost)[: 2 * ALONE] if mode == "reverse"]
    found = f"{mode} mode, {entry(point, mode, place)}: got {got[place]}"
    if np.isfinite(exact[lost]).all():
        found += f", expected {exact[place]:.7g} as in float64"
        is_accurate = all_alike(point.rough.value, point.exact.value, thresholds.AGREEMENT)
        is_accurate &= point.native.modes.eps < thresholds.EPS_OF_16_BITS
        is_defect = is_accurate and np.isnan(got[lost]).any() and point.own.is_smooth(suspects)
        yield failed(found) if is_defect else warned(f"{found}, so unstable rather than wrong")
    elif _is_smooth(point, suspects):
        yield failed(f"{found}, although the function is smooth there")
    elif np.isnan(got[lost]).any() and not point.own.is_steep():
        yield warned(f"{found} at a kink, where any slope between the sides would do")


def _range(point: Point) -> float:
    return min(float(jax.numpy.finfo(array.dtype).max) for array in point.native.inputs + point.native.outputs)


def _is_smooth(point: Point, suspects: list[int]) -> bool:
    """Not by accident: a kink can be hidden by a zero factor, or by a shape on which the function is constant."""
    if not (point.own.is_smooth(suspects) and point.authority.is_smooth(suspects)):
        return False
    far = point.own.function(point.x + point.own.scale * point.direction / 2)
    if np.array_equal(far, point.own.centre) and all(
        np.array_equal(flat(float_leaves(other.result)), point.rough.value) for other in point.example.batch
    ):
        return False
    if point.exact.reverse is None:
        return True
    moved = point.x + np.isfinite(point.exact.reverse) * np.abs(point.direction) * point.own.scale / 2
    there = point.derivatives(point.wide, moved)
    is_lost_too = np.isfinite(there.value).all() and not np.isfinite(there.reverse[point.movable]).all()  # type: ignore[index]
    return not is_lost_too or replace(point.own, x=moved).is_smooth(suspects)


def _against_float64(point: Point) -> Iterator[Observation]:
    if point.wide is point.native or point.example.program.traits.is_random:
        return
    floor = thresholds.SAME_BRANCH_FLOOR * largest(point.exact.value)
    if not all_alike(point.rough.value, point.exact.value, thresholds.SAME_BRANCH, floor):
        return  # the two took different branches, or the value is what is unstable
    tiny = (
        narrowest(array.dtype for array in point.native.inputs).tiny
        * thresholds.GRADIENT_ROUNDINGS
        * max(largest(point.x), 1)
    )
    for mode in MODES:
        got, expected = getattr(point.rough, mode), getattr(point.exact, mode)
        if got is None or expected is None:
            continue
        # Forward mode sums over the input, so its terms are as large as the gradient's.
        terms = 0 if point.exact.reverse is None else largest(point.exact.reverse)
        allowed = point.allowance(np.fmax(np.abs(expected), terms), point.native.modes.eps) + tiny
        if is_far(got, expected, allowed).any():
            allowed = allowed + thresholds.ROUNDINGS * point.movement(point.wide, mode, expected)
        source = "as in float64, so unstable rather than wrong"
        yield _compared(point, mode, got, expected, allowed, f"{mode} mode", source, warned)


def _through_vmap(point: Point) -> Iterator[Observation]:
    expected, program = point.rough.reverse, point.example.program
    if expected is None or program.trace_error or not np.isfinite(point.rough.value).all():
        return
    try:
        found = point.native.through_vmap(point.example.batch, point.weights)
    except Exception as error:
        if compat.is_missing_rule(error):
            yield skipped(f"a gradient through vmap is not offered: {summary(error)}")
        else:
            yield failed(f"a gradient through vmap raised {with_user_frames(error, brief=True)}")
        return
    for way, got in found.items():
        allowed = (
            point.allowance(expected, point.native.modes.eps)
            + narrowest([np.float32]).tiny * thresholds.GRADIENT_ROUNDINGS
        )
        if is_far(got, expected, allowed).any():
            allowed = allowed + thresholds.ROUNDINGS * point.movement(point.native, "reverse", expected)
            allowed = allowed + thresholds.OWN_ERROR_MARGIN * point.own_error
        yield _compared(point, "reverse", got, expected, allowed, way, "as without vmap", failed)
