"""What a check found: one result per law. Every other output is a view of this."""

import textwrap
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Status(StrEnum):
    """The verdict on one law."""

    PASSED = "passed"
    FAILED = "failed"
    WARNED = "warned"
    KNOWN = "known"
    SKIPPED = "skipped"
    REFUSED = "refused"
    ERROR = "error"


BLOCKED = "cannot be judged until"
WAIVED = "waived by --skip-law"
NOTHING_COMPARED = "No law compared anything, so this is not a pass."


@dataclass(frozen=True)
class Result:
    """One law on one subject. `compared` counts the examples that yielded an observation."""

    law: str
    status: Status
    compared: int = 0
    message: str = ""
    reproducer: str = ""

    def __str__(self) -> str:
        reproducer = self.reproducer and "To repeat it:\n" + textwrap.indent(self.reproducer, "    ")
        details = "\n".join(filter(None, [self.message, reproducer]))
        return f"{self.law} {self.status}: {details}" if details else f"{self.law} {self.status}"


@dataclass(frozen=True, repr=False)
class Report:
    """Every law's result for one subject. `output` is what a graded file printed, if it is not ok."""

    name: str
    source: str
    results: tuple[Result, ...]
    strict: bool = False
    output: str = ""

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
        from ._views.text import report_text

        return report_text(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def breaks(result: Result, strict: bool = False) -> bool:
    """Whether this result alone keeps its report from being ok."""
    return result.status in (Status.FAILED, Status.ERROR) or (strict and result.status is Status.WARNED)


def has_compared(result: Result) -> bool:
    return result.compared > 0 and result.status not in (Status.SKIPPED, Status.REFUSED)
