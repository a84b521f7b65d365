"""Runs a sampler on the extreme random bits, which real keys give once in millions of draws."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn

from .._arrays.pytrees import Function, Tree
from .rewriting import Rewriting
from .walker import Values, bind, while_operands

MAX_TURNS = 1000  # a loop that waits for an infinite sample would never end


def with_extreme_bits(f: Function) -> Function:
    """`f`, with a quarter of its random words made all zeros, and a quarter all ones.

    A word's own last two bits decide. So many keys give many combinations, and a rejection sampler still accepts.
    """
    return lambda *arguments: _REWRITING.of(f, *arguments)[0]


def _rule(equation: JaxprEqn, operands: Values) -> Values:
    if equation.primitive.name == "while":
        return _bounded_loop(equation, operands)
    results = bind(equation, operands)
    return list(map(_extreme, results)) if equation.primitive.name == "random_bits" else results


def _extreme(words: Tree) -> Tree:
    zeros = jnp.zeros_like(words)
    return jnp.where(words % 4 == 0, zeros, jnp.where(words % 4 == 1, ~zeros, words))


def _bounded_loop(equation: JaxprEqn, operands: Values) -> Values:
    for_test, for_body, first = while_operands(equation, operands)

    def test(carry: Values) -> Tree:
        return _REWRITING.run(equation.params["cond_jaxpr"], (), [*for_test, *carry])[0][0]

    def turn(state: tuple[Tree, Values]) -> tuple[Tree, Values]:
        count, carry = state
        goes_on, after = test(carry), _REWRITING.run(equation.params["body_jaxpr"], (), [*for_body, *carry])[0]
        return count + 1, [_where(goes_on, new, old) for new, old in zip(after, carry, strict=True)]

    def is_running(state: tuple[Tree, Values]) -> Tree:
        return (state[0] < MAX_TURNS) & jnp.any(test(state[1]))

    return lax.while_loop(is_running, turn, (np.int32(0), first))[1]


def _where(goes_on: Tree, new: Tree, old: Tree) -> Tree:
    """In a batch of loops, a member that has stopped keeps its carry."""
    return lax.select(lax.broadcast_in_dim(goes_on, old.shape, tuple(range(np.ndim(goes_on)))), new, old)


_REWRITING = Rewriting(_rule, enters=lambda equation: equation.primitive.name != "while")
