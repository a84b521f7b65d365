"""Counts the turns of a program's while loops, and ends those that would not end by themselves."""

from collections.abc import Iterable

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn

from .._arrays.pytrees import Function, Tree
from . import walker
from .rewriting import Rewriting
from .walker import Site, Values


def count_turns(f: Function, limit: int, *arguments: Tree) -> jax.Array:
    """Of all loops together. Each stops at the `limit`, which counts the turns of the loops inside it too."""
    results: dict[int, Values] = {}

    def run_loop(site: Site, equation: JaxprEqn, operands: Values) -> jax.Array | None:
        if equation.primitive.name != "while":
            return None
        for_test, for_body, first = walker.while_operands(equation, operands)

        def goes_on(carry: Values) -> jax.Array:
            """For each member, if it is a batch of loops."""
            return jnp.asarray(rewriting.run(equation.params["cond_jaxpr"], site, [*for_test, *carry])[0][0])

        def turn(state: tuple[jax.Array, Values]) -> tuple[jax.Array, Values]:
            (count, carry), is_on = state, goes_on(state[1])
            after, inner = rewriting.run(equation.params["body_jaxpr"], site, [*for_body, *carry])
            masks = (jnp.expand_dims(is_on, range(is_on.ndim, jnp.ndim(x))) for x in carry)
            return count + 1 + _add_up(inner.values()), list(map(jnp.where, masks, after, carry))

        start = jnp.float32(0), first
        count, results[id(equation)] = lax.while_loop(lambda x: goes_on(x[1]).any() & (x[0] < limit), turn, start)
        return count

    def rule(equation: JaxprEqn, operands: Values) -> Values:
        return results.pop(id(equation)) if id(equation) in results else walker.bind(equation, operands)

    rewriting = Rewriting(rule, run_loop, enters=lambda each: each.primitive.name != "while")
    return _add_up(rewriting.of(f, *arguments)[1].values())


def _add_up(counts: Iterable[jax.Array]) -> jax.Array:
    """A branch that was not taken gives NaN."""
    return sum(map(jnp.nansum, counts), jnp.float32(0))
