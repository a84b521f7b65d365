"""What a teacher takes away: a gradebook, and a text for each submission."""

import csv
import io
import os
from collections.abc import Sequence
from pathlib import Path

from ..._errors import clipped, printable
from ..report import Report, breaks, report_text

COLUMNS = ("submission", "exercise", "ok", "laws_passed", "laws_total", "laws_failed", "reason")
LONGEST_REASON = 1000


def gradebook(reports: Sequence[Report]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([COLUMNS, *([_as_text(str(cell)) for cell in _row(report)] for report in reports)])
    return text.getvalue()


def _row(report: Report) -> tuple[object, ...]:
    """A law that does not apply counts as passed. One that a mistake kept from being judged does not."""
    counted = [r for r in report.results if r.waived_by != "--skip-law" and (r.law, r.status) != ("loads", "warned")]
    broken = [r for r in counted if breaks(r, report.strict)]
    passed = len(counted) - len(broken) - sum(r.blocked_by is not None for r in counted)
    reason = clipped(" ".join((broken[0].reason or broken[0].message).split()), LONGEST_REASON) if broken else ""
    ok = "yes" if report.ok else "no"
    return report.source, report.name, ok, passed, len(counted), " ".join(r.law for r in broken), reason


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + printable(cell)


def feedback_paths(files: Sequence[Path], folder: Path) -> dict[str, Path]:
    """By source: the submissions' own layout under the folder, so that equal names stay apart."""
    whole = {str(file): Path(os.path.normpath(file.absolute())) for file in files}
    root = os.path.commonpath([path.parent for path in whole.values()])
    return {source: folder / f"{path.relative_to(root)}.txt" for source, path in whole.items()}


def feedback(reports: Sequence[Report]) -> str:
    """For the reports of one file."""
    printed = [f"It printed:\n{report.output}" for report in reports if report.output][-1:]
    return printable("\n\n".join([reports[0].source, *map(report_text, reports), *printed])) + "\n"
