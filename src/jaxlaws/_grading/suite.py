"""Finds the property modules, and collects the contracts of their exercises."""

import importlib.util
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from .._core.contract import Contract
from .._errors import UsageError, with_user_frames
from .._runner.as_tests import contracts_of
from .._subjects.isolation import answer_keys, suite_folders
from .._subjects.loading import Loaded
from .guards import Guard

_PACKAGE = Path(__file__).resolve().parent.parent
ANSWERS = ("impl", "reference")
_loaded_by_the_suite: set[str] = set()


def own_suite() -> Path:
    """A checkout's live folders, or else the copy in the installed package."""
    checkout = _PACKAGE.parent.parent
    return checkout if _PACKAGE.parent.name == "src" and (checkout / "properties").is_dir() else _PACKAGE / "_suite"


def load_contracts(folder: Path | None) -> dict[str, Contract]:
    """By exercise name. The property modules are the test_*.py files in the folder's properties/, or else in itself."""
    root = folder or own_suite()
    home = root / "properties" if (root / "properties").is_dir() else root
    roots = {root, home, home.parent} if home.name == "properties" else {root}
    suite_folders.update(roots)
    sys.path[:0] = map(str, roots)
    found: dict[str, Contract] = {}
    for path in sorted(home.glob("test_*.py")):
        for contract in (each for value in _load_values(path) for each in _contracts_in(value)):
            if contract.is_graded and found.setdefault(contract.target.name, contract) is not contract:
                raise UsageError(f"{home} has two contracts for the exercise {contract.target.name}.")
    if not found:
        raise UsageError(f"{home} has no test_*.py file that binds jl.conforms(jl.exercise(...), ...) to a name.")
    _loaded_by_the_suite.update(sys.modules)
    return found


def _contracts_in(value: object) -> list[Contract]:
    """What pytest would collect: a contract, or a list, dict or class of them."""
    members = vars(value) if isinstance(value, type) else value
    if isinstance(members, Mapping):
        members = list(members.values())
    tests = members if isinstance(members, list | tuple) else [value]
    return [contract for test in tests for contract in contracts_of(test).values()]


def _load_values(path: Path) -> list[object]:
    spec = importlib.util.spec_from_file_location(f"_properties_{path.stem}", path)
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise UsageError(f"The property module {path} cannot be loaded: {with_user_frames(error)}") from None
    return list(vars(module).values())


def hide_answers(folder: Path | None, solution: Path, guard: Guard) -> None:
    """The contracts have loaded the references. A solution must find them neither among the modules nor on the disk.

    One that lies beside a module of the suite may import that, since it may be a helper of both.
    """
    if _is_an_answer(solution, folder) or solution.resolve() in guard.executed:
        return
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    names = {path.name for path in guard.executed}
    loaded = {name: Path(file).resolve() for name, file in files.items() if file and os.path.basename(file) in names}  # noqa: PTH119
    loaded = {name: file for name, file in loaded.items() if file in guard.executed}
    helpers = {x for x in loaded.values() if x.parent == solution.resolve().parent and not x.name.startswith("test_")}
    answer_keys.update(name.partition(".")[0] for name, file in loaded.items() if file not in helpers)
    answer_keys.update(ANSWERS if folder is None else ())
    models = (file.resolve() for root in _list_answer_folders(folder) for file in root.glob("*.py"))
    guard.secrets, guard.folder = frozenset({*guard.executed, *models} - helpers), solution.parent


def answers_used(folder: Path | None, solution: Path, loaded: Loaded) -> str | None:
    """A module of model solutions or references that the solution has imported, by whichever name and path."""
    theirs = {name: module for name, module in sys.modules.items() if name not in _loaded_by_the_suite}
    if _is_an_answer(solution, folder):
        return None
    for name, module in sorted((theirs | loaded.state.modules).items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if file and not set(ANSWERS).isdisjoint(Path(file).parts) and _is_an_answer(Path(file), folder):
            return name
    return None


def _is_an_answer(file: Path, folder: Path | None) -> bool:
    return any(map(file.resolve().is_relative_to, _list_answer_folders(folder)))


def _list_answer_folders(folder: Path | None) -> list[Path]:
    own = [root / name for root in (own_suite(), _PACKAGE / "_suite") for name in ANSWERS]
    return [*own, folder / "impl"] if folder else own
