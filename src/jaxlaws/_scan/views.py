"""A scan on the terminal and as a page."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from .._reports.report import Report, breaks
from .._reports.views import page
from .._reports.views.grid import Grid, make_row
from .._reports.views.terminal import say
from .reports import Changes, broken_laws, group_by_cause


def print_scan(reports: Sequence[Report], changes: Changes | None = None, kept: Sequence[Path] = ()) -> None:
    for report in reports:
        if broken := ", ".join(result.law for result in report.results if breaks(result)):
            say(f"{report.name}: FAILS {broken}", "bold red")
        else:
            say(f"{report.name}: {'ok' if report.ok else 'not checked'}", "green" if report.ok else "dim")
        say(f"    {report.domain or report.results[0].message}", "dim")
    for cause in group_by_cause(reports):
        report, result = cause.findings[0]
        finding = str(result) if cause.breaks else f"{result.law} warned: {result.reason}"
        say(f"\n{cause.title}", "bold red" if cause.breaks else "yellow")
        say(textwrap.indent(f"{report.name}: {finding}", "  "))
        if others := cause.functions[1:]:
            say(f"  also in {', '.join(others)}")
    if changes:
        for title, laws in ("New since the baseline", changes.new), ("Mended", changes.mended):
            say(f"\n{title}: {', '.join(f'{name} ({law})' for name, law in laws) or 'nothing'}", "bold")
    for path in kept:
        say(f"\nThe scan was stopped, so the earlier output is kept as {path}.")
    say(f"\n{_headline(reports)}")


def render_scan(reports: Sequence[Report]) -> str:
    left_out = [report for report in reports if report.domain == "" and not broken_laws([report])]
    checked = [report for report in reports if report not in left_out]
    laws = list(dict.fromkeys(result.law for report in checked for result in report.results))
    rows = [make_row(report.name, report, laws) for report in sorted(checked, key=lambda report: report.ok)]
    grids = [Grid("Every function that was checked", "function", laws, rows)] if rows else []
    return page.render(headline=_headline(reports), roots=group_by_cause(reports), grids=grids, left_out=left_out)


def _headline(reports: Sequence[Report]) -> str:
    failing, ok = len({name for name, _ in broken_laws(reports)}), sum(report.ok for report in reports)
    count = "1 function" if len(reports) == 1 else f"{len(reports)} functions"
    return f"{count}: {ok} ok, {failing} failing, {len(reports) - ok - failing} not checked"
