"""The worker that runs a project's tests or a script while their calls are recorded.

It starts without JAX, and watches the module from when the tests import it. So what they set up before their imports,
such as `JAX_ENABLE_X64`, holds as it does without a recording.
"""

import ast
import contextlib
import hashlib
import importlib
import itertools
import os
import pkgutil
import random
import runpy
import signal
import sys
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pytest

from ..._environment import RUN_VARIABLE, names_a_file
from ..._errors import UsageError, attempt, shorten, with_user_frames
from ..._reports.report import Report, Result, Status
from ..._workers.jobs import Loading, Planned, Trying
from ..._workers.process import WorkerProcess
from ..jobs import END, RUNS, Collected, Record
from .hooks import ImportHook
from .store import Store


@dataclass(eq=False)
class Session:
    """One process's recording. A test or a script is a subject with one law, so a hang or a crash ends that alone."""

    job: Record
    worker: WorkerProcess
    recorder: Any = None
    _scope: str = ""
    _test: str = ""
    _hooks: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    def is_wanted(self, spec: ModuleSpec) -> bool:
        """The scanned file, or the package of the scanned module."""
        if names_a_file(self.job.module):
            return spec.origin is not None and os.path.realpath(spec.origin) == self.job.module
        return spec.name == self.job.module.partition(".")[0]

    def watch(self, imported: ModuleType) -> None:
        if self.recorder is None:
            module = imported if names_a_file(self.job.module) else importlib.import_module(self.job.module)
            make_recorder = pkgutil.resolve_name(f"{__package__}.recorder:Recorder")  # which imports JAX
            self.recorder = make_recorder(module, self.job.names, Store(self.worker.scratch))
            self.recorder.begin(self._scope, self._test)
            self._hooks.enter_context(self.recorder.recording())

    def watch_if_imported(self) -> None:
        """For a module that another import hook, such as jaxtyping's, has loaded ahead of ours."""
        for module in list(sys.modules.values()) if self.recorder is None else ():
            if isinstance(spec := attempt(lambda each: vars(each)["__spec__"], module), ModuleSpec) and self.is_wanted(
                spec
            ):
                self.watch(module)

    def begin(self, scope: str, test: str) -> None:
        """Unseeded random data is made the same in every run, so that a finding can be repeated.

        Each scope gets a stream of its own, or a test would draw the very numbers that its file drew on import.
        """
        if scope != self._scope:
            random.seed(f"{self.worker.options.seed} {scope}")
            np.random.seed(random.getrandbits(32))
        self._scope, self._test = scope, test
        if self.recorder:
            self.recorder.begin(scope, test)
        self.worker.send(Planned({test: [RUNS], END: [RUNS]}))
        self.worker.send(Trying(test, RUNS))

    def claim(self, scope: str) -> bool:
        """Whether this process is to run these tests. Of those that share a folder, the first to ask is."""
        mark = self.worker.scratch / f"claim-{hashlib.sha256(os.fsencode(scope)).hexdigest()}"
        with contextlib.suppress(FileExistsError), mark.open("x") as file:
            file.write(f"{self.job.share} {self.job.source!a}")
        return mark.read_text() == f"{self.job.share} {self.job.source!a}"

    def end(self, test: str, status: Status, message: str = "") -> None:
        self.worker.send(Report(test, self._scope, (Result(RUNS, status, message=message),)))


