"""The default implementation: a model solution for each exercise, and the hijax bridge."""

import contextlib
import importlib
from typing import Any

from .doubling import device_put_then_double
from .equations import count_jaxpr_eqns
from .summing import polymorphic_sum
from .tiling import jit_with_named_static

__all__ = ["count_jaxpr_eqns", "device_put_then_double", "jit_with_named_static", "polymorphic_sum"]


def __getattr__(name: str) -> Any:
    """The bridge's names. They are imported on first use, since Quax is optional."""
    if not name.startswith("_"):
        with contextlib.suppress(ImportError):
            return getattr(importlib.import_module("jaxlaws.hijax"), name)
    raise AttributeError(f"module 'impl' has no attribute {name!r}")
