"""The process that does one job. It tells its supervisor of every step before it takes it."""

import functools
import io
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path

import hypothesis
import jax
from hypothesis.configuration import set_hypothesis_home_dir

from .._compat import compat
from .._compat.settings import out_of_the_way
from .._core.contract import Contract
from .._core.example import Example
from .._environment import STOPPING, register_profiles
from .._errors import UsageError, summary, with_user_frames
from .._reports.report import Report, ungraded
from .._runner.run import Run
from .._subjects.subject import BoundSubject
from .blame import our_error_of
from .jobs import SURVEY_LOG, Event, Finished, Job, Refused, RunOptions, SharedInputBuffer, Trying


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
class Worker:
    """What a job can use in its process. `done` are the subjects that an earlier worker finished before it stopped."""

    connection: Connection
    options: RunOptions
    done: Collection[str]
    scratch: Path
    input_buffer: SharedInputBuffer

    def __post_init__(self) -> None:
        self.output, self._pid = Output(self.options.limits.output), os.getpid()

    def work(self, job: Job, do_job: Callable[[Job, "Worker"], None]) -> None:
        """Do the job, and then wait: the supervisor ends this process and its children."""
        _detach(self.output)
        set_hypothesis_home_dir(self.scratch)
        register_profiles(derandomize=True)
        hypothesis.settings.load_profile(self.options.profile)
        try:
            do_job(job, self)
        except UsageError as error:
            self.send(Refused(str(error)))
        except BaseException as error:
            self.send(Refused(f"{job.source} stopped the check with {with_user_frames(error)}"))
        self.send(Finished())
        self.connection.poll(None)

    def send(self, event: Event) -> None:
        if os.getpid() != self._pid:  # the file forked, and its child ran on into our code
            os._exit(0)
        self.connection.send(event)

    def send_report(self, report: Report) -> None:
        """A report that shows a failure of the machine is sent as having no verdict."""
        error = our_error_of(report, self.options.limits.memory)
        self.send(ungraded(report.name, report.source, error) if error else report)

    def start_run(self, contract: Contract, subject: BoundSubject, command: Sequence[str] = ()) -> Run:
        """A run under the command's options, which announces each law and input."""
        describe = functools.lru_cache(2000)(lambda example: example.call.describe(subject.f) if example else "")
        send_if_new = functools.lru_cache(1)(lambda law: self.send(Trying(subject.name, law)))

        def announce(law: str, example: Example | None) -> None:
            send_if_new(law)
            self.input_buffer.write(describe(example))

        seed = self.options.seed if contract.seed is None else contract.seed
        return Run(replace(contract, seed=seed, waived=self.options.waived), subject, announce, command)

    def run_laws(self, contract: Contract, subject: BoundSubject, command: Sequence[str] = ()) -> Report:
        """Each result is sent at once, so that a later hang does not lose it."""
        run = self.start_run(contract, subject, command)
        for law in run.laws:
            run.announce(law, None)
            self.send(run.result(law))
        report = run.report()
        return replace(report, output="" if report.ok else str(self.output))

    def log_native_errors(self) -> None:
        """XLA ends the process over a bad flag, and says why only on the standard error descriptor."""
        with (self.scratch / SURVEY_LOG).open("wb") as log:
            os.dup2(log.fileno(), 2)

    def share_compiles(self) -> None:
        """The workers of one run compile much the same programs, so they keep them on disk for each other.

        That changes no verdict: an entry is keyed on the whole program and XLA's flags, and a hit counts as a compile.
        """
        if not jax.config.values["jax_compilation_cache_dir"]:
            jax.config.update("jax_compilation_cache_dir", str(self.options.cache or self.scratch / "compiled"))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
            warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")  # JAX compiles


def start_backend() -> dict[str, str]:
    """See that JAX computes, and return the names of its backend and device."""
    try:
        with out_of_the_way():
            jax.jit(jax.numpy.negative)(1).item()
    except Exception as error:
        raise UsageError(f"JAX cannot compute here: {summary(error)}") from None
    return compat.backend()


def law_names(contract: Contract) -> list[str]:
    return [law.name for law in contract.laws]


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
