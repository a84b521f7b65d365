"""What a check found: one result per law. Every other output is a view of this."""

import textwrap
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from .._errors import printable

NOTHING_COMPARED = "No law compared anything, so this is not a pass."
Waiver = Literal["skip=", "--skip-law"]


class Status(StrEnum):
    """The verdict on one law."""

    PASSED = "passed"
    FAILED = "failed"
    WARNED = "warned"
    KNOWN = "known"
    SKIPPED = "skipped"
    REFUSED = "refused"
    ERROR = "error"


@dataclass(frozen=True)
class Result:
    """One law on one subject. `compared` counts the examples that yielded an observation.

    The message is for people. What a program may want from it is in the other fields: see docs/reports.md.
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

    def __str__(self) -> str:
        reproducer = self.reproducer and "To repeat it:\n" + textwrap.indent(self.reproducer, "    ")
        details = "\n".join(filter(None, [self.message, reproducer]))
        return f"{self.law} {self.status}: {details}" if details else f"{self.law} {self.status}"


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


@dataclass(frozen=True, repr=False)
class Report:
    """Every law's result for one subject. `output` is what a graded file printed, if it is not ok."""

    name: str
    source: str
    results: tuple[Result, ...]
    strict: bool = False
    output: str = ""
    domain: str | None = None  # in a scan: the inputs that were assumed, or empty if the function was not checked
    score: float | None = None
    max_score: float | None = None
    student: str | None = None
    student_id: str | None = None

    @property
    def ok(self) -> bool:
        """Nothing is wrong, and something was compared."""
        return not any(breaks(r, self.strict) for r in self.results) and any(map(has_compared, self.results))

    def __bool__(self) -> bool:
        return self.ok

    def assert_ok(self) -> None:
        """Raise an AssertionError that holds the whole report, unless it is ok."""
        __tracebackhide__ = True
        if not self.ok:
            raise AssertionError(str(self))

    def __repr__(self) -> str:
        return report_text(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def ungraded(name: str, source: str, reason: str) -> Report:
    """Of a subject that has no verdict through no fault of its own. It gets no score, and so no zero."""
    return Report(name, source, (Result("graded", Status.ERROR, message=f"not graded: {reason}"),))


def is_ungraded(report: Report) -> bool:
    return any((result.law, result.status) == ("graded", Status.ERROR) for result in report.results)


def verdict(report: Report) -> str:
    return "ok" if report.ok else "NOT OK"


def mark(*reports: Report) -> str:
    """Their sum, such as "6 of 10", or "? of 10" until all of them are graded."""
    score = "?" if any(map(is_ungraded, reports)) else f"{sum(each.score or 0 for each in reports):g}"
    return f"{score} of {sum(each.max_score or 0 for each in reports):g}"


def counts(report: Report) -> str:
    tally = Counter(result.status for result in report.results)
    return ", ".join(f"{tally[status]} {status}" for status in Status if tally[status])


def findings(report: Report) -> list[str]:
    """The paragraphs that say what is wrong."""
    found = [str(result) for result in report.results if is_finding(result)]
    is_idle = not report.ok and not any(breaks(result, report.strict) for result in report.results)
    return found + [NOTHING_COMPARED] * is_idle


def report_text(report: Report) -> str:
    width = max((len(result.law) for result in report.results), default=0)
    points = f", {mark(report)} points" * (report.max_score is not None)
    lines = [f"{report.name}: {verdict(report)} ({counts(report)}){points}"]
    for result in report.results:
        compared = f"{result.compared} compared" if result.compared else ""
        row = f"  {result.law:{width}}  {result.status:7}  {compared}"
        notes = [] if is_finding(result) else result.message.splitlines()
        if notes and not compared:
            row += notes.pop(0)
        lines += [row.rstrip(), *(textwrap.indent(note, " " * (width + 13)) for note in notes)]
    return printable("\n\n".join(["\n".join(lines), *findings(report)]))
