"""The worker's side of `jaxlaws scan`."""

import importlib
from collections.abc import Sequence
from types import ModuleType

import jax

from .._compat import compat
from .._compat.compile_cache import reusing
from .._compat.settings import out_of_the_way
from .._errors import UsageError, attempt, require_known, with_user_frames
from .._laws import FOR_BIJECTIONS, FOR_DISTRIBUTIONS
from .._reports.report import Report, Result, Status
from .._subjects.loading import load_module
from .._workers.jobs import Loading, Planned, Trying
from .._workers.worker import Worker
from .catalogue.loading import entries_under
from .checking import run_plan
from .jobs import Scan
from .listing import is_method, list_functions, list_subjects, look_up
from .planning import Planner, choose_laws
from .reports import unchecked
from .roles import NoGuess


def do_scan(job: Scan, worker: Worker) -> None:
    worker.send(Loading())
    worker.share_compiles()
    if job.names:
        for name in (each for each in job.names if each not in worker.done):
            worker.send_report(check_subject(job, worker, name))
        return
    names, lacks = _list_subjects(job, worker.options.waived)
    jax.devices()
    worker.send(Planned({name: [] for name in names}, lacks, compat.backend()))


def _list_subjects(job: Scan, waived: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The names of the functions and methods, and why some will not be checked unless a call of theirs is recorded."""
    module = load_module(job.source)
    if job.reference:
        load_module(job.reference)
    require_known("law", {*job.laws, *waived} - {"all", "follows"}, FOR_DISTRIBUTIONS | FOR_BIJECTIONS)
    if not job.like:
        names = list_subjects(module)
        no_call = "no recorded call shows how to make its object" + ("" if job.calls_from else ". Use --calls-from")
        return names, {name: no_call for name in names if is_method(name, module)}
    if isinstance(attempt(importlib.import_module, "scipy.special"), Exception):
        raise UsageError("The catalogue's references need SciPy. Install it with: pip install scipy")
    entries = entries_under(job.like)
    lacks = {name: f"{job.source} has no such function" for name in entries if not callable(look_up(module, name))}
    for inner in {"", *(name.rpartition(".")[0] for name in entries)}:
        part = look_up(module, inner)
        if isinstance(part, ModuleType):
            others = (f"{inner}.{name}".lstrip(".") for name in list_functions(part))
            lacks |= {name: "the catalogue has no entry for it" for name in others if name not in entries}
    return sorted({*entries, *lacks}), lacks


def check_subject(job: Scan, worker: Worker, name: str) -> Report:
    laws = choose_laws(job, name)
    if not laws:
        return unchecked(name, job.source, "none of the laws that were asked for applies to it")
    worker.send(Planned(dict.fromkeys(job.names, laws)))
    worker.send(Trying(name, laws[0]))  # the function may hang or crash while it is only tried out
    try:
        with out_of_the_way(), reusing():
            plan = Planner(job, worker, name, laws).make_plan()
            return Report(name, job.source, tuple(run_plan(plan, job, worker)))
    except NoGuess as reason:
        return unchecked(name, job.source, str(reason))
    except Exception as error:  # our own, which must not cost the other methods of the class their check
        crash = Result("checked", Status.ERROR, message=f"It could not be checked: {with_user_frames(error)}")
        return Report(name, job.source, (crash,), domain="")
