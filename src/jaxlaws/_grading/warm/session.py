"""Grades source text under a supervisor, with as few new workers as it can."""

import itertools
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..._caches import prune
from ..._errors import require_known
from ..._reports.report import Report
from ..._workers.jobs import Planned
from ..._workers.supervisor import Supervisor
from ..jobs import Grade
from ..rows import relabel, row_of_sample
from ..samples import Sample

NAME = "solution.py"
PRUNE_EVERY = 200  # solutions


@dataclass(frozen=True)
class Session:
    """`suite` has the laws and points of each exercise."""

    supervisor: Supervisor
    suite: Planned
    _count: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1))

    def grade(self, code: str, exercise: str, neighbours: Mapping[str, bytes] | None = None) -> Report:
        """`neighbours` are files that the code may import."""
        require_known("exercise", [exercise], self.suite.laws)
        if next(self._count) % PRUNE_EVERY == 0:
            prune(Path(self.supervisor.scratch, "compiled"))
        with tempfile.TemporaryDirectory(dir=self.supervisor.scratch, ignore_cleanup_errors=True) as folder:
            for name, data in {**(neighbours or {}), NAME: code.encode(errors="backslashreplace")}.items():
                Path(folder, name).write_bytes(data)
            job = Grade(NAME, Path(folder, NAME).resolve(), exercise, is_warm=True)
            outcome = relabel(self.supervisor.run(job), job)
        return replace(row_of_sample(Sample(NAME, exercise), outcome, self.suite.points), source=NAME)
