"""One result for a law, from the runs of all variants."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from .._core.observation import SEVERITY
from .._reports.report import Region, Result, Status, is_finding
from .options import write_option

Options = Mapping[str, object]


def find_worst(results: Sequence[Result]) -> int:
    """Of equally severe ones the most ordinary, and then the first."""
    regions = [*get_args(Region), None]
    ranks = [(SEVERITY.index(each.status), regions.index(each.region)) for each in results]
    return ranks.index(min(ranks))


def merge_results(results: Sequence[Result], options: Sequence[Options]) -> Result:
    """The worst, with the counts of all. `options` are those of each run."""
    place = find_worst(results)
    compared, exemptions = (
        sum(each.compared for each in results),
        sum((Counter(r.exemptions) for r in results), Counter()),
    )
    merged = replace(results[place], compared=compared, exemptions=dict(exemptions))
    if not is_finding(merged) or not (needed := _find_needed(place, results, options)):
        return merged
    only = f"with {', '.join(needed)}: "
    return replace(merged, options=needed, message=only + merged.message, reason=merged.reason and only + merged.reason)


def _find_needed(place: int, results: Sequence[Result], options: Sequence[Options]) -> tuple[str, ...]:
    """Where the failing run differs from the nearest that has no such finding, as far as all that have it agree."""
    own, found = options[place], results[place]
    pairs = [(each, its) for each, its in zip(results, options, strict=True) if each.compared]
    failing = [its for each, its in pairs if (each.status, each.location) == (found.status, found.location)]
    passing = [its for each, its in pairs if each.status in (Status.PASSED, Status.WARNED) and its not in failing]
    shared = [name for name in own if all(repr(each.get(name)) == repr(own[name]) for each in failing)]
    differences = ([name for name in shared if repr(each.get(name)) != repr(own[name])] for each in passing)
    return tuple(write_option(name, own[name]) for name in min(filter(None, differences), key=len, default=()))
