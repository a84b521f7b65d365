"""What a law can yield."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from .._arrays.pytrees import Tree
from .._errors import user_frames, with_user_frames
from .._jaxpr.origins import Line, nearest_line
from .._reports.report import Picture, Status


@dataclass(frozen=True)
class Cause:
    """The line at fault. `name` is what is at fault there, such as a primitive, and `story` says what it did."""

    line: Line
    name: str
    story: str = ""


def cause_at(line: Line | None, name: str, story: str = "") -> Cause | None:
    return Cause(line, name, story) if line else None


Clue = Callable[[], Cause | None]


@dataclass(frozen=True)
class Observation:
    """What a law saw on one example. Two findings with the same `fault` are taken for one mistake."""

    status: Status
    message: str = ""
    fault: tuple[Hashable, ...] = ()
    clue: Clue | None = field(default=None, compare=False)  # followed only for the finding that is reported
    exemptions: frozenset[str] = field(default=frozenset(), compare=False)  # those that spared an entry
    picture: Picture | None = field(default=None, compare=False)
    advice: str = field(default="", compare=False)  # for whoever wrote the check, and so not for a student


@dataclass(frozen=True)
class Equation:
    """Two sides for the comparator to judge."""

    got: Tree
    expected: Tree
    what: str = ""
    tolerance: float | None = None


HELD = Observation(Status.PASSED)
ONLY_NAN = Observation(Status.SKIPPED, fault=("only NaN",))  # NaN against NaN; the tally counts these
_NOTHING_SEEN = Observation(Status.SKIPPED)
SEVERITY = (Status.ERROR, Status.FAILED, Status.WARNED, Status.PASSED, Status.REFUSED, Status.SKIPPED)
Findings = Iterable[Observation | Equation]


class Unjudged(Exception):
    """Raised inside a law when this example cannot be judged. The message is the reason."""


def equal(got: Tree, expected: Tree, what: str = "", *, tolerance: float | None = None) -> Equation:
    """Two arrays or pytrees agree up to rounding.

    Args:
        got: The side that is in question.
        expected: The side that is trusted.
        what: Names `got` in the message of a failure.
        tolerance: An error, both relative and absolute, to allow in place of rounding. 0 is exact.

    Example:
        >>> @jl.law
        ... def mine(case):
        ...     yield jl.equal(case.f(-case.args[0]), case.result, "for -x")
        >>> jl.check(jnp.abs, jl.arrays("3"), laws=[mine], examples=3).ok
        True
    """
    return Equation(got, expected, what, tolerance)


def holds(condition: object, message: str) -> Observation:
    """The condition is true.

    Args:
        condition: Anything with a truth value.
        message: What went wrong, if it is false.

    Example:
        >>> @jl.law
        ... def mine(case):
        ...     yield jl.holds((case.result >= 0).all(), "an entry is negative")
        >>> jl.check(jnp.abs, jl.arrays("3"), laws=[mine], examples=3).ok
        True
    """
    return HELD if condition else failed(message)


def skipped(reason: str) -> Observation:
    """This example, or one part of the law, cannot be judged.

    Args:
        reason: What the report says of it.

    Example:
        >>> @jl.law
        ... def mine(case):
        ...     yield jl.skipped("it needs a matrix")
        >>> jl.check(jnp.abs, jl.arrays("3"), laws=[mine], examples=3).results[0].status.value
        'skipped'
    """
    return Observation(Status.SKIPPED, reason)


def failed(message: str, *fault: Hashable) -> Observation:
    return Observation(Status.FAILED, message, fault)


def raised(error: BaseException, before: str = "raised ", advice: str = "", *, brief: bool = False) -> Observation:
    """The failure that an exception is. Its type and the user's last line tell it from another."""
    lines = [Line(frame.filename, frame.lineno or 0) for frame in reversed(user_frames(error))]
    kind, last = type(error).__name__, lines[:1]
    found, line = failed(before + with_user_frames(error, brief=brief), kind, *last), nearest_line(lines)
    return replace(found, clue=lambda: cause_at(line, kind), advice=advice)


def advise(seen: Observation, advice: str) -> Observation:
    return replace(seen, advice=advice)


def soften(seen: Observation, why: str = "") -> Observation:
    """A failure as a warning."""
    return replace(seen, status=Status.WARNED, message=seen.message + why)


def warned(message: str) -> Observation:
    """The law holds, but the function is unstable here or falls into a known pitfall.

    Args:
        message: What the report warns of.

    Example:
        >>> @jl.law
        ... def mine(case):
        ...     yield jl.warned("the slope jumps at zero")
        >>> jl.check(jnp.abs, jl.arrays("3"), laws=[mine], examples=3).results[0].status.value
        'warned'
    """
    return Observation(Status.WARNED, message)


def worst_of(observations: Iterable[Observation]) -> Observation:
    """The most severe of them, with the exemptions of all."""
    seen = list(observations)
    worst = min(seen, key=lambda each: SEVERITY.index(each.status), default=_NOTHING_SEEN)
    return with_exemptions(worst, [name for each in seen for name in each.exemptions])


def with_exemptions(seen: Observation, names: Sequence[str]) -> Observation:
    return replace(seen, exemptions=seen.exemptions.union(names)) if names else seen


def skip_line(name: str) -> str:
    return f'If that is meant, pass skip={{"{name}": "your reason"}}.'
