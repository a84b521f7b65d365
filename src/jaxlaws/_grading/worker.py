"""The worker's side of `jaxlaws grade`."""

import contextlib
import os
import re
import sys
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import jax

from .._core.contract import Contract
from .._core.subject import Exercise
from .._environment import RUN_VARIABLE, arrange_devices
from .._errors import UsageError, with_user_frames
from .._reports.report import Report, Result, Status, blocked, has_compared, ungraded
from .._subjects.loading import Loaded, LoadError, Source
from .._subjects.notebooks import missing_for_notebooks
from .._subjects.subject import is_stub, raised_by_subject
from .._workers.blame import our_error_in, our_error_of
from .._workers.jobs import MIB, Aborted, Loading, Planned, Refused, RunOptions, Starting
from .._workers.worker import Worker, law_names, start_backend
from . import suite
from .file_reads import watch_reads
from .guards import Guard, watch_engine
from .jobs import FilesUsed, Grade, ListExercises
from .warm import reuse

_REMOVED_NAME = re.compile(
    r"module 'jax[\w.]*' has no attribute|cannot import name \S+ from 'jax|No module named 'jax\b|removed in JAX"
)


def list_exercises(job: ListExercises, worker: Worker) -> None:
    worker.log_native_errors()
    if job.has_notebooks and (missing := missing_for_notebooks()):
        raise UsageError(f"Nothing was graded, since {missing}")
    contracts = suite.load_contracts(worker.options.suite)
    laws = {name: law_names(contract) for name, contract in contracts.items()}
    points = {name: dict(contract.points) for name, contract in contracts.items()}
    worker.send(Planned(laws, backend=start_backend(), points=points))


def grade_file(job: Grade, worker: Worker) -> None:
    """A solution's own exceptions are caught where it is loaded or called, so any other is ours."""
    limit = worker.options.limits.file_size
    if os.path.exists(job.path) and job.path.stat().st_size > limit:  # noqa: PTH110  (Path.exists can raise)
        raise UsageError(f"{job.source} is larger than {limit / MIB:g} MiB (--max-file-size).")
    try:
        worker.share_compiles()
        _grade_exercises(job, worker)
    except Exception as error:
        if isinstance(error, LoadError) or raised_by_subject(error):
            raise
        worker.send(Aborted(str(error) if isinstance(error, UsageError) else with_user_frames(error)))


def _grade_exercises(job: Grade, worker: Worker) -> None:
    kept = worker.kept.get(_Kept) or worker.kept.setdefault(_Kept, _load_suite(job, worker))
    contracts = {name: each for name, each in kept.contracts.items() if job.only in (None, name)}
    suite.hide_answers(worker.options.suite, job.path, kept.guard)
    text = job.path.read_bytes() if os.path.isfile(job.path) and os.access(job.path, os.R_OK) else b""  # noqa: PTH113
    _grade_solution(job, worker, kept, {name: _personalise(each, job, text) for name, each in contracts.items()})
    kept.graded += 1
    worker.is_reusable = job.is_warm and not kept.find_change() and reuse.clean_up(text, job.path, kept.graded)


@dataclass
class _Kept:
    """What a worker sets up once. No module holds it, or a solution could import it."""

    contracts: dict[str, Contract]
    guard: Guard
    read: set[str]
    find_change: Callable[[], str | None]
    graded: int = 0


def _load_suite(job: Grade, worker: Worker) -> _Kept:
    ignored = [os.environ[RUN_VARIABLE], jax.config.values["jax_compilation_cache_dir"]]
    read, guard = set() if job.is_warm else watch_reads(ignored), Guard()
    with guard.loading_the_suite():
        contracts = suite.load_contracts(worker.options.suite)
    return _Kept(contracts, guard, read, watch_engine())


def _personalise(contract: Contract, job: Grade, text: bytes) -> Contract:
    """A few inputs depend on the solution's own text, so it cannot hold a table of the answers to all of them."""
    return replace(
        contract, salt=zlib.crc32(text.replace(b"\r\n", b"\n").removeprefix(BOM_UTF8)), explains=not job.is_warm
    )


