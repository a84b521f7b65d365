"""Draws from a batch of `rbg` keys as a loop over the keys would.

By design, XLA's generator makes the numbers of a whole batch from its first key. So under vmap such keys give other
numbers than in a loop, although the code is right.
"""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import ClosedJaxpr, JaxprEqn

from .._arrays.pytrees import Function, Tree
from . import walker
from .rewriting import Rewriting
from .walker import Values, bind

_GENERATING = {"random_bits", "random_fold_in", "random_gamma", "random_split"}
_RBG_KEYS = {"key<rbg>", "key<urbg>"}


def uses_rbg(program: ClosedJaxpr) -> bool:
    return any(map(_generates, walker.equations(program)))


def batches_rbg(program: ClosedJaxpr) -> bool:
    return any(_generates(equation) and _batch_shape(equation) for equation in walker.equations(program))


def generator_shapes(program: ClosedJaxpr) -> list[tuple[int, ...]]:
    """What each direct call of `lax.rng_bit_generator` draws. A vmap has merged its keys before it can be rewritten."""
    return [each.params["shape"] for each in walker.equations(program) if each.primitive.name == "rng_bit_generator"]


def key_by_key(f: Function) -> Function:
    """`f` is traced as usual, so every batching rule has its say. Only the generator is then run in a loop."""
    return lambda *arguments: Rewriting(_rule).of(f, *arguments)[0]


def _generates(equation: JaxprEqn) -> bool:
    types: list[Tree] = [each.aval for each in equation.invars]
    return equation.primitive.name in _GENERATING and types[0].dtype.name in _RBG_KEYS


def _batch_shape(equation: JaxprEqn) -> tuple[int, ...]:
    """`fold_in` broadcasts its keys with its data. Elsewhere the keys' axes lead every operand and result."""
    leading: Tree = equation.outvars[0] if equation.primitive.name == "random_fold_in" else equation.invars[0]
    return tuple(leading.aval.shape)


def _rule(equation: JaxprEqn, operands: Values) -> Values:
    if equation.primitive.name == "while":  # a batch of loops, which a rewriting does not enter
        parts = {name: _rewrite(equation.params[name]) for name in ("cond_jaxpr", "body_jaxpr")}
        return bind(equation, operands, **parts)
    if not _generates(equation) or not (batch := _batch_shape(equation)):
        return bind(equation, operands)
    if equation.primitive.name == "random_fold_in":
        operands = [jnp.broadcast_to(x, batch) for x in operands]
    rows = [x.reshape(math.prod(batch), *x.shape[len(batch) :]) for x in operands]
    return [x.reshape(*batch, *x.shape[1:]) for x in lax.map(partial(bind, equation), rows)]


def _rewrite(program: ClosedJaxpr) -> ClosedJaxpr:
    return jax.make_jaxpr(lambda *operands: Rewriting(_rule).run(program, (), list(operands))[0])(*program.in_avals)
