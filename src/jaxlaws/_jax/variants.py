"""A program as it would be without its narrow casts, and as it might have rounded."""

import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import ClosedJaxpr, JaxprEqn

from . import primitives
from .arrays import Array, Function, Tree, is_inexact
from .rewriting import Rewriting
from .walker import Values, bind, nested

_WIDE = {"f": np.dtype("float64"), "V": np.dtype("float64"), "c": np.dtype("complex128")}
_DTYPE_PARAMETERS = ("new_dtype", "dtype", "preferred_element_type", "out_dtype")
_GOLDEN = 0.6180339887498949  # its multiples never fall into step


def lifted(f: Function) -> Function:
    """`f` with every float in 64 bits, whatever it casts to. Call it in 64-bit mode."""
    return lambda *arguments: Rewriting(in_64_bits, constant=_lift).of(f, *arguments)[0]


def run_lifted(program: ClosedJaxpr, operands: Values) -> Values:
    return Rewriting(in_64_bits, constant=_lift).run(program, (), operands)[0]


def _lift(value: Tree) -> Tree:
    return value.astype(_WIDE[value.dtype.kind]) if is_inexact(value) else value


def in_64_bits(equation: JaxprEqn, operands: Values) -> Values:
    if equation.primitive.name in primitives.TIED_TO_DTYPE or nested(equation):
        declared: Tree = [variable.aval for variable in equation.invars]
        operands = [x.astype(aval.dtype) if is_inexact(x) else x for x, aval in zip(operands, declared, strict=True)]
        return list(map(_lift, bind(equation, operands)))
    named = {name: np.dtype(dtype) for name in _DTYPE_PARAMETERS if _is_float(dtype := equation.params.get(name))}
    return list(map(_lift, bind(equation, operands, **{name: _WIDE[dtype.kind] for name, dtype in named.items()})))


def _is_float(dtype: Tree) -> bool:
    return dtype is not None and jnp.issubdtype(dtype, jnp.inexact)


def shaken(f: Function, dtype: np.dtype, size: Tree, trial: Tree, *arrays: Array) -> Tree:
    """`f` in 64 bits, with a relative error of up to `size` wherever `dtype` would round. Each trial has others.

    What only compares and moves entries stays exact, and so does a sum or product that fits `dtype`.
    """
    places = itertools.count(1)

    def fits(x: Tree) -> Tree:
        return lax.reduce_precision(jnp.real(x), 11, jnp.finfo(dtype).nmant) == jnp.real(x)

    def shake(x: Tree, *, is_exact: Callable[[Tree], Tree] = lambda x: False, by_norm: bool = False) -> Tree:
        if not (is_inexact(x) and x.dtype in _WIDE.values()):
            return x
        phases = (np.sqrt(next(places) + _GOLDEN) + _GOLDEN * jnp.arange(x.size).reshape(x.shape)) * (trial + _GOLDEN)
        moved = x + size * (2 * (phases % 1) - 1) * (jnp.abs(x).max(initial=0) if by_norm else x)
        return jnp.where(is_exact(x) | ~jnp.isfinite(x), x, moved)

    def rule(equation: JaxprEqn, operands: Values) -> Values:
        name = equation.primitive.name
        if name in primitives.EXACT or not operands:
            return bind(equation, operands)
        if name in primitives.ARITHMETIC:
            return [
                shake(x, is_exact=lambda x: fits(x) & _keeps_all(name, x, *operands)) for x in bind(equation, operands)
            ]
        first = shake(operands[0], by_norm=name in primitives.DECOMPOSING)
        return list(map(shake, bind(equation, [first, *operands[1:]])))

    def constant(value: Tree) -> Tree:
        with np.errstate(all="ignore"):
            is_rounded = (
                isinstance(value, np.ndarray) and value.dtype.kind == "f" and (value.astype(dtype) != value).any()
            )
        return shake(value, is_exact=fits) if is_rounded else value

    return Rewriting(rule, constant=constant).of(f, *arrays)[0]


def _keeps_all(name: str, result: Tree, left: Tree, right: Tree) -> Tree:
    """A sum can fit a narrow dtype because even 64 bits have lost the smaller term."""
    if name in ("mul", "rem"):
        return True
    result, left, right = lax.optimization_barrier((result, left, -right if name == "sub" else right))
    return (result - left == right) & (result - right == left)


def stairs(f: Function, *arrays: Array) -> list[jax.Array]:
    """For each rounding to whole numbers in `f`, the step on which each entry stands."""
    return list(Rewriting(tap=lambda site, equation, operands: step_of(equation, operands)).of(f, *arrays)[1].values())


def rounds_to_whole(equation: JaxprEqn) -> bool:
    name, given = equation.primitive.name, [getattr(variable.aval, "dtype", None) for variable in equation.invars]
    if name == "convert_element_type":
        return _is_float(given[0]) and jnp.issubdtype(equation.params["new_dtype"], jnp.integer)
    return name in primitives.STEPPING or (name == "rem" and _is_float(given[0]))


def step_of(equation: JaxprEqn, operands: Values) -> jax.Array | None:
    if not rounds_to_whole(equation):
        return None
    if equation.primitive.name in primitives.STEPPING:
        return bind(equation, operands)[0]
    return jnp.trunc(jnp.real(operands[0]) / (operands[1] if len(operands) > 1 else 1))
