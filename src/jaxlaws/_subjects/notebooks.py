"""Runs a notebook's Python, and none of its shell lines."""

import ast
import asyncio
import atexit
import contextlib
import importlib.util
import inspect
import linecache
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

from .._environment import RUN_VARIABLE
from .._errors import UsageError, attempt, summary
from .reloading import FUTURES, Reloader

MAGICS_AROUND_PYTHON = ("time", "timeit", "capture", "prun", "memit")


class Anything:
    """The parts of IPython that a grader has no use for. Each can be read, set and called, to no effect."""

    def __getattr__(self, name: str) -> "Anything":
        if name.startswith("__"):
            raise AttributeError(name)
        return Anything()

    def __call__(self, *args: object, **kwargs: object) -> "Anything":
        return self


@dataclass
class Shell(Anything):
    """Stands in for IPython, whose transformer turns magics and shell lines into calls of these methods."""

    module: ModuleType
    reloader: Reloader | None
    name: str = ""
    flags: int = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    failures: list[BaseException] = field(default_factory=list)
    written: dict[str, Path] = field(default_factory=dict)

    @property
    def user_ns(self) -> dict[str, Any]:
        return vars(self.module)

    def run_cell(self, source: str, *_: object, **__: object) -> None:
        """A failure ends the cell, as in Jupyter. A failed import does not: it may have worked on Colab."""
        from IPython.core.inputtransformer2 import TransformerManager

        python = TransformerManager().transform_cell(source)
        linecache.cache[self.name] = len(python), None, python.splitlines(keepends=True), self.name
        for statement in ast.parse(python, self.name).body:
            optimize = bool(self.reloader and not self.reloader.asserts)
            code = compile(ast.Module([statement], []), self.name, "exec", self.flags, True, optimize)
            self.flags |= code.co_flags & FUTURES
            try:
                if inspect.iscoroutine(awaited := eval(code, self.user_ns)):
                    asyncio.run(awaited)
            except (Exception, SystemExit) as failure:
                self.failures.append(failure)
                if self.reloader and not self._failed_at_first(statement):
                    self.reloader.errors.extend([failure] if isinstance(failure, Exception) else [])
                    self.reloader.fill(self.module, code.co_names)
                elif not isinstance(self.failures[0], ImportError):
                    self.user_ns.setdefault(_FAILED, set()).add((self.name, statement.lineno))
                    return

    def _failed_at_first(self, statement: ast.stmt) -> bool:
        assert self.reloader
        return (self.name, statement.lineno) in vars(self.reloader.first[self.module.__name__]).get(_FAILED, ())

    def run_cell_magic(self, name: str, line: str, body: str) -> None:
        if name in MAGICS_AROUND_PYTHON:
            self.run_cell(body)
        elif name in ("writefile", "file"):
            *options, file = shlex.split(line)
            self._write(Path(file), body, "a" if {"-a", "--append"} & set(options) else "w")

    def run_line_magic(self, name: str, line: str, **_: object) -> object:
        if name == "run" and (files := [word for word in shlex.split(line) if word.endswith(".py")]):
            path = self.written.get(Path(files[0]).as_posix(), Path(str(self.module.__file__)).parent / files[0])
            self.run_cell(importlib.util.decode_source(path.read_bytes()))
        elif name == "time":
            try:
                expression = compile(line, self.name, "eval")
            except SyntaxError:
                self.run_cell(line)
            else:
                return eval(expression, self.user_ns)
        return None

    def getoutput(self, command: str) -> list[str]:
        return []

    @cached_property
    def _folder(self) -> Path:
        """A class would write the same file name into one folder, so each notebook gets another."""
        folder = tempfile.mkdtemp(prefix="jaxlaws-", dir=os.environ.get(RUN_VARIABLE))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        sys.path.insert(0, folder)
        return Path(folder)

    def _write(self, file: Path, text: str, mode: str) -> None:
        inside = file.name if file.is_absolute() or ".." in file.parts else file
        path = self.written[file.as_posix()] = self._folder / inside
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode, encoding="utf-8") as opened:
            opened.write(text)
        importlib.invalidate_caches()

    def adopt_written(self) -> None:
        """What the written modules define counts as the notebook's, unless it has a name of its own like that."""
        for path in (each for each in reversed(self.written.values()) if each.suffix == ".py"):
            spec = importlib.util.spec_from_file_location(path.stem, path, loader=self.reloader)
            assert spec and spec.loader
            module = importlib.util.module_from_spec(spec)
            sys.modules.setdefault(path.stem, module)
            try:
                spec.loader.exec_module(module)
            except (Exception, SystemExit) as failure:
                self.failures.append(failure)
            vars(self.module).update(vars(module) | self.user_ns)


_FAILED = "__jaxlaws_failed__"  # the statements at which a cell ended


def run_cells(path: Path, module: ModuleType, reloader: Reloader | None) -> tuple[str, ...]:
    """Run the code cells in order, and say which of them failed."""
    sources, shell, warnings = _read_cells(path), Shell(module, reloader), []
    steps: dict[str, Callable[[], None]] = {f"cell {n}": partial(shell.run_cell, source) for n, source in sources}
    steps["a file that it writes"] = shell.adopt_written
    with _as_ipython(shell):
        for name, step in steps.items():
            shell.name, shell.failures = f"{path.name}, {name}", []
            try:
                step()
            except (SyntaxError, ValueError) as failure:
                shell.failures.append(failure)
            warnings += [f"{name} failed with {summary(failure)}" for failure in shell.failures[:1]]
    return tuple(warnings)


def _read_cells(path: Path) -> list[tuple[int, str]]:
    if missing := missing_for_notebooks():
        raise UsageError(missing)
    import nbformat

    try:
        cells = nbformat.reads(path.read_bytes(), as_version=4).cells
        return [(number, cell.source) for number, cell in enumerate(cells, 1) if cell.cell_type == "code"]
    except Exception as error:
        raise UsageError(f"it is not a notebook, or it is cut short ({summary(error.__cause__ or error)}).") from None


def missing_for_notebooks() -> str:
    for name in "IPython", "nbformat":
        if isinstance(attempt(importlib.import_module, name), Exception):
            return f"a notebook needs {name}. Install jaxlaws with its notebooks extra."
    return ""


@contextlib.contextmanager
def _as_ipython(shell: Shell) -> Iterator[None]:
    """The notebook's own code finds the stand-in, however it asks. A library finds no IPython, as in a script."""
    import IPython.core.getipython
    import IPython.display

    def get_ipython() -> Shell | None:
        return shell if sys._getframe(1).f_globals is shell.user_ns else None

    shell.user_ns.update(get_ipython=get_ipython, display=IPython.display.display)
    with mock.patch("IPython.get_ipython", get_ipython), mock.patch("IPython.core.getipython.get_ipython", get_ipython):
        yield