def _grade_solution(job: Grade, worker: Worker, kept: _Kept, contracts: Mapping[str, Contract]) -> None:
    find_change, send = kept.find_change, worker.connection.send  # which the solution may then replace
    loaded = _load(job, contracts, worker)
    if loaded is None:
        return
    if changed := find_change():
        send(Refused(f"{job.source} cannot be loaded: it changes {changed}", _sole_exercise(job.path, contracts)))
        return
    subjects = {name: subject for name in contracts if (subject := Exercise(name).subject(loaded))}
    if not subjects:
        lines = [f"{job.source} {loaded.describe_missing(contracts)}", *loaded.warnings]
        worker.send(Refused("\n".join(lines), is_empty=True))
        return
    missing = [name for name in contracts if name not in subjects]
    lacks = {name: f"{job.source} {loaded.describe_missing([name], contracts)}" for name in missing}
    stubs = tuple(name for name, subject in subjects.items() if is_stub(subject.f))
    worker.send(Planned({name: law_names(contracts[name]) for name in subjects}, lacks, stubs=stubs))
    folder, model = worker.options.suite, worker.options.model
    command = [
        "jaxlaws",
        "grade",
        job.source,
        *([f"--model={model}"] if model else [f"--suite={folder}"] if folder else []),
    ]
    for name, subject in subjects.items():
        if name not in worker.done:
            report = worker.run_laws(contracts[name], subject, command)
            worker.send(FilesUsed(loaded.state.imported_files(), kept.read.copy()))
            if changed := find_change():
                send(Report(name, job.source, (Result("loads", Status.FAILED, message=f"it changes {changed}"),)))
            else:
                worker.send(_finish_report(report, job, worker.options, loaded))


def _load(job: Grade, names: Collection[str], worker: Worker) -> Loaded | None:
    """The backend starts after the file has run, since the file may set it up."""
    os.chdir(job.path.parent)
    sys.argv = [job.path.name]
    flags, memory = os.environ["XLA_FLAGS"], worker.options.limits.memory
    worker.send(Loading())
    try:
        loaded = Source(job.source, job.path).load()
    except LoadError as error:
        worker.send(FilesUsed(error.state.imported_files()))
        ours = our_error_in(str(error), memory, chose_platform=error.state.chose_platform)
        refusal = Refused(str(error), _sole_exercise(job.path, names), output=str(worker.output))
        worker.send(Aborted(ours) if ours else refusal)
        return None
    worker.send(FilesUsed(loaded.state.imported_files()))
    if ours := our_error_in("\n".join(loaded.warnings), memory, chose_platform=loaded.state.chose_platform):
        worker.send(Aborted(ours))
        return None
    arrange_devices()
    if os.environ["XLA_FLAGS"] == flags:  # a flag of the file's own can crash XLA
        worker.send(Starting())
    if not job.is_warm or "backend" not in worker.kept:
        worker.kept["backend"] = start_backend()
    return loaded


def _finish_report(report: Report, job: Grade, options: RunOptions, loaded: Loaded) -> Report:
    """No verdict after an error of ours, no points for the suite's own answers, and a warning for a failed cell."""
    ours = our_error_of(report, options.limits.memory, chose_platform=loaded.state.chose_platform)
    if error := ours or suite_error_of(report):
        return ungraded(report.name, report.source, error)
    results = report.results
    if module := suite.answers_used(options.suite, job.path, loaded):
        copied = Result("loads", Status.FAILED, message=f"it imports {module}, which holds the suite's own answers")
        results = (copied, *(blocked(each.law, "loads") for each in results))
    if loaded.warnings:
        results = (Result("loads", Status.WARNED, message="\n".join(loaded.warnings)), *results)
    return replace(report, results=results)


def suite_error_of(report: Report) -> str | None:
    """A law can also end in an error because of what a solution returned. That is not counted here."""
    is_judged = any(has_compared(each) or each.status is Status.FAILED for each in report.results)
    errors = (each.message for each in report.results if each.status is Status.ERROR)
    return next((message for message in errors if not is_judged or _REMOVED_NAME.search(message)), None)


def _sole_exercise(path: Path, names: Collection[str]) -> str | None:
    """What to call a file that cannot be loaded: the exercise that it mentions, if that is just one."""
    with contextlib.suppress(OSError):
        text = path.read_bytes()
        mentioned = [name for name in names if re.search(rb"\b%s\b" % re.escape(name.encode()), text)]
        return mentioned[0] if len(mentioned) == 1 else None
    return None
