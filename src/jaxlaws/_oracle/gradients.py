"""The rule for derivatives: against differences, against themselves in float64, and through vmap."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import jax
import numpy as np

from .._compat import compat
from .._core.example import Example, per_signature
from .._core.observation import HELD, Observation, equal, failed, raised, skipped, soften, with_exemptions, worst_of
from .._core.program import Program
from .._core.traits import FLOAT64
from .._diagnosis.causes import blame_lost_digits
from .._errors import attempt, summary
from .._jaxpr import walker
from .._jaxpr.rewriting import Rewriting
from .._jaxpr.solvers import can_converge
from .._numerics import thresholds
from .._numerics.entries import all_alike, distance, is_far, is_near, largest
from .._reports.report import Status
from .derivatives import MODES, Autodiff, flat, float_leaves, shaped
from .equations import judge
from .exemptions import widen_allowance
from .finiteness import judge_finiteness
from .naming import derivative_name
from .nudging import nudges
from .point import Point, keep_structure
from .shortcuts import spared
from .slopes import judge_against_differences

Part = Callable[[Point], Iterator[Observation]]


def judge_derivatives(point: Point, last: Part | None = None) -> list[Observation]:
    reference = point.example.context.reference
    slopes = _judge_against_jax_reference if reference and reference.is_jax else judge_against_differences
    judge_slopes = partial(_allow_for_solvers, slopes)
    judge_last = partial(_allow_for_solvers, last) if last else _judge_through_vmap
    parts: list[Part] = [_judge_values, judge_slopes, judge_finiteness, _judge_in_own_dtype, judge_last]
    seen: list[Observation] = []
    if _has_implicit_gradient(point.example) and not (reference and reference.is_jax):
        parts = [_judge_values, judge_finiteness]
        seen.append(skipped("the gradient of a gamma draw by its shape is implicit, and is no slope of that one draw"))
    with np.errstate(all="ignore"):
        for part in parts:
            seen += _judge_plainly(part, point)
            if worst_of(seen).status is Status.FAILED:
                break
    return seen


@per_signature
def _has_implicit_gradient(example: Example) -> bool:
    """Whether the shape of a gamma draw moves with the inputs, as it does in beta and Dirichlet draws too.

    JAX differentiates such a draw as if it came from the quantile function (Figurnov et al., 2018). That is right on
    average, but the draw itself comes from rejection, and has another slope.
    """
    program, call = example.program, example.call
    if not program.traits.is_random or "random_gamma" not in map(walker.name_of, walker.equations(program.jaxpr)):
        return False
    rewriting = Rewriting(
        tap=lambda _, equation, given: given[1] if walker.name_of(equation) == "random_gamma" else None
    )
    read_shapes = jax.jit(lambda *arrays: list(rewriting.of(program.apply, *arrays)[1].values()))
    moved = [1.25 * x + 0.125 if i in call.differentiable else x for i, x in enumerate(call.arrays)]
    here, there = attempt(read_shapes, *call.arrays), attempt(read_shapes, *moved)
    return isinstance(here, Exception) or isinstance(there, Exception) or not all(map(np.array_equal, here, there))


def _judge_plainly(part: Part, point: Point) -> list[Observation]:
    """What one part sees. A finding is restated without the random weights, if it shows without them."""
    worst = worst_of(seen := list(part(point)))
    if worst.status is not Status.FAILED and (worst.status is not Status.WARNED or point.example.context.has_warned):
        return seen
    others = (worst_of(part(plainer)) for plainer in point.plainer())
    plain = next((each for each in others if (each.status, each.fault) == (worst.status, worst.fault)), worst)
    return [plain, *(each for each in seen if each.status is Status.SKIPPED)]


def _allow_for_solvers(slopes: Part, point: Point) -> Iterator[Observation]:
    """A solver's implicit gradient is that of the solution, while differences see the iterate at which it stopped.

    The two agree once the loop has converged. So the derivative is judged again with further turns of each loop.
    """
    seen, program = list(slopes(point)), point.wide.modes.jaxpr
    if worst_of(seen).status not in (Status.FAILED, Status.WARNED) or not (program and point.wide.modes.may_stop_early):
        yield from seen
        return
    further = replace(point, wide=replace(point.wide, is_converged=True))
    floor = thresholds.SOLVER_ERROR * max(largest(point.exact.value), 1)
    is_solver = (
        can_converge(program)
        and further.wide.modes.errors.keys() == point.wide.modes.errors.keys()
        and all_alike(further.exact.value, point.exact.value, 0, floor)  # a loop over time moves on instead
        and all(  # and a gradient that its own loop leaves far from converged is wrong
            all_alike(got, further.exact.slopes[mode], 0, thresholds.WHOLLY_WRONG * largest(got))
            for mode, got in point.exact.slopes.items()
        )
    )
    again = list(slopes(further if is_solver else replace(point, slack=thresholds.SOLVER_ERROR)))
    if worst_of(again).status is worst_of(seen).status:
        yield from seen
    else:
        yield from (with_exemptions(each, ["solver"]) for each in again)


def _judge_values(point: Point) -> Iterator[Observation]:
    """A custom rule computes the value again, beside the derivative."""
    example, eager = point.example, flat(point.native.outputs)
    leaves, structure = jax.tree.flatten(example.result)

    def verdict(mode: str, value: np.ndarray) -> Observation:
        floats = iter(shaped(value, point.native.outputs))
        got = jax.tree.unflatten(structure, [next(floats) if float_leaves(leaf) else leaf for leaf in leaves])
        return judge(example, equal(got, example.result, f"{mode} mode, the value beside the derivative"))

    for mode, value in point.rough.values.items():
        if not all_alike(value, eager, FLOAT64.eps) and (seen := verdict(mode, value)).status is Status.FAILED:
            is_right_when_wide = verdict(mode, point.exact.values[mode]).status is not Status.FAILED
            seen = replace(seen, fault=("value", *seen.fault))
            yield soften(seen, "; right in float64, so unstable rather than wrong") if is_right_when_wide else seen


@per_signature
def _reference_program(example: Example) -> Program:
    assert example.context.reference
    return Program(example.context.reference.call, example.program.call)


def _judge_against_jax_reference(point: Point) -> Iterator[Observation]:
    """Against a JAX reference's own derivatives. At a kink, anything between its two sides will do."""
    theirs = replace(point.wide, apply=_reference_program(point.example).apply)
    if len(theirs.modes.errors) == len(MODES):
        yield skipped(f"the reference has no gradient: {summary(theirs.modes.errors['reverse'])}")
        yield from judge_against_differences(point)
        return
    for mode in MODES:
        got, expected = point.exact.slopes.get(mode), point.derivatives(theirs).slopes.get(mode)
        if got is None or expected is None:
            continue
        allowed = point.allowance(expected, point.wide.modes, mode) + thresholds.AGREEMENT * np.abs(expected)
        extras = {"kink_of_reference": partial(_spread_of_sides, point, theirs, mode, expected)}
        allowed, used = widen_allowance(got, expected, allowed, extras)
        yield with_exemptions(_compare(point, mode, got, expected, allowed, f"{mode} mode", "by the reference"), used)


