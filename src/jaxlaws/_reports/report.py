"""What a check found: one result per law. Every other output is a view of this."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from .._errors import printable

NOTHING_COMPARED = "No law compared anything, so this is not a pass."
Waiver = Literal["skip=", "--skip-law"]
Region = Literal["ordinary", "boundary", "extreme"]
Rank = tuple[int, int]  # the lowest matters most
REGIONS: tuple[Region, ...] = "ordinary", "boundary", "extreme"
LEGEND = (
    "ordinary: plain inputs fail; boundary: only ties, zeros or empty axes; "
    "extreme: only tiny, huge or non-finite values"
)


class Status(StrEnum):
    """The verdict on one law. Each member equals its name in lower case.

    Attributes:
        PASSED: The law held on every example that was compared.
        FAILED: An example breaks the law.
        WARNED: Something is suspect. It counts as a failure only under `strict`.
        KNOWN: The law is broken only where a `jl.Known` says so.
        SKIPPED: The law does not apply, was waived, or waits for another.
        REFUSED: An array type declined the operation, as its adapter allows.
        ERROR: The law could not be carried out. The subject may not be at fault.

    Example:
        >>> jl.Status.PASSED == "passed"
        True
    """

    PASSED = "passed"
    FAILED = "failed"
    WARNED = "warned"
    KNOWN = "known"
    SKIPPED = "skipped"
    REFUSED = "refused"
    ERROR = "error"


@dataclass(frozen=True)
class Picture:
    """Numbers that the page draws: a "histogram" of observed and expected shares, or a "grid" of 0, 1 and 2."""

    kind: str
    caption: str
    rows: tuple[tuple[float, ...], ...]

    @classmethod
    def of(cls, kind: str, caption: str, rows: Iterable[Iterable[Any]]) -> "Picture":
        return cls(
            kind, caption, tuple(tuple(round(float(x), 5) if math.isfinite(x) else 0 for x in row) for row in rows)
        )


@dataclass(frozen=True)
class Result:
    """One law on one subject.

    Attributes:
        law: The law's name.
        status: The verdict.
        compared: The number of examples that yielded an observation.
        message: For people. Its wording may change, so a program should read the other fields.
        reproducer: In a finding, a script or command that repeats it.
        asks: In a finding, the sentence that says what the law asks.
        blocked_by: The law that has to hold before this one can be judged.
        waived_by: "skip=" or "--skip-law", if the law was left out on purpose.
        not_judged: Why some examples or parts of the law were not judged.
        reason: In a finding, what went wrong, without the input.
        location: FILE:LINE of the line at fault, if it was found.
        cause: The primitive, rule or exception at that line.
        unreached: The branches that no example took.
        exemptions: By the name of an exemption, the number of examples in which it spared an entry.
        region: In a finding, which inputs fail: "ordinary" ones, only those at a "boundary" such as a tie, a zero or an
            empty axis, or only "extreme" ones that are tiny, huge or not finite.
        options: In a scan's finding, the options without which it does not show, such as `mode='root'`.
        picture: In some findings, the numbers behind a picture on the page.

    Example:
        >>> (result,) = jl.check(jnp.negative, jl.arrays("3"), laws=["runs"], examples=2).results
        >>> result.law, str(result.status)
        ('runs', 'passed')
    """

    law: str
    status: Status
    compared: int = 0
    message: str = ""
    reproducer: str = ""
    asks: str = ""
    blocked_by: str | None = None
    waived_by: Waiver | None = None
    not_judged: tuple[str, ...] = ()
    reason: str = ""
    location: str | None = None
    cause: str = ""
    unreached: tuple[str, ...] = ()
    exemptions: dict[str, int] = field(default_factory=dict, hash=False)
    region: Region | None = None
    options: tuple[str, ...] = ()
    picture: Picture | None = None

    def __str__(self) -> str:
        reproducer = self.reproducer and "To repeat it:\n" + textwrap.indent(self.reproducer, "    ")
        details = "\n".join(filter(None, [self.message, reproducer]))
        verdict = with_region(f"{self.law} {self.status}", self.region)
        return f"{verdict}: {details}" if details else verdict


def with_region(text: str, region: Region | None) -> str:
    return f"{text} ({region})" if region else text


def rank(result: Result) -> Rank:
    """Failures, warnings, known limitations and then the rest, each by region. No region counts as ordinary."""
    severity = {Status.FAILED: 0, Status.ERROR: 0, Status.WARNED: 1, Status.KNOWN: 2}.get(result.status, 3)
    return severity, REGIONS.index(result.region) if result.region in REGIONS else 0


def best_rank(results: Iterable[Result]) -> Rank:
    return min(map(rank, results), default=rank(Result("", Status.SKIPPED)))


def best_region(results: Iterable[Result]) -> Region | None:
    """That of the result that matters most. Of two that rank alike, one that has a region is preferred."""
    return min(results, key=lambda result: (rank(result), not result.region)).region


def is_ordinary(result: Result) -> bool:
    return rank(result)[1] == 0


def has_regions(reports: Iterable["Report"]) -> bool:
    return any(result.region for report in reports for result in report.results)


def breaks(result: Result, strict: bool = False) -> bool:
    """Whether this result alone keeps its report from being ok."""
    return result.status in (Status.FAILED, Status.ERROR) or (strict and result.status is Status.WARNED)


def has_compared(result: Result) -> bool:
    return result.compared > 0 and result.status not in (Status.SKIPPED, Status.REFUSED)


def is_finding(result: Result) -> bool:
    return result.status in (Status.FAILED, Status.ERROR, Status.WARNED, Status.KNOWN)


def blocked(law: str, by: str, until: str = "") -> Result:
    """The result of a law that waits for another."""
    return Result(law, Status.SKIPPED, message=f"cannot be judged until {until or f'`{by}` holds'}", blocked_by=by)


class Verdict:
    """What one report and several have in common. A subclass defines `__bool__` and `__repr__`."""

    @property
    def ok(self) -> bool:
        return bool(self)

    def assert_ok(self) -> None:
        """Raise an AssertionError that holds the whole report, unless it is ok."""
        __tracebackhide__ = True
        if not self.ok:
            raise AssertionError(repr(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


@dataclass(frozen=True, repr=False)
class Report(Verdict):
    """Every law's result for one subject. It is true if it is ok, and prints as a table followed by the findings.

    Attributes:
        name: The subject's name.
        source: Its file or module.
        results: One for each law.
        strict: Whether a warning keeps it from being ok.
        output: What a graded file printed, if it is not ok.
        domain: In a scan, the inputs that were assumed, or "" if the function was not checked.
        score: The points that it earned, if there are points and it was graded.
        max_score: The points that it could have earned.
        student: The student's name, under `jaxlaws grade --by`.
        student_id: The student's ID in Canvas or Moodle.

    Example:
        >>> report = jl.check(jnp.negative, jl.arrays("3"), laws=["runs"], examples=2)
        >>> report.ok
        True
        >>> report.assert_ok()
    """

    name: str
    source: str
    results: tuple[Result, ...]
    strict: bool = False
    output: str = ""
    domain: str | None = None
    score: float | None = None
    max_score: float | None = None
    student: str | None = None
    student_id: str | None = None

    def __bool__(self) -> bool:
        """Nothing is wrong, and something was compared."""
        return not any(breaks(r, self.strict) for r in self.results) and any(map(has_compared, self.results))

    def __repr__(self) -> str:
        width = max((len(result.law) for result in self.results), default=0)
        points = "" if self.max_score is None else f", {format_score(self)} points"
        lines = [f"{self.name}: {'ok' if self.ok else 'NOT OK'} ({counts(self)}){points}"]
        for result in self.results:
            compared = f"{result.compared} compared" if result.compared else ""
            row = f"  {result.law:{width}}  {result.status:7}  {compared}"
            row = with_region(row.rstrip(), result.region) if result.region else row
            notes = [] if is_finding(result) else result.message.splitlines()
            if notes and not compared:
                row += notes.pop(0)
            lines += [row.rstrip(), *(textwrap.indent(note, " " * (width + 13)) for note in notes)]
        return printable("\n\n".join(["\n".join(lines), *findings(self)]))


def ungraded(name: str, source: str, reason: str) -> Report:
    """Of a subject that has no verdict through no fault of its own. It gets no score, and so no zero."""
    return Report(name, source, (Result("graded", Status.ERROR, message=f"not graded: {reason}"),))


def is_ungraded(report: Report) -> bool:
    return any((result.law, result.status) == ("graded", Status.ERROR) for result in report.results)


def format_score(*reports: Report) -> str:
    """Their sum, such as "6 of 10", or "? of 10" until all of them are graded."""
    score = "?" if any(map(is_ungraded, reports)) else f"{sum(each.score or 0 for each in reports):g}"
    return f"{score} of {sum(each.max_score or 0 for each in reports):g}"


def counts(report: Report) -> str:
    tally = Counter(result.status for result in report.results)
    return ", ".join(f"{tally[status]} {status}" for status in Status if tally[status])


def findings(report: Report) -> list[str]:
    """The paragraphs that say what is wrong, with what matters most first."""
    found = [str(result) for result in sorted(report.results, key=rank) if is_finding(result)]
    is_idle = not report.ok and not any(breaks(result, report.strict) for result in report.results)
    return [*found, NOTHING_COMPARED] if is_idle else found
