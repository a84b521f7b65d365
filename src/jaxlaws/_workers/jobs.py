"""What a worker is asked to do, and what it tells its supervisor. Plain data: the supervisor imports no JAX."""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from .._reports.report import Report, Result

KIB, MIB = 2**10, 2**20
INPUT_BUFFER_BYTES = 2**16
SURVEY_LOG = "survey.txt"  # in the run's folder: what XLA printed during the survey, in case it ends the process
PRELOAD_VARIABLE = "JAXLAWS_PRELOAD"  # the modules to import before workers are forked


@dataclass(frozen=True)
class Limits:
    """Seconds for loading a file and for each exercise in it, bytes, and seconds for the whole run."""

    seconds: float = 120
    memory: int = 4096 * MIB
    output: int = 64 * KIB
    file_size: int = 100 * MIB
    total_seconds: float = math.inf


@dataclass(frozen=True)
class RunOptions:
    """What holds for a whole run."""

    seed: int = 0
    profile: str = "default"
    suite: Path | None = None
    waived: tuple[str, ...] = ()
    limits: Limits = Limits()
    cache: Path | None = None  # where a scan keeps compiled programs and results for the next
    model: Path | None = None  # the model solution from which `suite` was written


@dataclass(frozen=True)
class Job:
    """Work on one file or module, which `source` names as the user wrote it. Each command has its own subclasses.

    `entry_point` is MODULE:NAME of the function that does the work, given the job and a `worker_class`. These are names
    because their modules import JAX. The time limit starts again after each event of the type `timed_unit`.
    """

    source: str
    entry_point: ClassVar[str]
    worker_class: ClassVar[str] = f"{__package__}.worker:Worker"
    timed_unit: ClassVar[Any] = Result


@dataclass(frozen=True)
class Starting:
    """The worker starts JAX's backend. The file is not to blame for a crash, nor for the time that it takes."""


@dataclass(frozen=True)
class Loading:
    """The worker has started, so the clock for loading runs from here."""


@dataclass(frozen=True)
class Planned:
    """The laws of each subject that the job will check. `lacks` says why each other subject will not be checked.

    `backend` names JAX's device, `points` is what each subject's laws are worth, and `stubs` have no body yet.
    """

    laws: dict[str, list[str]]
    lacks: dict[str, str] = field(default_factory=dict)
    backend: dict[str, str] = field(default_factory=dict)
    points: dict[str, dict[str, float]] = field(default_factory=dict)
    stubs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Trying:
    """The worker begins this law."""

    subject: str
    law: str


@dataclass(frozen=True)
class SharedInputBuffer:
    """Shared memory for the input being tried. That changes too often to be sent, and matters only after a stop.

    `since` is when the worker took it up, on the monotonic clock, moved on by the time of long compiles.
    """

    memory: Any
    since: Any

    @classmethod
    def of(cls, context: Any) -> "SharedInputBuffer":
        return cls(context.RawArray("c", INPUT_BUFFER_BYTES + 1), context.RawValue("d"))

    def write(self, text: str) -> None:
        self.memory.value = text.encode(errors="backslashreplace")[:INPUT_BUFFER_BYTES]
        self.since.value = time.monotonic()

    def read(self) -> str:
        return str(self.memory.value.decode(errors="replace"))


class Note:
    """The base of a job's own events. The supervisor only keeps them."""


@dataclass(frozen=True)
class Advanced(Note):
    """One more step of the work is done, and the next gets its time anew."""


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
    """The worker has nothing more to say. With `is_reusable`, its job has left no trace, and it can take another."""

    is_reusable: bool = False


Event = Starting | Loading | Planned | Trying | Note | Aborted | Refused | Finished | Result | Report
