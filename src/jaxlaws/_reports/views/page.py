"""Grids as one self-contained HTML page, without scripts."""

from collections.abc import Sequence

import jinja2

from ..._errors import printable
from ..marks import by_student
from ..report import Report, findings, mark
from ..scans import broken_laws, is_scan, roots, scan_headline
from ..storage import Stored
from .grid import by_function, by_release, by_submission, mistakes

MAX_MISTAKES = 10


def of_reports(reports: Sequence[Report]) -> str:
    if is_scan(reports):
        left_out = [report for report in reports if report.domain == "" and not broken_laws([report])]
        grid = by_function([report for report in reports if report not in left_out])
        return _render(
            headline=scan_headline(reports), roots=roots(reports), grids=[grid] * bool(grid.rows), left_out=left_out
        )
    headline = f"{sum(report.ok for report in reports)} of {len(reports)} ok"
    students = by_student(reports) if any(report.max_score is not None for report in reports) else {}
    return _render(
        headline=headline, students=students, mistakes=mistakes(reports)[:MAX_MISTAKES], grids=by_submission(reports)
    )


def of_runs(runs: Sequence[tuple[str, Stored]]) -> str:
    if len(runs) == 1:
        return of_reports(runs[0][1].reports)
    return _render(headline=f"{len(runs)} runs, by law and JAX release", mistakes=[], grids=by_release(runs))


def for_a_notebook(reports: Sequence[Report]) -> str:
    return _render("notebook.html", reports=reports, findings=findings)


def _render(template: str = "page.html", **values: object) -> str:
    loader = jinja2.PackageLoader("jaxlaws._reports", "views")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return printable(environment.get_template(template).render(values, mark=mark)) + "\n"
