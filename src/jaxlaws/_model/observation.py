"""What a law can yield."""

from collections.abc import Iterable
from dataclasses import dataclass

from .._jax.arrays import Tree
from .._reports.report import Status


@dataclass(frozen=True)
class Observation:
    """What a law saw on one example."""

    status: Status
    message: str = ""


@dataclass(frozen=True)
class Equation:
    """Two sides for the comparator to judge."""

    got: Tree
    expected: Tree
    what: str = ""
    tolerance: float | None = None


HELD = Observation(Status.PASSED)
SEVERITY = (Status.ERROR, Status.FAILED, Status.WARNED, Status.PASSED, Status.REFUSED, Status.SKIPPED)
Findings = Iterable[Observation | Equation]


class Unjudged(Exception):
    """Raised inside a law when this example cannot be judged. The message is the reason."""


def equal(got: Tree, expected: Tree, what: str = "", *, tolerance: float | None = None) -> Equation:
    """Two arrays or pytrees agree up to rounding. `what` names the left side in a failure; `tolerance=0` is exact."""
    return Equation(got, expected, what, tolerance)


def holds(condition: object, message: str) -> Observation:
    """The condition is true. `message` says what went wrong if it is not."""
    return HELD if condition else failed(message)


def skipped(reason: str) -> Observation:
    """This example, or one part of the law, cannot be judged. The report gives the reason."""
    return Observation(Status.SKIPPED, reason)


def failed(message: str) -> Observation:
    return Observation(Status.FAILED, message)


def warned(message: str) -> Observation:
    """The law holds, but the function is unstable here or falls into a known pitfall."""
    return Observation(Status.WARNED, message)


def worst_of(observations: Iterable[Observation]) -> Observation:
    return min(observations, key=lambda o: SEVERITY.index(o.status), default=skipped(""))


def skip_line(name: str) -> str:
    return f'If that is meant, pass skip={{"{name}": "your reason"}}.'
