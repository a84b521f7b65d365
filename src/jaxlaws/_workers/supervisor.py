"""Runs a job in a process of its own, and turns a hang, a crash or runaway memory into a verdict."""

import contextlib
import multiprocessing
import os
import pkgutil
import queue
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar, cast

import psutil

from .._environment import RUN_VARIABLE, arrange_devices
from .._errors import UsageError, shorten, summary, with_user_frames
from .._reports import storage
from . import jobs, processes
from .jobs import Aborted, Event, Finished, Job, Loading, Planned, Refused, RunOptions, SharedInputBuffer, Starting
from .outcome import Outcome, Stopped

J = TypeVar("J", bound=Job)
POLL_SECONDS = 0.05
LOOK_SECONDS = 0.2  # between looks at a worker's children and memory
LONGEST_TEMPORARY = 60  # the helper's socket lies in the temporary folder, and its path may have about 100 bytes
START_SECONDS = 600  # for importing JAX, which is not the file's doing
EXIT_SECONDS = 10  # for a worker to end after its pipe has closed
LARGEST_SHARE, SMALLEST_SHARE_SECONDS = 1 / 5, 30
STUCK_SHARE = 1 / 4  # of the time limit: a worker that has run one input for so long is stuck, and not just slow


def seconds_for_a_step(limits: jobs.Limits, left: float) -> float:
    """Under a limit for the whole run, a step gets only a share of what is `left`, so a hang spares the next one."""
    return max(0, min(limits.seconds, left, max(left * LARGEST_SHARE, SMALLEST_SHARE_SECONDS)))


@dataclass(frozen=True)
class _Child:
    """A worker, as its supervisor sees it. `family` grows by each process that it starts."""

    process: BaseProcess
    connection: Connection
    input_buffer: SharedInputBuffer
    family: set[psutil.Process] = field(default_factory=set)

    def end(self) -> None:
        processes.kill(self.family | processes.family(self.process.pid))
        self.process.kill()
        self.process.join()
        self.process.close()
        self.connection.close()


@dataclass(frozen=True)
class Supervisor:
    """Runs jobs. `context` is that of multiprocessing, and `scratch` is the run's temporary folder."""

    options: RunOptions
    context: Any
    scratch: str
    interrupted: threading.Event
    ends_at: float
    backend: dict[str, str] = field(default_factory=dict)  # as the survey found it
    listen: Callable[[Job, Event], None] = lambda job, event: None  # it hears of each event, in the job's thread
    idle: queue.SimpleQueue[_Child] = field(default_factory=queue.SimpleQueue)  # workers that can take another job

    def environment(self, **facts: object) -> storage.Json:
        """Where the run takes place, for a stored report, with those of the `facts` that are not empty."""
        return storage.environment(self.options.seed) | self.backend | {k: v for k, v in facts.items() if v}

    def run(self, job: Job) -> Outcome:
        """Do the job. After a hang or crash in one subject, a new worker goes on with the others."""
        outcome = Outcome(job)
        while not self.interrupted.is_set():
            before = len(outcome.reports)
            try:
                self._run_worker(outcome)
            except (OSError, EOFError) as error:
                outcome.error = f"the worker could not be started, or was lost ({summary(error)})"
            if outcome.is_complete or outcome.error or len(outcome.reports) == before:
                break
        return outcome

    def _run_worker(self, outcome: Outcome) -> None:
        if time.monotonic() > self.ends_at:
            reason = f"the run has used up its {self.options.limits.total_seconds:g} s (--total-timeout)"
            outcome.record(Refused(f"{outcome.job.source} was not reached: {reason}"))
            return
        outcome.record(Starting())
        child, is_reusable = self._hand_over(outcome.job, list(outcome.reports)), False
        try:
            for event in self._listen(child, outcome.job):
                if isinstance(event, Finished):
                    is_reusable = event.is_reusable
                elif isinstance(event, Refused) and outcome.trying:
                    outcome.stop(Stopped(event.message), child.input_buffer.read())
                else:
                    outcome.record(event)
                self.listen(outcome.job, event)
        except Stopped as cause:
            if not self.interrupted.is_set():
                outcome.stop(cause, child.input_buffer.read())
        finally:
            if is_reusable:
                self.idle.put(child)
            else:
                child.end()

    def run_all(self, pending: Iterable[J], at_a_time: int) -> Iterator[tuple[J, Outcome]]:
        """As they finish. After an interruption, those that are left come with nothing done.

        A job that meets an error of ours is done again at the end, alone: another worker may have held the device.
        """
        again = []
        for job, outcome in self._run_together(pending, at_a_time):
            if outcome.our_error:
                again.append((job, outcome))
            else:
                yield job, outcome
        for job, first in again:
            second = self.run(job)
            is_cut_short = self.interrupted.is_set() or time.monotonic() > self.ends_at
            yield job, first if is_cut_short else second

    def _run_together(self, pending: Iterable[J], at_a_time: int) -> Iterator[tuple[J, Outcome]]:
        finished: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
        with ThreadPoolExecutor(at_a_time) as pool:
            futures = {pool.submit(self.run, job): job for job in pending}
            for future in futures:
                future.add_done_callback(finished.put)
            while futures:
                # A signal that reaches another thread is handled only when this one wakes.
                with contextlib.suppress(queue.Empty):
                    future = finished.get(timeout=POLL_SECONDS)
                    yield futures.pop(future), future.result()

    def survey(self, job: Job) -> Planned:
        """Do the first job of a run, which only plans. If even that fails, no file is to blame."""
        outcome = self.run(job)
        if outcome.planned and not outcome.refused:
            self.backend.update(outcome.planned.backend)
            return outcome.planned
        if self.interrupted.is_set():
            raise KeyboardInterrupt
        log = Path(self.scratch, jobs.SURVEY_LOG)
        last_words = log.read_text(errors="replace").strip() if log.exists() else ""
        refusal = outcome.refused.message if outcome.refused else outcome.error or "The suite could not be read."
        raise UsageError(f"{refusal}\n{shorten(last_words)}".strip())

    def _hand_over(self, job: Job, done: list[str]) -> _Child:
        """To a worker that is idle, or else to a new one."""
        with contextlib.suppress(queue.Empty):
            child = self.idle.get_nowait()
            if child.process.is_alive():
                child.input_buffer.write("")
                child.connection.send((job, done))
                return child
            child.end()
        ours, theirs = self.context.Pipe()
        with theirs:
            input_buffer = SharedInputBuffer.of(self.context)
            arguments = job, theirs, self.options, done, Path(self.scratch), input_buffer
            process = self.context.Process(target=_work, args=arguments)
            process.start()
        return _Child(process, ours, input_buffer)

    def _listen(self, child: _Child, job: Job) -> Iterator[Event]:
        """The clock starts again after each event of the job's `timed_unit`."""
        limits, next_look = self.options.limits, 0.0
        seconds: float = START_SECONDS
        since = time.monotonic()
        while not self.interrupted.is_set():
            event = _receive(child.connection, child.process)
            if isinstance(event, Finished):
                yield event
                return
            now = time.monotonic()
            if isinstance(event, Starting):
                seconds, since = START_SECONDS, now
            elif isinstance(event, (Loading, Planned, job.timed_unit)):
                seconds, since = seconds_for_a_step(limits, self.ends_at - now), now
            if event is not None:
                yield event
            if now > since + seconds:
                option = "--total-timeout" if seconds < limits.seconds else "--timeout"
                timed_out = f"timed out after {seconds:.4g} s ({option})"
                if now - child.input_buffer.since.value < seconds * STUCK_SHARE:
                    raise Stopped(f"{timed_out}, although it was compiling or getting on with its inputs", "slow")
                raise Stopped(f"{timed_out}. Is there an endless loop?", "stuck")
            if now > next_look:
                next_look = now + LOOK_SECONDS
                child.family.update(processes.family(child.process.pid))
                if sum(map(processes.memory, child.family)) > limits.memory:
                    raise Stopped(f"used more than {limits.memory // jobs.MIB} MiB of memory (--max-memory)")


