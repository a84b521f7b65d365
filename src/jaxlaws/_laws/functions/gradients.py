"""`grad`: JAX's derivatives are the function's slopes."""

from dataclasses import replace

from ..._errors import summary
from ..._jax import compat
from ..._judging.derivatives import MODES, Autodiff, flat, float_leaves
from ..._judging.gradients import judge_derivatives
from ..._judging.naming import array_names
from ..._judging.point import Point
from ..._model.case import Case, example_of
from ..._model.choosing import cheaply_aimed, covering, size_of
from ..._model.example import Example
from ..._model.law import declares, law
from ..._model.observation import Findings, raised, skip_line, skipped, softened


def _has_gradient(example: Example) -> bool:
    return bool(example.call.differentiable) and example.error is None and bool(float_leaves(example.result))


@declares(
    select=covering("small", "empty", variants=3, where=_has_gradient),
    aim=cheaply_aimed,
    rules=("custom_jvp", "custom_vjp"),
)
@law(after=["purity", "jit", "vmap"])
def grad(case: Case) -> Findings:
    """Forward and reverse mode give the function's slope, in its own dtype too, and through vmap."""
    _, example = case.result, example_of(case)
    if not _has_gradient(example):
        yield skipped("no result is a float" if example.call.differentiable else "no argument is differentiable")
        return
    native = Autodiff(example, case.apply, tuple(example.call.differentiable))
    refused = case.once("refused arguments", lambda: _refused(native))
    if len(refused) < len(native.free):
        yield from (
            skipped(f"the derivative by {array_names(example)[i]} is not offered: {refused[i]}") for i in refused
        )
        native = replace(native, free=tuple(i for i in native.free if i not in refused))
    yield from _missing_modes(native)
    if len(native.modes.errors) == len(MODES) or not (flat(native.inputs).size and flat(native.outputs).size):
        return
    wide = replace(native, is_wide=True)
    if wide.modes.errors.keys() - native.modes.errors.keys():
        error = next(iter(wide.modes.errors.values()))
        yield skipped(f"it does not run in float64, so only gross errors show: {summary(error)}")
        wide = native
    yield from judge_derivatives(Point(example, native, wide))


def _refused(native: Autodiff) -> dict[int, str]:
    """JAX's words for each argument by which it has no derivative."""
    if len(native.modes.errors) < len(MODES):
        return {}
    refusals = {i: replace(native, free=(i,)).refusal() for i in native.free}
    return {i: summary(error) for i, error in refusals.items() if error}


def _missing_modes(native: Autodiff) -> Findings:
    example = native.example
    for mode, error in native.modes.errors.items():
        if compat.is_missing_rule(error):
            yield skipped(f"{mode} mode is not offered: {summary(error)}")
        else:  # an empty input has no gradient to get wrong
            seen = raised(error, f"{mode} mode raised ", f"\n{skip_line('grad')}", brief=True)
            yield softened(seen) if size_of(example) == "empty" and not example.program.trace_error else seen
