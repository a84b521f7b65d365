"""Turns what a law saw into its result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import get_args

from .._boundaries.search import BoundarySearch
from .._core.cache import Cache
from .._core.example import Example
from .._core.law import Law
from .._core.observation import SEVERITY, Cause
from .._oracle.shortcuts import only_traced
from .._reports.report import Region, Result, Status
from .causes import cause_of
from .trial import Finding, Tally, Trial

MAX_NOTES, MAX_EVENTS = 4, 10
Repeat = Callable[[Finding, Status], str]  # writes the reproducer


def build_result(trial: Trial, tally: Tally, outside: int, repeat: Repeat) -> Result:
    """`outside` counts the inputs that the reference refused."""
    law, notes = trial.law, list(tally.not_judged)[:MAX_NOTES]
    if tally.only_nan:
        notes.append(f"{tally.only_nan} examples gave only NaN, which compares nothing")
    result = Result(law.name, Status.PASSED, tally.compared, not_judged=tuple(notes), exemptions=dict(tally.exemptions))

    def found(status: Status, finding: Finding, before: Sequence[str] = (), after: str = "") -> Result:
        cause = cause_of(trial, finding) if trial.contract.explains else None
        given = finding.example.call.describe(finding.example.context.subject.f)
        advice = "" if trial.contract.is_graded else finding.observation.advice
        lines = [*before, finding.observation.message, advice, *_describe(cause), f"input: {given}"]
        lines += [*map(str, finding.remarks.notes), after, law.sentence and f"asks: {law.sentence}"]
        facts = replace(result, status=status, reason=finding.observation.message, asks=law.sentence)
        facts = replace(facts, picture=finding.observation.picture)
        facts = replace(facts, location=str(cause.line), cause=cause.name) if cause else facts
        return replace(facts, message="\n".join(filter(None, lines)), reproducer=repeat(finding, status))

    if worst := tally.worst:
        status = Status.WARNED if law.advisory and worst.status is Status.FAILED else worst.status
        return found(status, worst, after=_history_note(trial, worst))
    stale = [k.reason for k in trial.contract.known if k.law == law.name and k not in tally.excused]
    if stale and tally.compared:
        message = f"stale: no example failed, although this limitation is declared as known: {'; '.join(stale)}"
        return replace(result, status=Status.WARNED, message=message)
    if tally.excused:
        return found(Status.KNOWN, next(iter(tally.excused.values())), [known.reason for known in tally.excused])
    if outside and law.answers_for:
        notes.append(f"{outside} inputs that the reference refuses were left out")
    events = [f"{name}: {count} examples" for name, count in tally.events.most_common(MAX_EVENTS)]
    result = replace(result, message="\n".join([*notes, *events]), not_judged=tuple(notes))
    if tally.compared:
        return result
    if law.required:
        message = "\n".join(["the adapter requires it, but got no answer", *notes])
        return replace(result, status=Status.FAILED, message=message)
    status = Status.REFUSED if tally.refused else Status.SKIPPED
    return replace(result, status=status, message=result.message or "the law had nothing to compare on any example")


def rank_result(result: Result) -> tuple[int, int]:
    """Lower for the more severe of one law's results, and among those for the more ordinary."""
    return SEVERITY.index(result.status), [*get_args(Region), None].index(result.region)


def _describe(cause: Cause | None) -> list[str]:
    if cause is None:
        return []
    return [f"at {cause.line}: {cause.line.text}".removesuffix(": "), cause.story and f"cause: {cause.story}"]


def _history_note(trial: Trial, finding: Finding) -> str:
    """A wrong value that a fresh copy gets right is a puzzle unless the message says so."""
    context = finding.example.context
    if context.subject.origin is None or trial.law.answers_for != "values" or not trial.contract.is_graded:
        return ""
    if not trial.contract.explains:
        return ""
    context = replace(context, subject=context.subject.afresh()[0], pool=[], cache=Cache(), programs=Cache())
    fresh = Example(context, finding.example.call)
    if trial.observe(fresh, False).status is not Status.PASSED:
        return ""
    return "A freshly loaded copy gets this input right, so the answer depends on earlier calls."


def with_unreached(result: Result, law: Law, search: BoundarySearch) -> Result:
    """Add the branches that no example took, and what the boundary search could not read or did not run."""
    branches, traced, notes = search.unreached(), only_traced(law, search.examples), list(search.unsearched())
    if traced:
        notes.append(f"without a reference, {traced} of the boundary shapes were only traced")
    lines = [result.message, *notes, *(f"no example took {branch}" for branch in branches[:MAX_NOTES])]
    result = replace(result, not_judged=(*result.not_judged, *notes), unreached=tuple(branches))
    return replace(result, message="\n".join(filter(None, lines)))
