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
from ._grading.jobs import Choices, Limits
from ._grading.supervisor import supervising
from ._setup import PROFILES
from ._views import terminal
from ._views.text import printable

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
Profile = StrEnum("Profile", list(PROFILES))  # type: ignore[misc]

Json = Annotated[Path | None, typer.Option("--json", metavar="F", help="Write the report as JSON.")]
Seed = Annotated[int, typer.Option("--hypothesis-seed", "--seed", help="Another seed tries other inputs.")]
Effort = Annotated[Profile, typer.Option("--hypothesis-profile", "--profile", help="How many examples to try.")]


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
        _storage.write(json, _storage.as_json(_storage.Stored(_storage.environment(seed=seed), tuple(reports))))
    terminal.print_grades(reports)
    raise typer.Exit(not all(reports))


def main() -> None:
    try:
        app(prog_name="jaxlaws")
    except UsageError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
