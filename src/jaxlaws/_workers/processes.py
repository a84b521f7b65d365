"""Finds, measures and ends a worker's processes. One that cannot be looked at is passed over."""

import contextlib
import signal
from collections.abc import Iterable

import psutil

from .._environment import RUN_VARIABLE

_UNSEEN = psutil.Error, OSError  # on macOS, psutil lets a plain OSError through


def describe_exit(code: int) -> str:
    """An exit code in words."""
    if -code not in set(signal.Signals):
        return f"exited early, with status {code}"
    return f"crashed: {signal.strsignal(-code)} ({signal.Signals(-code).name})"


def family(pid: int | None) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    with contextlib.suppress(*_UNSEEN):
        found.add(parent := psutil.Process(pid))
        found.update(parent.children(recursive=True))
    return found


def memory(process: psutil.Process) -> int:
    with contextlib.suppress(*_UNSEEN):
        return process.memory_info().rss
    return 0


def find_strays(run: str) -> set[psutil.Process]:
    """Processes that a graded file started and let go of. They have inherited this run's variable."""
    with contextlib.suppress(*_UNSEEN):
        ours = {psutil.Process(), *psutil.Process().children()}
        return {process for process in psutil.process_iter() if _run_of(process) == run} - ours
    return set()


def _run_of(process: psutil.Process) -> str | None:
    with contextlib.suppress(*_UNSEEN):
        return process.environ().get(RUN_VARIABLE)
    return None


def kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(*_UNSEEN):
            process.kill()
