"""The command line. It imports no JAX: workers do."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from . import _storage
from ._errors import UsageError
from ._grading.files import submissions
from ._grading.grading import grade_files
from ._grading.jobs import Check, Choices, Limits
from ._grading.supervisor import supervising
from ._setup import PROFILES
from ._views import terminal
from ._views.text import printable

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
Profile = StrEnum("Profile", list(PROFILES))  # type: ignore[misc]

Json = Annotated[Path | None, typer.Option("--json", metavar="F", help="Write the report as JSON.")]
Seed = Annotated[int, typer.Option("--hypothesis-seed", "--seed", help="Another seed tries other inputs.")]
Effort = Annotated[Profile, typer.Option("--hypothesis-profile", "--profile", help="How many examples to try.")]
Waived = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Waive this law, visibly (repeatable).")]


@app.callback()
def jaxlaws() -> None:
    """Property-based laws for JAX code. Exit status: 0 all ok, 1 something is not, 2 used wrongly."""


@app.command()
def grade(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files and folders.")],
    json: Json = None,
    seed: Seed = 0,
    profile: Effort = Profile("default"),  # noqa: B008
) -> None:
    """Grade solutions, each file in a process of its own."""
    files = submissions(paths)
    _storage.check_writable([json])
    with supervising(Choices(seed, str(profile), limits=Limits())) as supervisor:
        reports = grade_files(files, supervisor, (), os.cpu_count() or 1, lambda file: None)
    if json:
        _storage.save(json, _storage.Stored(_storage.environment(seed), tuple(reports)))
    terminal.print_grades(reports)
    raise typer.Exit(not all(reports))


@app.command()
def check(
    target: Annotated[str, typer.Argument(metavar="MODULE:NAME|FILE:NAME", help="A function, contract or adapter.")],
    arg: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="One per argument: 'float32[b n] -1..1', 'key', 'axis=static 0, 1'."),
    ] = None,
    reference: Annotated[str | None, typer.Option(metavar="MODULE:NAME", help="Gives the right answer.")] = None,
    skip_law: Waived = None,
    strict: Annotated[bool, typer.Option("--strict", help="A warning is not ok.")] = False,
    timeout: Annotated[float, typer.Option(min=0.001, metavar="S", help="Seconds for each law.")] = 60,
    json: Json = None,
    seed: Seed = 0,
    profile: Effort = Profile("default"),  # noqa: B008
) -> None:
    """Hold one function or array type to the laws."""
    _storage.check_writable([json])
    with supervising(Choices(seed, str(profile), None, tuple(skip_law or ()), Limits(timeout))) as supervisor:
        outcome = supervisor.run(Check(target, tuple(arg or ()), reference, strict))
    if outcome.refused:
        raise UsageError(outcome.refused.message)
    (report,) = outcome.reports.values()
    if json:
        _storage.save(json, _storage.Stored(_storage.environment(seed), (report,)))
    terminal.console().print(str(report), soft_wrap=True)
    raise typer.Exit(not report.ok)


def main() -> None:
    try:
        app(prog_name="jaxlaws")
    except UsageError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
