"""What the command line prints."""

import contextlib
import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TextIO, cast

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from ..._errors import printable
from ..report import Result, with_region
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


def say(text: str, style: str = "") -> None:
    """Print text that may be a user's, without folding its lines."""
    console().print(Text(printable(text), style), soft_wrap=True)


def _write_cell(cell: Result | None) -> Text:
    if cell is None:
        return Text("-", "dim")
    return Text(printable(with_region(cell.status, cell.region)), _STYLES.get(cell.status, "dim"))


def print_grids(grids: Sequence[Grid]) -> None:
    out = console()
    for grid in grids:
        table = Table(box=None, pad_edge=False)
        for heading in grid.corner, *grid.columns:
            table.add_column(Text(printable(heading)), overflow="fold")
        for row in grid.rows:
            table.add_row(Text(printable(row.label)), *map(_write_cell, row.cells))
        out.print(Text(f"{grid.title} ({len(grid.rows)})", "bold"), table, "", sep="\n")


@contextlib.contextmanager
def progress(total: int, doing: str) -> Iterator[Callable[[object], None]]:
    """A bar on a terminal, and a line for each file elsewhere."""
    out, done = console(stderr=True), itertools.count(1)
    if not out.is_terminal:
        yield lambda file: out.print(printable(f"[{next(done)}/{total}] {file}"), soft_wrap=True)
        return
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=out, transient=True) as bar:
        task = bar.add_task(doing, total=total)
        yield lambda file: bar.advance(task)


@contextlib.contextmanager
def growing_progress(doing: str) -> Iterator[Callable[[str, int], None]]:
    """The same where the total is only found on the way. Each step gives its file, and the total so far."""
    out, announce = console(stderr=True), functools.cache(lambda file: out.print(printable(f"{doing} {file}")))
    if not out.is_terminal:
        yield lambda file, total: announce(file)
        return
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=out, transient=True) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda file, total: bar.update(task, total=total, advance=1)
