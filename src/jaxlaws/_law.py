"""A law, and what it can yield. It knows nothing of Hypothesis, pytest or printing."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, overload

from ._errors import UsageError
from ._report import Status

if TYPE_CHECKING:
    from ._case import Case


@dataclass(frozen=True)
class Observation:
    """What a law saw on one example."""

    status: Status
    message: str = ""


@dataclass(frozen=True)
class Equation:
    """Two sides for the comparator to judge."""

    got: Any
    expected: Any
    what: str = ""
    tolerance: float | None = None


HELD = Observation(Status.PASSED)
SEVERITY = (Status.ERROR, Status.FAILED, Status.WARNED, Status.PASSED, Status.REFUSED, Status.SKIPPED)
Findings = Iterable[Observation | Equation]
Statement = Callable[["Case"], Findings]
Selection = Callable[[Sequence["Case"]], Sequence["Case"]]


@dataclass(frozen=True)
class Law:
    """A named statement about one example.

    `select` picks the examples that are worth the law's cost. An `advisory` law warns where others fail.
    A failure on an example that one of the laws in `after` rejects too is left to that law.
    A `required` law fails if every example is refused.
    """

    name: str
    sentence: str
    statement: Statement
    needs: tuple[str, ...] = ()
    select: Selection = list
    advisory: bool = False
    after: tuple["Law", ...] = ()
    required: bool = False

    @property
    def is_ours(self) -> bool:
        """Whether its name is enough to ask for it."""
        return getattr(self.statement, "func", self.statement).__module__.startswith(f"{__package__}.")


class Unjudged(Exception):
    """Raised inside a law when this example cannot be judged. The message is the reason."""


def equal(got: Any, expected: Any, what: str = "", *, tolerance: float | None = None) -> Equation:
    """Two arrays or pytrees agree up to rounding. `what` names the left side in a failure; `tolerance=0` is exact."""
    return Equation(got, expected, what, tolerance)


def holds(condition: Any, message: str) -> Observation:
    """The condition is true. `message` says what went wrong if it is not."""
    return HELD if condition else failed(message)


def skipped(reason: str) -> Observation:
    """This example, or one part of the law, cannot be judged. The report gives the reason."""
    return Observation(Status.SKIPPED, reason)


def failed(message: str) -> Observation:
    return Observation(Status.FAILED, message)


def warned(message: str) -> Observation:
    return Observation(Status.WARNED, message)


def worst_of(observations: Iterable[Observation]) -> Observation:
    return min(observations, key=lambda o: SEVERITY.index(o.status), default=skipped(""))


@overload
def law(statement: Statement, /) -> Law: ...
@overload
def law(
    *, needs: Sequence[str] = (), per_shape: int | None = None, advisory: bool = False
) -> Callable[[Statement], Law]: ...
def law(
    statement: Statement | None = None,
    /,
    *,
    needs: Sequence[str] = (),
    per_shape: int | None = None,
    advisory: bool = False,
) -> Law | Callable[[Statement], Law]:
    """Make a law of a generator function. Its name is the law's, and its docstring says what the law asks.

    `needs` names laws without which this one cannot be judged. `per_shape` limits a costly law to that
    many examples of each shape. An `advisory` law warns instead of failing.
    """
    if isinstance(needs, str):
        raise UsageError(f"needs= takes a list of law names, such as needs=[{needs!r}].")
    select = list if per_shape is None else lambda cases: [c for same in by_signature(cases) for c in same[:per_shape]]

    def make(function: Statement) -> Law:
        return Law(function.__name__, first_paragraph(function), function, tuple(needs), select, advisory)

    return make if statement is None else make(statement)


def stated(*, select: Selection = list, after: Sequence[Law] = ()) -> Callable[[Statement], Law]:
    """`law`, with the options that only the catalogue uses."""
    return lambda statement: replace(law(statement), select=select, after=tuple(after))


def skip_line(name: str) -> str:
    return f'If that is meant, pass skip={{"{name}": "your reason"}}.'


def by_signature(cases: Sequence["Case"]) -> list[list["Case"]]:
    """Examples grouped by the compiled program that they share, in order of appearance."""
    groups: dict[Any, list[Case]] = {}
    for case in cases:
        groups.setdefault(case._call.signature, []).append(case)
    return list(groups.values())


def first_paragraph(documented: Any) -> str:
    return " ".join((inspect.getdoc(documented) or "").split("\n\n")[0].split())
