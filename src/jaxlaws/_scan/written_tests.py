"""The test module that `jaxlaws scan --write-tests` writes."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from .._environment import names_a_file
from .._errors import printable, shorten
from .._reports.report import Report, breaks
from .jobs import Scan

WIDTH = 100


def render_tests(job: Scan, path: Path, reports: Sequence[Report], arguments: Mapping[str, Sequence[str]]) -> str:
    """`arguments` holds, by the name of each report, those of the `jl.conforms` that repeats its check."""
    tests, left_out = [], []
    for report in reports:
        if report.domain and arguments.get(report.name):
            tests.append(_render_test(report, arguments[report.name]))
        else:
            left_out.append(_render_comment(f"{report.name} was not checked: {report.results[0].message}"))
    body = "\n\n".join(tests)
    places = {name: place for name, place in (("library", job.source), ("references", job.reference)) if place}
    imports = []
    if any(map(names_a_file, places.values())):
        imports += ["import runpy", "import sys", "from pathlib import Path", "from types import SimpleNamespace", ""]
    if "np." in body:
        imports.append("import numpy as np")
    imports += sorted({f"import {name}" for name in re.findall(r"\bscipy\.\w+", body)})
    imports += ["import jaxlaws as jl", "", "jl.arrange_devices()", ""]
    imports += [_render_import(name, place, path) for name, place in places.items()]
    head = '"""Laws for each function. The domains were assumed by `jaxlaws scan`: read them, and make them yours."""'
    return "\n\n".join(filter(None, [head, "\n".join(imports), body, "\n".join(left_out)])) + "\n"


def _render_import(name: str, place: str, tests: Path) -> str:
    if not names_a_file(place):
        return f"import {place} as {name}  # noqa: E402"
    file = Path(place).resolve()
    folder = f"Path(__file__).parent / {Path(os.path.relpath(file.parent, tests.resolve().parent)).as_posix()!r}"
    beside = f"sys.path.append(str(folder := {folder}))"
    return f"{beside}\n{name} = SimpleNamespace(**runpy.run_path(str(folder / {file.name!r})))"


def _render_test(report: Report, arguments: Sequence[str]) -> str:
    broken = filter(breaks, report.results)
    notes = [_render_comment(f"{each.law} fails: {each.reason or each.message}") for each in broken]
    name = re.findall(r"library\.([\w.]+)", arguments[0])[0]
    start = f"test_{name.replace('.', '_')} = jl.conforms("
    line = f"{start}{', '.join(arguments)})"
    lines = [line] if len(line) <= WIDTH else [start, *(f"    {x}," for x in arguments), ")"]
    return "\n".join([*notes, *lines])


def _render_comment(text: str) -> str:
    return "# " + printable(shorten(" ".join(text.split()), WIDTH))
