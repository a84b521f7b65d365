"""Finds the property modules, and collects the contracts of their exercises."""

import importlib.util
import sys
from pathlib import Path

from .._errors import UsageError, with_user_frames
from .._model.contract import Contract, contract_of
from .._subjects.isolation import suite_folders

_PACKAGE = Path(__file__).resolve().parent.parent


def own_suite() -> Path:
    """A checkout's live folders, or else the copy in the installed package."""
    checkout = _PACKAGE.parent.parent
    return checkout if _PACKAGE.parent.name == "src" and (checkout / "properties").is_dir() else _PACKAGE / "_suite"


def contracts(folder: Path | None) -> dict[str, Contract]:
    """By exercise name. The property modules are the test_*.py files in the folder's properties/, or else in itself."""
    root = folder or own_suite()
    home = root / "properties" if (root / "properties").is_dir() else root
    roots = {root, home, home.parent} if home.name == "properties" else {root}
    suite_folders.update(roots)
    sys.path[:0] = map(str, roots)
    found: dict[str, Contract] = {}
    for path in sorted(home.glob("test_*.py")):
        for contract in filter(None, map(contract_of, _names_in(path))):
            if contract.is_graded and found.setdefault(contract.target.name, contract) is not contract:
                raise UsageError(f"{home} has two contracts for the exercise {contract.target.name}.")
    if not found:
        raise UsageError(f"{home} has no test_*.py file that binds jl.conforms(jl.exercise(...), ...) to a name.")
    return found


def _names_in(path: Path) -> list[object]:
    spec = importlib.util.spec_from_file_location(f"_properties_{path.stem}", path)
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise UsageError(f"The property module {path} cannot be loaded: {with_user_frames(error)}") from None
    return list(vars(module).values())
