"""On which side of each of its comparisons, kinks, roundings and poles a program stands."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import JaxprEqn

from .._arrays.pytrees import Array, Function
from .._jaxpr import primitives
from .._jaxpr.origins import Chain, Line, branching_line, chain_at
from .._jaxpr.rewriting import Rewriting
from .._jaxpr.unoptimised import compile_unoptimised
from .._jaxpr.walker import Site, Values, kind_of
from .sides import is_square, sides_of

Kind = Literal["boundary", "square", "branch"]


@dataclass(frozen=True)
class Condition:
    """One test that the program makes. `place` is its part of the vector of sides: NaN where it is not reached.

    The side of a "boundary" changes where that is crossed. A "square" is no boundary, but marks the bottom of a square,
    near which a later comparison may turn. A "branch" holds the number of the way that was taken, out of `ways`.
    """

    kind: Kind
    place: slice
    line: Line | None = None
    ways: int = 0


@dataclass(frozen=True)
class Branches:
    """`sides` gives one vector for the traced arrays. It compiles when it is first called."""

    conditions: list[Condition]
    sides: Callable[[Sequence[Array]], np.ndarray]


def find_branches(f: Function, arrays: Sequence[Array]) -> Branches:
    """Rewrites `f` to return the sides of its conditions in place of its result."""
    met: dict[Site, JaxprEqn] = {}
    sizes: dict[Site, list[int]] = {}
    conditions: list[Condition] = []

    def tap(site: Site, equation: JaxprEqn, operands: Values) -> jax.Array | None:
        """The sides of all boundaries of the equation, end to end along the last axis."""
        met[site] = equation
        if _is_branch(equation):
            found = operands[:1] if branching_line(chain_at(met, site)) else []
        else:
            found = sides_of(equation, operands)
        sizes[site] = [np.size(each) for each in found]
        return jnp.concatenate([jnp.asarray(each, np.float32).ravel() for each in found]) if found else None

    def sides(*given: Array) -> jax.Array:
        taps = Rewriting(tap=tap).of(f, *given)[1]
        parts, start = [jnp.zeros(0, np.float32)], 0
        # The search has a budget. Ties come last, since random examples have many of them already.
        for site in sorted(taps, key=lambda site: (met[site].primitive.name in primitives.ORDERING, site)):
            cuts = list(itertools.accumulate(sizes[site][:-1]))
            for side in jnp.split(taps[site], cuts, axis=-1) if cuts else [taps[site]]:
                parts.append(side.ravel())
                conditions.append(_condition(chain_at(met, site), slice(start, start + side.size)))
                start += side.size
        return jnp.concatenate(parts)

    traced = jax.jit(sides).trace(*arrays)
    compiled = cache(lambda: compile_unoptimised(traced))
    return Branches(conditions, lambda given: np.asarray(compiled()(*given)))


def _is_branch(equation: JaxprEqn) -> bool:
    return equation.primitive.name == "select_n" or kind_of(equation) == "cond"


def _condition(chain: Chain, place: slice) -> Condition:
    equation = chain[0]
    if _is_branch(equation):
        ways = equation.params.get("branches", equation.invars[1:])
        return Condition("branch", place, branching_line(chain), len(ways))
    return Condition("square" if is_square(equation) else "boundary", place)
