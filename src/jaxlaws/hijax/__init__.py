"""Builds a Quax array type around a hijax value. docs/bridge.md shows how.

Needs Quax, and JAX 0.10.2 or later.
"""

from . import _checkpoint, _control  # noqa: F401
from ._names import HIJAX_FLOOR, HiPrim, HiType, MappingSpec, ShapedArray, instantiate_zeros, register_hitype
from ._rules import register_rules
from ._value import HiValue

__all__ = [
    "HIJAX_FLOOR",
    "HiPrim",
    "HiType",
    "HiValue",
    "MappingSpec",
    "ShapedArray",
    "instantiate_zeros",
    "register_hitype",
    "register_rules",
]
