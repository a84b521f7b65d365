"""`Grader`. It imports no JAX, so the caller's own plays no part."""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path
from typing import Any, Self

from ..._errors import UsageError, require_known, show
from ..._reports.report import Report, ungraded
from ..._workers.jobs import Limits, RunOptions

Server = subprocess.Popen[bytes]
END_SECONDS = 10


class Grader:
    """Warm workers that take a solution as text and return its report. Threads may share one.

    A finding is not shrunk or explained, so a wrong solution takes no longer than a right one.
    Solutions run with your rights: this is no sandbox.

    Args:
        suite: A folder with your own exercises.
        model: A model solution, each of whose public functions is an exercise. Without either, the built-in exercises.
        timeout: Seconds for loading a solution, and again for grading it, or for each law if there are over ten.
        jobs: The most solutions at a time. A worker starts only when all others are busy. The default is one a core.
        seed: Another seed tries other inputs.

    Attributes:
        exercises: The names of the exercises.

    Example:
        >>> with jl.Grader() as grader:  # doctest: +SKIP
        ...     grader.grade("from jax.numpy import sum as polymorphic_sum", "polymorphic_sum").score
        10
        >>> jl.Grader(model="absent.py")
        Traceback (most recent call last):
        jaxlaws._errors.UsageError: There is no file absent.py.
    """

    def __init__(
        self,
        suite: str | os.PathLike[str] | None = None,
        model: str | os.PathLike[str] | None = None,
        timeout: float = Limits.seconds,
        jobs: int | None = None,
        seed: int = 0,
    ) -> None:
        _validate(suite, model, timeout, jobs)
        self._servers: list[Server] = []
        scratch = tempfile.TemporaryDirectory(prefix="jaxlaws-")
        self._close = weakref.finalize(self, _end_all, self._servers, scratch)
        folder, file = Path(suite or scratch.name).resolve(), Path(model).resolve() if model else None
        self._options = RunOptions(seed, suite=folder if suite or model else None, limits=Limits(timeout), model=file)
        self._free: queue.LifoQueue[Server | None] = queue.LifoQueue()  # None is a place for one more
        for _ in range((jobs or os.cpu_count() or 1) - 1):
            self._free.put(None)
        try:
            server, self.exercises = self._start()
        except BaseException:
            self.close()
            raise
        self._free.put(server)

    def grade(self, source: str, exercise: str) -> Report:
        """The report on one solution. One that hangs, crashes or cannot be loaded is not ok.

        Args:
            source: Python, or Markdown with the function in a fenced block.
            exercise: The name of the function.
        """
        if not isinstance(source, str):
            raise UsageError(f"source={show(source)} should be the text of a solution.")
        require_known("exercise", [exercise], self.exercises)
        server = self._free.get()
        try:
            if not self._close.alive:
                raise UsageError("This Grader has been closed.")
            server = server if server and server.poll() is None else self._start()[0]
            return _ask(server, (source, exercise))
        except BaseException as error:
            if server:
                _end(server)
            if isinstance(error, EOFError | OSError):
                return ungraded(exercise, "solution.py", "the grader's own process was lost")
            raise
        finally:
            self._free.put(server)

    def close(self) -> None:
        """End the workers. Leaving the `with` block does that too."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _start(self) -> tuple[Server, list[str]]:
        command = [sys.executable, "-P", "-c", f"from {__package__}.server import serve; serve()"]
        server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._servers.append(server)
        return server, _ask(server, self._options)


def _validate(suite: Any, model: Any, timeout: float, jobs: int | None) -> None:
    if suite and model:
        raise UsageError("Give suite= or model=, and not both.")
    if suite and not Path(suite).is_dir():
        raise UsageError(f"There is no folder {suite}.")
    if model and not Path(model).is_file():
        raise UsageError(f"There is no file {model}.")
    if not timeout > 0 or (jobs is not None and jobs < 1):
        raise UsageError(f"timeout={timeout} and jobs={jobs} should be positive.")


def _ask(server: Server, request: object) -> Any:
    assert server.stdin and server.stdout
    pickle.dump(request, server.stdin)
    server.stdin.flush()
    if isinstance(answer := pickle.load(server.stdout), Exception):
        raise answer
    return answer


def _end(server: Server) -> None:
    server.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        server.wait(END_SECONDS)
    with contextlib.suppress(OSError), server:  # which closes its pipes
        server.kill()


def _end_all(servers: list[Server], scratch: tempfile.TemporaryDirectory[str]) -> None:
    for server in servers:
        _end(server)
    scratch.cleanup()
