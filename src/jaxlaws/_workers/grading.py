"""The worker's side of `jaxlaws grade`."""

import contextlib
import os
import re
import sys
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import jax

from .._core.subject import Exercise
from .._environment import RUN_VARIABLE, arrange_devices
from .._reports.report import Report, Result, Status, blocked, ungraded
from .._subjects.loading import Loaded, LoadError, Source
from .._subjects.subject import is_stub
from . import suite
from .blame import our_error_in, our_error_of, suite_error_of
from .jobs import Aborted, Choices, Grade, Imported, Loading, Planned, Read, Refused, Starting
from .reading import watch_reads
from .running import Output, Send, Start, compute_once, law_names, run_laws


def grade_file(job: Grade, choices: Choices, done: Collection[str], send: Send, start: Start, output: Output) -> None:
    read = watch_reads([os.environ[RUN_VARIABLE], jax.config.values["jax_compilation_cache_dir"]])
    contracts = {name: each for name, each in suite.contracts(choices.suite).items() if job.only in (None, name)}
    if not (loaded := _load(job, choices, contracts, send, output)):
        return
    found = {name: Exercise(name).subject(loaded) for name in contracts}
    if not (subjects := {name: subject for name, subject in found.items() if subject}):
        send(Refused("\n".join([f"{job.source} {loaded.lacks(contracts)}", *loaded.warnings]), is_empty=True))
        return
    lacks = {name: f"{job.source} {loaded.lacks([name], contracts)}" for name in contracts if name not in subjects}
    stubs = tuple(name for name, subject in subjects.items() if is_stub(subject.f))
    send(Planned({name: law_names(contracts[name]) for name in subjects}, lacks, stubs=stubs))
    command = ["jaxlaws", "grade", job.source, *[f"--suite={choices.suite}"] * bool(choices.suite)]
    for name, subject in subjects.items():
        if name not in done:
            report = run_laws(start(contracts[name], subject, command), send, output)
            send(Imported(loaded.world.imported_files()))
            send(Read(read.copy()))
            send(_as_graded(report, job, choices, loaded))


def _load(job: Grade, choices: Choices, names: Collection[str], send: Send, output: Output) -> Loaded | None:
    """The backend starts after the file has run, since the file may set it up."""
    suite.hide_answers(choices.suite, job.path)
    os.chdir(job.path.parent)
    sys.argv, flags = [job.path.name], os.environ["XLA_FLAGS"]
    send(Loading())
    try:
        loaded = Source(job.source, job.path).load()
    except LoadError as error:
        send(Imported(error.world.imported_files()))
        ours = our_error_in(str(error), choices.limits.memory, chose_platform=error.world.chose_platform)
        send(Aborted(ours) if ours else Refused(str(error), _sole_exercise(job.path, names), output=str(output)))
        return None
    send(Imported(loaded.world.imported_files()))
    cells = "\n".join(loaded.warnings)
    if ours := our_error_in(cells, choices.limits.memory, chose_platform=loaded.world.chose_platform):
        send(Aborted(ours))
        return None
    arrange_devices()
    if os.environ["XLA_FLAGS"] == flags:  # a flag of the file's own can crash XLA
        send(Starting())
    compute_once()
    return loaded


def _as_graded(report: Report, job: Grade, choices: Choices, loaded: Loaded) -> Report:
    ours = our_error_of(report, choices.limits.memory, chose_platform=loaded.world.chose_platform)
    if error := ours or suite_error_of(report):
        return ungraded(report.name, report.source, error)
    report = _unless_copied(report, suite.answers_used(choices.suite, job.path, loaded))
    cells = [Result("loads", Status.WARNED, message="\n".join(loaded.warnings))] if loaded.warnings else []
    return replace(report, results=(*cells, *report.results))


def _unless_copied(report: Report, module: str | None) -> Report:
    if module is None:
        return report
    copied = Result("loads", Status.FAILED, message=f"it imports {module}, which holds the suite's own answers")
    return replace(report, results=(copied, *(blocked(each.law, "loads") for each in report.results)))


def _sole_exercise(path: Path, names: Collection[str]) -> str | None:
    """What to call a file that cannot be loaded: the exercise that it mentions, if that is just one."""
    with contextlib.suppress(OSError):
        text = path.read_bytes()
        mentioned = [name for name in names if re.search(rb"\b%s\b" % re.escape(name.encode()), text)]
        return mentioned[0] if len(mentioned) == 1 else None
    return None
