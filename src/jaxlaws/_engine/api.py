"""`check` and `conforms`."""

import sys
from collections.abc import Callable
from typing import Unpack

from .._errors import UsageError
from .._model.contract import Exercise
from .._reports.report import Report
from .contracts import make_contract
from .options import Options
from .run import Run


def check(f: object, /, *strategies: object, **options: Unpack[Options]) -> Report:
    """Hold `f` to the laws, on inputs from one strategy per positional argument, and report on each law."""
    contract = make_contract(f, strategies, options)
    if isinstance(contract.target, Exercise):
        raise UsageError("An exercise has no implementation of its own. Use jl.conforms with --impl, or jl.grade.")
    return Run(contract, contract.target).report()


def conforms(f: object, /, *strategies: object, **options: Unpack[Options]) -> Callable[..., None]:
    """The same as `check`, as a test. Bind it to a name that starts with `test_` for one pytest item per law."""
    __tracebackhide__ = True

    def test(jaxlaws_law: Callable[[], None]) -> None:
        __tracebackhide__ = True
        jaxlaws_law()

    # pytest shows a test where its code is, and that should be the line that called us.
    caller = sys._getframe(1)
    test.__code__ = test.__code__.replace(co_filename=caller.f_code.co_filename, co_firstlineno=caller.f_lineno)
    test.__module__ = caller.f_globals.get("__name__", __name__)
    vars(test)["_jaxlaws_contract"] = make_contract(f, strategies, options)
    return test
