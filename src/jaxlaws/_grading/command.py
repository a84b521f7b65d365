"""Grades many files side by side, and writes every output."""

import fnmatch
import tempfile
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._caches import prune
from .._environment import stopping_gently
from .._errors import UsageError, attempt, require_known
from .._reports.files import check_writable, keep_aside, write
from .._reports.marks import score_report
from .._reports.outputs import Outputs
from .._reports.report import Report, Result, Status, is_ungraded
from .._reports.storage import Stored
from .._reports.views import terminal
from .._workers.jobs import Planned, RunOptions
from .._workers.outcome import Outcome
from .._workers.supervisor import Supervisor, supervising
from . import gradebooks, handouts
from .files import Found, find_submissions, nothing_in
from .jobs import WORKER, Grade, ListExercises
from .journal import Journal
from .models.command import draft_suite, save_suite
from .rows import helpers_among, relabel, row_of_sample, row_without_samples, rows_by_file, rows_of_student
from .samples import Sample, holds_samples, pass_at, read_samples
from .students import Student, as_one, by_canvas, by_folder


@dataclass(frozen=True)
class GradeRequest:
    """What to grade, and where the marks go."""

    paths: Sequence[Path]
    required: Sequence[str]
    jobs: int
    fork: bool
    outputs: Outputs
    csv: Path | None = None
    feedback: Path | None = None
    gradescope: Path | None = None
    by: str = "file"
    ks: Sequence[int] = ()
    resume: bool = False
    tests: Path | None = None  # where to save the suite of a model solution
    canvas: Path | None = None
    moodle: Path | None = None
    assignment: str = ""


@dataclass
class Graded:
    """`pass_at_k` has a chance, or why it is not known. `kept` are the earlier outputs that an unfinished run saved."""

    reports: list[Report]
    passed_over: dict[str, str]
    pass_at_k: dict[int, float | str] = field(default_factory=dict)
    kept: list[Path] = field(default_factory=list)
    is_interrupted: bool = False


def run_grade(request: GradeRequest, options: RunOptions) -> Graded:
    """No signal but a kill can come between grading and writing."""
    interrupted = threading.Event()
    _check_model(request, options)
    with tempfile.TemporaryDirectory(prefix="jaxlaws-", ignore_cleanup_errors=True) as scratch:
        found = find_submissions(request.paths, Path(scratch).resolve())
        students = _find_students(request, found)
        files = [
            request.outputs.json,
            request.outputs.html,
            request.csv,
            request.gradescope,
            request.canvas,
            request.moodle,
        ]
        inputs = [*request.paths, *(file.path for file in found.files), *filter(None, [options.model])]
        if request.tests:
            attempt(lambda: request.tests.parent.mkdir(exist_ok=True))  # type: ignore[union-attr]
        check_writable([*files, request.tests], inputs=inputs, folder=request.feedback)
        with stopping_gently(interrupted.set):
            with supervising(options, interrupted, fork=request.fork, preload=[WORKER]) as supervisor:
                if options.model:
                    supervisor = _with_model(options.model, request.tests, supervisor)
                graded = _grade_all(request, found, students, supervisor)
            if any(map(is_ungraded, graded.reports)):
                graded.kept = keep_aside(files)
            _write_outputs(request, graded, supervisor)
    return replace(graded, is_interrupted=interrupted.is_set())


def _check_model(request: GradeRequest, options: RunOptions) -> None:
    if options.model and options.suite:
        raise UsageError("--model makes a suite of its own. Leave out --suite.")
    if options.model and options.model.suffix != ".py":
        raise UsageError(f"--model {options.model} is no .py file.")
    if request.tests and not options.model:
        raise UsageError("--write-tests saves the suite of a model solution. Name one with --model.")
    if request.tests and not fnmatch.fnmatch(request.tests.name, "test_*.py"):
        raise UsageError(f"--suite would not find {request.tests}. Name it test_*.py, as in course/test_exercises.py.")
    if request.tests and request.tests.exists():
        raise UsageError(f"{request.tests} is there already, and may hold your own changes. Name another file.")


def _with_model(model: Path, tests: Path | None, supervisor: Supervisor) -> Supervisor:
    """Says what was assumed, before anyone is graded."""
    folder = Path(tempfile.mkdtemp(dir=supervisor.scratch)).resolve()
    drafted = draft_suite(model, folder, supervisor)
    terminal.say(f"{drafted.summary}\n")
    if tests:
        save_suite(drafted, model, tests)
    return replace(supervisor, options=replace(supervisor.options, suite=folder))


def _find_students(request: GradeRequest, found: Found) -> list[Student] | None:
    """None where each file stands for itself."""
    has_samples = any(map(holds_samples, found.files))
    if request.ks and not has_samples:
        raise UsageError("--k needs a .jsonl or .json file of samples.")
    if sum([has_samples, request.by != "file", bool(request.gradescope)]) > 1:
        raise UsageError("Samples, --by and --gradescope, which takes one student's files, do not go together.")
    if request.gradescope and not (request.canvas or request.moodle):
        return as_one(found, str(request.paths[0]))
    students = {"folder": by_folder, "canvas": by_canvas}[request.by](found) if request.by != "file" else None
    if request.canvas:
        gradebooks.require_ids(students if request.by == "canvas" else None, "Canvas", "canvas")
    if request.moodle:
        gradebooks.require_ids(students if request.by == "folder" else None, "Moodle", "folder")
    if not (found.files if students is None else students):
        raise nothing_in(request.paths, found)
    return students


