"""Property-based laws and conformance checks for JAX code.

Names are imported on first use, so that the pytest plugin and `jaxlaws --help` load neither JAX nor NumPy.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._api import check as check
    from ._api import conforms as conforms
    from ._call import arguments as arguments
    from ._case import Case as Case
    from ._case import jax_reference as jax_reference
    from ._compiles import compiles as compiles
    from ._contract import Known as Known
    from ._contract import exercise as exercise
    from ._contract import module_with as module_with
    from ._grading.api import grade as grade
    from ._inputs.strategies import arrays as arrays
    from ._inputs.strategies import keys as keys
    from ._inputs.strategies import like as like
    from ._inputs.strategies import nondiff as nondiff
    from ._inputs.strategies import pooled as pooled
    from ._inputs.strategies import sizes as sizes
    from ._inputs.strategies import static as static
    from ._law import Findings as Findings
    from ._law import equal as equal
    from ._law import holds as holds
    from ._law import law as law
    from ._law import skipped as skipped
    from ._report import Report as Report
    from ._report import Result as Result
    from ._report import Status as Status
    from ._types.adapter import ArrayType as ArrayType
    from ._watch import Watched as Watched

_EXPORTS = {
    "_api": ("check", "conforms"),
    "_call": ("arguments",),
    "_case": ("Case", "jax_reference"),
    "_compiles": ("compiles",),
    "_contract": ("Known", "exercise", "module_with"),
    "_grading.api": ("grade",),
    "_inputs.strategies": ("arrays", "keys", "like", "nondiff", "pooled", "sizes", "static"),
    "_law": ("Findings", "equal", "holds", "law", "skipped"),
    "_report": ("Report", "Result", "Status"),
    "_types.adapter": ("ArrayType",),
    "_watch": ("Watched",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxlaws' has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
