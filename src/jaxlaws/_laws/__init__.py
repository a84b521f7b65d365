"""The catalogue of laws for any function, in the order in which they are reported."""

from dataclasses import replace

from .functions.basic import purity, purity_without_tracing, reference, runs
from .functions.caching import cache
from .functions.devices import placement, sharding
from .functions.dtypes import dtype
from .functions.exporting import export
from .functions.gradients import grad
from .functions.tracing import jit, vmap

CATALOGUE = {
    law.name: replace(law, needs_a_number=True)
    for law in (runs, reference, dtype, jit, vmap, grad, purity, cache, placement, sharding, export)
}
FOR_EXERCISES = {law.name: replace(law, needs_a_number=True) for law in (runs, reference, purity_without_tracing)}
