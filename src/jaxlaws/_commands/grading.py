"""`jaxlaws grade`: grades many files side by side, and makes rows of what became of each."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from .._errors import UsageError, unknown
from .._reports.files import check_writable, write
from .._reports.report import Report, Result, Status
from .._reports.views import handouts, terminal
from .._workers.jobs import MIB, Choices, Grade, Refused, Survey
from .._workers.supervisor import Outcome, Supervisor, supervising
from .checking import Outputs
from .files import submissions


@dataclass(frozen=True)
class Marking:
    """What to grade, and where the marks go."""

    paths: Sequence[Path]
    required: Sequence[str]
    jobs: int
    fork: bool
    outputs: Outputs
    csv: Path | None
    feedback: Path | None


def run_grade(marking: Marking, choices: Choices) -> tuple[list[Report], bool]:
    """The reports, which are written by then, and whether the run was interrupted."""
    files, outputs = submissions(marking.paths), marking.outputs
    notes = handouts.feedback_paths(files, marking.feedback) if marking.feedback else {}
    check_writable([outputs.json, outputs.html, marking.csv], inputs=files, folder=marking.feedback)
    with supervising(choices, fork=marking.fork) as supervisor, terminal.progress(len(files)) as advance:
        reports = _grade_files(files, supervisor, marking.required, marking.jobs, advance)
    outputs.save(reports, choices.seed)
    if marking.csv:
        write(marking.csv, handouts.gradebook(reports), "utf-8-sig")  # without the mark, Excel garbles names
    for source, path in notes.items():
        if own := [report for report in reports if report.source == source]:
            write(path, handouts.feedback(own))
    return reports, supervisor.interrupted.is_set()


def _grade_files(
    files: Sequence[Path], supervisor: Supervisor, required: Collection[str], jobs: int, on_done: Callable[[Path], None]
) -> list[Report]:
    """A report for each exercise in each file. After Ctrl-C, a file that was not reached gets a row that says so."""
    required = _validated(supervisor, required)
    with ThreadPoolExecutor(jobs) as pool:
        futures = {pool.submit(_grade, file, supervisor): file for file in files}
        try:
            for future in as_completed(futures):
                on_done(futures[future])
        except KeyboardInterrupt:
            supervisor.interrupted.set()
    outcomes = {file: future.result() for future, file in futures.items()}
    imported = {Path(name).resolve() for outcome in outcomes.values() for name in outcome.imported}
    helpers = {file for file in files if file.resolve() in imported or file.name == "__init__.py"}
    reports = [row for file, outcome in outcomes.items() for row in _rows(file, outcome, required, file in helpers)]
    return reports or [row for file, outcome in outcomes.items() for row in _rows(file, outcome, required, False)]


def _validated(supervisor: Supervisor, required: Collection[str]) -> Collection[str]:
    """Check the suite, and the names in the options against it, before any file is graded."""
    survey = supervisor.run(Survey())
    if survey.refused or not survey.planned:
        raise UsageError(survey.refused.message if survey.refused else "The suite could not be read.")
    exercises = survey.planned.laws
    laws = {law for names in exercises.values() for law in names}
    for name in set(supervisor.choices.waived) - laws:
        raise unknown("law", name, laws)
    for name in set(required) - {"all", *exercises}:
        raise unknown("exercise", name, exercises)
    return list(exercises) if "all" in required else required


def _grade(file: Path, supervisor: Supervisor) -> Outcome:
    job, limit = Grade(str(file), file.absolute()), supervisor.choices.limits.file_size
    with contextlib.suppress(OSError):  # the worker says why a file cannot be read
        if file.stat().st_size > limit:
            return Outcome(job, refused=Refused(f"{file} is larger than {limit / MIB:g} MiB (--max-file-size)."))
    return supervisor.run(job)


def _rows(file: Path, outcome: Outcome, required: Collection[str], is_helper: bool) -> Iterator[Report]:
    def row(name: str, law: str, status: Status, message: str, output: str = "") -> Report:
        return Report(name, str(file), (Result(law, status, message=message),), output=output)

    yield from outcome.reports.values()
    if refused := outcome.refused:
        if not is_helper:
            law = "defined" if refused.is_empty else "loads"
            yield row(refused.name or file.name, law, Status.FAILED, refused.message, refused.output)
        return
    for name in outcome.planned.laws if outcome.planned else [file.name]:
        if name not in outcome.reports:
            yield row(name, "graded", Status.ERROR, "not graded: the run was interrupted")
    for name, message in outcome.planned.lacks.items() if outcome.planned and not is_helper else ():
        if name in required:
            yield row(name, "defined", Status.FAILED, message)
