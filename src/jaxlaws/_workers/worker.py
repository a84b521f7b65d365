"""The process that loads and checks one file. It tells its supervisor of every step before it takes it."""

import io
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Collection
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import hypothesis
import jax
from hypothesis.configuration import set_hypothesis_home_dir

from .._compat import compat
from .._environment import STOPPING, register_profiles
from .._errors import UsageError, unknown, with_user_frames
from .._reports.report import Report, ungraded
from .._subjects.loading import LoadError
from .._subjects.notebooks import missing_for_notebooks
from .._subjects.subject import raised_by_subject
from . import suite
from .blame import our_error_of
from .grading import grade_file
from .jobs import (
    LAST_WORDS,
    Aborted,
    Check,
    Choices,
    Event,
    Finished,
    Grade,
    Job,
    Loading,
    Planned,
    Refused,
    Scan,
    SharedInputBuffer,
    Survey,
)
from .naming import contracts_for
from .running import Output, Send, Start, compute_once, law_names, run_laws, start_run
from .scanning import listed, scanned


def work(
    job: Job,
    choices: Choices,
    done: Collection[str],
    scratch: str,
    connection: Connection,
    input_buffer: SharedInputBuffer,
) -> None:
    """Do the job, but for the subjects in `done`. Then wait: the supervisor ends this process and its children."""
    output, pid = _detach(choices), os.getpid()

    def send(event: Event) -> None:
        if os.getpid() != pid:  # the file forked, and its child ran on into our code
            os._exit(0)
        connection.send(event)

    start = partial(start_run, choices, send, input_buffer)
    set_hypothesis_home_dir(scratch)
    register_profiles(derandomize=True)
    hypothesis.settings.load_profile(choices.profile)
    try:
        if isinstance(job, Grade):
            _share_compiles(Path(scratch, "compiled"))
            grade_file(job, choices, done, send, start, output)
        else:
            _do(job, choices, done, Path(scratch), send, start, output)
    except BaseException as error:
        send(_ended_by(error, job))
    send(Finished())
    connection.poll(None)


def _do(
    job: Survey | Scan | Check,
    choices: Choices,
    done: Collection[str],
    scratch: Path,
    send: Send,
    start: Start,
    output: Output,
) -> None:
    if isinstance(job, Survey):
        send(_survey(job, choices, scratch / LAST_WORDS))
        return
    send(Loading())
    if isinstance(job, Check):
        _check(job, choices, done, send, start, output)
        return
    _share_compiles(choices.cache or scratch / "compiled")
    send(_unless_our_error(scanned(job, send, start), choices) if job.name else listed(job, choices.waived))


def _ended_by(error: BaseException, job: Job) -> Refused | Aborted:
    """A solution's own exceptions are caught where it is loaded or called, so in grading any other is ours."""
    message = str(error) if isinstance(error, UsageError) else with_user_frames(error)
    is_solutions = isinstance(error, LoadError) or raised_by_subject(error) or not isinstance(error, Exception)
    if isinstance(job, Grade) and not is_solutions:
        return Aborted(message)
    return Refused(message if isinstance(error, UsageError) else f"{job.source} stopped the check with {message}")


def _detach(choices: Choices) -> Output:
    """No keyboard, no screen, no signal to stop, and no life after the supervisor's."""
    for each in STOPPING:
        signal.signal(each, signal.SIG_IGN)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(nowhere, descriptor)
    output = Output(choices.limits.output)
    sys.stdout = sys.stderr = io.TextIOWrapper(output, "utf-8", "backslashreplace", write_through=True)
    sys.dont_write_bytecode = True

    def end_with(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=end_with, args=[multiprocessing.parent_process()], daemon=True).start()
    return output


def _survey(job: Survey, choices: Choices, log: Path) -> Planned:
    with log.open("wb") as opened:
        os.dup2(opened.fileno(), 2)
    if job.has_notebooks and (missing := missing_for_notebooks()):
        raise UsageError(f"Nothing was graded, since {missing}")
    contracts = suite.contracts(choices.suite) if job.reads_suite else {}
    compute_once()
    points = {name: dict(contract.points) for name, contract in contracts.items()}
    return Planned({name: law_names(contract) for name, contract in contracts.items()}, {}, compat.backend(), points)


def _share_compiles(folder: Path) -> None:
    """A class compiles much the same programs, so the workers of one run keep them on disk for each other.

    That changes no verdict: an entry is keyed on the whole program and XLA's flags, and a hit counts as a compile.
    """
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")  # then JAX compiles


def _unless_our_error(report: Report, choices: Choices) -> Report:
    error = our_error_of(report, choices.limits.memory)
    return ungraded(report.name, report.source, error) if error else report


def _check(job: Check, choices: Choices, done: Collection[str], send: Send, start: Start, output: Output) -> None:
    contracts = contracts_for(job)
    laws = {name for contract, _ in contracts for name in law_names(contract)}
    for name in set(choices.waived) - laws:
        raise unknown("law", name, laws)
    send(Planned({subject.name: law_names(contract) for contract, subject in contracts}))
    for contract, subject in contracts:
        if subject.name not in done:
            send(_unless_our_error(run_laws(start(contract, subject), send, output), choices))
