"""A program as it would be without its narrow casts, and as it might have rounded."""

import itertools
import math
import operator
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import ClosedJaxpr, JaxprEqn

from .._arrays.pytrees import Array, Function, Tree, is_inexact
from . import primitives
from .rewriting import Rewriting
from .walker import Values, bind, equations, kind_of, nested

_WIDE = {"f": np.dtype("float64"), "V": np.dtype("float64"), "c": np.dtype("complex128")}
_DTYPE_PARAMETERS = ("new_dtype", "dtype", "preferred_element_type", "out_dtype")
_GOLDEN = 0.6180339887498949  # its multiples never fall into step


def lift_to_float64(f: Function) -> Function:
    """`f` with every float in 64 bits, whatever it casts to. Call it in 64-bit mode."""
    return lambda *arguments: Rewriting(in_64_bits, constant=_lift).of(f, *arguments)[0]


def run_lifted(program: ClosedJaxpr, operands: Values) -> Values:
    return Rewriting(in_64_bits, constant=_lift).run(program, (), operands)[0]


def can_lift(program: ClosedJaxpr) -> bool:
    """Whether nothing in it would stay in a narrower float."""
    is_tied = any(each.primitive.name in primitives.TIED_TO_DTYPE for each in equations(program))
    return not is_tied and all(kind_of(each) for each in equations(program) if nested(each))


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


def round_stochastically(
    program: ClosedJaxpr, dtype: np.dtype, size: Tree, trial: Tree, operands: Values, *, lifts: bool = False
) -> Values:
    """A float64 program, with a relative error of up to `size` wherever `dtype` would round. Each trial has others.

    What only compares and moves entries stays exact, and so does whatever no machine would have to round.
    This is Monte Carlo arithmetic: the spread of the trials estimates the error that rounding causes.
    With `lifts`, a narrower program is run in 64 bits, and what it makes in 16 bits gets errors of that size.
    """
    places, run = itertools.count(1), in_64_bits if lifts else bind

    def perturb(x: Tree, size: Tree, is_exact: Tree = False, *, by_norm: bool = False, tiny: float = 0) -> Tree:
        if not (is_inexact(x) and x.dtype in _WIDE.values()):
            return x
        return _perturb(x, size, is_exact, np.sqrt(next(places) + _GOLDEN), trial, by_norm=by_norm, tiny=tiny)

    def rule(equation: JaxprEqn, operands: Values) -> Values:
        name = equation.primitive.name
        made: Tree = getattr(equation.outvars[0].aval, "dtype", None) if equation.outvars else None
        is_narrower = lifts and _is_float(made) and jnp.finfo(made).eps > jnp.finfo(dtype).eps
        rounded_to, error = (made, float(jnp.finfo(made).eps)) if is_narrower else (dtype, size)
        tiny = float(jnp.finfo(made).tiny) if is_narrower else 0
        results = run(equation, operands)
        is_cast = is_narrower and name == "convert_element_type"
        if (name in primitives.EXACT and not is_cast) or not operands or not any(map(is_inexact, results)):
            return results
        is_exact = _is_exact(equation, operands, results[0], rounded_to)
        if name in primitives.ARITHMETIC or is_cast:
            return [perturb(results[0], error, is_exact, tiny=tiny)]
        first = perturb(operands[0], error, by_norm=name in primitives.DECOMPOSING)
        moved = [perturb(x, error, tiny=tiny) for x in run(equation, [first, *operands[1:]])]
        return moved if is_exact is False else [jnp.where(is_exact, results[0], moved[0])]

    def constant(value: Tree) -> Tree:
        if lifts:
            return _lift(value)
        with np.errstate(all="ignore"):
            is_real = isinstance(value, np.ndarray) and value.dtype.kind == "f"
            is_rounded = is_real and (value.astype(dtype) != value).any()
        return perturb(value, size, _fits(value, dtype)) if is_rounded else value

    return Rewriting(rule, constant=constant).run(program, (), operands)[0]


