"""The worker's side of `jaxlaws scan`."""

import functools
import importlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any, cast

import jax
import numpy as np

from .._arrays.pytrees import Function
from .._compat import compat
from .._compat.settings import out_of_the_way
from .._core.contract import Contract
from .._errors import UsageError, attempted, summary, unknown
from .._generation.notation import in_python
from .._jaxpr import walker
from .._jaxpr.origins import is_authors_call, line_of
from .._laws import CATALOGUE
from .._reports.report import Report, Result, Status, unchecked
from .._runner.as_tests import contracts_of
from .._runner.run import Run
from .._scan import catalogue
from .._scan.guessing import guessed
from .._scan.listing import public_functions
from .._scan.roles import NoGuess
from .._subjects.subject import BoundSubject
from .jobs import Assumed, Event, Planned, Scan, Trying
from .naming import module_at

Start = Callable[[Contract, BoundSubject], Run]


def listed(job: Scan, waived: Sequence[str]) -> Planned:
    """`lacks` says why a function will not be checked."""
    module = module_at(job.source)
    if job.reference:
        module_at(job.reference)
    for name in {*job.laws, *waived} - {"all", *CATALOGUE}:
        raise unknown("law", name, CATALOGUE)
    if not job.like:
        return Planned({name: [] for name in public_functions(module)}, backend=_started())
    for library in catalogue.LIBRARIES:
        if isinstance(attempted(importlib.import_module, library), Exception):
            raise UsageError("The catalogue's twins need SciPy. Install it with: pip install scipy")
    entries = catalogue.under(job.like)
    lacks = {name: f"{job.source} has no such function" for name in entries if not callable(_found(module, name))}
    for inner in {"", *(name.rpartition(".")[0] for name in entries)}:
        if isinstance(part := _found(module, inner) if inner else module, ModuleType):
            names = (f"{inner}.{name}".lstrip(".") for name in public_functions(part))
            lacks |= {name: "the catalogue has no entry for it" for name in names if name not in entries}
    return Planned({name: [] for name in sorted({*entries, *lacks})}, lacks, _started())


def _started() -> dict[str, str]:
    jax.devices()
    return compat.backend()


def _found(module: object, dotted: str) -> Any:
    """A submodule is imported if it has to be."""
    for name in dotted.split("."):
        if isinstance(module, ModuleType) and not hasattr(module, name):
            attempted(importlib.import_module, f"{module.__name__}.{name}")
        module = getattr(module, name, None)
    return module


def scanned(job: Scan, send: Callable[[Event], None], start: Start) -> Report:
    module, twins = module_at(job.source), job.reference and module_at(job.reference)
    f, twin = _found(module, job.name), twins and _found(twins, job.name)
    laws = f"laws={list(job.laws)}" if job.laws else 'laws="all"'
    scope = {"jl": sys.modules["jaxlaws"], "np": np, "library": module, "twins": twins}

    def run_of(arguments: Sequence[str]) -> Run:
        send(Assumed((*arguments, laws)))
        (contract,) = contracts_of(eval(f"jl.conforms({', '.join(arguments)}, {laws})", scope)).values()
        send(Planned({job.name: [law.name for law in contract.laws]}))
        return start(contract, replace(cast(BoundSubject, contract.target), name=job.name, source=job.source))

    if job.like:
        scope["scipy"] = [__import__(name) for name in catalogue.LIBRARIES][-1]
        return _finished(
            run_of(catalogue.under(job.like)[job.name].arguments(f"library.{job.name}")), send, lambda r: r
        )
    send(Planned({job.name: ["runs"]}))
    send(Trying(job.name, "runs"))
    try:
        run = _accepted(job.name, f, twin if callable(twin) else None, run_of)
    except NoGuess as reason:
        return unchecked(job.name, job.source, str(reason))
    return _finished(run, send, partial(_as_of_a_guess, run))


def _finished(run: Run, send: Callable[[Event], None], meant: Callable[[Result], Result]) -> Report:
    results = []
    for law in run.laws:
        run.announce(law, None)
        results.append(meant(run.result(law)))
        send(results[-1])
    return Report(run.subject.name, run.subject.source, tuple(results))


def _accepted(name: str, f: Function, twin: Function | None, run_of: Callable[[Sequence[str]], Run]) -> Run:
    """The run of the widest guess on which nothing raises. A twin that will not take it is left out."""
    call = BoundSubject(name, "", f).call
    functools.update_wrapper(called := lambda *args, **kwargs: call(*args, **kwargs), f, (), ())
    error = None
    with out_of_the_way():
        for domain in guessed(called, twin).without_nan(called).narrowed():
            for reference in ([f"reference=twins.{name}"], [])[twin is None :]:
                run = run_of([f"library.{name}", *in_python(domain.texts()), *reference])
                if isinstance(error := run.first_rejection(CATALOGUE["runs"]), Exception):
                    break
                if error is None:
                    return run
    raise NoGuess(
        f"it rejects some inputs of every guess ({summary(error) if isinstance(error, Exception) else error})"
    )


def _as_of_a_guess(run: Run, result: Result) -> Result:
    """What only says that the guess was poor is no accusation."""
    if result.status is Status.ERROR:
        return replace(result, status=Status.SKIPPED, compared=0, reproducer="")
    if result.status is Status.FAILED and result.law == "export":
        return replace(result, status=Status.WARNED, message=f"{result.message}\nWhich axes may vary was only a guess.")
    if result.status is Status.FAILED and run.laws[result.law].rules == CATALOGUE["grad"].rules and not result.location:
        programs = (each.program for each in run.context.examples[-1:] if not each.program.trace_error)
        stops = (
            line_of(c) for each in programs for c in walker.chains(each.jaxpr) if is_authors_call(c, {"stop_gradient"})
        )
        if line := next(stops, None):
            return replace(
                result, status=Status.WARNED, message=f"{result.message}\nThe stop_gradient at {line} may mean that."
            )
    return result
