"""What the command line prints."""

import contextlib
import itertools
import os
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO, cast

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from ..._errors import printable
from ..marks import by_student
from ..report import Report, Status, breaks, counts, findings, is_ungraded, mark
from ..scans import Changes, roots, scan_headline
from .grid import Grid

_STYLES = {"passed": "green", "failed": "bold red", "error": "bold red", "warned": "yellow", "known": "yellow"}


@dataclass(frozen=True)
class _Forgiving:
    """A stream whose reader may go, as behind a closed pipe or terminal. That is no reason to stop."""

    stream: TextIO

    def write(self, text: str) -> None:
        try:
            self.stream.write(text)
            self.stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())

    def __getattr__(self, name: str) -> object:
        return getattr(self.stream, name)


def console(*, stderr: bool = False) -> Console:
    """Users' text is never markup, and a file gets lines that are not folded."""
    width = None if Console(stderr=stderr).is_terminal else 1000
    stream = cast(TextIO, _Forgiving(sys.stderr if stderr else sys.stdout))
    return Console(file=stream, markup=False, highlight=False, emoji=False, width=width)


def _table_of(reports: Sequence[Report]) -> Table:
    students, has_points = by_student(reports), any(report.max_score is not None for report in reports)
    table = Table(box=None, pad_edge=False)
    for heading in *(("student",) if students else ("file", "exercise")), "verdict", *["points"] * has_points, "laws":
        table.add_column(heading, overflow="fold")
    for own in students.values() or [[report] for report in reports]:
        first = own[0]
        broken = ", ".join(
            f"{x.name}: " * bool(students) + r.law for x in own for r in x.results if breaks(r, x.strict)
        )
        names = [str(first.student)] if students else [first.source, first.name]
        rest = [*[mark(*own)] * has_points, broken if students else counts(first) + (broken and f" ({broken})")]
        state = Text("ok", "green") if all(own) else Text("NOT OK", "bold red")
        table.add_row(*(Text(printable(cell)) for cell in names), state, *(Text(printable(cell)) for cell in rest))
    return table


def print_grades(
    reports: Sequence[Report],
    passed_over: Mapping[str, str],
    kept: Sequence[Path],
    pass_at_k: Mapping[int, float | str],
) -> None:
    out = console()
    out.print(_table_of(reports))
    for report in reports:
        skips = [str(result) for result in report.results if result.status is Status.SKIPPED]
        if reasons := findings(report) + skips:
            out.print(Text(printable(f"\n{report.student or report.source}: {report.name}"), "bold"), soft_wrap=True)
            out.print(printable(textwrap.indent("\n".join(reasons), "  ")), soft_wrap=True)
    if passed_over:
        lines = (f"  {path}: {reason}" for path, reason in passed_over.items())
        out.print(printable("\n".join(["\nPassed over:", *lines])), soft_wrap=True)
    for path in kept:
        out.print(printable(f"\nNot everything was graded, so the earlier output is kept as {path}."), soft_wrap=True)
    for k, chance in pass_at_k.items():
        out.print(printable(f"pass@{k}: " + (f"not known: {chance}" if isinstance(chance, str) else f"{chance:.4f}")))
    left = sum(map(is_ungraded, reports))
    out.print(f"\n{sum(report.ok for report in reports)} of {len(reports)} ok" + f", {left} not graded" * bool(left))


def print_scan(reports: Sequence[Report], changes: Changes | None = None, kept: Sequence[Path] = ()) -> None:
    out = console()

    def say(text: str, style: str = "") -> None:
        out.print(Text(printable(text), style), soft_wrap=True)

    for report in reports:
        broken = ", ".join(result.law for result in report.results if breaks(result))
        state = f"FAILS {broken}" if broken else "ok" if report.ok else "not checked"
        say(f"{report.name}: {state}", "bold red" if broken else "green" if report.ok else "dim")
        say(f"    {report.domain or report.results[0].message}", "dim")
    for root in roots(reports):
        (report, result), others = root.findings[0], root.functions[1:]
        say(f"\n{root.title}", "bold red" if root.breaks else "yellow")
        say(
            textwrap.indent(
                f"{report.name}: {result if root.breaks else f'{result.law} warned: {result.reason}'}", "  "
            )
        )
        if others:
            say(f"  also in {', '.join(others)}")
    for title, laws in (("New since the baseline", changes.new), ("Mended", changes.mended)) if changes else ():
        say(f"\n{title}: {', '.join(f'{name} ({law})' for name, law in laws) or 'nothing'}", "bold")
    for path in kept:
        say(f"\nThe scan was stopped, so the earlier output is kept as {path}.")
    say(f"\n{scan_headline(reports)}")


def print_grids(grids: Sequence[Grid]) -> None:
    out = console()
    for grid in grids:
        table = Table(box=None, pad_edge=False)
        for heading in grid.corner, *grid.columns:
            table.add_column(Text(printable(heading)), overflow="fold")
        for row in grid.rows:
            statuses = [str(cell.status) if cell else "-" for cell in row.cells]
            table.add_row(Text(printable(row.label)), *(Text(each, _STYLES.get(each, "dim")) for each in statuses))
        out.print(Text(f"{grid.title} ({len(grid.rows)})", "bold"), table, "", sep="\n")


@contextlib.contextmanager
def progress(total: int, doing: str = "grading") -> Iterator[Callable[[object], None]]:
    """A bar on a terminal, and a line for each file elsewhere."""
    out, done = console(stderr=True), itertools.count(1)
    if not out.is_terminal:
        yield lambda file: out.print(printable(f"[{next(done)}/{total}] {file}"), soft_wrap=True)
        return
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=out, transient=True) as bar:
        task = bar.add_task(doing, total=total)
        yield lambda file: bar.advance(task)
