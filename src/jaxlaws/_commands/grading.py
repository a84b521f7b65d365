"""`jaxlaws grade`: grades many files side by side, and makes rows of what became of each."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .._environment import stopping_gently
from .._errors import unknown
from .._reports.files import check_writable, keep_aside, write
from .._reports.report import Report, Result, Status
from .._reports.views import handouts, terminal
from .._workers.jobs import Choices, Grade, Survey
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


@dataclass(frozen=True)
class Graded:
    """`kept` are the earlier outputs that an interrupted run has moved aside."""

    reports: list[Report]
    passed_over: dict[str, str]
    kept: list[Path]
    is_interrupted: bool


def run_grade(marking: Marking, choices: Choices) -> Graded:
    """Grade, and write every output. No signal but a kill can come between the two."""
    found, outputs = submissions(marking.paths), marking.outputs
    notes = handouts.feedback_paths(found.files, marking.feedback) if marking.feedback else {}
    check_writable([outputs.json, outputs.html, marking.csv], inputs=found.files, folder=marking.feedback)
    interrupted = threading.Event()
    with stopping_gently(interrupted.set):
        with (
            supervising(choices, interrupted, fork=marking.fork) as supervisor,
            terminal.progress(len(found.files)) as advance,
        ):
            reports = _grade_files(found.files, supervisor, marking.required, marking.jobs, advance)
        graded = {report.source for report in reports}
        passed_over = found.passed_over | {
            str(x): "a helper of another file" for x in found.files if str(x) not in graded
        }
        reports += [_row(x, x.name, "loads", Status.ERROR, why) for x, why in found.unreadable.items()]
        is_cut_short = any(result.law == "graded" for report in reports for result in report.results)
        kept = [
            aside for path in (outputs.json, outputs.html, marking.csv) if is_cut_short and (aside := keep_aside(path))
        ]
        outputs.save(reports, supervisor, passed_over=passed_over)
        if marking.csv:
            write(marking.csv, handouts.gradebook(reports), "utf-8-sig")  # without the mark, Excel garbles names
        _write_feedback(reports, notes)
    return Graded(reports, passed_over, kept, interrupted.is_set())


def _write_feedback(reports: Sequence[Report], paths: Mapping[str, Path]) -> None:
    """A file that was not reached keeps the feedback that it had."""
    for source, path in paths.items():
        own = [report for report in reports if report.source == source]
        is_unreached = any(result.law == "graded" for report in own for result in report.results)
        if own and not (is_unreached and path.exists()):
            write(path, handouts.feedback(own))


def _grade_files(
    files: Sequence[Path], supervisor: Supervisor, required: Collection[str], jobs: int, on_done: Callable[[Path], None]
) -> list[Report]:
    """A report for each exercise in each file. After Ctrl-C, a file that was not reached gets a row that says so."""
    required = _validated(supervisor, required, files)
    outcomes = dict.fromkeys(files, Outcome(Survey()))
    for job, outcome in supervisor.run_all((Grade(str(file), file.absolute()) for file in files), jobs):
        outcomes[Path(job.source)] = outcome
        if not supervisor.interrupted.is_set():
            on_done(Path(job.source))
    imported = {Path(name).resolve() for outcome in outcomes.values() for name in outcome.imported}
    helpers = {file for file in files if file.resolve() in imported or file.name == "__init__.py"}
    reports = [row for file, outcome in outcomes.items() for row in _rows(file, outcome, required, file in helpers)]
    return reports or [row for file, outcome in outcomes.items() for row in _rows(file, outcome, required, False)]


def _validated(supervisor: Supervisor, required: Collection[str], files: Sequence[Path]) -> Collection[str]:
    """Check the suite, and the names in the options against it, before any file is graded."""
    exercises = supervisor.survey(Survey(any(file.suffix.lower() == ".ipynb" for file in files))).laws
    laws = {law for names in exercises.values() for law in names}
    for name in set(supervisor.choices.waived) - laws:
        raise unknown("law", name, laws)
    for name in set(required) - {"all", *exercises}:
        raise unknown("exercise", name, exercises)
    return list(exercises) if "all" in required else required


def _row(file: Path, name: str, law: str, status: Status, message: str, output: str = "") -> Report:
    return Report(name, str(file), (Result(law, status, message=message),), output=output)


def _rows(file: Path, outcome: Outcome, required: Collection[str], is_helper: bool) -> Iterator[Report]:
    row = partial(_row, file)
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
