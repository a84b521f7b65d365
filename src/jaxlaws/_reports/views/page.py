"""Grids as one self-contained HTML page, without scripts."""

import re
from collections.abc import Sequence

import jinja2
from markupsafe import Markup

from ..._errors import printable
from ..marks import by_student
from ..report import LEGEND, Report, format_score, with_region
from .grid import Grid, by_submission, mistakes

MAX_MISTAKES = 10
MAX_COLUMNS = 16  # as many as fit into a window of 1,200 pixels


def render_reports(reports: Sequence[Report]) -> str:
    headline = f"{sum(report.ok for report in reports)} of {len(reports)} ok"
    students = by_student(reports) if any(report.max_score is not None for report in reports) else {}
    common = mistakes(reports)[:MAX_MISTAKES]
    return render(headline=headline, students=students, mistakes=common, grids=by_submission(reports))


def render(template: str = "page.html", grids: Sequence[Grid] = (), **values: object) -> str:
    loader = jinja2.PackageLoader("jaxlaws._reports", "views")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(breakable=_allow_breaks, with_region=with_region)
    has_regions = any(cell and cell.region for grid in grids for row in grid.rows for cell in row.cells)
    values |= {"grids": grids, "max_columns": MAX_COLUMNS, "legend": LEGEND if has_regions else ""}
    return printable(environment.get_template(template).render(values, format_score=format_score)) + "\n"


def _allow_breaks(text: str, after: str = "./") -> Markup:
    """Escaped text whose names may go on in the next line after one of these characters."""
    return Markup("<wbr>").join(re.split(rf"(?<=\w[{re.escape(after)}])(?=[^\W\d])(?!py\b)", text))
