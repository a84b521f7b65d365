"""The contract that a `jaxlaws check` command describes."""

import contextlib
import functools
import importlib
import sys
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from .._arrays.pytrees import Tree
from .._core.contract import Contract
from .._errors import UsageError, unknown, with_user_frames
from .._generation.notation import parse
from .._runner.as_tests import contracts_of
from .._runner.contracts import make_contract
from .._subjects.loading import Source
from .._subjects.subject import BoundSubject
from .jobs import Check

_FOR_GOOD = contextlib.ExitStack()  # a worker checks one subject, so its file's modules and settings stay in force


def contracts_for(job: Check) -> list[tuple[Contract, BoundSubject]]:
    args, kwargs = parse(job.arguments)
    target = _named(job.source)
    if not (contracts := contracts_of(target)):
        reference = _named(job.reference) if job.reference else None
        contracts = {
            "": make_contract(target, args, {"kwargs": kwargs, "reference": reference, "laws": job.laws or None})
        }
    elif job.arguments or job.reference or job.laws:
        raise UsageError(f"{job.source} is a contract and has its own inputs. Leave out --arg, --reference and --laws.")
    source, _, name = job.source.rpartition(":")
    found = []
    for label, contract in contracts.items():
        if not isinstance(contract.target, BoundSubject):
            raise UsageError(f"{job.source} is an exercise. Use `jaxlaws grade` on a solution.")
        subject = replace(contract.target, name=name + f"[{label}]" * bool(label), source=source)
        found.append((replace(contract, strict=contract.strict or job.strict), subject))
    return found


def _named(text: str) -> Tree:
    place, _, dotted = text.rpartition(":")
    if not (place and all(part.isidentifier() for part in dotted.split("."))):
        raise UsageError(f"{text!r} is not MODULE:NAME or FILE:NAME, such as jax.nn:softmax or mine.py:f.")
    found: object = module_at(place)
    for name in dotted.split("."):
        if not hasattr(found, name):
            raise UsageError(f"{text}: {unknown('function, contract or adapter', name, dir(found))}")
        found = getattr(found, name)
    return found


@functools.cache
def module_at(place: str) -> ModuleType:
    source = Source.of(place)
    if source.path:
        loaded = source.load()
        _FOR_GOOD.enter_context(loaded.scope())
        return loaded.module
    sys.path.append(str(Path.cwd()))
    try:
        return importlib.import_module(place)
    except Exception as error:
        raise UsageError(f"{place} cannot be loaded: {with_user_frames(error)}") from None
