"""`check` and `conforms`."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Unpack

from .._core.contract import Contract
from .._core.options import Options
from .._errors import UsageError
from .._reports.report import Report
from .._subjects.subject import BoundSubject
from .as_tests import make_test_function, run_contract
from .contracts import make_contract


def check(f: object, /, *strategies: object, **options: Unpack[Options]) -> Report:
    """Hold `f` to the laws, on inputs from one strategy per positional argument, and report on each law."""
    return run_contract(make_contract(f, strategies, options))


def conforms(f: object, /, *strategies: object, **options: Unpack[Options]) -> Callable[..., None]:
    """The same as `check`, as a test. Bind it to a name that starts with `test_` for one pytest item per law.

    `f` may be a dict of several subjects by name.
    """
    __tracebackhide__ = True
    if not isinstance(f, Mapping) or callable(f):
        return make_test_function({"": make_contract(f, strategies, options)}, sys._getframe(1))
    if not f:
        raise UsageError("f={} holds no subject.")
    contracts = {str(name): _named(make_contract(each, strategies, options), str(name)) for name, each in f.items()}
    return make_test_function(contracts, sys._getframe(1))


def _named(contract: Contract, name: str) -> Contract:
    return (
        replace(contract, target=replace(contract.target, name=name))
        if isinstance(contract.target, BoundSubject)
        else contract
    )
