"""The process that loads and checks one file. It tells its supervisor of every step before it takes it."""

import contextlib
import functools
import io
import multiprocessing
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import hypothesis
import jax
from hypothesis.configuration import set_hypothesis_home_dir

from .._engine.run import Run
from .._environment import STOPPING, arrange_devices, register_profiles
from .._errors import UsageError, attempted, summary, unknown, with_user_frames
from .._jax import compat
from .._jax.settings import out_of_the_way
from .._model.contract import Contract, Exercise
from .._model.example import Example
from .._reports.report import Report, Result, Status, blocked
from .._subjects.loading import LoadError, Source
from .._subjects.notebooks import missing_for_notebooks
from .._subjects.subject import Subject
from . import suite
from .jobs import (
    LAST_WORDS,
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
from .naming import contracts_for
from .scanning import listed, scanned

Send = Callable[[Event], None]
Start = Callable[..., Run]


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


def work(job: Job, choices: Choices, done: Collection[str], scratch: str, connection: Connection, slate: Slate) -> None:
    """Do the job, but for the subjects in `done`. Then wait: the supervisor ends this process and its children."""
    output, pid = _detach(choices), os.getpid()

    def send(event: Event) -> None:
        if os.getpid() != pid:  # the file forked, and its child ran on into our code
            os._exit(0)
        connection.send(event)

    start = partial(_started, choices, send, slate)
    set_hypothesis_home_dir(scratch)
    register_profiles(derandomize=True)
    hypothesis.settings.load_profile(choices.profile)
    send(Loading())
    try:
        if isinstance(job, Survey):
            send(_survey(job, choices, Path(scratch, LAST_WORDS)))
        elif isinstance(job, Grade):
            _share_compiles(Path(scratch, "compiled"))
            _grade(job, choices, done, send, start, output)
        elif isinstance(job, Scan):
            _share_compiles(choices.cache or Path(scratch, "compiled"))
            send(scanned(job, send, start) if job.name else listed(job, choices.waived))
        else:
            _check(job, choices, done, send, start, output)
    except UsageError as error:
        send(Refused(str(error)))
    except BaseException as error:
        send(Refused(f"{job.source} stopped the check with {with_user_frames(error)}"))
    send(Finished())
    connection.poll(None)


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
    with out_of_the_way():
        if isinstance(error := attempted(lambda: jax.jit(jax.numpy.negative)(1).item()), Exception):
            raise UsageError(f"JAX cannot compute here: {summary(error)}")
    points = {name: dict(contract.points) for name, contract in contracts.items()}
    return Planned({name: _names(contract) for name, contract in contracts.items()}, {}, compat.backend(), points)


def _share_compiles(folder: Path) -> None:
    """A class compiles much the same programs, so the workers of one run keep them on disk for each other.

    That changes no verdict: an entry is keyed on the whole program and XLA's flags, and a hit counts as a compile.
    """
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")  # then JAX compiles


def _grade(job: Grade, choices: Choices, done: Collection[str], send: Send, start: Start, output: Output) -> None:
    contracts = {name: each for name, each in suite.contracts(choices.suite).items() if job.only in (None, name)}
    source = Source(job.source, job.path)
    suite.hide_answers(choices.suite, job.path)
    os.chdir(job.path.parent)
    sys.argv = [job.path.name]
    try:
        loaded = source.load()
    except LoadError as error:
        send(Imported(error.imported))
        send(Refused(str(error), _sole_exercise(job.path, contracts), output=str(output)))
        return
    arrange_devices()  # the file may have replaced XLA_FLAGS
    send(Imported(loaded.world.imported_files()))
    subjects = {name: Exercise(name).subject(loaded) for name in contracts}
    if not any(subjects.values()):
        send(Refused("\n".join([f"{job.source} {loaded.lacks(contracts)}", *loaded.warnings]), is_empty=True))
        return
    lacks = {name: f"{job.source} {loaded.lacks([name], contracts)}" for name in contracts if not subjects[name]}
    send(Planned({name: _names(contracts[name]) for name in contracts if subjects[name]}, lacks))
    for name, subject in subjects.items():
        if subject and name not in done:
            command = ["jaxlaws", "grade", job.source, *[f"--suite={choices.suite}"] * bool(choices.suite)]
            report = _run(start(contracts[name], subject, command), send, output)
            report = _unless_copied(report, suite.answers_used(choices.suite, job.path, loaded))
            cells = [Result("loads", Status.WARNED, message="\n".join(loaded.warnings))] if loaded.warnings else []
            send(Imported(loaded.world.imported_files()))
            send(replace(report, results=(*cells, *report.results)))


def _unless_copied(report: Report, module: str | None) -> Report:
    if module is None:
        return report
    copied = Result("loads", Status.FAILED, message=f"it imports {module}, which holds the suite's own answers")
    return replace(report, results=(copied, *(blocked(each.law, "loads") for each in report.results)))


def _check(job: Check, choices: Choices, done: Collection[str], send: Send, start: Start, output: Output) -> None:
    contracts = contracts_for(job)
    laws = {name for contract, _ in contracts for name in _names(contract)}
    for name in set(choices.waived) - laws:
        raise unknown("law", name, laws)
    send(Planned({subject.name: _names(contract) for contract, subject in contracts}))
    for contract, subject in contracts:
        if subject.name not in done:
            send(_run(start(contract, subject), send, output))


def _started(
    choices: Choices, send: Send, slate: Slate, contract: Contract, subject: Subject, command: Sequence[str] = ()
) -> Run:
    describe = functools.lru_cache(2000)(lambda example: str(example.call) if example else "")
    tell_of_a_change = functools.lru_cache(1)(lambda law: send(Trying(subject.name, law)))

    def announce(law: str, example: Example | None) -> None:
        tell_of_a_change(law)
        slate.write(describe(example))

    seed = choices.seed if contract.seed is None else contract.seed
    return Run(replace(contract, seed=seed, waived=choices.waived), subject, announce, command)


def _run(run: Run, send: Send, output: Output) -> Report:
    for law in run.laws:
        run.announce(law, None)
        send(run.result(law))
    report = run.report()
    return replace(report, output="" if report.ok else str(output))


def _names(contract: Contract) -> list[str]:
    return [law.name for law in contract.laws]


def _sole_exercise(path: Path, names: Collection[str]) -> str | None:
    """What to call a file that cannot be loaded: the exercise that it mentions, if that is just one."""
    with contextlib.suppress(OSError):
        text = path.read_bytes()
        mentioned = [name for name in names if re.search(rb"\b%s\b" % re.escape(name.encode()), text)]
        return mentioned[0] if len(mentioned) == 1 else None
    return None
