"""The catalogue of laws for any function, in the order in which they are reported."""

from .basic import purity, purity_without_tracing, reference, runs
from .caching import cache
from .devices import placement, sharding
from .dtypes import dtype
from .exporting import export
from .gradients import grad
from .tracing import jit, vmap

CATALOGUE = {
    law.name: law for law in (runs, reference, dtype, jit, vmap, grad, purity, cache, placement, sharding, export)
}
FOR_EXERCISES = {law.name: law for law in (runs, reference, purity_without_tracing)}
