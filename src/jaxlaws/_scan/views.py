"""A scan on the terminal and as a page."""

import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from .._reports.report import LEGEND, Report, best_rank, breaks, has_regions, is_ordinary, rank, with_region
from .._reports.views import page
from .._reports.views.grid import Grid, make_row
from .._reports.views.terminal import say
from .reports import Changes, RootCause, group_by_cause, group_left_out, is_left_out

MAX_RECALLED = 10  # causes in the closing summary, so that it fits on one screen
WIDTH = 120


def print_scan(
    reports: Sequence[Report], changes: Changes | None = None, kept: Sequence[Path] = (), cached: Collection[str] = ()
) -> None:
    """The findings come first. The main ones come again at the end, which is what stays on the screen."""
    causes = group_by_cause(reports)
    for cause in causes:
        _print_cause(cause)
    _print_checked(_list_checked(reports), set(cached))
    _print_left_out(group_left_out(reports))
    _print_summary([cause for cause in causes if cause.breaks])
    if changes:
        _print_changes(changes, reports)
    for path in kept:
        say(f"The scan was stopped, so the earlier output is kept as {path}.\n")
    if has_regions(reports):
        say(LEGEND, "dim")
    if cached:
        say(_describe_cached(cached), "dim")
    say(_headline(reports))


def _print_cause(cause: RootCause) -> None:
    report, result = cause.findings[0]
    verdict = with_region(f"{result.law} {result.status}", result.region)
    finding = str(result) if cause.breaks else f"{verdict}: {result.reason or result.message}"
    say(with_region(cause.title, cause.region), "bold red" if cause.breaks else "yellow")
    lines = [textwrap.indent(f"{report.name}: {finding}", "  ")]
    if others := cause.functions[1:]:
        lines.append(_wrap(others, "  also in "))
    say("\n".join([*lines, ""]))


def _print_checked(reports: Sequence[Report], cached: Collection[str]) -> None:
    for report in reports:
        mark = " (cached)" if report.name in cached else ""
        broken = sorted(filter(breaks, report.results), key=rank)
        if laws := ", ".join(with_region(result.law, result.region) for result in broken):
            say(f"{report.name}: FAILS {laws}{mark}", "bold red")
        else:
            say(f"{report.name}: {'ok' if report.ok else 'not checked'}{mark}", "green" if report.ok else "dim")
        if report.domain:
            say("    " + "\n      ".join(line.strip() for line in report.domain.splitlines()), "dim")
    if reports:
        say("")


def _print_left_out(groups: Sequence[tuple[str, list[str]]]) -> None:
    if not groups:
        return
    say(f"Not checked ({sum(len(names) for _, names in groups)})", "bold")
    for reason, names in groups:
        say(f"{textwrap.indent(reason, '  ')}\n{_wrap(names, '    ')}", "dim")
    say("")


def _print_summary(failures: Sequence[RootCause]) -> None:
    if not failures:
        return
    say(f"Failures, by cause ({len(failures)})", "bold")
    for cause in failures[:MAX_RECALLED]:
        (report, result), others = cause.findings[0], len(cause.functions) - 1
        where = f", in {report.name}{f' and {others} more' if others else ''}" if result.location else ""
        say(f"  {with_region(cause.title, cause.region)}{where}", "red")
        say(f"    {result.law} {result.status}: {cause.reason}")
    if rest := failures[MAX_RECALLED:]:
        regions = Counter(cause.region for cause in rest if cause.region)
        tally = ", ".join(f"{count} {region}" for region, count in regions.items())
        say(f"  and {len(rest)} more above" + (tally and f": {tally}"))
    say("")


def _print_changes(changes: Changes, reports: Sequence[Report]) -> None:
    results = {(report.name, result.law): result for report in reports for result in report.results}
    for title, laws in ("New since the baseline", changes.new), ("Mended", changes.mended):
        ranked = [(name, results[name, law]) for name, law in sorted(laws, key=lambda key: rank(results[key]))]
        entries = (f"{name} ({', '.join(filter(None, [result.law, result.region]))})" for name, result in ranked)
        say(f"{title}: {', '.join(entries) or 'nothing'}\n", "bold")


def _wrap(names: Iterable[str], start: str) -> str:
    text = start + ", ".join(names)
    return textwrap.fill(text, WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)


def render_scan(reports: Sequence[Report], cached: Collection[str] = ()) -> str:
    checked = _list_checked(reports)
    in_order = sorted(checked, key=lambda report: -len(report.results))
    laws = list(dict.fromkeys(result.law for report in in_order for result in report.results))
    rows = [make_row(report.name, report, laws) for report in checked]
    grids = [Grid("Every function that was checked", "function", laws, rows)] if rows else []
    roots, left_out = group_by_cause(reports), group_left_out(reports)
    headline = f"{_headline(reports)}. {_describe_cached(cached)}" if cached else _headline(reports)
    return page.render(headline=headline, roots=roots, grids=grids, left_out=left_out)


def _list_checked(reports: Sequence[Report]) -> list[Report]:
    """By their findings."""
    return sorted((each for each in reports if not is_left_out(each)), key=lambda each: best_rank(each.results))


def _headline(reports: Sequence[Report]) -> str:
    failing = [broken for report in reports if (broken := list(filter(breaks, report.results)))]
    ordinary, ok = sum(any(map(is_ordinary, broken)) for broken in failing), sum(report.ok for report in reports)
    count = "1 function" if len(reports) == 1 else f"{len(reports)} functions"
    share = f" ({ordinary} on ordinary inputs)" if failing and has_regions(reports) else ""
    return f"{count}: {ok} ok, {len(failing)} failing{share}, {len(reports) - ok - len(failing)} not checked"


def _describe_cached(cached: Collection[str]) -> str:
    return f"Unchanged, and so not checked again: {len(cached)}. Use --no-cache to repeat those."
