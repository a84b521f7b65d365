"""The worker's side of `jaxlaws scan`."""

import functools
import importlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any, cast

import jax

from .._arrays.pytrees import Function
from .._compat import compat
from .._compat.settings import out_of_the_way
from .._core.example import BrokenReference
from .._errors import UsageError, attempt, require_known, summary
from .._generation.domain import Domain
from .._jaxpr import walker
from .._jaxpr.origins import is_authors_call, line_of
from .._laws import FOR_FUNCTIONS
from .._reports.report import Report, Result, Status
from .._runner.contracts import make_contract
from .._runner.examples import NOT_DRAWN
from .._runner.run import Run
from .._subjects.loading import load_module
from .._subjects.subject import BoundSubject
from .._workers.jobs import Loading, Planned, Trying
from .._workers.worker import Worker, law_names
from . import catalogue
from .guessing import avoid_nan, guess_domain, list_narrowings
from .jobs import Assumed, Scan
from .listing import list_functions
from .reports import unchecked
from .roles import NoGuess

# The message of a law that ended in one of these: the inputs were unfit, or the function of the same name is no
# reference. Both were guessed. Any other exception that is not the function's own is a crash of jaxlaws.
_POOR_GUESS = re.compile(rf"[^:]*: ({UsageError.__name__}|{BrokenReference.__name__})\b")


def do_scan(job: Scan, worker: Worker) -> None:
    worker.send(Loading())
    worker.share_compiles()
    if job.name:
        worker.send_report(check_function(job, worker))
        return
    names, lacks = _list_subjects(job, worker.options.waived)
    jax.devices()
    worker.send(Planned({name: [] for name in names}, lacks, compat.backend()))


def _list_subjects(job: Scan, waived: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The names of the functions, and why some of them will not be checked."""
    module = load_module(job.source)
    if job.reference:
        load_module(job.reference)
    require_known("law", {*job.laws, *waived} - {"all"}, FOR_FUNCTIONS)
    if not job.like:
        return list_functions(module), {}
    if any(isinstance(attempt(importlib.import_module, name), Exception) for name in catalogue.SCIPY_MODULES):
        raise UsageError("The catalogue's references need SciPy. Install it with: pip install scipy")
    entries = catalogue.entries_under(job.like)
    lacks = {name: f"{job.source} has no such function" for name in entries if not callable(_look_up(module, name))}
    for inner in {"", *(name.rpartition(".")[0] for name in entries)}:
        part = _look_up(module, inner) if inner else module
        if isinstance(part, ModuleType):
            names = (f"{inner}.{name}".lstrip(".") for name in list_functions(part))
            lacks |= {name: "the catalogue has no entry for it" for name in names if name not in entries}
    return sorted({*entries, *lacks}), lacks


def _look_up(module: object, dotted: str) -> Any:
    """A submodule is imported if it has to be."""
    for name in dotted.split("."):
        if isinstance(module, ModuleType) and not hasattr(module, name):
            attempt(importlib.import_module, f"{module.__name__}.{name}")
        module = getattr(module, name, None)
    return module


def check_function(job: Scan, worker: Worker) -> Report:
    module, references = load_module(job.source), job.reference and load_module(job.reference)
    f, reference = _look_up(module, job.name), references and _look_up(references, job.name)
    if job.like:
        entry = catalogue.entries_under(job.like)[job.name]
        called, options = entry.compile(f)
        run = _start_run(job, worker, called, entry.domain, options, entry.source(f"library.{job.name}"))
        return _run_laws(run, worker, lambda result: result)
    worker.send(Planned({job.name: ["runs"]}))
    worker.send(Trying(job.name, "runs"))  # the function may hang or crash while it is only tried out
    try:
        run = _find_accepted_run(job, worker, f, reference if callable(reference) else None)
    except NoGuess as reason:
        return unchecked(job.name, job.source, str(reason))
    return _run_laws(run, worker, functools.partial(_allow_for_a_guess, run))


def _start_run(job: Scan, worker: Worker, f: Function, domain: Domain, options: Any, source: Sequence[str]) -> Run:
    """`source` holds the function, the domain and the options as a person would write them."""
    worker.send(Assumed((*source, f"laws={list(job.laws)}" if job.laws else 'laws="all"')))
    args, kwargs = domain.strategies()
    contract = make_contract(f, args, options | {"kwargs": kwargs, "laws": list(job.laws) or "all"})
    worker.send(Planned({job.name: law_names(contract)}))
    return worker.start_run(contract, replace(cast(BoundSubject, contract.target), name=job.name, source=job.source))


def _run_laws(run: Run, worker: Worker, interpret: Callable[[Result], Result]) -> Report:
    results = []
    for law in run.laws:
        run.announce(law, None)
        results.append(interpret(run.result(law)))
        worker.send(results[-1])
    return Report(run.subject.name, run.subject.source, tuple(results))


def _find_accepted_run(job: Scan, worker: Worker, f: Function, reference: Function | None) -> Run:
    """The run of the widest guess on which nothing raises. A reference that will not take it is left out."""
    call = BoundSubject(job.name, "", f).call
    called = functools.update_wrapper(lambda *args, **kwargs: call(*args, **kwargs), f, (), ())  # for its signature
    alternatives: list[tuple[dict[str, Function], list[str]]] = [({}, [])]
    if reference is not None:
        alternatives.insert(0, ({"reference": reference}, [f"reference=references.{job.name}"]))
    with out_of_the_way():
        for domain in list_narrowings(avoid_nan(called, guess_domain(called, reference))):
            for options, written in alternatives:
                run = _start_run(job, worker, f, domain, options, [f"library.{job.name}", *domain.source(), *written])
                rejection = run.first_rejection(FOR_FUNCTIONS["runs"])
                if isinstance(rejection, Exception):  # the function's own, so only a narrower domain can help
                    rejection = summary(rejection)
                    break
                if rejection is None or rejection.startswith(NOT_DRAWN):  # our own crash, which the run will report
                    return run
    raise NoGuess(f"it rejects some inputs of every guess ({rejection})")


def _allow_for_a_guess(run: Run, result: Result) -> Result:
    """What may only say that the guess was poor is no accusation."""
    if result.status is Status.ERROR and _POOR_GUESS.match(result.message):
        return replace(result, status=Status.SKIPPED, compared=0, reproducer="")
    if result.status is not Status.FAILED:
        return result
    if result.law == "export":
        return replace(result, status=Status.WARNED, message=f"{result.message}\nWhich axes may vary was only a guess.")
    is_gradient = run.laws[result.law].rules == FOR_FUNCTIONS["grad"].rules
    if is_gradient and not result.location and (line := _find_stop_gradient(run)):
        message = f"{result.message}\nThe stop_gradient at {line} may mean that."
        return replace(result, status=Status.WARNED, message=message)
    return result


def _find_stop_gradient(run: Run) -> object:
    """The line of one that the function's author wrote, in the program of the largest example."""
    programs = (each.program for each in run.context.examples[-1:] if not each.program.trace_error)
    chains = (chain for program in programs for chain in walker.chains(program.jaxpr))
    return next((line_of(chain) for chain in chains if is_authors_call(chain, {"stop_gradient"})), None)
