"""Grids as one self-contained HTML page, without scripts."""

from collections.abc import Sequence

import jinja2

from ..._errors import printable
from ..marks import by_student
from ..report import Report, format_score
from .grid import by_submission, mistakes

MAX_MISTAKES = 10


def render_reports(reports: Sequence[Report]) -> str:
    headline = f"{sum(report.ok for report in reports)} of {len(reports)} ok"
    students = by_student(reports) if any(report.max_score is not None for report in reports) else {}
    common = mistakes(reports)[:MAX_MISTAKES]
    return render(headline=headline, students=students, mistakes=common, grids=by_submission(reports))


def render(template: str = "page.html", **values: object) -> str:
    loader = jinja2.PackageLoader("jaxlaws._reports", "views")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return printable(environment.get_template(template).render(values, format_score=format_score)) + "\n"
