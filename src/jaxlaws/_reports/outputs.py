"""Where a command writes its report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import storage
from .files import write
from .report import Report
from .views.page import render_reports


@dataclass(frozen=True)
class Outputs:
    """`keeps_paths` is for `jl.grade`, whose reports are shown on this machine and not stored."""

    json: Path | None = None
    html: Path | None = None
    keeps_paths: bool = False

    def save(self, run: storage.Stored, render: Callable[[Sequence[Report]], str] = render_reports) -> None:
        if not self.keeps_paths:
            run = storage.portable(run, Path.cwd())
        if self.json:
            storage.save(self.json, run)
        if self.html:
            write(self.html, render(run.reports))
