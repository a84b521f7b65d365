"""Finds the names that hijax and Quax move between releases, by looking for them."""

import importlib
from typing import Any

import jax

from .._errors import attempt

HIJAX_FLOOR = "0.10.2"
_HIJAX = ("jax.experimental.hijax", "jax._src.hijax")


def _probe(homes: tuple[str, ...], advice: str, *wanted: str) -> list[Any]:
    """For each wanted name, the first of its alternatives (separated by "or") that one of these modules has."""
    modules = [attempt(importlib.import_module, home) for home in homes]
    found = {
        names: [getattr(module, name) for module in modules for name in names.split(" or ") if hasattr(module, name)]
        for names in wanted
    }
    if missing := [names for names in wanted if not found[names]]:
        raise ImportError(f"jaxlaws.hijax cannot find {', '.join(missing)} in {homes[0]}. {advice}")
    return [found[names][0] for names in wanted]


HiPrim, HiType, MappingSpec, ShapedArray, instantiate_zeros, register_hitype = _probe(
    _HIJAX,
    f"It needs JAX {HIJAX_FLOOR} or later, and this is {jax.__version__}.",
    *("HiPrim or VJPHiPrimitive", "HiType", "MappingSpec", "ShapedArray", "instantiate_zeros", "register_hitype"),
)

try:
    importlib.import_module("quax")
except ImportError as error:
    raise ImportError(f"jaxlaws.hijax needs Quax ({error}). Install jaxlaws with its quax extra.") from error

cond_rule, while_rule, scan_rule, scan_operands = _probe(
    ("quax._primitives",), "It is written for Quax 0.4.6.", "cond_quax", "while_quax", "scan_quax", "unpack_scan_args"
)
