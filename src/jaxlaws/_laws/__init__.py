"""The catalogues of laws, each in the order in which it is reported."""

from dataclasses import replace

from .._core.law import Law
from .functions.basic import finite, reference, runs
from .functions.caching import cache
from .functions.devices import backend, placement, sharding
from .functions.dtypes import dtype
from .functions.exporting import export
from .functions.gradients import grad, grad2
from .functions.purity import purity, purity_without_tracing
from .functions.randomness import keys
from .functions.tracing import jit, vmap
from .objects import bijection, distribution_laws, modules
from .steps import laws as steps


def _by_name(*laws: Law) -> dict[str, Law]:
    return {law.name: replace(law, needs_a_number=True, waits_for_values=not law.answers_for) for law in laws}


FOR_FUNCTIONS = _by_name(
    runs, reference, dtype, jit, vmap, grad, purity, cache, placement, sharding, export, grad2, keys, finite, backend
)
FOR_EXERCISES = _by_name(runs, reference, purity_without_tracing)
FOR_STEPS = _by_name(steps.runs, steps.carry, steps.cache, steps.scan, steps.purity, finite, reference, steps.keys)
FOR_DISTRIBUTIONS = distribution_laws.make_catalogue(FOR_FUNCTIONS)
FOR_BIJECTIONS = _by_name(runs, bijection.inverse, bijection.log_det) | FOR_FUNCTIONS
FOR_MODULES = modules.make_catalogue(FOR_FUNCTIONS)
