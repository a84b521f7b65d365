"""Runs a job in a process of its own, and turns a hang, a crash or runaway memory into a verdict."""

import contextlib
import multiprocessing
import os
import queue
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar

import psutil

from .._environment import RUN_VARIABLE, arrange_devices
from .._errors import UsageError, clipped, with_user_frames
from .._reports.report import Report, Result, Status, blocked
from .jobs import (
    LAST_WORDS,
    MIB,
    Assumed,
    Check,
    Choices,
    Event,
    Finished,
    Grade,
    Imported,
    Job,
    Loading,
    Planned,
    Refused,
    Scan,
    Slate,
    Survey,
    Trying,
)

J = TypeVar("J", bound=Job)
POLL_SECONDS = 0.05
LOOK_SECONDS = 0.2  # between looks at a worker's children and memory
LONGEST_TEMPORARY = 60  # the helper's socket lies in the temporary folder, and its path may have about 100 bytes
START_SECONDS = 600  # for importing JAX, which is not the file's doing


class Stopped(Exception):
    """The worker did not finish. The message says what happened to it."""


@dataclass
class Outcome:
    """All that is known of one job so far."""

    job: Job
    planned: Planned | None = None
    reports: dict[str, Report] = field(default_factory=dict)
    imported: set[str] = field(default_factory=set)
    refused: Refused | None = None
    trying: Trying | None = None
    assumed: tuple[str, ...] = ()
    results: list[Result] = field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        return bool(self.refused or (self.planned and self.planned.laws.keys() <= self.reports.keys()))

    def hear(self, event: Event) -> None:
        match event:
            case Planned():
                self.planned = event
            case Assumed():
                self.assumed = event.arguments
            case Trying():
                self.trying = event
            case Result():
                self.results.append(event)
            case Report():
                self.reports[event.name], self.results, self.trying = event, [], None
            case Imported():
                self.imported |= event.files
            case Refused():
                self.refused = event

    def stop(self, cause: str, last_input: str) -> None:
        """Blame the law that was running, and keep the results before it."""
        if not (self.trying and self.planned):
            self.refused = self.refused or Refused(f"{self.job.source} cannot be loaded: it {cause}")
            return
        name, law = self.trying.subject, self.trying.law
        message = cause + (last_input and f"\ninput: {last_input}")
        known = {result.law: result for result in self.results} | {law: Result(law, Status.FAILED, message=message)}
        results = [known.get(each) or blocked(each, law) for each in self.planned.laws[name]]
        self.hear(Report(name, self.job.source, tuple(results)))


@dataclass(frozen=True)
class Supervisor:
    choices: Choices
    context: Any
    scratch: str
    interrupted: threading.Event
    backend: dict[str, str] = field(default_factory=dict)  # as the survey found it

    def run(self, job: Job) -> Outcome:
        """Do the job. After a hang or crash in one subject, a new worker goes on with the others."""
        outcome = Outcome(job)
        if isinstance(job, Grade) and (refusal := _too_large(job, self.choices.limits.file_size)):
            return replace(outcome, refused=refusal)
        while not self.interrupted.is_set():
            before, slate = len(outcome.reports), Slate.of(self.context)
            try:
                for event in self._events(job, list(outcome.reports), slate):
                    if isinstance(event, Refused) and outcome.trying:
                        outcome.stop(event.message, slate.read())
                    else:
                        outcome.hear(event)
            except Stopped as cause:
                if not self.interrupted.is_set():
                    outcome.stop(str(cause), slate.read())
            if outcome.is_complete or len(outcome.reports) == before:
                break
        return outcome

    def run_all(self, jobs: Iterable[J], at_a_time: int) -> Iterator[tuple[J, Outcome]]:
        """As they finish. After an interruption, those that are left come with nothing done."""
        finished: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
        with ThreadPoolExecutor(at_a_time) as pool:
            futures = {pool.submit(self.run, job): job for job in jobs}
            for future in futures:
                future.add_done_callback(finished.put)
            while futures:
                # A signal that reaches another thread is handled only when this one wakes.
                with contextlib.suppress(queue.Empty):
                    future = finished.get(timeout=POLL_SECONDS)
                    yield futures.pop(future), future.result()

    def survey(self, job: Survey | Scan) -> Planned:
        """What a survey finds. If even that fails, no file is to blame."""
        outcome = self.run(job)
        if outcome.planned and not outcome.refused:
            self.backend.update(outcome.planned.backend)
            return outcome.planned
        if self.interrupted.is_set():
            raise KeyboardInterrupt
        log = Path(self.scratch, LAST_WORDS)
        last_words = log.read_text(errors="replace").strip() if log.exists() else ""
        refusal = outcome.refused.message if outcome.refused else "The suite could not be read."
        raise UsageError(f"{refusal}\n{clipped(last_words)}".strip())

    def _events(self, job: Job, done: list[str], slate: Slate) -> Iterator[Event]:
        ours, theirs = self.context.Pipe()
        worker = self.context.Process(target=_work, args=(job, self.choices, done, self.scratch, theirs, slate))
        worker.start()
        theirs.close()
        family: set[psutil.Process] = set()
        try:
            yield from self._listen(ours, worker, family, Result if isinstance(job, Check | Scan) else Report)
        finally:
            _kill(family | _family(worker.pid))
            worker.join()
            worker.close()
            ours.close()

    def _listen(
        self, connection: Connection, worker: BaseProcess, family: set[psutil.Process], lap: type
    ) -> Iterator[Event]:
        """The clock starts again after each event of the type `lap`."""
        limits, deadline, next_look = self.choices.limits, time.monotonic() + START_SECONDS, 0.0
        while not self.interrupted.is_set():
            if connection.poll(POLL_SECONDS):
                try:
                    event = connection.recv()
                except (EOFError, OSError):
                    worker.join(1)
                    raise Stopped(_ending(worker.exitcode)) from None
                if isinstance(event, Finished):
                    return
                if isinstance(event, (Loading, Planned, lap)):
                    deadline = time.monotonic() + limits.seconds
                yield event
            elif not worker.is_alive() and not connection.poll():  # a child of its own holds the pipe open
                raise Stopped(_ending(worker.exitcode))
            if time.monotonic() > deadline:
                raise Stopped(f"timed out after {limits.seconds:g} s (--timeout). Is there an endless loop?")
            if time.monotonic() > next_look:
                next_look = time.monotonic() + LOOK_SECONDS
                family |= _family(worker.pid)
                if sum(map(_memory, family)) > limits.memory:
                    raise Stopped(f"used more than {limits.memory // MIB} MiB of memory (--max-memory)")


