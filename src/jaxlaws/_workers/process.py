"""The process that does one job. Imports no JAX."""

import io
import multiprocessing
import os
import pkgutil
import signal
import sys
import threading
from collections.abc import Collection
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from .._environment import STOPPING
from .._errors import UsageError, with_user_frames
from .jobs import Event, Finished, Job, Refused, RunOptions, SharedInputBuffer


class Output(io.RawIOBase):
    """Keeps the first bytes that are printed, and drops the rest."""

    def __init__(self, limit: int) -> None:
        self.limit, self.kept = limit, bytearray()

    def writable(self) -> bool:
        return True

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.kept += data[: self.limit - len(self.kept)]
        return len(data)

    def fileno(self) -> int:
        return 1

    def __str__(self) -> str:
        return self.kept.decode(errors="replace")


@dataclass
class WorkerProcess:
    """What a job can use in its process. `done` are the subjects that an earlier worker finished before it stopped."""

    connection: Connection
    options: RunOptions
    done: Collection[str]
    scratch: Path
    input_buffer: SharedInputBuffer

    def __post_init__(self) -> None:
        self.output, self._pid = Output(self.options.limits.output), os.getpid()
        self.is_reusable = False  # a job may set it
        self.kept: dict[object, Any] = {}  # by one job, for the next

    def work(self, job: Job) -> None:
        """Do the job, and then wait. The supervisor sends another, or ends this process and its children."""
        _detach(self.output)
        self.prepare()
        while True:
            try:
                pkgutil.resolve_name(job.entry_point)(job, self)
            except UsageError as error:
                self.send(Refused(str(error)))
            except BaseException as error:
                self.send(Refused(f"{job.source} stopped the check with {with_user_frames(error)}"))
            self.send(Finished(self.is_reusable))
            job, self.done = self.connection.recv()
            self.is_reusable, self.output.kept = False, bytearray()

    def prepare(self) -> None:
        """What this kind of worker sets up before its job."""

    def send(self, event: Event) -> None:
        if os.getpid() != self._pid:  # the file forked, and its child ran on into our code
            os._exit(0)
        self.connection.send(event)


def _detach(output: Output) -> None:
    """No keyboard, no screen, no signal to stop, and no life after the supervisor's."""
    for each in STOPPING:
        signal.signal(each, signal.SIG_IGN)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(nowhere, descriptor)
    sys.stdout = sys.stderr = io.TextIOWrapper(output, "utf-8", "backslashreplace", write_through=True)
    sys.dont_write_bytecode = True

    def end_with(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=end_with, args=[multiprocessing.parent_process()], daemon=True).start()
