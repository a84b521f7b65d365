"""Grades many files side by side, and writes every output."""

import tempfile
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._caches import prune
from .._environment import stopping_gently
from .._errors import UsageError, require_known
from .._reports.files import check_writable, keep_aside, write
from .._reports.marks import marked
from .._reports.outputs import Outputs
from .._reports.report import Report, Result, Status, is_ungraded
from .._reports.storage import Stored
from .._reports.views import terminal
from .._workers.jobs import Planned, RunOptions
from .._workers.outcome import Outcome
from .._workers.supervisor import Supervisor, supervising
from . import handouts
from .files import Found, nothing_in, submissions
from .jobs import WORKER, Grade, ListExercises
from .journal import Journal
from .rows import helpers_among, relabelled, row_of_sample, rows_by_file, rows_of_student, rows_without_samples
from .samples import Sampled, holds_samples, pass_at, read_samples
from .students import Student, as_one, by_canvas, by_folder


@dataclass(frozen=True)
class Marking:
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


@dataclass
class Graded:
    """`pass_at_k` has a chance, or why it is not known. `kept` are the earlier outputs that an unfinished run saved."""

    reports: list[Report]
    passed_over: dict[str, str]
    pass_at_k: dict[int, float | str] = field(default_factory=dict)
    kept: list[Path] = field(default_factory=list)
    is_interrupted: bool = False


def run_grade(marking: Marking, options: RunOptions) -> Graded:
    """No signal but a kill can come between grading and writing."""
    interrupted = threading.Event()
    with tempfile.TemporaryDirectory(prefix="jaxlaws-", ignore_cleanup_errors=True) as scratch:
        found = submissions(marking.paths, Path(scratch).resolve())
        students = _students(marking, found)
        files = [marking.outputs.json, marking.outputs.html, marking.csv, marking.gradescope]
        check_writable(files, inputs=[*marking.paths, *(file.path for file in found.files)], folder=marking.feedback)
        with stopping_gently(interrupted.set):
            with supervising(options, interrupted, fork=marking.fork, preload=[WORKER]) as supervisor:
                graded = _graded(marking, found, students, supervisor)
            if any(map(is_ungraded, graded.reports)):
                graded.kept = keep_aside(files)
            _write(marking, graded, supervisor)
    return replace(graded, is_interrupted=interrupted.is_set())


def _students(marking: Marking, found: Found) -> list[Student] | None:
    """None where each file stands for itself."""
    has_samples = any(map(holds_samples, found.files))
    if marking.ks and not has_samples:
        raise UsageError("--k needs a .jsonl or .json file of samples.")
    if sum([has_samples, marking.by != "file", bool(marking.gradescope)]) > 1:
        raise UsageError("Samples, --by and --gradescope, which takes one student's files, do not go together.")
    if marking.gradescope:
        return as_one(found, str(marking.paths[0]))
    students = {"folder": by_folder, "canvas": by_canvas}[marking.by](found) if marking.by != "file" else None
    if not (found.files if students is None else students):
        raise nothing_in(marking.paths, found)
    return students


