"""The table and the reasons that `grade` prints."""

import textwrap
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from .._report import Report, Status, breaks
from .text import counts, findings, printable, verdict


def console(*, stderr: bool = False) -> Console:
    """Users' text is never markup, and a file gets lines that are not folded."""
    made = Console(markup=False, highlight=False, emoji=False, stderr=stderr)
    return made if made.is_terminal else Console(markup=False, highlight=False, emoji=False, stderr=stderr, width=1000)


def print_grades(reports: Sequence[Report]) -> None:
    out = console()
    table = Table(box=None, pad_edge=False)
    for heading in "file", "exercise", "verdict", "laws":
        table.add_column(heading, overflow="fold")
    for report in reports:
        broken = ", ".join(result.law for result in report.results if breaks(result, report.strict))
        cells = [report.source, report.name, verdict(report), counts(report) + (broken and f" ({broken})")]
        styles = ["", "", "green" if report.ok else "bold red", ""]
        table.add_row(*(Text(printable(cell), style) for cell, style in zip(cells, styles, strict=True)))
    out.print(table)
    for report in reports:
        skips = [str(result) for result in report.results if result.status is Status.SKIPPED]
        if reasons := findings(report) + skips:
            out.print(Text(printable(f"\n{report.source}: {report.name}"), "bold"), soft_wrap=True)
            out.print(printable(textwrap.indent("\n".join(reasons), "  ")), soft_wrap=True)
    out.print(f"\n{sum(report.ok for report in reports)} of {len(reports)} ok")
