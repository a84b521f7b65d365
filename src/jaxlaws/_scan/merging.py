"""One result for a law, from the runs of all variants."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from .._arrays.pytrees import Function, is_array
from .._errors import attempt
from .._generation.call import Call
from .._reports.report import Result
from .._runner.results import rank_result
from .._runner.run import Run
from .options import drop_keyword, read_options, set_option, write_option


def find_worst(results: Sequence[Result]) -> int:
    """Of equal ones the first."""
    return results.index(min(results, key=rank_result))


def merge_results(f: Function, runs: Sequence[Run], results: Sequence[Result]) -> Result:
    """The worst, with the counts of all and the options that it needs."""
    place, exemptions = find_worst(results), sum((Counter(each.exemptions) for each in results), Counter())
    merged = replace(results[place], compared=sum(each.compared for each in results), exemptions=dict(exemptions))
    others = [run for run, result in zip(runs, results, strict=True) if result.status is not merged.status]
    if not (needed := _find_needed_options(f, runs[place], merged.law, others)):
        return merged
    only = f"with {', '.join(needed)}: "
    return replace(merged, options=needed, message=only + merged.message, reason=merged.reason and only + merged.reason)


def _find_needed_options(f: Function, run: Run, law: str, others: Sequence[Run]) -> tuple[str, ...]:
    """An option is needed if the finding's own input passes with the value that another run or example gives it."""
    if law not in run.findings:
        return ()
    call = run.findings[law].example.call
    variants = {each.call.variant: each.call for one in (*others, run) for each in one.context.pool}
    seen = [read_options(f, each) for each in variants.values()]

    def is_needed(name: str, own: object) -> bool:
        values = {repr(each[name]): each[name] for each in seen if name in each and repr(each[name]) != repr(own)}
        changed = (set_option(f, name, value, call) for value in values.values())
        return any(attempt(run.escapes_finding, law, each) is True for each in changed)

    if run.context.is_widened:
        return _find_needed_keywords(run, law, call)
    given = read_options(f, call, with_defaults=False).items()
    return tuple(write_option(name, own) for name, own in given if is_needed(name, own))


def _find_needed_keywords(run: Run, law: str, call: Call) -> tuple[str, ...]:
    """The catalogue sets many options at once. Those are needed without which the finding is gone."""
    _, keywords = call.treedef.unflatten(call.leaves)
    needed = (name for name in keywords if attempt(run.escapes_finding, law, drop_keyword(name, call)) is True)
    return tuple(f"{name}=..." if is_array(keywords[name]) else write_option(name, keywords[name]) for name in needed)