def _spread_of_sides(point: Point, theirs: Autodiff, mode: str, expected: np.ndarray) -> np.ndarray:
    step = np.sqrt(point.wide.modes.eps) * np.abs(point.direction) * np.maximum(np.abs(np.nan_to_num(point.x)), 1)
    ways = [1, -1, *point.random().choice([-1, 1], (thresholds.RANDOM_NUDGES, step.size))]
    near = np.array([point.derivatives(theirs, point.x + way * step).slopes[mode] for way in ways])
    return np.asarray(thresholds.SIDES_MARGIN * np.abs(near - expected).max(axis=0))


def _compare(
    point: Point, mode: str, got: np.ndarray, expected: np.ndarray, allowed: np.ndarray, how: str, source: str
) -> Observation:
    """Entries that are not finite are left to `judge_finiteness`."""
    if mode == "reverse":
        got, expected = keep_structure(point, got), keep_structure(point, expected)
    judged = np.isfinite(got) & np.isfinite(expected)
    off = is_far(got, expected, allowed)
    if not off.any():
        return HELD if judged.any() else skipped("")
    place = int(off.argmax())
    values = f"got {got[place]:.7g}, expected {expected[place]:.7g} {source}"
    margin = f" (allowance {allowed[place]:.2g})" if allowed[place] else ""
    return failed(f"{how}, {derivative_name(point, mode, place)}: {values}{margin}", source)


def _judge_in_own_dtype(point: Point) -> Iterator[Observation]:
    if point.wide is point.native or point.example.program.traits.is_random:
        return
    if point.native.modes.may_stop_early:  # in float64 it may stop a turn sooner or later
        point = replace(point, slack=thresholds.SOLVER_ERROR)
    floor = thresholds.SAME_BRANCH_FLOOR * largest(point.exact.value)
    if not all_alike(point.rough.value, point.exact.value, thresholds.SAME_BRANCH, floor):
        return  # the two took different branches, or the value is what is unstable
    for mode in MODES:
        if mode in point.rough.slopes and mode in point.exact.slopes:
            yield from _judge_mode_in_own_dtype(point, mode)


