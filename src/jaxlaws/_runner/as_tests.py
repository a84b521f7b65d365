"""What `conforms` returns: a test that any runner can call, and that does not let itself be forgotten."""

import inspect
import warnings
import weakref
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from types import FrameType

from .._arrays.pytrees import Tree
from .._compat import hypothesis_internals
from .._core.contract import Contract
from .._core.example import Example
from .._core.subject import Exercise
from .._errors import UsageError
from .._reports.report import Report, Status
from .._reports.views.status_line import status_line
from .run import Run

_PENDING_TEST = "_jaxlaws_pending_test"
_NEVER_RUN = (
    "This jl.conforms(...) was never run. Bind it to a name that starts with test_, "
    "or inside a test call jl.check(...).assert_ok()."
)
# While pytest runs the item of one law: the pending test that it belongs to, and what to do in place of all laws.
ITEM: ContextVar[tuple["PendingTest", Callable[[], None]] | None] = ContextVar("jaxlaws item", default=None)
ON_FINISHED: ContextVar[Callable[[Run], None]] = ContextVar("jaxlaws finished", default=lambda run: None)


class LawWarning(UserWarning):
    """A law holds, but the function is unstable or falls into a known pitfall. Or a contract was never run.

    Example:
        To make every such warning fail its test, run `pytest -W error::jaxlaws.LawWarning`.

        >>> import warnings
        >>> with warnings.catch_warnings(action="error", category=jl.LawWarning):
        ...     jl.conforms(jnp.abs, jl.arrays("3"), laws=["runs"], examples=2)()
    """


@dataclass(eq=False)
class PendingTest:
    """A contract for each subject, by its label. A lone subject has an empty label."""

    contracts: dict[str, Contract]
    reminder: weakref.finalize = field(init=False)


def make_test_function(contracts: dict[str, Contract], caller: FrameType) -> Callable[..., None]:
    pending = PendingTest(contracts)

    def test(self: object = None) -> None:
        __tracebackhide__ = True
        item = ITEM.get()
        if item and item[0] is pending:
            return item[1]()
        return _run_whole(contracts_of(itself()) or pending.contracts, pending)

    itself, file, line = weakref.ref(test), caller.f_code.co_filename, caller.f_lineno
    # pytest shows a test where its code is, and that should be the line that called us.
    test.__code__ = test.__code__.replace(co_filename=file, co_firstlineno=line)
    test.__module__ = caller.f_globals.get("__name__", __name__)
    vars(test)[_PENDING_TEST] = pending
    pending.reminder = weakref.finalize(pending, warnings.warn_explicit, _NEVER_RUN, LawWarning, file, line)
    pending.reminder.atexit = False
    return test


def find_pending_test(test: object) -> PendingTest | None:
    return vars(test).get(_PENDING_TEST) if inspect.isfunction(test) or inspect.ismethod(test) else None


def contracts_of(test: Tree) -> dict[str, Contract]:
    """The contracts behind what `conforms` returned, with its `@settings` and `@seed`. Whoever asks will run them."""
    if (pending := find_pending_test(test)) is None:
        return {}
    pending.reminder.detach()
    settings, seed = hypothesis_internals.take_decorations(test)
    if settings or seed is not None:
        pending.contracts = {
            label: replace(each, settings=settings or each.settings, seed=each.seed if seed is None else seed)
            for label, each in pending.contracts.items()
        }
    return pending.contracts


def _run_whole(contracts: Mapping[str, Contract], pending: PendingTest) -> None:
    """All laws in one test, as under unittest."""
    __tracebackhide__ = True
    pending.reminder.detach()
    reports = [run_contract(contract) for contract in contracts.values()]
    for report in reports:
        for result in (each for each in report.results if each.status is Status.WARNED):
            warnings.warn(LawWarning(f"{report.name}: {result}"), stacklevel=2)
    if not all(reports):
        raise AssertionError("\n\n".join(str(report) for report in reports if not report))


def run_contract(contract: Contract) -> Report:
    if isinstance(contract.target, Exercise):
        advice = "Use jl.conforms outside a TestCase with --impl, or jl.grade."
        raise UsageError(f"An exercise has no implementation of its own. {advice}")
    with status_line() as show:

        def announce(law: str, example: Example | None) -> None:
            show(f"checking {run.subject.name}: {law}, {len(run.results)} of {len(run.laws)} laws done")

        run = Run(contract, contract.target, announce)
        report = run.report()
    ON_FINISHED.get()(run)
    return report
