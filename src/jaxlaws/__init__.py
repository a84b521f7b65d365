"""Property-based laws and conformance checks for JAX code.

Names are imported on first use, so that the pytest plugin and `jaxlaws --help` load neither JAX nor NumPy.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from . import _environment

if TYPE_CHECKING:
    from ._commands.library import grade as grade
    from ._engine.api import check as check
    from ._engine.api import conforms as conforms
    from ._engine.promises import LawWarning as LawWarning
    from ._environment import arrange_devices as arrange_devices
    from ._environment import register_profiles as register_profiles
    from ._inputs.call import arguments as arguments
    from ._inputs.strategies import arrays as arrays
    from ._inputs.strategies import keys as keys
    from ._inputs.strategies import like as like
    from ._inputs.strategies import nondiff as nondiff
    from ._inputs.strategies import pooled as pooled
    from ._inputs.strategies import sizes as sizes
    from ._inputs.strategies import static as static
    from ._jax.compiles import compiles as compiles
    from ._laws.array_types.adapter import ArrayType as ArrayType
    from ._laws.functions.inverses import inverts as inverts
    from ._laws.functions.sampling import follows as follows
    from ._laws.mechanisms.calls import avoids as avoids
    from ._laws.mechanisms.calls import uses as uses
    from ._laws.mechanisms.loops import no_python_loop as no_python_loop
    from ._laws.steps.steps import Steps as Steps
    from ._model.case import Case as Case
    from ._model.contract import Known as Known
    from ._model.contract import exercise as exercise
    from ._model.contract import module_with as module_with
    from ._model.example import jax_reference as jax_reference
    from ._model.law import law as law
    from ._model.observation import Findings as Findings
    from ._model.observation import equal as equal
    from ._model.observation import holds as holds
    from ._model.observation import skipped as skipped
    from ._model.observation import warned as warned
    from ._reports.report import Report as Report
    from ._reports.report import Result as Result
    from ._reports.report import Status as Status
    from ._subjects.watch import Watched as Watched

_EXPORTS = {
    "_commands.library": ("grade",),
    "_engine.api": ("check", "conforms"),
    "_engine.promises": ("LawWarning",),
    "_environment": ("arrange_devices", "register_profiles"),
    "_inputs.call": ("arguments",),
    "_inputs.strategies": ("arrays", "keys", "like", "nondiff", "pooled", "sizes", "static"),
    "_jax.compiles": ("compiles",),
    "_laws.array_types.adapter": ("ArrayType",),
    "_laws.functions.inverses": ("inverts",),
    "_laws.functions.sampling": ("follows",),
    "_laws.mechanisms.calls": ("avoids", "uses"),
    "_laws.mechanisms.loops": ("no_python_loop",),
    "_laws.steps.steps": ("Steps",),
    "_model.case": ("Case",),
    "_model.contract": ("Known", "exercise", "module_with"),
    "_model.example": ("jax_reference",),
    "_model.law": ("law",),
    "_model.observation": ("Findings", "equal", "holds", "skipped", "warned"),
    "_reports.report": ("Report", "Result", "Status"),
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
