"""The commands and their options."""

import math
import os
import re
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .._caches import cache_folder
from .._commands.bisect import run_bisect
from .._commands.check import Check, run_check
from .._commands.reduce import run_reduce
from .._commands.report import run_report
from .._environment import PROFILES, RUN_VARIABLE
from .._errors import UsageError
from .._grading.audit.command import run_audit
from .._grading.command import GradeRequest, run_grade
from .._grading.views import print_grades
from .._reports.outputs import Outputs
from .._reports.report import is_ungraded
from .._reports.views import terminal
from .._reproducer.bisection.environments import Trial
from .._scan.command import ScanRequest, parse_share, run_scan
from .._scan.jobs import Scan
from .._scan.views import print_scan
from .._workers.jobs import KIB, MIB, Limits, RunOptions

NOT_GRADED, INTERRUPTED = 2, 130
GRADESCOPE_SECONDS = 540  # it ends an autograder after ten minutes, and then shows no result at all

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
Profile = StrEnum("Profile", list(PROFILES))  # type: ignore[misc]
DEFAULT_PROFILE = Profile("default")
By = StrEnum("By", ["file", "folder", "canvas"])
BY_FILE = By("file")

Json = Annotated[Path | None, Option("--json", metavar="F", help="Write the report as JSON.")]
Html = Annotated[Path | None, Option("--html", metavar="F", help="Write the report as one HTML page.")]
Seed = Annotated[int, Option("--hypothesis-seed", "--seed", help="Another seed tries other inputs.")]
Effort = Annotated[Profile, Option("--hypothesis-profile", "--profile", help="How many examples to try.")]
Waived = Annotated[list[str] | None, Option(metavar="NAME", help="Waive this law, visibly (repeatable).")]
Laws = Annotated[list[str] | None, Option("--laws", metavar="all|A,B", help="These laws in place of the usual.")]
Memory = Annotated[int, Option(min=1, metavar="MIB", help="Memory for each process and its children.")]
FileSize = Annotated[float, Option(min=0, metavar="MIB", help="Refuse larger files.")]
StoredReports = Annotated[list[Path], Argument(metavar="A.json B.json...", help="Stored reports.")]
ScriptFile = Annotated[Path, Argument(metavar="SCRIPT", exists=True, dir_okay=False, help="Such as a reproducer.")]
Suite = Annotated[Path | None, Option(metavar="DIR", exists=True, file_okay=False, help="Other exercises.")]
MODEL_HELP = "A model solution. Each of its public functions is an exercise."
TOTAL_TIMEOUT_HELP = f"Seconds in all; {GRADESCOPE_SECONDS} with --gradescope."
CALLS_FROM_HELP = "Tests or a script, whose calls are recorded and checked (repeatable)."
ARG_HELP = "One per argument: 'float32[b n] -1..1', 'key', 'axis=static 0, 1'."


def _split_names(given: list[str] | None) -> tuple[str, ...]:
    return tuple(name for text in given or () for name in text.replace(",", " ").split())


def _parse_ks(text: str) -> list[int]:
    if not all(re.fullmatch(r"[1-9]\d{0,8}", each) for each in _split_names([text])):
        raise UsageError(f"--k {text} is not a list of whole numbers from 1 up, such as 1,10.")
    return list(map(int, _split_names([text])))


@app.callback()
def jaxlaws() -> None:
    """Property-based laws for JAX code. Exit status: 0 all ok, 1 something is not, 2 used wrongly or not graded."""


