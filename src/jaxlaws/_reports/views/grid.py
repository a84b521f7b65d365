"""Results arranged as grids: submissions by law, and laws by release."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..report import Rank, Region, Report, Result, Status, best_rank, best_region, breaks
from ..storage import Json, Stored

DIFFERS, WRONG, PARTLY_RUN, SAME = "Differs", "Wrong wherever it ran", "Not run everywhere", "The same everywhere"


@dataclass(frozen=True)
class Row:
    """A cell is None where that law was not run. `report` is set where the row is one subject."""

    label: str
    cells: list[Result | None]
    report: Report | None = None

    @property
    def rank(self) -> tuple[bool, Rank]:
        """What is not ok comes first, and then the row with the finding that matters most."""
        return bool(self.report), best_rank(filter(None, self.cells))


@dataclass(frozen=True)
class Grid:
    title: str
    corner: str
    columns: list[str]
    rows: list[Row]

    def split(self, most: int) -> list["Grid"]:
        """Grids of the same rows, with at most this many columns each."""
        parts = [slice(start, start + most) for start in range(0, len(self.columns) or 1, most)]
        return [
            replace(self, columns=self.columns[part], rows=[replace(row, cells=row.cells[part]) for row in self.rows])
            for part in parts
        ]


@dataclass(frozen=True)
class Mistake:
    subject: str
    law: str
    count: int
    asks: str
    region: Region | None


def mistakes(reports: Sequence[Report]) -> list[Mistake]:
    """The laws that were broken, each with the best of its regions. Within a region, the most common come first."""
    found: dict[tuple[str, str], list[Result]] = {}
    for report in reports:
        for result in (each for each in report.results if breaks(each, report.strict)):
            found.setdefault((_group(report), result.law), []).append(result)
    ranked = sorted(found.items(), key=lambda item: (best_rank(item[1]), -len(item[1])))
    return [Mistake(*key, len(same), same[0].asks, best_region(same)) for key, same in ranked]


def _group(report: Report) -> str:
    """A file that defines no exercise is named after itself."""
    return "other files" if report.source.endswith(report.name) and len(report.results) == 1 else report.name


def make_row(label: str, report: Report, laws: Sequence[str]) -> Row:
    results = {result.law: result for result in report.results}
    return Row(label, [results.get(law) for law in laws], report)


def sort_rows(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row.rank)


def by_submission(reports: Sequence[Report]) -> list[Grid]:
    """A grid for each exercise. Grids and columns are in the order of the mistakes, and rows by their findings."""
    common = mistakes(reports)
    grids = []
    for name in dict.fromkeys([*(mistake.subject for mistake in common), *map(_group, reports)]):
        own = sorted((report for report in reports if _group(report) == name), key=lambda report: report.ok)
        laws = [*(each.law for each in common if each.subject == name), *(r.law for each in own for r in each.results)]
        columns = list(dict.fromkeys(laws))
        rows = [make_row(each.student or each.source, each, columns) for each in own]
        grids.append(Grid(name, "file", columns, sort_rows(rows)))
    return grids


def by_release(runs: Sequence[tuple[str, Stored]]) -> list[Grid]:
    """`runs` are file names and their contents. What differs comes first."""
    runs = sorted(runs, key=lambda run: [int(n) for n in re.findall(r"\d{1,9}", str(run[1].environment.get("jax")))])
    tables = [{(r.source, r.name, each.law): each for r in run.reports for each in r.results} for _, run in runs]
    keys = list(dict.fromkeys(key for table in tables for key in table))
    sources = Counter(name for _, name in {key[:2] for key in keys})
    sections: dict[str, list[Row]] = {title: [] for title in (DIFFERS, WRONG, PARTLY_RUN, SAME)}
    for source, name, law in keys:
        cells = [table.get((source, name, law)) for table in tables]
        subject = f"{source} {name}" if sources[name] > 1 else name
        sections[_section(cells)].append(Row(f"{subject}: {law}", cells))
    return [Grid(title, "law", _labels(runs), sort_rows(rows)) for title, rows in sections.items() if rows]


def _section(cells: Sequence[Result | None]) -> str:
    statuses = {cell.status for cell in cells if cell}
    if len(statuses) > 1:
        return DIFFERS
    if statuses <= {Status.FAILED, Status.ERROR}:
        return WRONG
    return PARTLY_RUN if None in cells else SAME


def _labels(runs: Sequence[tuple[str, Stored]]) -> list[str]:
    """The JAX release, the device where the runs differ in that, and their files' names if two are still alike."""
    places = [run.environment for _, run in runs]
    has_several = len({str(each["device_kind"]) for each in places if "device_kind" in each}) > 1

    def label(place: Json) -> str:
        device = " ".join(dict.fromkeys(str(place[key]) for key in ("backend", "device_kind") if key in place))
        words = [str(place.get("jax", "?")), "x64" if place.get("x64") else "", device if has_several else ""]
        return " ".join(filter(None, words))

    labels = list(map(label, places))
    return [f"{x} ({name})" if labels.count(x) > 1 else x for x, (name, _) in zip(labels, runs, strict=True)]
