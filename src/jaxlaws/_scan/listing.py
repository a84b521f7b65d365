"""A module's own public functions."""

import warnings
from functools import partial
from types import ModuleType

from .._errors import attempt


def list_functions(module: ModuleType) -> list[str]:
    """Those in `__all__`, or else those without an underscore that its own package defines."""
    declared = getattr(module, "__all__", None)
    package = module.__name__.partition(".")[0]

    def is_own(name: str) -> bool:
        with warnings.catch_warnings(action="ignore"):  # a deprecated name warns as it is read
            f = attempt(getattr, module, name)
        home = str(getattr(f.func if isinstance(f, partial) else f, "__module__", ""))
        is_function = callable(f) and not isinstance(f, type) and not home.startswith(("typing", "jaxtyping"))
        return is_function and (declared is not None or home.partition(".")[0] == package or _is_local(f, module))

    names = vars(module) if declared is None else declared
    return [name for name in list(names) if isinstance(name, str) and not name.startswith("_") and is_own(name)]


def _is_local(f: object, module: ModuleType) -> bool:
    """What a decorator of another package has wrapped, without passing on its name."""
    cells = (attempt(lambda cell: cell.cell_contents, cell) for cell in getattr(f, "__closure__", None) or ())
    return any(getattr(each, "__module__", None) == module.__name__ for each in cells)
