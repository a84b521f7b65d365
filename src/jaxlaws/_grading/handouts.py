"""What a teacher takes away: a gradebook, a text for each submission, and Gradescope's results."""

import csv
import io
import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .._errors import printable, shorten
from .._reports.marks import by_student, score_report
from .._reports.report import Report, breaks, format_score, is_ungraded
from .file_names import portable_paths

COLUMNS = ("submission", "exercise", "ok", "laws_passed", "laws_total", "laws_failed", "reason")
LONGEST_REASON = 1000


def gradebook(reports: Sequence[Report]) -> str:
    """A line for each report, or for each student if they are known."""
    students = by_student(reports)
    scored = list(dict.fromkeys(report.name for report in reports if report.max_score is not None))
    has_ids = any(report.student_id for report in reports)
    headings = [*COLUMNS]
    if students:
        headings += ["student", *scored, "student_id"] if has_ids else ["student", *scored]
    rows: list[Sequence[object]] = [[*headings, "score", "max_score"] if scored else headings]
    for own in students.values() or [[report] for report in reports]:
        row = _summarise(own)
        if students:
            row += [own[0].student, *(_points([each])[0] for each in own if each.name in scored)]
            row += [own[0].student_id or ""] if has_ids else []
        rows.append([*row, *_points(own)] if scored else row)
    return render_csv(rows)


def render_csv(rows: Sequence[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_as_text(str(cell)) for cell in row] for row in rows)
    return text.getvalue()


def _points(own: Sequence[Report]) -> tuple[str, str]:
    """The score and its maximum. A score that is not known is an empty cell."""
    if all(each.max_score is None for each in own):
        return "", ""
    score, _, most = format_score(*own).partition(" of ")
    return "" if any(map(is_ungraded, own)) else score, most


def _summarise(own: Sequence[Report]) -> list[object]:
    """The cells of COLUMNS. A law that does not apply counts as passed, but not one that waits for another."""
    results = [(report, result) for report in own for result in report.results if result.waived_by != "--skip-law"]
    counted = [(report, result) for report, result in results if (result.law, result.status) != ("loads", "warned")]
    broken = [(f"{x.name}: " if len(own) > 1 else "", result) for x, result in counted if breaks(result, x.strict)]
    passed = len(counted) - len(broken) - sum(result.blocked_by is not None for _, result in counted)
    reasons = [f"{prefix}{result.reason or result.message}" for prefix, result in broken]
    reason = shorten(" ".join(reasons[0].split()), LONGEST_REASON) if reasons else ""
    laws = " ".join(f"{prefix.strip()}{result.law}" for prefix, result in broken)
    submission, exercises = own[0].student or own[0].source, " ".join(each.name for each in own)
    return [submission, exercises, "yes" if all(own) else "no", passed, len(counted), laws, reason]


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return printable(f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell)


def feedback_files(reports: Sequence[Report], folder: Path) -> dict[Path, list[Report]]:
    """A file for each student. Without those, the submissions' own layout, so that equal names stay apart."""
    files: dict[Sequence[str], list[Report]] = {(name,): own for name, own in by_student(reports).items()}
    if not files:
        whole = {report.source: Path(os.path.normpath(Path(report.source).absolute())).parts for report in reports}
        shared = len(os.path.commonprefix([parts[:-1] for parts in whole.values()]))  # noqa: RUF071
        for report in reports:
            files.setdefault(whole[report.source][shared:], []).append(report)
    return {folder / path: own for path, own in zip(portable_paths(files, ".txt"), files.values(), strict=True)}


def feedback(reports: Sequence[Report], suite: Path | None) -> str:
    """For the reports of one file or student."""
    head = reports[0].student or Path(reports[0].source).name
    if any(report.max_score is not None for report in reports):
        head += f": {format_score(*reports)} points"
    return printable("\n\n".join([head, *(_for_the_student(report, suite) for report in reports)])) + "\n"


def _for_the_student(report: Report, suite: Path | None) -> str:
    """Without the instructor's folders, or a command that only the instructor can run."""
    results = tuple(replace(each, reproducer="" if suite else each.reproducer) for each in report.results)
    text = str(replace(report, results=results)) + (f"\n\nIt printed:\n{report.output}" if report.output else "")
    source = Path(report.source)
    folders = {source.absolute().parent, source.resolve().parent, source.parent, *([suite] if suite else [])} - {Path()}
    for folder in sorted(map(str, folders), key=len, reverse=True):
        text = text.replace(f"{folder}{os.sep}", "")
    return re.sub(r"(?<![\w.)\]])(?:[A-Z]:)?(?:[/\\][\w.@+-]+(?: [\w.@+-]+)*)+[/\\](?=[\w.-]+\.\w)", "", text)


def with_default_points(reports: Sequence[Report]) -> Sequence[Report]:
    """Where no exercise has points, each is worth one."""
    has_none = all(report.max_score is None for report in reports)
    return [score_report(report, {"all": 1}) for report in reports] if has_none else reports


def gradescope(reports: Sequence[Report], suite: Path | None) -> str:
    """Its results.json."""
    reports = with_default_points(reports)
    tests = [
        {
            "name": report.name,
            "score": report.score or 0,
            "max_score": report.max_score or 0,
            "status": "passed" if report.ok else "failed",
            "output": printable(_for_the_student(report, suite)),
            "output_format": "text",
            "visibility": "visible",
        }
        for report in reports
    ]
    return json.dumps({"score": sum(report.score or 0 for report in reports), "tests": tests}, indent=1) + "\n"
