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

Kind = Literal["seam", "guide", "branch"]


@dataclass(frozen=True)
class Gauge:
    """One seam's part of the sides. It changes where a seam is crossed, and is NaN where it is not reached.

    A guide is no seam, but marks the bottom of a square, near which a later comparison may turn.
    A branch holds the number of the way that was taken, out of `ways`.
    """

    kind: Kind
    place: slice
    line: Line | None = None
    ways: int = 0


@dataclass(frozen=True)
class Branches:
    """`sides` gives one vector for the traced arrays. It compiles when it is first called."""

    gauges: list[Gauge]
    sides: Callable[[Sequence[Array]], np.ndarray]


def find_branches(f: Function, arrays: Sequence[Array]) -> Branches:
    met: dict[Site, JaxprEqn] = {}
    sizes: dict[Site, list[int]] = {}
    gauges: list[Gauge] = []

    def tap(site: Site, equation: JaxprEqn, operands: Values) -> jax.Array | None:
        """The sides of all seams of the equation, end to end along the last axis."""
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
            for side in jnp.split(taps[site], list(itertools.accumulate(sizes[site][:-1])), axis=-1):
                parts.append(side.ravel())
                gauges.append(_gauge(chain_at(met, site), slice(start, start + side.size)))
                start += side.size
        return jnp.concatenate(parts)

    traced = jax.jit(sides).trace(*arrays)
    compiled = cache(lambda: compile_unoptimised(traced))
    return Branches(gauges, lambda given: np.asarray(compiled()(*given)))


def _is_branch(equation: JaxprEqn) -> bool:
    return equation.primitive.name == "select_n" or kind_of(equation) == "cond"


def _gauge(chain: Chain, place: slice) -> Gauge:
    equation = chain[0]
    if _is_branch(equation):
        return Gauge("branch", place, branching_line(chain), len(equation.params.get("branches", equation.invars[1:])))
    return Gauge("guide" if is_square(equation) else "seam", place)