# This and the next are jitted since a long program calls them thousands of times, and each is then traced only once.
@partial(jax.jit, static_argnames=("by_norm", "tiny"), inline=True)
def _perturb(x: Tree, size: Tree, is_exact: Tree, place: Tree, trial: Tree, *, by_norm: bool, tiny: float) -> Tree:
    phases = (place + _GOLDEN * jnp.arange(x.size).reshape(x.shape)) * (trial + _GOLDEN)
    scale = x + tiny * jnp.sign(x) if tiny else x  # a subnormal has fewer digits
    if by_norm:
        scale = jnp.abs(x).max(initial=0)
    moved = x + size * (2 * (phases - jnp.floor(phases)) - 1) * scale
    return jnp.where(is_exact | ~jnp.isfinite(x), x, moved)


@partial(jax.jit, static_argnames=("name", "dtype"), inline=True)
def _is_exact_arithmetic(name: str, dtype: np.dtype, result: Tree, left: Tree, right: Tree) -> Tree:
    return _fits(result, dtype) & _keeps_all(name, result, left, right)


def _fits(x: Tree, dtype: np.dtype) -> Tree:
    info = jnp.finfo(dtype)
    return lax.reduce_precision(jnp.real(x), info.nexp, info.nmant) == jnp.real(x)


def _is_exact(equation: JaxprEqn, operands: Values, result: Tree, dtype: np.dtype) -> Tree:
    """Where `dtype` gives this float64 result without any rounding, however the compiler arranges the work."""
    name = equation.primitive.name
    if not is_inexact(result) or result.dtype not in _WIDE.values():
        return False
    if name in primitives.ARITHMETIC:
        return _is_exact_arithmetic(name, dtype, result, *operands)
    if result.dtype.kind == "c" or not all(map(is_inexact, operands)) or not all(x.size for x in operands):
        return False
    if name in ("convert_element_type", "square") or (name == "integer_pow" and equation.params["y"] > 0):
        return _fits(result, dtype) & _fits(operands[0], dtype)
    if name == "div":  # the compiler may multiply by the reciprocal, which is exact only for a power of two
        return _fits(result, dtype) & (lax.reduce_precision(operands[1], 11, 0) == operands[1])
    if name in ("exp", "logistic", "cos", "cosh"):
        return operands[0] == 0
    if name in ("reduce_sum", "cumsum", "dot_general"):
        # Multiples of one power of two add up exactly, in any order, as long as their total has few enough bits.
        spare_bits = jnp.finfo(dtype).nmant + 1 - math.ceil(math.log2(min(x.size for x in operands)))
        return reduce(operator.and_, (_has_few_bits(x, spare_bits // len(operands)) for x in operands))
    return False


def _has_few_bits(x: Tree, bits: int) -> Tree:
    """Whether all entries are whole multiples of the unit that lies so many bits below the largest."""
    scaled = jnp.ldexp(x, bits - jnp.frexp(jnp.abs(x).max())[1])
    return (scaled == jnp.round(scaled)).all()


def _keeps_all(name: str, result: Tree, left: Tree, right: Tree) -> Tree:
    """A sum can fit a narrow dtype because even 64 bits have lost the smaller term. Subtracting shows that."""
    if name in ("mul", "rem"):
        return True
    result, left, right = lax.optimization_barrier((result, left, -right if name == "sub" else right))
    return (result - left == right) & (result - right == left)


def rounding_steps(f: Function, *arrays: Array) -> list[jax.Array]:
    """For each rounding to whole numbers in `f`, the step on which each entry stands."""
    return list(Rewriting(tap=lambda site, equation, operands: step_of(equation, operands)).of(f, *arrays)[1].values())


def rounds_to_whole(equation: JaxprEqn) -> bool:
    name, given = equation.primitive.name, [getattr(variable.aval, "dtype", None) for variable in equation.invars]
    if name == "convert_element_type":
        return _is_float(given[0]) and jnp.issubdtype(equation.params["new_dtype"], jnp.integer)
    return name in primitives.STEPPING or (name == "rem" and _is_float(given[0]))


def step_of(equation: JaxprEqn, operands: Values) -> jax.Array | None:
    """The whole number that each entry is rounded to, or None for an equation that does not round so."""
    if not rounds_to_whole(equation):
        return None
    if equation.primitive.name in primitives.STEPPING:
        return bind(equation, operands)[0]
    return jnp.trunc(jnp.real(operands[0]) / (operands[1] if len(operands) > 1 else 1))
