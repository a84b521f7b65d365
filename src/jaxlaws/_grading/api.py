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
from .._reports.report import Report, Verdict, findings
from .._reports.views import page
from .extracting import extract_function


class Grades(Verdict, tuple[Report, ...]):
    """One report for each exercise in each file. It is true if all of them are ok."""

    def __bool__(self) -> bool:
        return all(self)

    def __repr__(self) -> str:
        return "\n\n".join(f"{report.source}\n{report}" for report in self)

    def _repr_html_(self) -> str:
        return page.render("notebook.html", reports=self, findings=findings)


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

    Args:
        paths: Files, notebooks, folders, zips and functions. Each runs in a process of its own, with your rights.
        require: Exercises that each file must define, or "all".
        skip_laws: Laws to waive. They are shown as skipped.
        suite: A folder with your own exercises.
        timeout: Seconds for each exercise in a file, 120 by default.
        seed: Another seed tries other inputs.

    Returns:
        A tuple with a `Report` for each exercise in each file. Like a report, it has `ok` and `assert_ok`.

    Example:
        >>> jl.grade("submissions", suite="course", require="all").assert_ok()  # doctest: +SKIP
        >>> jl.grade("absent.py")
        Traceback (most recent call last):
        jaxlaws._errors.UsageError: There is no file or folder absent.py.
    """
    if RUN_VARIABLE in os.environ:  # a solution that grades itself would never end
        return Grades()
    options = {"suite": suite, "timeout": timeout, "seed": seed}
    flags = ["--keep-paths"] + [f"--{name}={value}" for name, value in options.items() if value is not None]
    for name, given in ("require", require), ("skip-law", skip_laws):
        flags += [f"--{name}={each}" for each in ([given] if isinstance(given, str) else given)]
    with tempfile.TemporaryDirectory() as scratch:
        stored = Path(scratch, "report.json")
        files = [_write_function(x, Path(scratch, str(i))) if callable(x) else x for i, x in enumerate(paths)]
        functions = {str(file): Path(file).stem for file, given in zip(files, paths, strict=True) if callable(given)}
        command: list[Any] = [sys.executable, "-P", "-m", "jaxlaws", "grade", f"--json={stored}", *flags, "--", *files]
        run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if not stored.exists():
            raise UsageError(run.stderr.removeprefix("Error: ").strip())
        reports = []
        for report in storage.load(stored).reports:
            function = functions.get(report.source)
            if function is None:
                reports.append(report)
            elif report.name == function or len(report.results) == 1:  # and not a helper that is an exercise too
                reports.append(_of_a_function(report, function))
        return Grades(reports)


def _write_function(f: Callable[..., object], folder: Path) -> Path:
    name, text = extract_function(f)
    path = folder / f"{name}.py"
    write(path, text)
    return path


def _of_a_function(report: Report, name: str) -> Report:
    """Without the temporary file's path."""
    results = (
        replace(each, message=each.message.replace(report.source, name), reproducer="", location=None)
        for each in report.results
    )
    return replace(report, source=name, results=tuple(results))
