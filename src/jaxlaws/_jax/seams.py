"""On which side of each of its comparisons, kinks, roundings and poles a program stands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn

from . import primitives
from .arrays import Array, Function, Tree
from .origins import Line, branching_line, chain_at
from .quick import compiled_quickly
from .rewriting import Rewriting
from .variants import step_of
from .walker import Site, Values, kind_of

Kind = Literal["seam", "guide", "branch"]
_BETWEEN_TWO = primitives.COMPARING | {"max", "min"}
_AT: dict[str, tuple[int, ...]] = dict.fromkeys(
    ("abs", "sign", "sqrt", "rsqrt", "cbrt", "log", "pow", "atan2", "lgamma", "digamma"), (0,)
)
_AT |= dict.fromkeys(("asin", "acos", "atanh", "erf_inv"), (-1, 1)) | {"log1p": (-1,), "acosh": (1,)}


@dataclass(frozen=True)
class Gauge:
    """One equation's part of the sides. It changes where a seam is crossed, and is NaN where it is not reached.

    A guide is no seam, but marks the bottom of a square, near which a later comparison may turn.
    A branch holds the number of the way that was taken, out of `ways`.
    """

    kind: Kind
    place: slice
    line: Line | None = None
    ways: int = 0


@dataclass(frozen=True)
class Seams:
    """`sides` gives one vector for the traced arrays. It compiles when it is first called."""

    gauges: list[Gauge]
    sides: Callable[[Sequence[Array]], np.ndarray]


def seams_of(f: Function, arrays: Sequence[Array]) -> Seams:
    met: dict[Site, JaxprEqn] = {}
    gauges: list[Gauge] = []

    def tap(site: Site, equation: JaxprEqn, operands: Values) -> jax.Array | None:
        met[site] = equation
        if _is_branch(equation):
            return jnp.asarray(operands[0], np.float32) if branching_line(chain_at(met, site)) else None
        is_real = all(
            jnp.issubdtype(x.dtype, jnp.floating) or jnp.issubdtype(x.dtype, jnp.integer)
            for x in operands
            if hasattr(x, "dtype")
        )
        side = _side(equation, operands) if is_real and operands else None
        return None if side is None else jnp.asarray(side, np.float32)

    def sides(*given: Array) -> jax.Array:
        taps, start = sorted(Rewriting(tap=tap).of(f, *given)[1].items(), key=lambda item: item[0]), 0
        for site, side in taps:
            place, start = slice(start, start + side.size), start + side.size
            if _is_branch(equation := met[site]):
                ways = len(equation.params.get("branches", equation.invars[1:]))
                gauges.append(Gauge("branch", place, branching_line(chain_at(met, site)), ways))
            else:
                gauges.append(Gauge("guide" if _is_square(equation) else "seam", place))
        return jnp.concatenate([np.zeros(0, np.float32), *(side.ravel() for _, side in taps)])

    traced = jax.jit(sides).trace(*arrays)
    compiled = cache(lambda: compiled_quickly(traced))
    return Seams(gauges, lambda given: np.asarray(compiled()(*given)))


def _is_branch(equation: JaxprEqn) -> bool:
    return equation.primitive.name == "select_n" or kind_of(equation) == "cond"


def _is_square(equation: JaxprEqn) -> bool:
    name = equation.primitive.name
    is_product = name == "mul" and equation.invars[0] is equation.invars[1]
    return is_product or name == "square" or (name == "integer_pow" and equation.params["y"] > 0)


def _side(equation: JaxprEqn, operands: Values) -> jax.Array | None:
    name, first = equation.primitive.name, operands[0]
    if (step := step_of(equation, operands)) is not None:
        return step
    if name in _BETWEEN_TWO:
        return None if equation.invars[0] is equation.invars[1] else _order(first, operands[1])
    if name == "clamp":
        return _order(operands[1], first) + _order(operands[1], operands[2])
    if name in ("dynamic_slice", "dynamic_update_slice") and first.ndim:  # a start beyond these is clamped
        sizes = equation.params.get("slice_sizes") or operands[1].shape
        starts = zip(operands[-first.ndim :], np.subtract(first.shape, sizes).tolist(), strict=True)
        return jnp.stack([_order(start, 0) + _order(start, last) for start, last in starts])
    if name in ("div", "rem"):
        return _order(operands[1], 0) if isinstance(operands[1], jax.core.Tracer) else None
    if name == "integer_pow" or _is_square(equation) or equation.params.get("new_dtype") == np.dtype(bool):
        return _order(first, 0)
    return sum(_order(first, edge) for edge in _AT[name]) if name in _AT else None  # type: ignore[return-value]


def _order(left: Tree, right: Tree) -> jax.Array:
    """The sign of left minus right, which cannot overflow."""
    right = np.asarray(right).astype(left.dtype) if isinstance(right, int) else right
    above, below = (lax.convert_element_type(test(left, right), np.float32) for test in (lax.gt, lax.lt))
    return lax.sub(above, below)
