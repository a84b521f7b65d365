"""The points that a report earns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .report import Report, breaks, has_compared, is_ungraded

Points = Mapping[str, float]  # by law, or under "all" for all or nothing


def score_report(report: Report, points: Points) -> Report:
    """With its score. A law earns its points unless it is broken, or a mistake kept it from being judged."""
    if not points:
        return report
    if is_ungraded(report):
        return replace(report, max_score=sum(points.values()))
    results = {result.law: result for result in report.results}
    is_broken = any(breaks(result, report.strict) for result in report.results)

    def earns(law: str) -> bool:
        if (result := results.get(law)) is None:
            return law == "all" and report.ok
        is_unjudged = result.blocked_by or (is_broken and not has_compared(result) and not result.waived_by)
        return not (breaks(result, report.strict) or is_unjudged)

    score = sum(worth for law, worth in points.items() if earns(law))
    return replace(report, score=score, max_score=sum(points.values()))


def by_student(reports: Sequence[Report]) -> dict[str, list[Report]]:
    students: dict[str, list[Report]] = {}
    for report in (each for each in reports if each.student is not None):
        students.setdefault(str(report.student), []).append(report)
    return students
