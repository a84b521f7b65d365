"""`grad` and `grad2`: JAX's derivatives are the function's slopes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..._compat import compat
from ..._core.case import Case, example_of
from ..._core.example import Example, per_signature
from ..._core.law import declares, law
from ..._core.observation import Findings, Observation, raised, skip_line, skipped, soften
from ..._core.selection import covering, select_cheap_boundaries, size_of
from ..._errors import summary
from ..._jaxpr.precision import can_lift
from ..._oracle.curvature import describe_gradient, judge_curvature, make_gradient_example
from ..._oracle.derivatives import MODES, Autodiff, flat, float_leaves
from ..._oracle.gradients import Part, judge_derivatives
from ..._oracle.naming import array_names
from ..._oracle.point import Point
from ..._reports.report import Status


def _has_gradient(example: Example) -> bool:
    return bool(example.call.differentiable) and example.error is None and bool(float_leaves(example.result))


_differentiates = declares(
    select=covering("small", "empty", variants=3, where=_has_gradient),
    boundary=select_cheap_boundaries,
    composes=True,
    starts_unoptimised=True,
    rules=("custom_jvp", "custom_vjp"),
)


@_differentiates
@law(after=["purity", "jit", "vmap"])
def grad(case: Case) -> Findings:
    """Forward and reverse mode give the function's slope, in its own dtype too, and through vmap."""
    _, example = case.result, example_of(case)
    yield from _judge_gradients(example)


@declares(extends="grad")
@_differentiates
@law(after=["purity", "jit", "vmap", "grad"])
def grad2(case: Case) -> Findings:
    """Forward over reverse mode and reverse over reverse mode give the slope of the gradient."""
    _, example = case.result, example_of(case)
    if not _has_gradient(example) or size_of(example) == "empty":
        yield skipped("" if _has_gradient(example) else "there is no gradient")
        return

    refused = _find_refusals(example)
    free = tuple(place for place in example.call.differentiable if place not in refused)
    gradient = make_gradient_example(example, free)
    if not free or gradient.error:
        yield skipped(f"reverse mode gives no gradient{f': {summary(gradient.error)}' if gradient.error else ''}")
        return
    for seen in _judge_gradients(gradient, partial(judge_curvature, example, free)):
        is_finding = seen.status in (Status.FAILED, Status.WARNED)
        yield replace(seen, message=f"{seen.message}\n{describe_gradient(example)}") if is_finding else seen


def _judge_gradients(example: Example, last: Part | None = None) -> Iterator[Observation]:
    if not _has_gradient(example):
        yield skipped("no result is a float" if example.call.differentiable else "no argument is differentiable")
        return
    native = Autodiff(example, example.program.apply, tuple(example.call.differentiable))
    refused = _find_refusals(example)
    if len(refused) < len(native.free):
        for i, reason in refused.items():
            yield skipped(f"the derivative by {array_names(example)[i]} is not offered: {reason}")
        native = replace(native, free=tuple(i for i in native.free if i not in refused))
    yield from _missing_modes(native, "grad2" if last else "grad")
    if len(native.modes.errors) == len(MODES) or not (flat(native.inputs).size and flat(native.outputs).size):
        return
    wide = replace(native, is_wide=True)
    if wide.modes.errors.keys() - native.modes.errors.keys() and native.modes.jaxpr and can_lift(native.modes.jaxpr):
        wide = replace(wide, as_traced=True)
    if wide.modes.errors.keys() - native.modes.errors.keys():
        error = next(iter(wide.modes.errors.values()))
        yield skipped(f"it does not run in float64, so only gross errors show: {summary(error)}")
        wide = native
    yield from judge_derivatives(Point(example, native, wide, is_gradient=last is not None), last)


@per_signature
def _find_refusals(example: Example) -> dict[int, str]:
    """JAX's words for each argument by which it has no derivative."""
    native = Autodiff(example, example.program.apply, tuple(example.call.differentiable))
    if len(native.modes.errors) < len(MODES):
        return {}
    refusals = {i: replace(native, free=(i,)).refusal() for i in native.free}
    return {i: summary(error) for i, error in refusals.items() if error}


def _missing_modes(native: Autodiff, name: str) -> Iterator[Observation]:
    example = native.example
    for mode, error in native.modes.errors.items():
        if compat.is_missing_rule(error):
            yield skipped(f"{mode} mode is not offered: {summary(error)}")
        else:  # an empty input has no gradient to get wrong
            seen = raised(error, f"{mode} mode raised ", skip_line(name), brief=True)
            yield soften(seen) if size_of(example) == "empty" and not example.program.trace_error else seen