def _graded(marking: Marking, found: Found, students: Sequence[Student] | None, supervisor: Supervisor) -> Graded:
    has_notebooks = any(file.path.suffix.lower() == ".ipynb" for file in found.files)
    suite = supervisor.survey(ListExercises("JAX or the suite", has_notebooks))
    required, scratch = _required(marking.required, suite, supervisor.options), found.unpacker.scratch
    of_a_model = list(filter(holds_samples, found.files))
    samples = read_samples(of_a_model, suite.laws, scratch, supervisor.options.limits.file_size)
    files = (
        [file for each in students for file in each.files]
        if students
        else [x for x in found.files if not holds_samples(x)]
    )
    if not (files or samples or students):
        raise UsageError(f"{found.files[0].label} holds no sample.")
    of_files = {file: Grade(file.label, file.path) for file in files}
    of_samples = {each.path: Grade("sample.py", each.path, each.task) for each in samples if each.path}
    outcomes = _outcomes([*of_files.values(), *of_samples.values()], marking, supervisor, scratch)
    by_file = {file: outcomes[job] for file, job in of_files.items()}
    if students:
        reports = [
            each for one in students for each in rows_of_student(one, by_file, required or suite.laws, suite.points)
        ]
    else:
        reports = rows_by_file(by_file, required, suite.points)
        for file, why in found.unreadable.items():
            unread = Report(file.path.name, file.label, (Result("loads", Status.ERROR, message=why),))
            total = sum(sum(suite.points[name].values()) for name in required or suite.laws)
            reports.append(marked(unread, {"all": total} if total else {}))
    used = {report.source for report in reports}
    helpers = helpers_among(by_file)
    passed_over = found.passed_over | {
        x.label: "a helper of another file" if x in helpers else "no mark rests on it"
        for x in files
        if x.label not in used
    }
    sampled = [
        row_of_sample(each, outcomes[of_samples[each.path]] if each.path else None, suite.points) for each in samples
    ]
    chances = {k: _pass_at(k, samples, sampled, required) for k in marking.ks}
    missing = rows_without_samples(of_a_model[0].label, samples, required, suite.points) if samples else []
    return Graded(reports + sampled + missing, passed_over, chances)


def _pass_at(k: int, samples: Sequence[Sampled], reports: Sequence[Report], required: Collection[str]) -> float | str:
    """Or why it is not known. To leave out a sample without a verdict could raise it."""
    if nameless := [each.label for each in samples if each.task is None]:
        return f"{nameless[0]} names no task of the suite"
    if any(map(is_ungraded, reports)):
        return "some samples were not graded"
    chance = pass_at(k, [(report.name, report.ok) for report in reports], required)
    return f"it needs {k} samples of each task" if chance is None else chance


def _required(names: Collection[str], suite: Planned, options: RunOptions) -> Collection[str]:
    """Checks the names in the options against the suite, before any file is graded."""
    require_known("law", options.waived, {law for each in suite.laws.values() for law in each})
    require_known("exercise", set(names) - {"all"}, suite.laws)
    return list(suite.laws) if "all" in names else list(dict.fromkeys(names))


def _outcomes(jobs: Sequence[Grade], marking: Marking, supervisor: Supervisor, scratch: Path) -> dict[Grade, Outcome]:
    journal = Journal.of(supervisor.options, {job.path for job in jobs})
    outcomes = {job: earlier for job in jobs if marking.resume and (earlier := journal.recall(job))}
    if marking.resume:
        terminal.console(stderr=True).print(f"{len(outcomes)} of {len(jobs)} are unchanged, and are not graded again.")
    with terminal.progress(len(jobs) - len(outcomes), "grading") as advance:
        for job, outcome in supervisor.run_all([job for job in jobs if job not in outcomes], marking.jobs):
            is_unpacked = job.path.is_relative_to(scratch)
            outcomes[job] = (
                relabelled(outcome, job.path.parent, str(Path(job.source).parent)) if is_unpacked else outcome
            )
            journal.keep(outcomes[job])
            if not supervisor.interrupted.is_set():
                advance(job.only or job.source)
    prune(journal.folder)
    return outcomes


def _write(marking: Marking, graded: Graded, supervisor: Supervisor) -> None:
    reports, suite = graded.reports, supervisor.options.suite
    pass_at_k = {str(k): value for k, value in graded.pass_at_k.items() if not isinstance(value, str)}
    marking.outputs.save(Stored(supervisor.environment(passed_over=graded.passed_over), tuple(reports), pass_at_k))
    if marking.csv:
        write(marking.csv, handouts.gradebook(reports), "utf-8-sig")  # without the mark, Excel garbles names
    if marking.gradescope and not any(map(is_ungraded, reports)):  # without the file, Gradescope gives no mark
        write(marking.gradescope, handouts.gradescope(reports, suite))
    for path, own in handouts.feedback_files(reports, marking.feedback).items() if marking.feedback else ():
        if not (any(map(is_ungraded, own)) and path.exists()):  # one that was not graded keeps what it had
            write(path, handouts.feedback(own, suite))
