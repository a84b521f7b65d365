"""The test module that `jaxlaws scan --write-tests` writes."""

import os
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from .._environment import names_a_file
from .._errors import printable, shorten
from .._reports.report import Report, breaks
from .jobs import Assumed, Scan, WrittenTest

WIDTH = 100


def render_tests(job: Scan, path: Path, reports: Sequence[Report], assumed: Mapping[str, Assumed | None]) -> str:
    """`assumed` is by the name of each report."""
    tests: list[str] = []
    written: list[WrittenTest] = []
    left_out = []
    for report in reports:
        if report.domain and (own := assumed.get(report.name)) and own.tests:
            tests.append(_render_tests_of(report, own))
            written += own.tests
        elif report.domain:
            left_out.append(
                _render_comment(f"{report.name} has no test, since its arguments cannot be written as source.")
            )
        else:
            left_out.append(_render_comment(f"{report.name} was not checked: {report.results[0].message}"))
    helpers = dict.fromkeys(helper for test in written for helper in test.helpers)
    body = "\n\n".join([*helpers, *tests])
    places = {name: place for name, place in (("library", job.source), ("references", job.reference)) if place}
    imports = []
    folders = dict.fromkeys(folder for test in written for folder in test.folders)
    if folders or any(map(names_a_file, places.values())):
        imports += ["import runpy", "import sys", "from pathlib import Path", "from types import SimpleNamespace", ""]
    if "np." in body:
        imports.append("import numpy as np")
    imports += sorted({f"import {name}" for name in re.findall(r"\bscipy\.\w+", body)})
    imports += ["import jaxlaws as jl", "", "jl.arrange_devices()", ""]
    imports += [f"sys.path.append(str({_render_folder(Path(folder), path)}))" for folder in folders]
    imports += sorted({f"{line}  # noqa: E402" for test in written for line in test.imports if line not in imports})
    imports += [render_import(name, place, path) for name, place in places.items()]
    head = '"""Laws for each function. The domains were assumed by `jaxlaws scan`: read them, and make them yours."""'
    return "\n\n".join(filter(None, [head, "\n".join(imports), body, "\n".join(left_out)])) + "\n"


def render_import(name: str, place: str, tests: Path) -> str:
    if not names_a_file(place):
        return f"import {place} as {name}  # noqa: E402"
    file = Path(place).resolve()
    beside = f"sys.path.append(str(folder := {_render_folder(file.parent, tests)}))"
    return f"{beside}\n{name} = SimpleNamespace(**runpy.run_path(str(folder / {file.name!r})))"


def _render_folder(folder: Path, tests: Path) -> str:
    return f"Path(__file__).parent / {Path(os.path.relpath(folder, tests.resolve().parent)).as_posix()!r}"


def _render_tests_of(report: Report, assumed: Assumed) -> str:
    broken = filter(breaks, report.results)
    notes = [_render_comment(f"{each.law} fails: {each.reason or each.message}") for each in broken]
    name = f"test_{assumed.subject.replace('.', '_')}"
    tests = [_render_test(f"{name}_{i}" if i > 1 else name, test) for i, test in enumerate(assumed.tests, 1)]
    return "\n".join([*notes, "\n\n".join(tests)])


def _render_test(name: str, test: WrittenTest) -> str:
    """One with definitions is made in a function, so that their names are its own."""
    start = "return jl.conforms(" if test.definitions else f"{name} = jl.conforms("
    line = f"{start}{', '.join(test.arguments)})"
    text = line if len(line) <= WIDTH else "\n".join([start, *(f"    {x}," for x in test.arguments), ")"])
    if not test.definitions:
        return text
    body = textwrap.indent("\n\n".join([*test.definitions, text]), "    ")
    return f"def make_{name}():\n{body}\n\n\n{name} = make_{name}()"


def _render_comment(text: str) -> str:
    return "# " + printable(shorten(" ".join(text.split()), WIDTH))