def _judge_mode_in_own_dtype(point: Point, mode: str) -> Iterator[Observation]:
    got, expected = point.rough.slopes[mode], point.exact.slopes[mode]
    # Forward mode sums over the input, so its terms are as large as the gradient's.
    terms = largest(point.exact.slopes.get("reverse", np.zeros(0)))
    if point.is_gradient:  # a curvature is what is left of terms as large as the gradient, or as the weights of 1
        terms = max(terms, largest(point.exact.value), 1)
    allowed = point.allowance(np.fmax(np.abs(expected), terms), point.native.modes, mode) + point.tiny
    extras = {
        "conditioning": lambda: point.multiple * point.movement(point.wide, mode, expected),
        "nearby_kink": lambda: 2 * point.movement_across_kinks(point.wide, mode, expected),
    }
    allowed, used = widen_allowance(got, expected, allowed, extras)
    compare = partial(_compare, point, mode, got, expected, how=f"{mode} mode")
    seen, off = compare(allowed, source="as in float64, so unstable rather than wrong"), is_far(got, expected, allowed)
    if seen.status is not Status.FAILED:
        yield with_exemptions(seen, used)
        if not (point.example.context.has_warned or _is_left_to_the_slope(point)):
            yield from _judge_tail(point, mode, got, expected)
    elif (lone := off & _find_lone_errors(point, mode, got, expected)).any():
        yield compare(np.where(lone, allowed, np.inf), source="as on both sides")
    else:
        yield replace(soften(seen), clue=point.clue(blame_lost_digits, mode, int(off.argmax())))


def _find_lone_errors(point: Point, mode: str, got: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """A special case that float64 misses, since its constant is rounded. It is neither a jump nor rounding noise."""
    gap = distance(got, expected)
    moved = nudges(point.native.inputs, thresholds.NEAREST_NEIGHBOUR * point.native.modes.eps)
    there = [point.derivatives(point.native, flat(arrays)) for arrays in moved]
    lone = (gap > thresholds.WHOLLY_WRONG * np.abs(expected)) & (np.abs(expected) > thresholds.WHOLLY_WRONG * gap)
    lone &= np.mean([is_near(each.slopes[mode], expected, gap / thresholds.LONE) for each in there], axis=0) >= 3 / 4
    floor = thresholds.SAME_BRANCH_FLOOR * max(largest(point.rough.value), 1)
    if not lone.any() or not all(all_alike(each.value, point.rough.value, 0, floor) for each in there):
        return np.zeros_like(lone)
    again = attempt(point.native.without_rounding, mode, point.direction, point.weights)
    return np.asarray(lone & (not isinstance(again, Exception) and is_near(again, got, gap / thresholds.LONE)))


def _is_left_to_the_slope(point: Point) -> bool:
    """Where a gradient is itself lost in a tail, so is the curvature, and `grad` has said so."""
    floor = thresholds.MAX_GAIN * point.tiny
    return point.is_gradient and not all_alike(point.rough.value, point.exact.value, thresholds.TAIL, floor)


def _judge_tail(point: Point, mode: str, got: np.ndarray, expected: np.ndarray) -> Iterator[Observation]:
    """A slope that vanishes although the dtype could hold it. In a sum it may be a difference of large ones."""
    off = (got == 0) & (np.abs(expected) > thresholds.MAX_GAIN * point.tiny)
    is_16_bit = point.multiple < thresholds.ROUNDINGS
    if mode != "reverse" or not off.any() or point.example.program.traits.accumulates or is_16_bit:
        return
    moved = point.movement_across_kinks(point.wide, mode, expected)
    off &= all(x.dtype.kind != "c" for x in point.native.inputs)  # one part of a complex slope is lost beside the other
    if (off := off & (moved > 0) & (moved < thresholds.TAIL * np.abs(expected))).any():
        source = f"as in float64, so the {'curvature' if point.is_gradient else 'slope'} is lost in this tail"
        seen = _compare(point, mode, got, expected, np.where(off, 0, np.inf), f"{mode} mode", source)
        clue = point.clue(blame_lost_digits, mode, int(off.argmax()))
        yield replace(soften(seen), clue=clue) if seen.message else seen


def _judge_through_vmap(point: Point) -> Iterator[Observation]:
    expected, program = point.rough.slopes.get("reverse"), point.example.program
    if expected is None or program.trace_error or not np.isfinite(point.rough.value).all():
        return
    if point.native.modes.is_entrywise and (note := spared(point.example, "no gradient was taken through vmap")):
        yield note
        return
    try:
        found = point.native.through_vmap(point.example.batch, point.weights)
    except Exception as error:
        if compat.is_missing_rule(error):
            yield skipped(f"a gradient through vmap is not offered: {summary(error)}")
        else:
            yield raised(error, "a gradient through vmap raised ", brief=True)
        return
    extras = {
        "conditioning": lambda: point.multiple * point.movement(point.native, "reverse", expected),
        "own_error": lambda: thresholds.OWN_ERROR_MARGIN * point.own_error,
        "nearby_kink": lambda: 2 * point.movement_across_kinks(point.native, "reverse", expected),
    }
    for way, got in found.items():
        allowed = point.allowance(expected, point.native.modes, "reverse") + point.tiny
        allowed, used = widen_allowance(got, expected, allowed, extras)
        yield with_exemptions(_compare(point, "reverse", got, expected, allowed, way, "as without vmap"), used)