def _grade_all(
    request: GradeRequest, found: Found, students: Sequence[Student] | None, supervisor: Supervisor
) -> Graded:
    has_notebooks = any(file.path.suffix.lower() == ".ipynb" for file in found.files)
    suite = supervisor.survey(ListExercises("JAX or the suite", has_notebooks))
    required, scratch = _check_required(request.required, suite, supervisor.options), found.unpacker.scratch
    of_a_model = list(filter(holds_samples, found.files))
    samples = read_samples(of_a_model, suite.laws, scratch, supervisor.options.limits.file_size)
    files = [file for each in students for file in each.files] if students else found.files
    files = [file for file in files if not holds_samples(file)]
    if not (files or samples or students):
        raise UsageError(f"{found.files[0].label} holds no sample.")
    of_files = {file: Grade(file.label, file.path) for file in files}
    of_samples = {each.path: Grade("sample.py", each.path, each.task) for each in samples if each.path}
    outcomes = _run_jobs([*of_files.values(), *of_samples.values()], request, supervisor, scratch)
    by_file = {file: outcomes[job] for file, job in of_files.items()}
    asked = required or suite.laws
    if students:
        reports = [row for one in students for row in rows_of_student(one, by_file, asked, suite.points)]
    else:
        reports = rows_by_file(by_file, required, suite.points)
        for file, why in found.unreadable.items():
            unread = Report(file.path.name, file.label, (Result("loads", Status.ERROR, message=why),))
            total = sum(sum(suite.points[name].values()) for name in asked)
            reports.append(score_report(unread, {"all": total} if total else {}))
    used, helpers = {report.source for report in reports}, helpers_among(by_file)
    unused = [file for file in files if file.label not in used]
    reasons = {x.label: "a helper of another file" if x in helpers else "no mark rests on it" for x in unused}
    sampled = [row_of_sample(x, outcomes[of_samples[x.path]] if x.path else None, suite.points) for x in samples]
    chances = {k: _pass_at(k, samples, sampled, required) for k in request.ks}
    unsampled = [name for name in required if samples and all(each.task != name for each in samples)]
    missing = [row_without_samples(of_a_model[0].label, name, suite.points[name]) for name in unsampled]
    return Graded(reports + sampled + missing, found.passed_over | reasons, chances)


def _pass_at(k: int, samples: Sequence[Sample], reports: Sequence[Report], required: Collection[str]) -> float | str:
    """Or why it is not known. To leave out a sample without a verdict could raise it."""
    if nameless := [each.label for each in samples if each.task is None]:
        return f"{nameless[0]} names no task of the suite"
    if any(map(is_ungraded, reports)):
        return "some samples were not graded"
    chance = pass_at(k, [(report.name, report.ok) for report in reports], required)
    return f"it needs {k} samples of each task" if chance is None else chance


def _check_required(names: Collection[str], suite: Planned, options: RunOptions) -> Collection[str]:
    """Checks the names in the options against the suite, before any file is graded."""
    require_known("law", options.waived, {law for each in suite.laws.values() for law in each})
    require_known("exercise", set(names) - {"all"}, suite.laws)
    return list(suite.laws) if "all" in names else list(dict.fromkeys(names))


def _run_jobs(
    jobs: Sequence[Grade], request: GradeRequest, supervisor: Supervisor, scratch: Path
) -> dict[Grade, Outcome]:
    journal = Journal.of(supervisor.options, {job.path for job in jobs})
    outcomes = {job: earlier for job in jobs if request.resume and (earlier := journal.recall(job))}
    if request.resume:
        terminal.console(stderr=True).print(f"{len(outcomes)} of {len(jobs)} are unchanged, and are not graded again.")
    with terminal.progress(len(jobs) - len(outcomes), "grading") as advance:
        for job, outcome in supervisor.run_all([job for job in jobs if job not in outcomes], request.jobs):
            outcomes[job] = relabel(outcome, job) if job.path.is_relative_to(scratch) else outcome
            journal.keep(job, outcomes[job])
            if not supervisor.interrupted.is_set():
                advance(job.only or job.source)
    prune(journal.folder)
    return outcomes


def _write_outputs(request: GradeRequest, graded: Graded, supervisor: Supervisor) -> None:
    reports, suite = graded.reports, supervisor.options.suite
    pass_at_k = {str(k): value for k, value in graded.pass_at_k.items() if not isinstance(value, str)}
    environment = supervisor.environment(passed_over=graded.passed_over)
    request.outputs.save(Stored(environment, tuple(reports), pass_at_k))
    if request.csv:
        write(request.csv, handouts.gradebook(reports), "utf-8-sig")  # without the mark, Excel garbles names
    if request.canvas:
        write(request.canvas, gradebooks.for_canvas(reports, request.assignment or request.canvas.stem))
    if request.moodle:
        write(request.moodle, gradebooks.for_moodle(reports, suite))
    if request.gradescope and not any(map(is_ungraded, reports)):  # without the file, Gradescope gives no mark
        write(request.gradescope, handouts.gradescope(reports, suite))
    for path, own in handouts.feedback_files(reports, request.feedback).items() if request.feedback else ():
        if not (any(map(is_ungraded, own)) and path.exists()):  # one that was not graded keeps what it had
            write(path, handouts.feedback(own, suite))
