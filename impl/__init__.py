"""The default implementation: a model solution for each exercise."""

from .doubling import device_put_then_double
from .equations import count_jaxpr_eqns
from .summing import polymorphic_sum
from .tiling import jit_with_named_static

__all__ = ["count_jaxpr_eqns", "device_put_then_double", "jit_with_named_static", "polymorphic_sum"]
