"""Second derivatives. The rule for gradients judges the gradient as a function, and values have the last word."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import jax
import numpy as np

from .._arrays import formatting
from .._arrays.pytrees import Array, Function, Tree
from .._core.example import Example, Reference, by_arrays, per_signature
from .._core.observation import Observation, failed
from .._core.traits import FLOAT64
from .._generation.call import Call
from .._jaxpr.unoptimised import jit_unoptimised
from .._numerics import thresholds
from .._numerics.entries import is_far
from .derivatives import Autodiff, flat, float_leaves, pull_back
from .naming import along, array_names
from .point import Point, keep_structure

WEIGHTS = 1, -0.5, 0.75, -0.25, 0.625, 0.375, -0.875  # in turn, so that a constant sum such as softmax's hides nothing


def _weights(like: Sequence[Array]) -> list[np.ndarray]:
    return [np.resize(WEIGHTS, np.shape(each)) for each in like]


def describe_gradient(example: Example) -> str:
    weights = np.concatenate([each.ravel() for each in _weights(float_leaves(example.result))])
    what = "the result" if weights.size == 1 else f"the sum of the result times {formatting.values(weights)}"
    return f"`gradient` is that of {what}"


def make_gradient_example(example: Example, free: tuple[int, ...]) -> Example:
    """The example whose function gives the gradient of a weighted sum of this one's result."""
    names, weights = array_names(example), _weights(float_leaves(example.result))

    def change(f: Function, call: Call) -> Function:
        primal = f if example.program.trace_error else jax.jit(f)  # so that a cause can name the author's operation

        def gradient(*arrays: Array) -> Tree:
            typed = [np.asarray(w, jax.dtypes.canonicalize_dtype(float)) for w in weights]
            found = pull_back(primal, free, arrays, typed)[1]
            return found[0] if len(free) == 1 else OrderedDict((names[i], x) for i, x in zip(free, found, strict=True))

        return gradient if example.program.trace_error else _compile_gradient(gradient)

    stated = example.context.reference
    reference = replace(stated, call=by_arrays(stated.call, change, example.call)) if stated and stated.is_jax else None
    gradient = example.derived("gradient", change, reference=reference, observe=None, result_name="gradient")
    return gradient.under(replace(gradient.context, reference=_first_reference(gradient)))


def _compile_gradient(gradient: Function) -> Function:
    """Its plain calls stand for eager ones, so they need no optimiser. A call in float64 has a program of its own."""
    jitted, by_dtypes = jax.jit(gradient), defaultdict[object, Function](lambda: jit_unoptimised(gradient))

    def call(*arrays: Array) -> Tree:
        if any(isinstance(x, jax.core.Tracer) for x in arrays):
            return jitted(*arrays)
        return by_dtypes[jax.dtypes.result_type(float), *(x.dtype for x in arrays)](*arrays)

    return call


@per_signature
def _first_reference(gradient: Example) -> Reference | None:
    """All examples of a signature share one, so that it is compiled once."""
    return gradient.context.reference


def _is_quadratic(point: Point, direction: np.ndarray, weights: np.ndarray, gap: float) -> bool:
    """Whether curvatures obey the parallelogram law, as those of a twice differentiable function do.

    At a tie, as in a top-k, left and right can agree along every line while each line follows another branch.
    """
    random = point.random()
    for _ in range(thresholds.PROBES // 2):
        other = keep_structure(point, random.choice([-1, 1], direction.size) * direction)
        ways = (3 * direction + other) / 4, (3 * direction - other) / 4, direction, other
        found = [each[0] for way in ways if (each := point.authority.curvature(way, weights))]
        if len(found) < len(ways) or abs(np.dot(found, [8, 8, -9, -1])) > gap / 2:
            return False
    return True


def judge_curvature(example: Example, free: tuple[int, ...], point: Point) -> Iterator[Observation]:
    """Inside a narrow special case, such as a short series, the gradient agrees with its own wrong slope."""
    is_measurable = point.wide is not point.native and point.native.free == free
    if not is_measurable or point.example.context.reference or example.call.structures or point.slack:
        return
    native = Autodiff(example, example.program.apply, free)
    first = Point(example, native, replace(point.wide, example=example, apply=native.apply))
    runs_in_float64 = first.wide.modes.run and first.wide.modes.eps <= FLOAT64.eps
    if not runs_in_float64 or any(x.dtype.kind == "c" for x in native.outputs):
        return
    direction = keep_structure(point, point.direction * point.own.scale)
    slopes = point.wide.at(point.x, direction, direction).slopes
    claim, weights = next(iter(slopes.values())) @ direction, flat(_weights(native.outputs))
    measured = first.authority.curvature(direction, np.append(weights, 0))
    if measured is None:
        return
    expected, error = measured
    allowed = thresholds.SURE_OF_CURVATURE * error + example.context.fixed_tolerance * (1 + abs(claim))
    is_suspect = is_far(claim, expected, allowed) and not point.own.is_steep(direction)
    if is_suspect and _is_quadratic(first, direction, np.append(weights, 0), abs(claim - expected)):
        values = f"got {claim:.7g}, expected {expected:.4g} from second differences of the values"
        yield failed(f"the second derivative {along(point, direction)}: {values}", "curvature")
