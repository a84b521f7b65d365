"""Loops that stop at a tolerance, and a program as it would be if they ran until they had converged."""

from functools import reduce

import jax.numpy as jnp
from jax import lax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn

from .._arrays.pytrees import Function, Tree, is_inexact
from . import walker
from .rewriting import Rewriting
from .walker import Values

FURTHER_TURNS = 1000  # enough for an iteration that gains 2% a turn


def _orders_floats(program: Jaxpr | ClosedJaxpr) -> bool:
    orderings: list[Tree] = [x for x in walker.equations(program) if x.primitive.name in ("lt", "le", "gt", "ge")]
    return any(jnp.issubdtype(each.invars[0].aval.dtype, jnp.floating) for each in orderings)


def _tests_a_float(equation: JaxprEqn) -> bool:
    return equation.primitive.name == "while" and _orders_floats(equation.params["cond_jaxpr"])


def may_stop_early(program: ClosedJaxpr) -> bool:
    """Whether it has a while loop whose end may depend on the size of a float."""
    loops = (each for each in walker.equations(program) if each.primitive.name == "while")
    return any(_orders_floats(inner) for loop in loops for inner in walker.nested(loop))


def can_converge(program: ClosedJaxpr) -> bool:
    """Whether `run_to_convergence` reaches such loops. Not if a flag ends them, or a primitive holds them."""
    holders = [chain[1:] for chain in walker.chains(program) if _tests_a_float(chain[0])]
    around = [each for chain in holders for each in chain]
    return bool(holders) and all(walker.kind_of(each) and not _tests_a_float(each) for each in around)


def run_to_convergence(f: Function) -> Function:
    """`f`, where each loop that tests a float takes many further turns. A turn that gives NaN is undone."""

    def rule(equation: JaxprEqn, operands: Values) -> Values:
        results = walker.bind(equation, operands)
        if not _tests_a_float(equation):
            return results
        constants = walker.while_operands(equation, operands)[1]

        def turn(_: Tree, carry: Values) -> Values:
            after = Rewriting().run(equation.params["body_jaxpr"], (), [*constants, *carry])[0]
            is_finite = reduce(jnp.logical_and, (jnp.isfinite(x).all() for x in after if is_inexact(x)), jnp.bool_(1))
            return lax.cond(is_finite, lambda: after, lambda: carry)

        return lax.fori_loop(0, FURTHER_TURNS, turn, results)

    return lambda *arguments: Rewriting(rule, enters=lambda each: not _tests_a_float(each)).of(f, *arguments)[0]
