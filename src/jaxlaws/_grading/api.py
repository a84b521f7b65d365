"""`grade` from Python. It runs the command, so the caller's own JAX, started or not, plays no part."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._environment import RUN_VARIABLE
from .._errors import UsageError
from .._reports import storage
from .._reports.files import write
from .._reports.report import Report, findings
from .._reports.views import page
from .extracting import as_a_file


class Grades(tuple[Report, ...]):
    """One report for each exercise in each file. It is true if all of them are ok."""

    @property
    def ok(self) -> bool:
        return all(self)

    def __bool__(self) -> bool:
        return self.ok

    def assert_ok(self) -> None:
        __tracebackhide__ = True
        if not self.ok:
            raise AssertionError(repr(self))

    def __repr__(self) -> str:
        return "\n\n".join(f"{report.source}\n{report}" for report in self)

    def _repr_html_(self) -> str:
        return page.render("notebook.html", reports=self, findings=findings)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def grade(
    *paths: str | os.PathLike[str] | Callable[..., object],
    require: str | Iterable[str] = (),
    skip_laws: str | Iterable[str] = (),
    suite: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    seed: int | None = None,
) -> Grades:
    """Grade functions, files and folders as `jaxlaws grade` does.

    A function is graded as the exercise of its name. Inside a file that is being graded, it grades nothing.
    """
    if RUN_VARIABLE in os.environ:  # a solution that grades itself would never end
        return Grades()
    options = {"suite": suite, "timeout": timeout, "seed": seed}
    flags = ["--keep-paths"] + [f"--{name}={value}" for name, value in options.items() if value is not None]
    for name, given in ("require", require), ("skip-law", skip_laws):
        flags += [f"--{name}={each}" for each in ([given] if isinstance(given, str) else given)]
    with tempfile.TemporaryDirectory() as scratch:
        stored = Path(scratch, "report.json")
        written: dict[object, Path] = {
            path: _written(path, Path(scratch, str(i))) for i, path in enumerate(paths) if callable(path)
        }
        files = [written.get(path, path) for path in paths]
        command: list[Any] = [sys.executable, "-P", "-m", "jaxlaws", "grade", f"--json={stored}", *flags, "--", *files]
        run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if not stored.exists():
            raise UsageError(run.stderr.removeprefix("Error: ").strip())
        names = {str(file): file.stem for file in written.values()}
        reports = storage.load(stored).reports
        return Grades(
            _of_a_function(each, names[each.source]) if each.source in names else each
            for each in reports
            if names.get(each.source) in (None, each.name) or len(each.results) == 1
        )


def _written(f: Callable[..., object], folder: Path) -> Path:
    name, text = as_a_file(f)
    write(path := folder / f"{name}.py", text)
    return path


def _of_a_function(report: Report, name: str) -> Report:
    """Without the temporary file's path."""
    results = (
        replace(each, message=each.message.replace(report.source, name), reproducer="", location=None)
        for each in report.results
    )
    return replace(report, source=name, results=tuple(results))
