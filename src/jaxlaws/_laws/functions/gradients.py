"""`grad`: JAX's derivatives are the function's slopes."""

from ..._errors import summary, with_user_frames
from ..._jax import compat
from ..._judging.derivatives import MODES, Autodiff, flat, float_leaves
from ..._judging.gradients import judge_derivatives
from ..._judging.point import Point
from ..._model.case import Case, example_of
from ..._model.choosing import covering, size_of
from ..._model.example import Example
from ..._model.law import declares, law
from ..._model.observation import Findings, failed, skip_line, skipped, warned


def _has_gradient(example: Example) -> bool:
    return bool(example.call.differentiable) and example.error is None and bool(float_leaves(example.result))


@declares(select=covering("small", "empty", variants=3, where=_has_gradient))
@law(after=["purity", "jit", "vmap"])
def grad(case: Case) -> Findings:
    """Forward and reverse mode give the function's slope, in its own dtype too, and through vmap."""
    example = example_of(case)
    _, program = example.result, example.program
    if not _has_gradient(example):
        yield skipped("no result is a float" if example.call.differentiable else "no argument is differentiable")
        return
    native, wide = Autodiff(example, program.apply, False), Autodiff(example, program.apply, True)
    for mode, error in native.modes.errors.items():
        if compat.is_missing_rule(error):
            yield skipped(f"{mode} mode is not offered: {summary(error)}")
        else:  # an empty input has no gradient to get wrong
            verdict = warned if size_of(example) == "empty" and not program.trace_error else failed
            yield verdict(f"{mode} mode raised {with_user_frames(error, brief=True)}\n{skip_line('grad')}")
    if len(native.modes.errors) == len(MODES) or not (flat(native.inputs).size and flat(native.outputs).size):
        return
    if wide.modes.errors.keys() - native.modes.errors.keys():
        yield skipped(
            f"it does not run in float64, so only gross errors show: {summary(next(iter(wide.modes.errors.values())))}"
        )
        wide = native
    yield from judge_derivatives(Point(example, native, wide))
