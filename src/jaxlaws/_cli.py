"""The command line. It imports no JAX: workers do."""

import os
import signal
import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from . import _storage
from ._errors import UsageError
from ._grading.files import submissions
from ._grading.grading import grade_files
from ._grading.jobs import KIB, MIB, Check, Choices, Limits
from ._grading.supervisor import supervising
from ._report import Report, breaks
from ._setup import PROFILES
from ._views import handouts, page, terminal
from ._views.grid import by_release
from ._views.text import printable

INTERRUPTED = 130

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
Profile = StrEnum("Profile", list(PROFILES))  # type: ignore[misc]
USUAL = Profile("default")

Json = Annotated[Path | None, Option("--json", metavar="F", help="Write the report as JSON.")]
Html = Annotated[Path | None, Option("--html", metavar="F", help="Write the report as one HTML page.")]
Seed = Annotated[int, Option("--hypothesis-seed", "--seed", help="Another seed tries other inputs.")]
Effort = Annotated[Profile, Option("--hypothesis-profile", "--profile", help="How many examples to try.")]
Waived = Annotated[list[str] | None, Option(metavar="NAME", help="Waive this law, visibly (repeatable).")]
Memory = Annotated[int, Option(min=1, metavar="MIB", help="Memory for each process and its children.")]


@app.callback()
def jaxlaws() -> None:
    """Property-based laws for JAX code. Exit status: 0 all ok, 1 something is not, 2 used wrongly."""


@app.command()
def grade(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, notebooks and folders.")],
    json: Json = None,
    html: Html = None,
    csv: Annotated[Path | None, Option(metavar="F", help="Write a row per submission and exercise.")] = None,
    feedback: Annotated[Path | None, Option(metavar="DIR", help="Write a text file per submission.")] = None,
    require: Annotated[list[str] | None, Option(metavar="NAME|all", help="Each file must define this.")] = None,
    skip_law: Waived = None,
    suite: Annotated[Path | None, Option(metavar="DIR", exists=True, file_okay=False, help="Other exercises.")] = None,
    jobs: Annotated[int, Option(min=1, help="Files at a time.")] = os.cpu_count() or 1,
    timeout: Annotated[float, Option(min=0.001, metavar="S", help="Seconds per exercise in a file.")] = Limits.seconds,
    max_memory: Memory = Limits.memory // MIB,
    max_output: Annotated[int, Option(min=0, metavar="KIB", help="Printed text to keep.")] = Limits.output // KIB,
    max_file_size: Annotated[float, Option(min=0, metavar="MIB", help="Refuse larger files.")] = Limits.file_size
    // MIB,
    seed: Seed = 0,
    profile: Effort = USUAL,
    fork: Annotated[bool, Option(help="On Linux, fork workers instead of importing JAX in each.")] = True,
) -> None:
    """Grade solutions, each file in a process of its own. They run with your rights: this is no sandbox."""
    files = submissions(paths)
    notes = handouts.feedback_paths(files, feedback) if feedback else {}
    _storage.check_writable([json, html, csv], inputs=files, folder=feedback)
    limits = Limits(timeout, max_memory * MIB, max_output * KIB, int(max_file_size * MIB))
    choices = Choices(seed, str(profile), suite and suite.resolve(), tuple(skip_law or ()), limits)
    with supervising(choices, fork=fork) as supervisor, terminal.progress(len(files)) as advance:
        reports = grade_files(files, supervisor, require or (), jobs, advance)
    _save(reports, seed, json, html)
    if csv:
        _storage.write(csv, handouts.gradebook(reports), "utf-8-sig")  # without the mark, Excel garbles names
    for source, path in notes.items():
        if own := [report for report in reports if report.source == source]:
            _storage.write(path, handouts.feedback(own))
    terminal.print_grades(reports)
    raise typer.Exit(INTERRUPTED if supervisor.interrupted.is_set() else not all(reports))


@app.command()
def check(
    target: Annotated[str, Argument(metavar="MODULE:NAME|FILE:NAME", help="A function, contract or adapter.")],
    arg: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="One per argument: 'float32[b n] -1..1', 'key', 'axis=static 0, 1'."),
    ] = None,
    reference: Annotated[str | None, Option(metavar="MODULE:NAME", help="Gives the right answer.")] = None,
    json: Json = None,
    html: Html = None,
    skip_law: Waived = None,
    strict: Annotated[bool, Option("--strict", help="A warning is not ok.")] = False,
    timeout: Annotated[float, Option(min=0.001, metavar="S", help="Seconds for each law.")] = 60,
    max_memory: Memory = Limits.memory // MIB,
    seed: Seed = 0,
    profile: Effort = USUAL,
) -> None:
    """Hold one function or array type to the laws."""
    _storage.check_writable([json, html], inputs=[Path(target.rpartition(":")[0])])
    choices = Choices(seed, str(profile), None, tuple(skip_law or ()), Limits(timeout, max_memory * MIB))
    with supervising(choices) as supervisor:
        outcome = supervisor.run(Check(target, tuple(arg or ()), reference, strict))
    if outcome.refused:
        raise UsageError(outcome.refused.message)
    (found,) = outcome.reports.values()
    _save([found], seed, json, html)
    terminal.console().print(str(found), soft_wrap=True)
    raise typer.Exit(not found.ok)


@app.command()
def report(
    files: Annotated[list[Path], Argument(metavar="A.json B.json...", help="Stored reports.")], html: Html = None
) -> None:
    """Merge runs into a grid of law by JAX release. What differs comes first."""
    _storage.check_writable([html], inputs=files)
    runs = [(str(file), _storage.load(file)) for file in files]
    if html:
        _storage.write(html, page.of_runs(runs))
    terminal.print_grids(by_release(runs))
    is_broken = any(breaks(result, each.strict) for _, run in runs for each in run.reports for result in each.results)
    raise typer.Exit(is_broken or not all(any(run.reports) for _, run in runs))


def _save(reports: Sequence[Report], seed: int, json: Path | None, html: Path | None) -> None:
    if json:
        _storage.save(json, _storage.Stored(_storage.environment(seed), tuple(reports)))
    if html:
        _storage.write(html, page.of_reports(reports))


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="jaxlaws")
    except UsageError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