def _receive(connection: Connection, worker: BaseProcess) -> Event | None:
    """None if the worker has nothing to say yet."""
    try:
        if connection.poll(POLL_SECONDS):
            return cast(Event, connection.recv())
        if worker.is_alive() or connection.poll():  # otherwise a child of its own holds the pipe open
            return None
    except (EOFError, OSError):  # on Windows it is `poll` that raises, once the worker has ended
        worker.join(EXIT_SECONDS)
        if worker.exitcode is None:
            raise
    raise Stopped(processes.describe_exit(worker.exitcode or 0))


@contextlib.contextmanager
def supervising(
    options: RunOptions, interrupted: threading.Event, *, fork: bool = True, preload: Sequence[str] = ()
) -> Iterator[Supervisor]:
    """On Linux, workers fork from a helper that has imported JAX and made no array. Elsewhere each starts anew.

    JAX's backend has threads, which do not survive a fork, so it starts only in the workers. The helper also imports
    the modules in `preload`.
    """
    arrange_devices()
    can_fork = sys.platform == "linux" and len(os.fsencode(tempfile.gettempdir())) <= LONGEST_TEMPORARY
    context = multiprocessing.get_context("forkserver" if fork and can_fork else "spawn")
    # Each worker imports the main script again, which costs nothing if the helper has its modules.
    ours = [name for name in sys.modules if name.startswith("jaxlaws._") and "__main__" not in name]
    context.set_forkserver_preload([*ours, f"{__package__}.preload"])
    with tempfile.TemporaryDirectory(prefix="jaxlaws-", ignore_cleanup_errors=True) as scratch:
        # A safe path keeps a student's random.py in the current folder out of the helper's own imports.
        os.environ.update({RUN_VARIABLE: scratch, jobs.PRELOAD_VARIABLE: " ".join(preload), "PYTHONSAFEPATH": "1"})
        supervisor = Supervisor(options, context, scratch, interrupted, time.monotonic() + options.limits.total_seconds)
        try:
            yield supervisor
        finally:
            while not supervisor.idle.empty():
                supervisor.idle.get().end()
            processes.kill(processes.find_strays(scratch))


def _work(job: Job, connection: Connection, *arguments: object) -> None:
    """Runs in the new process, which is the first to import the engine."""
    try:
        make_worker = pkgutil.resolve_name(job.worker_class)
        pkgutil.resolve_name(job.entry_point)
    except Exception as error:
        connection.send(Aborted(f"This installation is broken: {with_user_frames(error)}"))
        connection.send(Finished())
    else:
        make_worker(connection, *arguments).work(job)
