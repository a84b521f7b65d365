"""What `jaxlaws grade` prints."""

import textwrap
from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from .._errors import printable
from .._reports.marks import by_student
from .._reports.report import Report, Status, breaks, counts, findings, format_score, is_ungraded
from .._reports.views.terminal import console, say
from .command import Graded


def print_grades(graded: Graded) -> None:
    reports = graded.reports
    console().print(_make_table(reports))
    for report in reports:
        skips = _describe_skips(report)
        if reasons := findings(report) + skips:
            say(f"\n{report.student or report.source}: {report.name}", "bold")
            say(textwrap.indent("\n".join(reasons), "  "))
    if graded.passed_over:
        say("\nPassed over:" + "".join(f"\n  {path}: {reason}" for path, reason in graded.passed_over.items()))
    for path in graded.kept:
        say(f"\nNot everything was graded, so the earlier output is kept as {path}.")
    for k, chance in graded.pass_at_k.items():
        say(f"pass@{k}: not known: {chance}" if isinstance(chance, str) else f"pass@{k}: {chance:.4f}")
    total, left = f"\n{sum(report.ok for report in reports)} of {len(reports)} ok", sum(map(is_ungraded, reports))
    say(f"{total}, {left} not graded" if left else total)


def _describe_skips(report: Report) -> list[str]:
    """Laws with one reason share a line."""
    by_reason: dict[str, list[str]] = {}
    for result in (each for each in report.results if each.status is Status.SKIPPED):
        by_reason.setdefault(result.message, []).append(result.law)
    return [f"{', '.join(laws)} skipped: {reason}" for reason, laws in by_reason.items()]


def _make_table(reports: Sequence[Report]) -> Table:
    """A row for each student if they are known, and otherwise for each report."""
    students, has_points = by_student(reports), any(report.max_score is not None for report in reports)
    table = Table(box=None, pad_edge=False)
    for own in students.values() or [[report] for report in reports]:
        broken = [(each.name, result.law) for each in own for result in each.results if breaks(result, each.strict)]
        if students:
            cells = {"student": str(own[0].student)}
            laws = ", ".join(f"{name}: {law}" for name, law in broken)
        else:
            cells = {"file": own[0].source, "exercise": own[0].name}
            laws = f"{counts(own[0])} ({', '.join(law for _, law in broken)})" if broken else counts(own[0])
        cells["verdict"] = "ok" if all(own) else "NOT OK"
        if has_points:
            cells["points"] = format_score(*own)
        cells["laws"] = laws
        if not table.columns:
            for heading in cells:
                table.add_column(heading, overflow="fold")
        styles = {"verdict": "green" if all(own) else "bold red"}
        table.add_row(*(Text(printable(cell), styles.get(heading, "")) for heading, cell in cells.items()))
    return table