@contextlib.contextmanager
def supervising(
    choices: Choices, interrupted: threading.Event, *, fork: bool = True, preload: Sequence[str] = ()
) -> Iterator[Supervisor]:
    """On Linux, workers fork from a helper that has imported JAX and made no array. Elsewhere each starts anew."""
    arrange_devices()
    can_fork = sys.platform == "linux" and len(os.fsencode(tempfile.gettempdir())) <= LONGEST_TEMPORARY
    context = multiprocessing.get_context("forkserver" if fork and can_fork else "spawn")
    ours = [name for name in sys.modules if name.startswith("jaxlaws._") and "__main__" not in name]
    context.set_forkserver_preload(
        [*ours, *preload, f"{__package__}.preload"]
    )  # each worker imports the main script again
    with tempfile.TemporaryDirectory(prefix="jaxlaws-", ignore_cleanup_errors=True) as scratch:
        # A safe path keeps a student's random.py in the current folder out of the helper's own imports.
        os.environ.update({RUN_VARIABLE: scratch, "PYTHONSAFEPATH": "1"})
        try:
            yield Supervisor(choices, context, scratch, interrupted)
        finally:
            _kill(_strays(scratch))


def _work(
    job: Job, choices: Choices, done: Collection[str], scratch: str, connection: Connection, slate: Slate
) -> None:
    try:
        from .worker import work
    except Exception as error:
        connection.send(Refused(f"This installation is broken: {with_user_frames(error)}"))
    else:
        work(job, choices, done, scratch, connection, slate)


def _too_large(job: Grade, limit: int) -> Refused | None:
    with contextlib.suppress(OSError):  # the worker says why a file cannot be read
        if job.path.stat().st_size > limit:
            return Refused(f"{job.source} is larger than {limit / MIB:g} MiB (--max-file-size).")
    return None


def _ending(code: int | None) -> str:
    if code is None:
        return "closed the connection to the grader"
    if code >= 0:
        return f"exited early, with status {code}"
    return f"crashed: {signal.strsignal(-code)} ({signal.Signals(-code).name})"


def _family(pid: int | None) -> set[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        return {psutil.Process(pid), *psutil.Process(pid).children(recursive=True)}
    return set()


def _memory(process: psutil.Process) -> int:
    with contextlib.suppress(psutil.Error):
        return process.memory_info().rss
    return 0


def _strays(run: str) -> set[psutil.Process]:
    """Processes that a graded file started and let go of. They have inherited this run's variable."""
    ours = {psutil.Process(), *psutil.Process().children()}
    found = psutil.process_iter(["environ"])
    return {process for process in found if (process.info["environ"] or {}).get(RUN_VARIABLE) == run} - ours


def _kill(processes: set[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()
