"""Marks in the layouts that Canvas and Moodle import. Both match a student by the ID in their export's file names."""

import html
from collections.abc import Sequence
from pathlib import Path

from .._errors import UsageError, shorten
from .._reports.marks import by_student
from .._reports.report import Report, is_ungraded
from .handouts import feedback, render_csv, with_default_points
from .students import Student

LONGEST_FEEDBACK = 10_000


def require_ids(students: Sequence[Student] | None, platform: str, by: str) -> None:
    if not students or not all(each.id and each.id.isdecimal() for each in students):
        raise UsageError(f"--{platform.lower()} needs each student's ID. Grade {platform}'s own export with --by {by}.")


def _list_marks(reports: Sequence[Report]) -> list[tuple[list[Report], str, str]]:
    """Each student's reports, score and maximum. One who was not graded is left out, and so keeps any earlier mark."""
    graded = (own for own in by_student(with_default_points(reports)).values() if not any(map(is_ungraded, own)))
    return [(own, f"{sum(x.score or 0 for x in own):g}", f"{sum(x.max_score or 0 for x in own):g}") for own in graded]


def for_canvas(reports: Sequence[Report], assignment: str) -> str:
    marks = _list_marks(reports)
    head = [["Student", "ID", "SIS User ID", "SIS Login ID", "Section", assignment]]
    head += [["Points Possible", "", "", "", "", most] for _, _, most in marks[:1]]
    return render_csv([*head, *([own[0].student, own[0].student_id, "", "", "", score] for own, score, _ in marks)])


def for_moodle(reports: Sequence[Report], suite: Path | None) -> str:
    """An assignment's grading worksheet."""
    rows = [["Identifier", "Full name", "Grade", "Maximum Grade", "Last modified (grade)", "Feedback comments"]]
    for own, score, most in _list_marks(reports):
        comment = html.escape(shorten(feedback(own, suite), LONGEST_FEEDBACK))
        rows.append([f"Participant {own[0].student_id}", str(own[0].student), score, most, "", f"<pre>{comment}</pre>"])
    return render_csv(rows)
