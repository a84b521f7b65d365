"""The worker that runs the `>>>` examples of a module's docstrings while their calls are recorded."""

import contextlib
import doctest
import inspect
import sys
from types import ModuleType
from typing import Any

import jax
import numpy as np

from ..._errors import attempt
from ..._reports.report import Report
from ..._subjects.loading import load_module
from ..._workers.jobs import Loading, Planned, Trying
from ..._workers.worker import Worker
from ..jobs import RUNS, RecordDocstrings
from ..listing import list_subjects, look_up
from .recorder import Recorder
from .store import Store


def do_record(job: RecordDocstrings, worker: Worker) -> None:
    """Each docstring is a subject, so a hang or a crash ends that alone."""
    worker.send(Loading())
    worker.share_compiles()
    module = load_module(job.source)
    names = list_subjects(module)
    holders = dict.fromkeys(["", *(name.rpartition(".")[0] for name in names), *names])
    documented = {name: look_up(module, name) for name in holders}
    examples = {name: found for name, each in documented.items() if (found := find_examples(each))}
    wanted = [name for name in examples if _may_call(name, examples[name], job)]
    worker.send(Planned({name: [RUNS] for name in wanted}))
    recorder = Recorder(module, job.names, Store(worker.scratch), is_from_docstring=True)
    with recorder.recording(), contextlib.chdir(worker.scratch):  # an example may save a file
        for name in (each for each in wanted if each not in worker.done):
            worker.send(Trying(name, RUNS))
            recorder.begin(name, f"docstring of {name}")
            np.random.seed(worker.options.seed % 2**32)
            run_examples(examples[name], make_scope(module, documented[name]))
            worker.send(Report(name, job.source, ()))


def find_examples(documented: object) -> list[str]:
    found = attempt(lambda: doctest.DocTestParser().get_examples(inspect.cleandoc(documented.__doc__ or "")))
    return [] if isinstance(found, Exception) else [each.source for each in found if not each.options.get(doctest.SKIP)]


def _may_call(name: str, examples: list[str], job: RecordDocstrings) -> bool:
    """A function's own docstring, that of its class, or one that names it."""
    text = "".join(examples)
    return any(name in (each, each.rpartition(".")[0]) or each.rpartition(".")[2] in text for each in job.names)


def make_scope(module: ModuleType, documented: object) -> dict[str, Any]:
    """What examples commonly take for granted."""
    package = module.__name__.partition(".")[0]
    usual = {"jax": jax, "jnp": jax.numpy, "np": np, package: sys.modules[package]}
    return usual | vars(inspect.getmodule(documented) or module) | vars(module) | {"__name__": "__main__"}


def run_examples(examples: list[str], scope: dict[str, Any]) -> None:
    """What they print is not compared, and one that raises may be meant to."""
    for source in examples:
        with contextlib.suppress(Exception, SystemExit):
            exec(compile(source, "<docstring>", "exec"), scope)
