"""A worker that checks laws. It tells its supervisor of every step before it takes it."""

import functools
import os
import threading
import time
import warnings
from collections.abc import Sequence
from dataclasses import replace

import hypothesis
import jax
from hypothesis.configuration import set_hypothesis_home_dir

from .._compat import compat
from .._compat.compiles import find_running_compile
from .._compat.settings import out_of_the_way
from .._core.contract import Contract
from .._core.example import Example
from .._environment import register_profiles
from .._errors import UsageError, summary
from .._reports.report import Report, ungraded
from .._runner.run import Run
from .._subjects.subject import BoundSubject
from .blame import our_error_of
from .jobs import SURVEY_LOG, Advanced, SharedInputBuffer, Trying
from .process import WorkerProcess

LOOK_SECONDS = 0.25


class Worker(WorkerProcess):
    """What a job that checks laws can use in its process."""

    def prepare(self) -> None:
        set_hypothesis_home_dir(self.scratch)
        register_profiles(derandomize=True)
        hypothesis.settings.load_profile(self.options.profile)
        threading.Thread(target=_excuse_long_compiles, args=[self.input_buffer], daemon=True).start()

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
            if contract.asks_much:
                self.send(Advanced())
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
            jax.config.update("jax_compilation_cache_dir", str((self.options.cache or self.scratch) / "compiled"))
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


def _excuse_long_compiles(input_buffer: SharedInputBuffer) -> None:
    """A compile that is seen twice is a long one. An endless loop may compile too, but then a new program each time."""
    before = None
    while True:
        time.sleep(LOOK_SECONDS)
        now = find_running_compile(threading.main_thread())
        if now is not None and now is before:
            input_buffer.since.value += LOOK_SECONDS
        before = now
