"""A report as plain text, for a terminal, a notebook or a file."""

import re
import textwrap
from collections import Counter

from .._report import NOTHING_COMPARED, Report, Result, Status, breaks

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Users' text with its control characters spelt out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def verdict(report: Report) -> str:
    return "ok" if report.ok else "NOT OK"


def counts(report: Report) -> str:
    tally = Counter(result.status for result in report.results)
    return ", ".join(f"{tally[status]} {status}" for status in Status if tally[status])


def is_finding(result: Result) -> bool:
    return result.status in (Status.FAILED, Status.ERROR, Status.WARNED, Status.KNOWN)


def findings(report: Report) -> list[str]:
    """The paragraphs that say what is wrong."""
    found = [str(result) for result in report.results if is_finding(result)]
    is_idle = not report.ok and not any(breaks(result, report.strict) for result in report.results)
    return found + [NOTHING_COMPARED] * is_idle


def report_text(report: Report) -> str:
    width = max((len(result.law) for result in report.results), default=0)
    lines = [f"{report.name}: {verdict(report)} ({counts(report)})"]
    for result in report.results:
        compared = f"{result.compared} compared" if result.compared else ""
        row = f"  {result.law:{width}}  {result.status:7}  {compared}"
        notes = [] if is_finding(result) else result.message.splitlines()
        if notes and not compared:
            row += notes.pop(0)
        lines += [row.rstrip(), *(textwrap.indent(note, " " * (width + 13)) for note in notes)]
    return printable("\n\n".join(["\n".join(lines), *findings(report)]))
