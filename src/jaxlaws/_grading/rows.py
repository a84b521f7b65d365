"""Makes the rows of a gradebook of what became of each file."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from .._reports.marks import Points, score_report
from .._reports.report import Report, Result, Status, ungraded
from .._workers.outcome import Outcome
from .files import File
from .jobs import Grade, imported_files
from .samples import Sample
from .students import Student

Outcomes = Mapping[File, Outcome]


def failed_row(source: str, name: str, law: str, message: str, output: str = "") -> Report:
    return Report(name, source, (Result(law, Status.FAILED, message=message),), output=output)


def _unfinished(source: str, name: str, outcome: Outcome) -> Report:
    return ungraded(name, source, outcome.error or "the run was interrupted")


def helpers_among(outcomes: Outcomes) -> set[File]:
    imported = {path.resolve() for outcome in outcomes.values() for path in imported_files(outcome)}
    return {file for file in outcomes if file.path.resolve() in imported or file.path.name == "__init__.py"}


def rows_by_file(outcomes: Outcomes, required: Collection[str], points: Mapping[str, Points]) -> list[Report]:
    """A row for each exercise in each file. One that stands for a whole file is out of all that was asked."""
    helpers = helpers_among(outcomes)
    rows = [each for file, outcome in outcomes.items() for each in _rows(file, outcome, required, file in helpers)]
    rows = rows or [each for file, outcome in outcomes.items() for each in _rows(file, outcome, required, False)]
    defined = [list(outcome.planned.laws) for outcome in outcomes.values() if outcome.planned]
    asked = required or {name for names in defined for name in names} or points
    has_one_each = not required and bool(defined) and all(len(names) == 1 for names in defined)
    totals = [sum(points[name].values()) for name in asked]
    whole = {"all": max(totals) if has_one_each else sum(totals)} if any(totals) else {}
    unloaded = {file.label for file, outcome in outcomes.items() if not outcome.planned}

    def worth(row: Report) -> Points:
        is_one_exercise = row.name in points and (has_one_each or row.source not in unloaded)
        return points[row.name] if is_one_exercise else whole

    return [score_report(each, worth(each)) for each in rows]


def _rows(file: File, outcome: Outcome, required: Collection[str], is_helper: bool) -> Iterator[Report]:
    yield from outcome.reports.values()
    if refused := outcome.refused:
        if outcome.planned:  # a second worker could not go on where the first was stopped
            left = [name for name in outcome.planned.laws if name not in outcome.reports]
            yield from (failed_row(file.label, name, "loads", refused.message, refused.output) for name in left)
        elif not is_helper:
            law = "defined" if refused.is_empty else "loads"
            yield failed_row(file.label, refused.name or file.path.name, law, refused.message, refused.output)
        return
    for name in outcome.planned.laws if outcome.planned else [file.path.name]:
        if name not in outcome.reports:
            yield _unfinished(file.label, name, outcome)
    for name, message in outcome.planned.lacks.items() if outcome.planned and not is_helper else ():
        if name in required:
            yield failed_row(file.label, name, "defined", message)


def rows_of_student(
    student: Student, outcomes: Outcomes, asked: Iterable[str], points: Mapping[str, Points]
) -> list[Report]:
    """A row for each exercise. Of two files that define it, the later counts, unless it is a helper or a stub."""
    own = {file: outcomes[file] for file in student.files}
    helpers = helpers_among(own)
    latest_first = sorted(own, key=lambda file: file not in helpers)[::-1]

    def answer(name: str) -> Report:
        for file in sorted(latest_first, key=lambda file: _is_stub(name, own[file])):
            outcome = own[file]
            if name in outcome.reports:
                return outcome.reports[name]
            if not outcome.is_complete:
                return _unfinished(file.label, name, outcome)
        for file in latest_first:
            if (refused := own[file].refused) and not refused.is_empty:
                return failed_row(file.label, name, "loads", refused.message, refused.output)
        if not own:
            sent = f"only {', '.join(student.others)}" if student.others else "nothing"
            message = f"no Python file or notebook was handed in: it holds {sent}"
            return failed_row(student.source, name, "loads", message)
        first = own[latest_first[0]]
        lack = first.planned.lacks[name] if first.planned else f"no file defines a function named {name}"
        return failed_row(latest_first[0].label, name, "defined", lack)

    rows = (score_report(answer(name), points[name]) for name in asked)
    return [replace(each, student=student.name, student_id=student.id) for each in rows]


def _is_stub(name: str, outcome: Outcome) -> bool:
    return bool(outcome.planned and name in outcome.planned.stubs)


def row_of_sample(sample: Sample, outcome: Outcome | None, points: Mapping[str, Points]) -> Report:
    name = sample.task or "a bad line"
    if outcome is None:
        found = failed_row(sample.label, name, "loads", sample.problem)
    else:
        file = File(sample.label, Path(name))
        found = replace(next(_rows(file, outcome, (), False)), name=name, source=sample.label)
    return score_report(found, points.get(name, {}))


def row_without_samples(source: str, name: str, points: Points) -> Report:
    return score_report(failed_row(source, name, "defined", f"there is no sample of {name}"), points)


def relabel(outcome: Outcome, job: Grade) -> Outcome:
    """With the place of an unpacked file as the user knows it, and not as the temporary one."""
    folder, label = f"{job.path.parent}{os.sep}", f"{Path(job.source).parent}{os.sep}"

    def rename(text: str) -> str:
        return text.replace(str(job.path), job.source).replace(folder, label)

    def result(one: Result) -> Result:
        location = one.location and rename(one.location)
        return replace(one, message=rename(one.message), reason=rename(one.reason), location=location, reproducer="")

    reports = {name: replace(each, results=tuple(map(result, each.results))) for name, each in outcome.reports.items()}
    refused = outcome.refused and replace(outcome.refused, message=rename(outcome.refused.message))
    return replace(outcome, reports=reports, refused=refused)
