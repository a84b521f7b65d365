"""Where each primitive has its comparisons, kinks, poles, steps and the edges of its domain.

A side is an array that changes where such a boundary is crossed. Most are -1 before it, 0 on it and 1 after it.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn

from .._arrays.pytrees import Tree
from .._jaxpr import primitives
from .._jaxpr.precision import step_of
from .._jaxpr.walker import Values, bind

Sides = list[jax.Array]
Rule = Callable[[JaxprEqn, Values], Sides]


def sides_of(equation: JaxprEqn, operands: Values) -> Sides:
    """One side for each boundary of the equation."""
    is_indexing = RULES.get(equation.primitive.name) in (_sliced, _gathered, _scattered)
    if not operands or not (is_indexing or all(map(_is_real, operands))):
        return []
    if (step := step_of(equation, operands)) is not None:
        return [step]
    rule = RULES.get(equation.primitive.name)
    return rule(equation, operands) if rule else []


def is_square(equation: JaxprEqn) -> bool:
    name = equation.primitive.name
    if name == "mul":
        return equation.invars[0] is equation.invars[1]
    return name in ("square", "one_minus_square") or (name == "integer_pow" and equation.params["y"] > 0)


def _is_real(x: Tree) -> bool:
    return not hasattr(x, "dtype") or jnp.issubdtype(x.dtype, jnp.floating) or jnp.issubdtype(x.dtype, jnp.integer)


def _order(left: Tree, right: Tree) -> jax.Array:
    """The sign of left minus right, which cannot overflow."""
    right = np.asarray(right).astype(left.dtype) if isinstance(right, int) else right
    return _compare(left, right)


@jax.jit  # so that the hundreds of comparisons in a long program share one trace and one kernel
def _compare(left: Tree, right: Tree) -> jax.Array:
    above, below = (lax.convert_element_type(test(left, right), np.float32) for test in (lax.gt, lax.lt))
    return lax.sub(above, below)


def _at(*edges: tuple[int, ...]) -> Rule:
    """The rule for boundaries at fixed values, which are given for each operand in turn."""

    def rule(equation: JaxprEqn, operands: Values) -> Sides:
        moving = [(x, its) for x, its in zip(operands, edges, strict=False) if isinstance(x, jax.core.Tracer)]
        return [_order(x, edge) for x, its in moving for edge in its]

    return rule


_at_zero = _at((0,))


def _between_two(equation: JaxprEqn, operands: Values) -> Sides:
    return [] if equation.invars[0] is equation.invars[1] else [_order(*operands)]


def _clamped(equation: JaxprEqn, operands: Values) -> Sides:
    low, x, high = operands
    return [_order(x, low), _order(x, high)]


def _squared(equation: JaxprEqn, operands: Values) -> Sides:
    return _at_zero(equation, operands) if is_square(equation) else []


def _cast(equation: JaxprEqn, operands: Values) -> Sides:
    return _at_zero(equation, operands) if equation.params["new_dtype"] == np.dtype(bool) else []


def _shifted(equation: JaxprEqn, operands: Values) -> Sides:
    """A shift by less than nothing, or by the whole width, drops every bit."""
    return _at((), (0, jnp.iinfo(operands[0].dtype).bits))(equation, operands)


def _sliced(equation: JaxprEqn, operands: Values) -> Sides:
    """A start that would put the slice outside the array is clamped."""
    array = operands[0]
    sizes = equation.params["slice_sizes"] if "slice_sizes" in equation.params else operands[1].shape
    starts = operands[len(operands) - array.ndim :]
    return _within(starts, [side - size for side, size in zip(array.shape, sizes, strict=True)])


def _gathered(equation: JaxprEqn, operands: Values) -> Sides:
    (array, indices), sizes = operands, equation.params["slice_sizes"]
    axes = equation.params["dimension_numbers"].start_index_map
    return _within([indices[..., i] for i in range(len(axes))], [array.shape[axis] - sizes[axis] for axis in axes])


def _scattered(equation: JaxprEqn, operands: Values) -> Sides:
    (array, indices, updates), numbers = operands, equation.params["dimension_numbers"]
    flat = {*numbers.inserted_window_dims, *numbers.operand_batching_dims}
    windows = zip((axis for axis in range(array.ndim) if axis not in flat), numbers.update_window_dims, strict=True)
    sizes = {axis: updates.shape[its] for axis, its in windows}
    axes = numbers.scatter_dims_to_operand_dims
    lasts = [array.shape[axis] - sizes.get(axis, 1) for axis in axes]
    return _within([indices[..., i] for i in range(len(axes))], lasts)


def _within(starts: Values, lasts: list[int]) -> Sides:
    return [_order(start, edge) for start, last in zip(starts, lasts, strict=True) for edge in (0, last)]


def _extreme(equation: JaxprEqn, operands: Values) -> Sides:
    """An entry is on the boundary while it is the greatest, or the least, so it leaves the boundary at a tie."""
    x, extreme = operands[0], jnp.max if equation.primitive.name.endswith("max") else jnp.min
    if not x.size:
        return []
    return [_order(x, jnp.broadcast_to(extreme(x, tuple(equation.params["axes"]), keepdims=True), x.shape))]


def _overtaken(equation: JaxprEqn, operands: Values) -> Sides:
    """For a result with the shape of the first operand: whether each entry has given way to another."""
    return [_order(operands[0], bind(equation, operands)[0])]


def _scattered_extreme(equation: JaxprEqn, operands: Values) -> Sides:
    return _scattered(equation, operands) + _overtaken(equation, operands)


def _neighbours(x: Tree, axes: list[int]) -> Sides:
    return [_order(x, jnp.roll(x, 1, axis)) for axis in axes if x.size > 1]


def _ranked(equation: JaxprEqn, operands: Values) -> Sides:
    names = [name for name in ("dimension", "reduction_dimension", "axis") if name in equation.params]
    return _neighbours(operands[0], [equation.params[names[0]] if names else -1])


def _pooled(equation: JaxprEqn, operands: Values) -> Sides:
    """The array whose windows are compared is the second operand of a derivative of pooling."""
    x = operands[1] if len(operands) > 1 and operands[1].ndim == operands[0].ndim else operands[0]
    return _neighbours(x, [axis for axis, side in enumerate(equation.params["window_dimensions"]) if side > 1])


def _tangent(equation: JaxprEqn, operands: Values) -> Sides:
    angle = operands[0] * np.pi if equation.primitive.name == "tanpi" else operands[0]
    return [_order(lax.cos(angle), 0)]


_GAMMA_POLES = 0, -1, -2  # the first of endlessly many
_RULES: dict[str, Rule] = {
    "abs bessel_i0e bessel_i1e cbrt integer_pow log log2 rsqrt sign sqrt": _at_zero,
    "log1p log2p1": _at((-1,)),
    "acosh": _at((1,)),
    "acos acospi asin asinpi atanh erf_inv": _at((-1, 1)),
    "atan2 atan2pi igamma igamma_grad_a igammac pow": _at((0,), (0,)),
    "div rem": _at((), (0,)),
    "digamma lgamma": _at(_GAMMA_POLES),
    "polygamma": _at((), _GAMMA_POLES),
    "zeta": _at((1,), _GAMMA_POLES),
    "regularized_incomplete_beta": _at((0,), (0,), (0, 1)),
    "tan tanpi": _tangent,
    "is_finite": bind,
    " ".join([*primitives.COMPARING, "max min nextafter"]): _between_two,
    "clamp": _clamped,
    "mul one_minus_square square": _squared,
    "convert_element_type": _cast,
    "shift_left shift_right_arithmetic shift_right_logical": _shifted,
    "dynamic_slice dynamic_update_slice": _sliced,
    "gather": _gathered,
    "scatter scatter-add scatter-mul scatter-sub": _scattered,
    "argmax argmin reduce_max reduce_min": _extreme,
    "cummax cummin": _overtaken,
    "scatter-max scatter-min": _scattered_extreme,
    "approx_top_k sort top_k": _ranked,
    "reduce_window_max reduce_window_min select_and_gather_add select_and_scatter select_and_scatter_add": _pooled,
}
RULES = {name: rule for names, rule in _RULES.items() for name in names.split()}
