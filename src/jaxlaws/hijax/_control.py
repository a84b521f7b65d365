"""Control flow that respects hijax types.

Quax compares and caches branches and loop bodies by pytree structure, which is the same for metres and seconds.
So where an operand is a HiValue, the primitive goes through the public `lax` function, and JAX checks the types.
"""

import functools
from collections.abc import Callable
from typing import Any

from ._value import HiValue  # isort: skip

import quax
from jax import lax
from jax.extend.core import Primitive, jaxpr_as_fun

from . import _names


def _instead_of(primitive: Primitive, theirs: Callable[..., Any]) -> Callable[[Callable[..., Any]], None]:
    """Take the very signature of Quax's own rule, so that every other type dispatches exactly as before."""

    def register(ours: Callable[..., Any]) -> None:
        @quax.register(primitive)
        @functools.wraps(theirs)
        def rule(*operands: Any, **params: Any) -> Any:
            is_ours = any(isinstance(x, HiValue) for x in operands) and not params.get("branches_platforms")
            return (ours if is_ours else theirs)(*operands, **params)

    return register


def _run(jaxpr: Any, *operands: Any) -> list[Any]:
    return list(quax.quaxify(jaxpr_as_fun(jaxpr))(*operands))


@_instead_of(lax.cond_p, _names.cond_rule)
def _cond(index: Any, *operands: Any, branches: Any, **_: Any) -> Any:
    return lax.switch(index, [functools.partial(_run, branch) for branch in branches], *operands)


@_instead_of(lax.while_p, _names.while_rule)
def _while(*operands: Any, cond_nconsts: int, cond_jaxpr: Any, body_nconsts: int, body_jaxpr: Any) -> Any:
    end = cond_nconsts + body_nconsts
    return lax.while_loop(
        lambda carry: _run(cond_jaxpr, *operands[:cond_nconsts], *carry)[0],
        lambda carry: _run(body_jaxpr, *operands[cond_nconsts:end], *carry),
        list(operands[end:]),
    )


@_instead_of(lax.scan_p, _names.scan_rule)
def _scan(*operands: Any, jaxpr: Any, **params: Any) -> Any:
    constants, first, inputs = _names.scan_operands(operands, params)

    def step(carry: list[Any], row: list[Any]) -> tuple[list[Any], list[Any]]:
        results = _run(jaxpr, *constants, *carry, *row)
        return results[: len(carry)], results[len(carry) :]

    # JAX has turned unroll=True into a count, which is 0 for an empty scan or for "all of it".
    last, outputs = lax.scan(step, first, inputs, params["length"], params["reverse"], params["unroll"] or True)
    return [*last, *outputs]
