"""The commands and their options."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .._commands.checking import Outputs, run_check, run_report
from .._commands.grading import Marking, run_grade
from .._environment import PROFILES, RUN_VARIABLE
from .._reports.views import terminal
from .._workers.jobs import KIB, MIB, Check, Choices, Limits

INTERRUPTED = 130

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
Profile = StrEnum("Profile", list(PROFILES))  # type: ignore[misc]
USUAL = Profile("default")

Json = Annotated[Path | None, Option("--json", metavar="F", help="Write the report as JSON.")]
Html = Annotated[Path | None, Option("--html", metavar="F", help="Write the report as one HTML page.")]
Seed = Annotated[int, Option("--hypothesis-seed", "--seed", help="Another seed tries other inputs.")]
Effort = Annotated[Profile, Option("--hypothesis-profile", "--profile", help="How many examples to try.")]
Waived = Annotated[list[str] | None, Option(metavar="NAME", help="Waive this law, visibly (repeatable).")]
Laws = Annotated[list[str] | None, Option("--laws", metavar="all|A,B", help="These laws in place of the usual.")]
Memory = Annotated[int, Option(min=1, metavar="MIB", help="Memory for each process and its children.")]


def _names(given: list[str] | None) -> tuple[str, ...]:
    return tuple(name for text in given or () for name in text.replace(",", " ").split())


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
    limits = Limits(timeout, max_memory * MIB, max_output * KIB, int(max_file_size * MIB))
    choices = Choices(seed, str(profile), suite and suite.resolve(), tuple(skip_law or ()), limits)
    marking = Marking(paths, require or (), jobs, fork, Outputs(json, html), csv, feedback)
    if RUN_VARIABLE in os.environ:  # a solution that grades itself would never end
        return
    graded = run_grade(marking, choices)
    terminal.print_grades(graded.reports, graded.passed_over, graded.kept)
    raise typer.Exit(INTERRUPTED if graded.is_interrupted else not all(graded.reports))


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
    laws: Laws = None,
    strict: Annotated[bool, Option("--strict", help="A warning is not ok.")] = False,
    timeout: Annotated[float, Option(min=0.001, metavar="S", help="Seconds for each law.")] = 60,
    max_memory: Memory = Limits.memory // MIB,
    seed: Seed = 0,
    profile: Effort = USUAL,
) -> None:
    """Hold one function or array type to the laws."""
    choices = Choices(seed, str(profile), None, tuple(skip_law or ()), Limits(timeout, max_memory * MIB))
    found = run_check(Check(target, tuple(arg or ()), reference, strict, _names(laws)), choices, Outputs(json, html))
    terminal.console().print("\n\n".join(map(str, found)), soft_wrap=True)
    raise typer.Exit(not all(found))


@app.command()
def report(
    files: Annotated[list[Path], Argument(metavar="A.json B.json...", help="Stored reports.")], html: Html = None
) -> None:
    """Merge runs into a grid of law by JAX release and backend. What differs comes first."""
    grids, is_sound = run_report(files, html)
    terminal.print_grids(grids)
    raise typer.Exit(not is_sound)
