"""What is particular to the reports of a scan: their root causes, what is new since a baseline, and shares."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .._errors import shorten, show
from .._reports.report import Region, Report, Result, Status, breaks, has_compared, is_finding, rank
from .._reports.storage import Stored

MAX_REASON = 200
Broken = tuple[str, str]  # a function and a law


@dataclass(frozen=True)
class RootCause:
    """The findings that have one line at fault. One without a location stands alone.

    The first finding is the one that matters most, and stands for the others.
    """

    title: str
    findings: list[tuple[Report, Result]]

    @property
    def breaks(self) -> bool:
        return any(breaks(result) for _, result in self.findings)

    @property
    def region(self) -> Region | None:
        return self.findings[0][1].region

    @property
    def reason(self) -> str:
        """What is wrong, on one line."""
        result = self.findings[0][1]
        return shorten((result.reason or result.message).strip().partition("\n")[0], MAX_REASON)

    @property
    def functions(self) -> list[str]:
        return list(dict.fromkeys(report.name for report, _ in self.findings))


def unchecked(name: str, source: str, reason: str) -> Report:
    return Report(name, source, (Result("checked", Status.SKIPPED, message=reason),), domain="")


def is_scan(reports: Sequence[Report]) -> bool:
    return any(report.domain is not None for report in reports)


def group_by_cause(reports: Sequence[Report]) -> list[RootCause]:
    """Failures before warnings, then by region, and then the widest first."""
    groups: dict[tuple[bool, str], list[tuple[Report, Result]]] = {}
    for report, result in _rank_findings(reports):
        place = result.location or f"{report.name}: {result.law}"
        groups.setdefault((breaks(result), place), []).append((report, result))

    def title(place: str, same: Sequence[tuple[Report, Result]]) -> str:
        causes = ", ".join(dict.fromkeys(result.cause for _, result in same if result.cause))
        return f"{causes} at {place.rpartition('site-packages/')[2]}" if causes else place

    found = [RootCause(title(place, same), same) for (_, place), same in groups.items()]
    return sorted(found, key=lambda root: (rank(root.findings[0][1]), -len(root.functions)))


def _rank_findings(reports: Sequence[Report]) -> list[tuple[Report, Result]]:
    found = ((report, result) for report in reports for result in report.results if is_finding(result))
    return sorted(found, key=lambda finding: (rank(finding[1]), not finding[1].region))


def is_left_out(report: Report) -> bool:
    return report.domain == "" and not broken_laws([report])


def group_left_out(reports: Sequence[Report]) -> list[tuple[str, list[str]]]:
    """Each reason for not checking a function, with the names of those functions. The most common comes first."""
    groups: dict[str, list[str]] = {}
    for report in filter(is_left_out, reports):
        groups.setdefault(report.results[0].message if report.results else "", []).append(report.name)
    return sorted(groups.items(), key=lambda group: -len(group[1]))


@dataclass(frozen=True)
class Changes:
    new: list[Broken]
    mended: list[Broken]


def broken_laws(reports: Sequence[Report]) -> list[Broken]:
    return [(report.name, each.law) for report in reports for each in report.results if breaks(each)]


def changes_since(baseline: Sequence[Report], reports: Sequence[Report]) -> Changes:
    """A law is mended only if it has now been seen to hold."""
    before, now = broken_laws(baseline), broken_laws(reports)
    held = {(report.name, each.law) for report in reports for each in report.results if has_compared(each)} - set(now)
    return Changes([each for each in now if each not in before], [each for each in before if each in held])


def merge_shares(runs: Sequence[tuple[str, Stored]]) -> list[tuple[str, Stored]]:
    """The shares of one scan become one run. One that lacks a share gets a subject that says so."""
    scans: dict[object, list[tuple[str, Stored]]] = {}
    for number, (name, run) in enumerate(runs):
        share = re.fullmatch(r"\d+/(\d{1,6})", str(run.environment.get("share")))
        key = (share[1], *(str(run.environment.get(each)) for each in ("jax", "backend", "x64"))) if share else number
        scans.setdefault(key, []).append((name, run))
    return [same[0] if isinstance(key, int) else _join_shares(same) for key, same in scans.items()]


def _join_shares(shares: Sequence[tuple[str, Stored]]) -> tuple[str, Stored]:
    name, first = shares[0]
    count = int(first.environment["share"].partition("/")[2])
    missing = sorted(set(range(1, count + 1)) - {int(run.environment["share"].partition("/")[0]) for _, run in shares})
    by_name = {report.name: report for _, run in shares for report in run.reports}
    reports = [by_name[each] for each in sorted(by_name)]
    if missing and len(shares) > 1:
        absent = Result("merged", Status.ERROR, message=f"of {count} shares, these were not given: {show(missing)}")
        reports.append(Report("shares", name, (absent,), domain=""))
    environment = {key: value for key, value in first.environment.items() if key != "share" or missing}
    if cached := [each for _, run in shares for each in run.environment.get("cached") or ()]:
        environment["cached"] = cached
    return name, Stored(environment, tuple(reports))
