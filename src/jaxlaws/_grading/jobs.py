"""What grading asks of a worker, and the notes that come back."""

from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

from .._reports.report import Report, Result
from .._workers.jobs import Advanced, Job, Note
from .._workers.outcome import Outcome

WORKER = f"{__package__}.worker"


@dataclass(frozen=True)
class ListExercises(Job):
    """List the suite's exercises and laws. See that JAX computes, and that notebooks can be read if there are any."""

    has_notebooks: bool
    entry_point = f"{WORKER}:list_exercises"


@dataclass(frozen=True)
class Grade(Job):
    """Grade one file, or with `only` one exercise in it.

    With `is_warm`, no finding is explained, and the worker stays for the next file if this one can have left no trace.
    """

    path: Path
    only: str | None = None
    is_warm: bool = False
    entry_point = f"{WORKER}:grade_file"
    timed_unit = Report | Advanced


@dataclass(frozen=True)
class DraftSuite(Job):
    """Make an exercise of each public function of the model solution in `source`."""

    entry_point = f"{__package__}.models.worker:draft_suite"
    timed_unit = Result | Advanced


@dataclass(frozen=True)
class Drafted(Note):
    """`tests` is Python in which `model` is the model solution. `summary` is for the instructor."""

    tests: str
    summary: str


@dataclass(frozen=True)
class TellApart(Job):
    """Find an input on which the variant at `path` differs from the model solution in `source`."""

    path: Path
    names: tuple[str, ...]
    entry_point = f"{__package__}.audit.worker:tell_apart"


@dataclass(frozen=True)
class Difference(Note):
    message: str


@dataclass(frozen=True)
class FilesUsed(Note):
    """The helpers that a solution has imported, and the files and folders that it or the suite has read."""

    imported: Set[str]
    read: Set[str] = frozenset()


def imported_files(outcome: Outcome) -> set[Path]:
    return {Path(name) for note in outcome.notes_of(FilesUsed) for name in note.imported}
