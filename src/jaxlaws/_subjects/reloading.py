"""Runs a file for a second time, in one process, without blaming it for what only a second run meets."""

import __future__

import ast
import contextlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

FUTURES = sum(getattr(__future__, name).compiler_flag for name in ("annotations", "barry_as_FLUFL"))


@dataclass(frozen=True)
class Reloader(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """A second load. `first` holds the modules of the first, and `errors` collects what is passed over.

    A statement that raises now and did not then, such as `os.mkdir`, is passed over, and what it would have
    defined is taken from the first load.
    """

    first: Mapping[str, ModuleType]
    asserts: bool
    errors: list[Exception] = field(default_factory=list)

    def exec_module(self, module: ModuleType) -> None:
        path, flags = Path(str(module.__file__)), 0
        for statement in ast.parse(path.read_bytes(), path).body:
            code = compile(ast.Module([statement], []), path, "exec", flags, True, optimize=not self.asserts)
            flags |= code.co_flags & FUTURES
            try:
                exec(code, vars(module))
            except Exception as error:
                self.errors.append(error)
                self.fill(module, code.co_names)

    def fill(self, module: ModuleType, names: Iterable[str]) -> None:
        earlier = vars(self.first.get(module.__name__, module))
        vars(module).update({name: earlier[name] for name in names if name in earlier and name not in vars(module)})

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        file = vars(self.first[name]).get("__file__") if name in self.first else None
        if not (file and file.endswith(".py")):
            return None
        folders = vars(self.first[name]).get("__path__")
        return importlib.util.spec_from_file_location(name, file, loader=self, submodule_search_locations=folders)

    @contextlib.contextmanager
    def importing(self) -> Iterator[None]:
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
