"""The one walker. It enters every nested program: jit, checkpoint, custom rules, control flow and kernels."""

from collections.abc import Iterator

import jax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn


def nested(equation: JaxprEqn) -> list[Jaxpr]:
    """The programs that an equation holds. They are found by type, so a new kind of nesting needs no rule."""
    found = jax.tree.leaves(list(equation.params.values()), is_leaf=lambda x: not isinstance(x, tuple | list))
    return [opened(each) for each in found if isinstance(each, Jaxpr | ClosedJaxpr)]


def opened(program: Jaxpr | ClosedJaxpr) -> Jaxpr:
    return program if isinstance(program, Jaxpr) else program.jaxpr


def equations(program: Jaxpr | ClosedJaxpr) -> Iterator[JaxprEqn]:
    """The equations of a program, each followed by those that are nested in it."""
    for equation in program.eqns:
        yield equation
        for inner in nested(equation):
            yield from equations(inner)
