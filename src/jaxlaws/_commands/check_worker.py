"""The worker's side of `jaxlaws check`."""

from dataclasses import replace

from .._arrays.pytrees import Tree
from .._core.contract import Contract
from .._errors import UsageError, require_known, unknown
from .._generation.notation import parse_domain
from .._runner.as_tests import contracts_of
from .._runner.contracts import make_contract
from .._subjects.loading import load_module
from .._subjects.subject import BoundSubject
from .._workers.jobs import Loading, Planned
from .._workers.worker import Worker, law_names, start_backend
from .check import Check, ProbeBackend


def probe_backend(job: ProbeBackend, worker: Worker) -> None:
    worker.log_native_errors()
    worker.send(Planned({}, backend=start_backend()))


def check_target(job: Check, worker: Worker) -> None:
    worker.send(Loading())
    contracts = _make_contracts(job)
    require_known("law", worker.options.waived, {name for contract, _ in contracts for name in law_names(contract)})
    worker.send(Planned({subject.name: law_names(contract) for contract, subject in contracts}))
    for contract, subject in contracts:
        if subject.name not in worker.done:
            worker.send_report(worker.run_laws(contract, subject))


def _make_contracts(job: Check) -> list[tuple[Contract, BoundSubject]]:
    """Those of a `jl.conforms` that the job names, or else one that is made of the command's options."""
    args, kwargs = parse_domain(job.arguments).strategies()
    target = _resolve(job.source)
    contracts = contracts_of(target)
    if not contracts:
        reference = _resolve(job.reference) if job.reference else None
        laws = job.laws or None
        contracts[""] = make_contract(target, args, {"kwargs": kwargs, "reference": reference, "laws": laws})
    elif job.arguments or job.reference or job.laws:
        raise UsageError(f"{job.source} is a contract and has its own inputs. Leave out --arg, --reference and --laws.")
    source, _, name = job.source.rpartition(":")
    found = []
    for label, contract in contracts.items():
        if not isinstance(contract.target, BoundSubject):
            raise UsageError(f"{job.source} is an exercise. Use `jaxlaws grade` on a solution.")
        subject = replace(contract.target, name=f"{name}[{label}]" if label else name, source=source)
        found.append((replace(contract, strict=contract.strict or job.strict), subject))
    return found


def _resolve(text: str) -> Tree:
    place, _, dotted = text.rpartition(":")
    if not (place and all(part.isidentifier() for part in dotted.split("."))):
        raise UsageError(f"{text!r} is not MODULE:NAME or FILE:NAME, such as jax.nn:softmax or mine.py:f.")
    found: object = load_module(place)
    for name in dotted.split("."):
        if not hasattr(found, name):
            raise UsageError(f"{text}: {unknown('function, contract or adapter', name, dir(found))}")
        found = getattr(found, name)
    return found
