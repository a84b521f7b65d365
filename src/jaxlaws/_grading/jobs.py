"""What grading asks of a worker, and the notes that come back."""

from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

from .._reports.report import Report
from .._workers.jobs import Job, Note
from .._workers.outcome import Outcome

WORKER = f"{__package__}.worker"


@dataclass(frozen=True)
class ListExercises(Job):
    """List the suite's exercises and laws. See that JAX computes, and that notebooks can be read if there are any."""

    has_notebooks: bool
    entry_point = f"{WORKER}:list_exercises"


@dataclass(frozen=True)
class Grade(Job):
    """Grade one file, or with `only` one exercise in it."""

    path: Path
    only: str | None = None
    entry_point = f"{WORKER}:grade_file"
    timed_unit = Report


@dataclass(frozen=True)
class FilesUsed(Note):
    """The helpers that a solution has imported, and the files and folders that it or the suite has read."""

    imported: Set[str]
    read: Set[str] = frozenset()


def imported_files(outcome: Outcome) -> set[Path]:
    return {Path(name) for note in outcome.notes_of(FilesUsed) for name in note.imported}
