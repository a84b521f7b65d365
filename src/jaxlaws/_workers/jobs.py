"""What a worker is asked to do, and what it tells its supervisor. Plain data: the supervisor imports no JAX."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._reports.report import Report, Result

KIB, MIB = 2**10, 2**20
INPUT_BUFFER_BYTES = 2**16
LAST_WORDS = (
    "survey.txt"  # in the run's folder: what XLA printed during the survey, before it perhaps ended the process
)


@dataclass(frozen=True)
class Limits:
    """Seconds for loading a file and for each exercise in it, bytes, and seconds for the whole run."""

    seconds: float = 120
    memory: int = 4096 * MIB
    output: int = 64 * KIB
    file_size: int = 100 * MIB
    total_seconds: float = math.inf


@dataclass(frozen=True)
class Choices:
    """What holds for a whole run."""

    seed: int = 0
    profile: str = "default"
    suite: Path | None = None
    waived: tuple[str, ...] = ()
    limits: Limits = Limits()
    cache: Path | None = None  # where a scan keeps compiled programs for the next


@dataclass(frozen=True)
class Survey:
    """See that JAX computes, and that notebooks can be read if there are any. List the suite's exercises and laws."""

    has_notebooks: bool = False
    reads_suite: bool = True
    source: str = "JAX or the suite"


@dataclass(frozen=True)
class Grade:
    """Grade one file. `source` is its path as the user wrote it."""

    source: str
    path: Path
    only: str | None = None  # the one exercise to grade


@dataclass(frozen=True)
class Check:
    """Check one function, contract or adapter, named as MODULE:NAME or FILE:NAME."""

    source: str
    arguments: tuple[str, ...] = ()
    reference: str | None = None
    strict: bool = False
    laws: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scan:
    """List the functions of a module or file, or with `name` check one of them. `like` is a module of the catalogue."""

    source: str
    reference: str | None = None
    like: str | None = None
    laws: tuple[str, ...] = ()
    name: str = ""


Job = Survey | Grade | Check | Scan


@dataclass(frozen=True)
class Starting:
    """The worker starts JAX's backend. The file is not to blame for a crash, nor for the time that it takes."""


@dataclass(frozen=True)
class Loading:
    """The worker has started, so the clock for loading runs from here."""


@dataclass(frozen=True)
class Planned:
    """The laws of each subject that the job will check. `lacks` says, by exercise, that the file does not define it.

    `stubs` are the exercises whose functions have no body yet.
    """

    laws: dict[str, list[str]]
    lacks: dict[str, str] = field(default_factory=dict)
    backend: dict[str, str] = field(default_factory=dict)
    points: dict[str, dict[str, float]] = field(default_factory=dict)
    stubs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Trying:
    subject: str
    law: str


@dataclass(frozen=True)
class SharedInputBuffer:
    """Shared memory for the input being tried. That changes too often to be sent, and matters only after a stop."""

    memory: Any

    @classmethod
    def of(cls, context: Any) -> "SharedInputBuffer":
        return cls(context.RawArray("c", INPUT_BUFFER_BYTES + 1))

    def write(self, text: str) -> None:
        self.memory.value = text.encode(errors="backslashreplace")[:INPUT_BUFFER_BYTES]

    def read(self) -> str:
        return str(self.memory.value.decode(errors="replace"))


@dataclass(frozen=True)
class Assumed:
    """The arguments of `jl.conforms` with which a scanned function is checked, in Python. The first is the function."""

    arguments: tuple[str, ...]


@dataclass(frozen=True)
class Imported:
    """Files beside the solution that it has imported."""

    files: set[str]


@dataclass(frozen=True)
class Read:
    """Files that the solution or the suite has opened, and folders that they have listed."""

    paths: set[str]


@dataclass(frozen=True)
class Aborted:
    """The machine, the suite or jaxlaws has failed. That says nothing about the file."""

    message: str


@dataclass(frozen=True)
class Refused:
    """The job cannot be done. With `is_empty`, that is only because the file defines no exercise."""

    message: str
    name: str | None = None
    is_empty: bool = False
    output: str = ""


@dataclass(frozen=True)
class Finished:
    pass


Event = (
    Assumed | Starting | Loading | Planned | Trying | Imported | Read | Aborted | Refused | Finished | Result | Report
)
