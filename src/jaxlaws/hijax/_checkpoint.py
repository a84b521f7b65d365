"""Keeps the type of a hijax value that `jax.checkpoint` returns.

Before 0.12.1, JAX lowers a checkpoint to plain arrays and hands those back as they are, so that square metres come out
as a pure number. Here they are made into hijax values again. Results that JAX has got right are left alone.
"""

import itertools
from typing import Any

from ._value import is_hi  # isort: skip

from jax.extend.core import primitives

from ._names import HiType

_REMAT: Any = primitives.remat_p
_lower = _REMAT.to_lojax


def _lower_and_raise(*operands: Any, jaxpr: Any, **params: Any) -> Any:
    results = _lower(*operands, jaxpr=jaxpr, **params)
    types = [each.aval for each in jaxpr.outvars]
    if any(map(is_hi, results)) or not any(isinstance(each, HiType) for each in types):
        return results
    arrays = iter(results)
    return [each.raise_val(*itertools.islice(arrays, len(each.lo_ty()))) for each in types]


_REMAT.to_lojax = _lower_and_raise