@app.command()
def grade(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, notebooks, folders, zips and JSON samples.")],
    json: Json = None,
    html: Html = None,
    csv: Annotated[Path | None, Option(metavar="F", help="Write a row per submission and exercise.")] = None,
    feedback: Annotated[Path | None, Option(metavar="DIR", help="Write a text file per submission.")] = None,
    gradescope: Annotated[Path | None, Option(metavar="F", help="Write Gradescope's results for one student.")] = None,
    canvas: Annotated[Path | None, Option(metavar="F", help="Write a gradebook that Canvas imports.")] = None,
    assignment: Annotated[str, Option(metavar="NAME", help="Its column; by default the name of that file.")] = "",
    moodle: Annotated[Path | None, Option(metavar="F", help="Write a grading worksheet that Moodle imports.")] = None,
    by: Annotated[By, Option(help="One line a file, a folder (as from Moodle), or a student of Canvas.")] = BY_FILE,
    k: Annotated[str, Option("--k", metavar="1,10", help="Give pass@k of the samples.")] = "",
    resume: Annotated[bool, Option("--resume", help="Do not grade again what has not changed.")] = False,
    require: Annotated[list[str] | None, Option(metavar="NAME|all", help="Each file must define this.")] = None,
    skip_law: Waived = None,
    suite: Suite = None,
    model: Annotated[Path | None, Option(metavar="FILE", exists=True, dir_okay=False, help=MODEL_HELP)] = None,
    write_tests: Annotated[Path | None, Option(metavar="FILE", help="Save the model's suite, to edit.")] = None,
    jobs: Annotated[int, Option(min=1, help="Files at a time.")] = os.cpu_count() or 1,
    timeout: Annotated[float, Option(min=0.001, metavar="S", help="Seconds per exercise in a file.")] = Limits.seconds,
    total_timeout: Annotated[float | None, Option(min=1, metavar="S", help=TOTAL_TIMEOUT_HELP)] = None,
    max_memory: Memory = Limits.memory // MIB,
    max_output: Annotated[int, Option(min=0, metavar="KIB", help="Printed text to keep.")] = Limits.output // KIB,
    max_file_size: FileSize = Limits.file_size // MIB,
    seed: Seed = 0,
    profile: Effort = DEFAULT_PROFILE,
    fork: Annotated[bool, Option(help="On Linux, fork workers instead of importing JAX in each.")] = True,
    keep_paths: Annotated[bool, Option("--keep-paths", hidden=True)] = False,
) -> None:
    """Grade solutions, each file in a process of its own. They run with your rights: this is no sandbox."""
    total = total_timeout or (GRADESCOPE_SECONDS if gradescope else math.inf)
    limits = Limits(timeout, max_memory * MIB, max_output * KIB, int(max_file_size * MIB), total)
    options = RunOptions(seed, str(profile), suite and suite.resolve(), tuple(skip_law or ()), limits, model=model)
    outputs, ks = Outputs(json, html, keep_paths), _parse_ks(k)
    request = GradeRequest(paths, require or (), jobs, fork, outputs, csv, feedback, gradescope, str(by), ks, resume)
    request = replace(request, tests=write_tests, canvas=canvas, moodle=moodle, assignment=assignment)
    if RUN_VARIABLE in os.environ:  # a solution that grades itself would never end
        return
    graded = run_grade(request, options)
    print_grades(graded)
    if graded.is_interrupted:
        raise typer.Exit(INTERRUPTED)
    raise typer.Exit(NOT_GRADED if any(map(is_ungraded, graded.reports)) else not all(graded.reports))


@app.command()
def audit(
    model: Annotated[Path, Argument(metavar="FILE", exists=True, dir_okay=False, help="A model solution.")],
    suite: Suite = None,
    jobs: Annotated[int, Option(min=1, help="Variants at a time.")] = os.cpu_count() or 1,
    timeout: Annotated[float, Option(min=0.001, metavar="S", help="Seconds for each variant.")] = Limits.seconds,
    seed: Seed = 0,
) -> None:
    """Grade wrong variants of a model solution, and show each that gets full marks."""
    options = RunOptions(seed, suite=suite and suite.resolve(), limits=Limits(timeout))
    raise typer.Exit(not run_audit(model, options, jobs))


@app.command()
def check(
    target: Annotated[str, Argument(metavar="MODULE:NAME|FILE:NAME", help="A function, contract or adapter.")],
    arg: Annotated[list[str] | None, Option(metavar="TEXT", help=ARG_HELP)] = None,
    reference: Annotated[str | None, Option(metavar="MODULE:NAME", help="Gives the right answer.")] = None,
    json: Json = None,
    html: Html = None,
    skip_law: Waived = None,
    laws: Laws = None,
    strict: Annotated[bool, Option("--strict", help="A warning is not ok.")] = False,
    timeout: Annotated[float, Option(min=0.001, metavar="S", help="Seconds for each law.")] = 60,
    max_memory: Memory = Limits.memory // MIB,
    seed: Seed = 0,
    profile: Effort = DEFAULT_PROFILE,
) -> None:
    """Hold one function or array type to the laws."""
    options = RunOptions(seed, str(profile), None, tuple(skip_law or ()), Limits(timeout, max_memory * MIB))
    job = Check(target, tuple(arg or ()), reference, strict, _split_names(laws))
    found = run_check(job, options, Outputs(json, html))
    terminal.console().print("\n\n".join(map(str, found)), soft_wrap=True)
    raise typer.Exit(not all(found))


