"""Makes the rows of a gradebook of what became of each file."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import cast

from .._reports.marks import Points, marked
from .._reports.report import Report, Result, Status, ungraded
from .._workers.outcome import Outcome
from .files import File
from .jobs import Grade, imported_files
from .samples import Sampled
from .students import Student

Outcomes = Mapping[File, Outcome]


def row(source: str, name: str, law: str, message: str, output: str = "") -> Report:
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
    return [
        marked(
            each, points[each.name] if each.name in points and (has_one_each or each.source not in unloaded) else whole
        )
        for each in rows
    ]


def _rows(file: File, outcome: Outcome, required: Collection[str], is_helper: bool) -> Iterator[Report]:
    yield from outcome.reports.values()
    if refused := outcome.refused:
        if outcome.planned:  # a second worker could not go on where the first was stopped
            left = [name for name in outcome.planned.laws if name not in outcome.reports]
            yield from (row(file.label, name, "loads", refused.message, refused.output) for name in left)
        elif not is_helper:
            law = "defined" if refused.is_empty else "loads"
            yield row(file.label, refused.name or file.path.name, law, refused.message, refused.output)
        return
    for name in outcome.planned.laws if outcome.planned else [file.path.name]:
        if name not in outcome.reports:
            yield _unfinished(file.label, name, outcome)
    for name, message in outcome.planned.lacks.items() if outcome.planned and not is_helper else ():
        if name in required:
            yield row(file.label, name, "defined", message)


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
        broken = next(((file, why) for file in latest_first if (why := own[file].refused) and not why.is_empty), None)
        if broken:
            return row(broken[0].label, name, "loads", broken[1].message, broken[1].output)
        if not own:
            sent = f"only {', '.join(student.others)}" if student.others else "nothing"
            return row(student.source, name, "loads", f"no Python file or notebook was handed in: it holds {sent}")
        first = own[latest_first[0]]
        lack = first.planned.lacks[name] if first.planned else f"no file defines a function named {name}"
        return row(latest_first[0].label, name, "defined", lack)

    return [replace(marked(answer(name), points[name]), student=student.name, student_id=student.id) for name in asked]


def _is_stub(name: str, outcome: Outcome) -> bool:
    return bool(outcome.planned and name in outcome.planned.stubs)


def row_of_sample(sample: Sampled, outcome: Outcome | None, points: Mapping[str, Points]) -> Report:
    name = sample.task or "a bad line"
    if outcome is None:
        found = row(sample.label, name, "loads", sample.problem)
    else:
        file = File(sample.label, Path(name))
        found = replace(next(_rows(file, outcome, (), False)), name=name, source=sample.label)
    return marked(found, points.get(name, {}))


def rows_without_samples(
    source: str, samples: Iterable[Sampled], required: Iterable[str], points: Mapping[str, Points]
) -> list[Report]:
    sampled = {each.task for each in samples}
    missing = [name for name in required if name not in sampled]
    return [marked(row(source, name, "defined", f"there is no sample of {name}"), points[name]) for name in missing]


def relabelled(outcome: Outcome, folder: Path, label: str) -> Outcome:
    """With the place of an unpacked file as the user knows it, and not as the temporary one."""

    def renamed(text: str) -> str:
        job = cast(Grade, outcome.job)
        return text.replace(str(job.path), job.source).replace(f"{folder}{os.sep}", f"{label}{os.sep}")

    def result(one: Result) -> Result:
        return replace(
            one,
            message=renamed(one.message),
            reason=renamed(one.reason),
            location=one.location and renamed(one.location),
            reproducer="",
        )

    reports = {name: replace(each, results=tuple(map(result, each.results))) for name, each in outcome.reports.items()}
    refused = outcome.refused and replace(outcome.refused, message=renamed(outcome.refused.message))
    return replace(outcome, reports=reports, refused=refused)
