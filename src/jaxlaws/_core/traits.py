"""How a computation rounds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn

from .._jaxpr import primitives, walker
from .._jaxpr.outline import is_entrywise
from .._jaxpr.precision import rounds_to_whole
from .._numerics.entries import Precision


def narrowest(dtypes: Iterable[np.dtype | type]) -> Precision:
    """The precision of the narrowest float among these dtypes."""
    return _narrowest(frozenset(dtypes))


@cache
def _narrowest(dtypes: frozenset[np.dtype | type]) -> Precision:
    infos = [jnp.finfo(dtype) for dtype in (*dtypes, np.float64) if jnp.issubdtype(dtype, jnp.inexact)]
    return Precision(max(float(info.eps) for info in infos), max(float(info.tiny) for info in infos))


FLOAT64 = narrowest([])
LONG_PROGRAM = 600  # equations; beyond this, one compile takes about a second


@dataclass(frozen=True)
class Traits:
    """How a computation rounds, read from its jaxpr. The defaults claim least, for one that cannot be traced."""

    rounds: bool = True
    accumulates: bool = True
    decomposes: bool = False
    transforms: bool = False  # it takes a Fourier transform, whose error is small only beside the whole
    multiplies_matrices: bool = False
    has_while_loop: bool = False
    rounds_to_whole: bool = False
    is_random: bool = False
    has_tails: bool = False
    equations: int = 0
    is_long: bool = False
    is_long_and_entrywise: bool = False  # as special functions are: costly to compile, and with no axes to mix up
    names_a_device: bool = True
    precision: Precision = FLOAT64

    @classmethod
    def of(cls, jaxpr: ClosedJaxpr) -> "Traits":
        equations = list(walker.equations(jaxpr))
        dtypes = [[v.aval.dtype for v in e.outvars if hasattr(v.aval, "dtype")] for e in equations]
        floating = [e for e, made in zip(equations, dtypes, strict=True) if _floats(made)]
        names = {e.primitive.name for e in floating}
        return cls(
            rounds=any(map(_rounds, floating)),
            accumulates=bool(names & primitives.ACCUMULATING),
            decomposes=bool(names & primitives.DECOMPOSING),
            transforms="fft" in names,
            multiplies_matrices=any(
                name.startswith(("dot_general", "conv_general", "triangular_solve")) for name in names
            ),
            has_while_loop=any(e.primitive.name == "while" for e in equations),
            rounds_to_whole=any(map(rounds_to_whole, equations)),
            is_random=any(primitives.is_random(e.primitive.name) for e in equations),
            names_a_device=any(map(_names_a_device, equations)),
            equations=len(equations),
            is_long=len(equations) > LONG_PROGRAM,
            is_long_and_entrywise=len(equations) > LONG_PROGRAM and is_entrywise(jaxpr),
            has_tails=bool(names & primitives.EXPONENTIAL),
            precision=narrowest(dtype for made in dtypes for dtype in made),
        )


def _rounds(equation: JaxprEqn) -> bool:
    """An equation that holds a program, such as a checkpoint or a cond, rounds only as that program does."""
    return equation.primitive.name not in primitives.EXACT and not walker.nested(equation)


def _names_a_device(equation: JaxprEqn) -> bool:
    given = [value for name, value in equation.params.items() if re.search("device|sharding|mesh", name)]
    kinds = jax.Device, jax.sharding.Sharding, jax.sharding.Mesh
    places = (each for each in jax.tree.leaves(given) if isinstance(each, kinds))
    return any(not getattr(getattr(each, "mesh", each), "empty", False) for each in places)


def _floats(dtypes: list[np.dtype]) -> bool:
    return any(jnp.issubdtype(dtype, jnp.inexact) for dtype in dtypes)