@app.command()
def scan(
    target: Annotated[str, Argument(metavar="MODULE|FILE", help="Whose public functions and methods to check.")],
    calls_from: Annotated[list[str] | None, Option(metavar="PATH", help=CALLS_FROM_HELP)] = None,
    reference: Annotated[str | None, Option(metavar="MODULE|FILE", help="Has references of the same names.")] = None,
    like: Annotated[str | None, Option(metavar="MODULE", help="Hold it to the catalogue of, say, jax.numpy.")] = None,
    only: Annotated[list[str] | None, Option(metavar="PATTERN", help="These functions, such as 'log*'.")] = None,
    share: Annotated[str, Option(metavar="I/N", help="One of N shares, for `report` to merge.")] = "1/1",
    baseline: Annotated[Path | None, Option(metavar="OLD.json", help="Only new failures count.")] = None,
    write_tests: Annotated[Path | None, Option(metavar="FILE", help="Write a test module with these domains.")] = None,
    json: Json = None,
    html: Html = None,
    laws: Laws = None,
    skip_law: Waived = None,
    jobs: Annotated[int, Option(min=1, help="Functions at a time.")] = os.cpu_count() or 1,
    timeout: Annotated[float, Option(min=0.001, metavar="S", help="Seconds for each law or test.")] = 120,
    max_memory: Memory = Limits.memory // MIB,
    seed: Seed = 0,
    profile: Effort = DEFAULT_PROFILE,
    cache: Annotated[bool, Option(help="Keep results and compiled programs for the next scan.")] = True,
) -> None:
    """Check every public function and method of a module. It calls them, with your rights."""
    limits = Limits(timeout, max_memory * MIB)
    folder = cache_folder() if cache else None
    options = RunOptions(seed, str(profile), None, tuple(skip_law or ()), limits, folder)
    job = Scan(target, reference, like, _split_names(laws), tuple(dict.fromkeys(calls_from or ())))
    request = ScanRequest(job, only or (), parse_share(share), jobs, Outputs(json, html), baseline, write_tests)
    scanned = run_scan(request, options)
    if scanned.recording:
        terminal.say(f"{scanned.recording}\n")
    print_scan(scanned.reports, scanned.changes, scanned.kept, scanned.cached)
    raise typer.Exit(INTERRUPTED if scanned.is_interrupted else not scanned.is_ok)


@app.command()
def reduce(
    script: ScriptFile,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the smaller script.")],
    timeout: Annotated[float, Option(min=0.001, metavar="S", help="Seconds for each check.")] = 300,
    max_memory: Memory = Limits.memory // MIB,
) -> None:
    """Cut the first failing check of a script down to a few lines that need only JAX and NumPy."""
    terminal.say(run_reduce(script, out, RunOptions(limits=Limits(timeout, max_memory * MIB))))


@app.command()
def bisect(
    script: ScriptFile,
    package: Annotated[str, Option(metavar="NAME", help="Whose releases to try.")] = "jax",
    between: Annotated[tuple[str, str] | None, Option(metavar="OLD NEW", help="Only these and those between.")] = None,
    others: Annotated[list[str] | None, Option("--with", metavar="REQUIREMENT", help="Install this too.")] = None,
    timeout: Annotated[float, Option(min=0.001, metavar="S", help="Seconds for each run of the script.")] = 300,
) -> None:
    """Find the first release on which a script fails, or is mended. It installs and runs them, with your rights."""
    raise typer.Exit(not run_bisect(Trial(script, package, others or (), timeout), between))


@app.command()
def report(files: StoredReports, html: Html = None, json: Json = None) -> None:
    """Set runs side by side, by JAX release and backend, or merge the shares of a scan."""
    raise typer.Exit(not run_report(files, Outputs(json, html)))
