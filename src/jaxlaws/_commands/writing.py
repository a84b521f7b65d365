"""The test module that `jaxlaws scan --write-tests` writes."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from .._environment import names_a_file
from .._errors import clipped, printable
from .._reports.report import Report, breaks
from .._workers.jobs import Scan

WIDTH = 100


def module_of_tests(job: Scan, path: Path, found: Sequence[tuple[Report, Sequence[str]]]) -> str:
    """`found` holds each function's report, and the arguments of `jl.conforms` that it was checked with."""
    tests = [_test(report, arguments) for report, arguments in found if report.domain and arguments]
    left_out = [
        _comment(f"{r.name} was not checked: {r.results[0].message}")
        for r, arguments in found
        if not (r.domain and arguments)
    ]
    body = "\n\n".join(tests)
    places = {"library": job.source, "twins": job.reference}
    files = {name: Path(place).resolve() for name, place in places.items() if place and names_a_file(place)}
    imports = [
        *["import runpy", "import sys", "from pathlib import Path", "from types import SimpleNamespace", ""]
        * bool(files),
        *["import numpy as np"] * ("np." in body),
        *sorted({f"import {name}" for name in re.findall(r"\bscipy\.\w+", body)}),
        "import jaxlaws as jl",
        "",
        "jl.arrange_devices()",
        "",
        *(_import(name, place, files.get(name), path) for name, place in places.items() if place),
    ]
    head = '"""Laws for each function. The domains were assumed by `jaxlaws scan`: read them, and make them yours."""'
    return "\n\n".join(filter(None, [head, "\n".join(imports), body, "\n".join(left_out)])) + "\n"


def _import(name: str, place: str, file: Path | None, tests: Path) -> str:
    if file is None:
        return f"import {place} as {name}  # noqa: E402"
    folder = f"Path(__file__).parent / {Path(os.path.relpath(file.parent, tests.resolve().parent)).as_posix()!r}"
    beside = f"sys.path.append(str(folder := {folder}))"
    return f"{beside}\n{name} = SimpleNamespace(**runpy.run_path(str(folder / {file.name!r})))"


def _test(report: Report, arguments: Sequence[str]) -> str:
    notes = [_comment(f"{each.law} fails: {each.reason or each.message}") for each in report.results if breaks(each)]
    name = re.findall(r"library\.([\w.]+)", arguments[0])[0]
    start = f"test_{name.replace('.', '_')} = jl.conforms("
    line = f"{start}{', '.join(arguments)})"
    return "\n".join(
        [*notes, line if len(line) <= WIDTH else "\n".join([start, *(f"    {x}," for x in arguments), ")"])]
    )


def _comment(text: str) -> str:
    return "# " + printable(clipped(" ".join(text.split()), WIDTH))
