"""Property-based laws and conformance checks for JAX code.

Names are imported on first use, so that the pytest plugin and `jaxlaws --help` load neither JAX nor NumPy.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from . import _environment

if TYPE_CHECKING:
    from ._compat.compiles import compiles as compiles
    from ._core.case import Case as Case
    from ._core.example import jax_reference as jax_reference
    from ._core.law import law as law
    from ._core.observation import Findings as Findings
    from ._core.observation import equal as equal
    from ._core.observation import holds as holds
    from ._core.observation import skipped as skipped
    from ._core.observation import warned as warned
    from ._core.options import Known as Known
    from ._core.subject import exercise as exercise
    from ._core.subject import module_with as module_with
    from ._environment import arrange_devices as arrange_devices
    from ._environment import register_profiles as register_profiles
    from ._generation.call import arguments as arguments
    from ._generation.strategies import arrays as arrays
    from ._generation.strategies import keys as keys
    from ._generation.strategies import like as like
    from ._generation.strategies import nondiff as nondiff
    from ._generation.strategies import pooled as pooled
    from ._generation.strategies import sizes as sizes
    from ._generation.strategies import static as static
    from ._grading.api import grade as grade
    from ._grading.warm.grader import Grader as Grader
    from ._laws.array_types.adapter import ArrayType as ArrayType
    from ._laws.functions.dependence import causal as causal
    from ._laws.functions.dependence import independent as independent
    from ._laws.functions.inverses import inverts as inverts
    from ._laws.functions.sampling import follows as follows
    from ._laws.mechanisms.calls import avoids as avoids
    from ._laws.mechanisms.calls import uses as uses
    from ._laws.mechanisms.loops import no_python_loop as no_python_loop
    from ._laws.objects.bijection import Bijection as Bijection
    from ._laws.objects.distribution import Distribution as Distribution
    from ._laws.steps.steps import Steps as Steps
    from ._reports.report import Report as Report
    from ._reports.report import Result as Result
    from ._reports.report import Status as Status
    from ._runner.api import check as check
    from ._runner.api import conforms as conforms
    from ._runner.as_tests import LawWarning as LawWarning
    from ._subjects.watch import Watched as Watched

_EXPORTS = {
    "_compat.compiles": ("compiles",),
    "_core.case": ("Case",),
    "_core.example": ("jax_reference",),
    "_core.law": ("law",),
    "_core.observation": ("Findings", "equal", "holds", "skipped", "warned"),
    "_core.options": ("Known",),
    "_core.subject": ("exercise", "module_with"),
    "_environment": ("arrange_devices", "register_profiles"),
    "_generation.call": ("arguments",),
    "_generation.strategies": ("arrays", "keys", "like", "nondiff", "pooled", "sizes", "static"),
    "_grading.api": ("grade",),
    "_grading.warm.grader": ("Grader",),
    "_laws.array_types.adapter": ("ArrayType",),
    "_laws.functions.dependence": ("causal", "independent"),
    "_laws.functions.inverses": ("inverts",),
    "_laws.functions.sampling": ("follows",),
    "_laws.mechanisms.calls": ("avoids", "uses"),
    "_laws.mechanisms.loops": ("no_python_loop",),
    "_laws.objects.bijection": ("Bijection",),
    "_laws.objects.distribution": ("Distribution",),
    "_laws.steps.steps": ("Steps",),
    "_reports.report": ("Report", "Result", "Status"),
    "_runner.api": ("check", "conforms"),
    "_runner.as_tests": ("LawWarning",),
    "_subjects.watch": ("Watched",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxlaws' has no attribute {name!r}")
    if "PYTEST_XDIST_WORKER" in os.environ:  # the first use of a name is the last moment before JAX may start
        _environment.share_the_accelerator()
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
