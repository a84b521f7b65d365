"""How a computation rounds."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr

from .._jax import walker
from .._numerics.entries import Precision

_EXACT = frozenset(
    """abs and argmax argmin broadcast_in_dim ceil clamp concatenate convert_element_type copy cummax cummin
    custom_jvp_call dynamic_slice dynamic_update_slice eq eq_to floor gather ge gt iota is_finite jit le le_to lt lt_to
    max min ne neg not or pad pjit reduce_and reduce_max reduce_min reduce_or reshape rev round scan scatter select_n
    sign slice sort squeeze stop_gradient tile top_k transpose while""".split()  # noqa: SIM905
)


_ACCUMULATING = frozenset(
    """cholesky conv_general_dilated cumprod cumsum dot_general eig eigh fft geqrf lu qr reduce_prod reduce_sum
    reduce_window_sum scan scatter-add svd triangular_solve while""".split()  # noqa: SIM905
)


def narrowest(dtypes: Iterable[np.dtype | type]) -> Precision:
    """The precision of the narrowest float among these dtypes."""
    return _narrowest(frozenset(dtypes))


@cache
def _narrowest(dtypes: frozenset[np.dtype | type]) -> Precision:
    infos = [jnp.finfo(dtype) for dtype in (*dtypes, np.float64) if jnp.issubdtype(dtype, jnp.inexact)]
    return Precision(max(float(info.eps) for info in infos), max(float(info.tiny) for info in infos))


FLOAT64 = narrowest([])


@dataclass(frozen=True)
class Traits:
    """How a computation rounds, read from its jaxpr. The defaults claim least, for one that cannot be traced."""

    rounds: bool = True
    accumulates: bool = True
    is_random: bool = False
    precision: Precision = FLOAT64

    @classmethod
    def of(cls, jaxpr: ClosedJaxpr) -> "Traits":
        equations = list(walker.equations(jaxpr))
        dtypes = [[v.aval.dtype for v in e.outvars if hasattr(v.aval, "dtype")] for e in equations]
        floating = {e.primitive.name for e, made in zip(equations, dtypes, strict=True) if _floats(made)}
        return cls(
            rounds=bool(floating - _EXACT),
            accumulates=bool(floating & _ACCUMULATING),
            is_random=any(e.primitive.name.startswith(("random_", "threefry", "rng_")) for e in equations),
            precision=narrowest(dtype for made in dtypes for dtype in made),
        )


def _floats(dtypes: list[np.dtype]) -> bool:
    return any(jnp.issubdtype(dtype, jnp.inexact) for dtype in dtypes)
