"""`grade` from Python. It runs the command, so the caller's own JAX, started or not, plays no part."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .._environment import RUN_VARIABLE
from .._errors import UsageError
from .._reports import storage
from .._reports.report import Report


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

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def grade(
    *paths: str | os.PathLike[str],
    require: str | Iterable[str] = (),
    skip_laws: str | Iterable[str] = (),
    suite: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    seed: int | None = None,
) -> Grades:
    """Grade files and folders as `jaxlaws grade` does. Inside a file that is being graded, it grades nothing."""
    if RUN_VARIABLE in os.environ:  # a solution that grades itself would never end
        return Grades()
    options = {"suite": suite, "timeout": timeout, "seed": seed}
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
    for name, given in ("require", require), ("skip-law", skip_laws):
        flags += [f"--{name}={each}" for each in ([given] if isinstance(given, str) else given)]
    with tempfile.TemporaryDirectory() as scratch:
        stored = Path(scratch, "report.json")
        command = [sys.executable, "-P", "-m", "jaxlaws", "grade", f"--json={stored}", *flags, "--", *paths]
        run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if not stored.exists():
            raise UsageError(run.stderr.removeprefix("Error: ").strip())
        return Grades(storage.load(stored).reports)
