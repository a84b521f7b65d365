"""Runs all variants of one subject, and gives one result for each law."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

from .._arrays.pytrees import Function
from .._core.contract import Contract
from .._core.example import BrokenReference
from .._core.subject import Adapter
from .._errors import UsageError
from .._jaxpr import walker
from .._jaxpr.origins import is_authors_call, line_of
from .._laws import FOR_FUNCTIONS
from .._reports.report import Result, Status, is_finding
from .._runner.results import rank_result
from .._runner.run import Run
from .._subjects.subject import BoundSubject
from .._workers.jobs import Advanced
from .._workers.worker import Worker
from .call_source import CallWriter, write_option_test
from .describing import describe_options
from .jobs import Assumed, Scan, WrittenTest
from .merging import find_worst, merge_results
from .variants import Variant, vary_options

# The message of a law that ended in one of these: the inputs were unfit, or the function of the same name is no
# reference. Both were guessed. Any other exception that is not the function's own is a crash of jaxlaws.
_POOR_GUESS = re.compile(rf"[^:]*: ({UsageError.__name__}|{BrokenReference.__name__})\b")


@dataclass(frozen=True)
class Plan:
    """`main` is the run of the first variant. A `writer` comes with recorded calls."""

    f: Function
    variants: Sequence[Variant]
    main: Run
    assumed: Assumed
    writer: CallWriter | None = None
    has_all_variants: bool = False  # or else its options are still to be varied


def start_run(contract: Contract, name: str, job: Scan, worker: Worker) -> Run:
    return worker.start_run(contract, replace(cast(BoundSubject, contract.target), name=name, source=job.source))


def run_plan(plan: Plan, job: Scan, worker: Worker) -> Iterator[Result]:
    """Law by law, so that a hang loses no result that is complete."""
    is_complete = plan.has_all_variants or isinstance(plan.f, Adapter)
    variants = [*plan.variants, *(() if is_complete else vary_options(plan.f, plan.main, plan.variants))]
    runs = [plan.main, *(start_run(each.contract, plan.assumed.subject, job, worker) for each in variants[1:])]
    for run in runs[1:]:
        run.share_programs(plan.main)
    domain = "\n".join([plan.assumed.domain, *describe_options(variants)])
    worker.send(replace(plan.assumed, domain=domain, tests=_write_tests(plan, variants) if job.writes_tests else ()))
    for law in plan.main.laws:
        asked = [run for run in runs if law in run.laws]
        found: list[Result] = []
        for run in asked:
            worker.send(Advanced())
            run.announce(law, None)
            own = run.result(law, rival=min(found, key=rank_result, default=None))
            found.append(own if job.like and not run.contract.is_guess else _allow_for_a_guess(run, own))
        result = merge_results(plan.f, asked, found)
        if plan.writer and is_finding(result) and result.reproducer:
            worker.send(Advanced())
            reproducer = plan.writer.write_reproducer(asked[find_worst(found)], result, worker.options)
            result = replace(result, reproducer=reproducer)
        worker.send(result)
        yield result


def _write_tests(plan: Plan, variants: Sequence[Variant]) -> tuple[WrittenTest, ...]:
    if plan.writer:
        return tuple(filter(None, (plan.writer.write_test(each) for each in variants if not each.is_repeat)))
    (main,) = plan.assumed.tests
    return main, *filter(None, (write_option_test(main, each) for each in variants if each.option))


def _allow_for_a_guess(run: Run, result: Result) -> Result:
    """What may only say that the guess was poor is no accusation."""
    if result.status is Status.ERROR and _POOR_GUESS.match(result.message):
        return replace(result, status=Status.SKIPPED, compared=0, reproducer="")
    if result.status is not Status.FAILED:
        return result
    if result.law == "export":
        return replace(result, status=Status.WARNED, message=f"{result.message}\nWhich axes may vary was only a guess.")
    is_gradient = run.laws[result.law].rules == FOR_FUNCTIONS["grad"].rules
    if is_gradient and not result.location and (line := _find_stop_gradient(run)):
        message = f"{result.message}\nThe stop_gradient at {line} may mean that."
        return replace(result, status=Status.WARNED, message=message)
    return result


def _find_stop_gradient(run: Run) -> object:
    """The line of one that the function's author wrote, in the program of the largest example."""
    programs = (each.program for each in run.context.examples[-1:] if not each.program.trace_error)
    chains = (chain for program in programs for chain in walker.chains(program.jaxpr))
    return next((line_of(chain) for chain in chains if is_authors_call(chain, {"stop_gradient"})), None)