@dataclass(eq=False)
class _Plugin:
    """Runs the tests that no other process has done. Those of a class, and the others of a file, stay together."""

    session: Session
    has_run_a_test: bool = False
    _worst: Result = field(default_factory=lambda: Result(RUNS, Status.PASSED))

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        """What the project's options would move into other processes, stop early, or write to a file."""
        switched_off = {"numprocesses": 0, "dist": "no", "tx": [], "maxfail": 0, "usepdb": False, "xmlpath": None}
        vars(config.option).update(switched_off, htmlpath=None, report_log=None, log_file=os.devnull)

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        vars(early_config.known_args_namespace).update(cov_source=[])

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if not isinstance(collector, pytest.Module):
            return None
        if _name(collector) in self.session.worker.done:
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        self.session.begin(f"import of {_name(collector)}", _name(collector))
        return None

    def pytest_exception_interact(self, node: pytest.Item | pytest.Collector, report: Any) -> None:
        if isinstance(node, pytest.Collector):
            self.session.end(_name(node), Status.ERROR, _find_cause(report))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.session.watch_if_imported()
        self.session.worker.send(Collected(len(session.items)))
        left = (each for each in session.items if _name(each) not in self.session.worker.done)
        claimed = (each for each in left if self.session.claim(_scope(each)))
        for item, following in itertools.pairwise(itertools.chain(claimed, [None])):
            assert item
            self.session.begin(_scope(item), _name(item))
            self._worst = Result(RUNS, Status.PASSED)
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            self.session.end(_name(item), self._worst.status, self._worst.message)
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.has_run_a_test |= report.when == "call" or report.skipped
        if report.failed:
            self._worst = Result(RUNS, Status.FAILED, message=_find_cause(report))


def _name(node: Any) -> str:
    return "::".join([os.path.relpath(node.path, node.config.invocation_params.dir), *node.nodeid.split("::")[1:]])


def _scope(item: pytest.Item) -> str:
    return _name(item.getparent(pytest.Class) or item.getparent(pytest.Module) or item)


def _find_cause(report: Any) -> str:
    """pytest marks the lines of the exception with an E."""
    lines = report.longreprtext.splitlines()
    return shorten(next((each[1:].strip() for each in lines if each.startswith("E ")), "".join(lines[-1:])), 300)


def do_record(job: Record, worker: WorkerProcess) -> None:
    _restore_environment(job, worker)
    worker.send(Loading())
    session, path = Session(job, worker), Path(job.source.partition("::")[0])
    sys.meta_path.insert(0, ImportHook(session.is_wanted, session.watch))
    sys.path.append(str(Path.cwd()))
    if names_a_file(job.module):
        sys.path.append(str(Path(job.module).parent))
    has_tests = path.is_dir() or _defines_tests(path)
    has_run = has_tests and _run_tests(session)
    if not (has_run or path.is_dir() or worker.done):
        _run_script(session, path)
    worker.send(Planned({END: [RUNS]}))
    session.end(END, Status.PASSED)


def _restore_environment(job: Record, worker: WorkerProcess) -> None:
    """The user's own, with their number of devices. Hypothesis keeps its files out of the project."""
    ours = {RUN_VARIABLE: str(worker.scratch), "HYPOTHESIS_STORAGE_DIRECTORY": str(worker.scratch / "hypothesis")}
    os.environ.clear()
    os.environ.update(
        {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **dict(job.environment), **ours}, PYTHONDONTWRITEBYTECODE="1"
    )
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # which a test's own subprocesses inherit


def _defines_tests(path: Path) -> bool:
    """A file that cannot be parsed is left to pytest, which says why."""
    if isinstance(tree := attempt(ast.parse, path.read_bytes()), Exception):
        return True
    names = (getattr(node, "name", None) or getattr(node, "id", "") for node in ast.walk(tree))
    return any("test" in name.lower() for name in names if name.startswith("test") or name[:1].isupper())


def _run_tests(session: Session) -> bool:
    """Whether any test got as far as its call. If none did, they were the functions of a script."""
    plugin, cache = _Plugin(session), session.worker.scratch / "pytest"
    options = ["-o", f"cache_dir={cache}", "--continue-on-collection-errors", "--tb=short", "-q"]
    status = pytest.main([*options, "--", session.job.source], [plugin])
    if status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.INTERNAL_ERROR):
        raise UsageError(f"pytest cannot run {session.job.source}:\n{str(session.worker.output).strip()[-1500:]}")
    return plugin.has_run_a_test


def _run_script(session: Session, path: Path) -> None:
    name = session.job.source
    session.worker.send(Collected(1))
    session.begin(str(path), name)
    session.watch_if_imported()
    sys.argv[:], sys.path[:0] = [name], [str(path.resolve().parent)]
    try:
        runpy.run_path(str(path.resolve()), run_name="__main__")
    except (Exception, SystemExit) as error:
        if not isinstance(error, SystemExit) or error.code:
            return session.end(name, Status.FAILED, with_user_frames(error, brief=True).partition("\n")[0])
    session.end(name, Status.PASSED)
