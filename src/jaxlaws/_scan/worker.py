"""The worker's side of `jaxlaws scan`."""

import functools
import importlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, cast

import jax

from .._arrays.pytrees import Function
from .._compat import compat
from .._compat.compile_cache import reusing
from .._compat.settings import out_of_the_way
from .._core.contract import Contract
from .._core.example import BrokenReference
from .._core.options import Options
from .._errors import UsageError, attempt, require_known, summary, with_user_frames
from .._generation.call import Arguments
from .._generation.domain import Domain
from .._jaxpr import walker
from .._jaxpr.origins import is_authors_call, line_of
from .._laws import FOR_FUNCTIONS
from .._reports.report import Report, Result, Status, is_finding
from .._runner.contracts import make_contract
from .._runner.examples import NOT_DRAWN
from .._runner.results import rank_result
from .._runner.run import Run
from .._subjects.loading import load_module
from .._subjects.subject import BoundSubject
from .._workers.jobs import Loading, Planned, Trying
from .._workers.worker import Worker, law_names
from . import catalogue
from .call_source import CallWriter, write_option_test
from .describing import describe_options, describe_recorded
from .guessing import avoid_nan, guess_domain, list_narrowings
from .jobs import Advanced, Assumed, Scan, WrittenTest
from .listing import is_method, list_functions, list_subjects, look_up
from .merging import find_worst, merge_results
from .objects import adapt
from .recording.store import RecordedCall, Store
from .replay import list_replays, load_records
from .reports import unchecked
from .roles import NoGuess
from .variants import Variant, plan_recorded, vary_options

# The message of a law that ended in one of these: the inputs were unfit, or the function of the same name is no
# reference. Both were guessed. Any other exception that is not the function's own is a crash of jaxlaws.
_POOR_GUESS = re.compile(rf"[^:]*: ({UsageError.__name__}|{BrokenReference.__name__})\b")


def do_scan(job: Scan, worker: Worker) -> None:
    worker.send(Loading())
    worker.share_compiles()
    if job.names:
        for name in (each for each in job.names if each not in worker.done):
            worker.send_report(SubjectCheck(job, worker, name).report())
        return
    names, lacks = _list_subjects(job, worker.options.waived)
    jax.devices()
    worker.send(Planned({name: [] for name in names}, lacks, compat.backend()))


def _list_subjects(job: Scan, waived: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The names of the functions and methods, and why some will not be checked unless a call of theirs is recorded."""
    module = load_module(job.source)
    if job.reference:
        load_module(job.reference)
    require_known("law", {*job.laws, *waived} - {"all"}, FOR_FUNCTIONS)
    if not job.like:
        names = list_subjects(module)
        no_call = "no recorded call shows how to make its object" + ("" if job.calls_from else ". Use --calls-from")
        return names, {name: no_call for name in names if is_method(name, module)}
    if any(isinstance(attempt(importlib.import_module, name), Exception) for name in catalogue.SCIPY_MODULES):
        raise UsageError("The catalogue's references need SciPy. Install it with: pip install scipy")
    entries = catalogue.entries_under(job.like)
    lacks = {name: f"{job.source} has no such function" for name in entries if not callable(look_up(module, name))}
    for inner in {"", *(name.rpartition(".")[0] for name in entries)}:
        part = look_up(module, inner)
        if isinstance(part, ModuleType):
            others = (f"{inner}.{name}".lstrip(".") for name in list_functions(part))
            lacks |= {name: "the catalogue has no entry for it" for name in others if name not in entries}
    return sorted({*entries, *lacks}), lacks


@dataclass(frozen=True)
class SubjectCheck:
    """Finds the domain of one function or method, in the catalogue, in recorded calls or by a guess, and checks it."""

    job: Scan
    worker: Worker
    name: str

    def report(self) -> Report:
        module = load_module(self.job.source)
        f = look_up(module, self.name)
        self._announce(law_names(make_contract(print, (), self._options(pinned=[Arguments(())]))))
        try:
            with out_of_the_way(), reusing():
                return self._check(module, f)
        except NoGuess as reason:
            return unchecked(self.name, self.job.source, str(reason))
        except Exception as error:  # our own, which must not cost the other methods of the class their check
            crash = Result("checked", Status.ERROR, message=f"It could not be checked: {with_user_frames(error)}")
            return Report(self.name, self.job.source, (crash,), domain="")

    def _check(self, module: ModuleType, f: Function) -> Report:
        if self.job.like:
            entry = catalogue.entries_under(self.job.like)[self.name]
            called, options = entry.compile(f)
            source = entry.source(f"library.{self.name}")
            run, assumed = self._start_drawn_run(called, entry.domain, options, source, "from the catalogue")
            return self._run_variants(called, [Variant(run.contract)], run, assumed)
        reference = self.job.reference and look_up(load_module(self.job.reference), self.name)
        store = Store(self.worker.scratch)
        if records := load_records(store, self.name, module):
            checked = attempt(
                self._check_recorded, module, adapt(f), reference if callable(reference) else None, records
            )
            if isinstance(checked, Report):
                return checked
            # A docstring's example may be all Python numbers, where a guess still finds arrays.
            if (
                not isinstance(checked, NoGuess)
                or is_method(self.name, module)
                or not all(each.is_from_docstring for each in records)
            ):
                raise checked
        if is_method(self.name, module):
            raise NoGuess(store.load_reason(self.name))
        found = attempt(self._find_accepted_run, f, reference if callable(reference) else None)
        if isinstance(found, NoGuess) and self.job.calls_from:
            raise NoGuess(f"{store.load_reason(self.name) or 'no test calls it'}, and {found}")
        if isinstance(found, Exception):
            raise found
        return self._run_variants(f, [Variant(found[0].contract)], *found)

    def _announce(self, laws: list[str]) -> None:
        """The function may hang or crash while it is only tried out."""
        self.worker.send(Planned(dict.fromkeys(self.job.names, laws)))
        self.worker.send(Trying(self.name, laws[0]))

    def _options(self, **others: Any) -> Options:
        return cast(Options, others | {"laws": list(self.job.laws) or "all"})

    @property
    def _laws_source(self) -> str:
        return f"laws={list(self.job.laws)}" if self.job.laws else 'laws="all"'

    def _start_run(self, contract: Contract) -> Run:
        subject = replace(cast(BoundSubject, contract.target), name=self.name, source=self.job.source)
        return self.worker.start_run(contract, subject)

    def _start_drawn_run(
        self, f: Function, domain: Domain, options: Any, source: Sequence[str], origin: str
    ) -> tuple[Run, Assumed]:
        """`source` holds the function, the domain and the options as a person would write them."""
        assumed = Assumed(self.name, "\n".join([origin, *source[1:]]), (WrittenTest((*source, self._laws_source)),))
        self.worker.send(assumed)
        args, kwargs = domain.strategies()
        return self._start_run(make_contract(f, args, self._options(**options, kwargs=kwargs))), assumed

    def _find_accepted_run(self, f: Function, reference: Function | None) -> tuple[Run, Assumed]:
        """The run of the widest guess on which nothing raises. A reference that will not take it is left out."""
        call = BoundSubject(self.name, "", f).call
        called = functools.update_wrapper(lambda *args, **kwargs: call(*args, **kwargs), f, (), ())  # for its signature
        alternatives: list[tuple[dict[str, Function], list[str]]] = [({}, [])]
        if reference is not None:
            alternatives.insert(0, ({"reference": reference}, [f"reference=references.{self.name}"]))
        for domain in list_narrowings(avoid_nan(called, guess_domain(called, reference))):
            for options, written in alternatives:
                source = [f"library.{self.name}", *domain.source(), *written]
                run, assumed = self._start_drawn_run(f, domain, options, source, "guessed from its parameters")
                rejection = run.first_rejection(FOR_FUNCTIONS["runs"])
                if isinstance(rejection, Exception):  # the function's own, so only a narrower domain can help
                    rejection = summary(rejection)
                    break
                if rejection is None or rejection.startswith(NOT_DRAWN):  # our own crash, which the run will report
                    return run, assumed
        raise NoGuess(f"it rejects some inputs of every guess ({rejection})")

    def _check_recorded(
        self, module: ModuleType, f: Function, reference: Function | None, records: Sequence[RecordedCall]
    ) -> Report:
        self.worker.send(Assumed(self.name, "from recorded calls", (), is_recorded=True))
        variants = plan_recorded(f, list_replays(f, records), self._options(reference=reference))
        writer = CallWriter(self.job, module, self.name)
        assumed = Assumed(self.name, describe_recorded(f, records, variants), (), is_recorded=True)
        self.worker.send(assumed)
        return self._run_variants(f, variants, self._start_run(variants[0].contract), assumed, writer)

    def _run_variants(
        self, f: Function, given: list[Variant], main: Run, assumed: Assumed, writer: CallWriter | None = None
    ) -> Report:
        """Law by law, so that a hang loses no result that is complete."""
        variants = [*given, *vary_options(f, main, given)]
        runs = [main, *(self._start_run(each.contract) for each in variants[1:])]
        if self.job.writes_tests:
            assumed = replace(assumed, tests=_write_tests(assumed, variants, writer, self._laws_source))
        self.worker.send(replace(assumed, domain="\n".join([assumed.domain, *describe_options(variants)])))
        results = []
        for law in main.laws:
            asked = [run for run in runs if law in run.laws]
            found: list[Result] = []
            for run in asked:
                found.append(self._find_result(run, law, min(found, key=rank_result, default=None)))
            result = merge_results(f, asked, found)
            if writer and is_finding(result) and result.reproducer:
                self.worker.send(Advanced())
                run = asked[find_worst(found)]
                result = replace(result, reproducer=writer.write_reproducer(run, result, self.worker.options))
            results.append(result)
            self.worker.send(result)
        return Report(self.name, self.job.source, tuple(results))

    def _find_result(self, run: Run, law: str, rival: Result | None) -> Result:
        self.worker.send(Advanced())
        run.announce(law, None)
        is_vouched_for = self.job.like and not run.contract.is_guess
        result = run.result(law, rival)
        return result if is_vouched_for else _allow_for_a_guess(run, result)


def _write_tests(
    assumed: Assumed, variants: Sequence[Variant], writer: CallWriter | None, laws: str
) -> tuple[WrittenTest, ...]:
    if writer:
        return tuple(filter(None, (writer.write_test(each, laws) for each in variants if not each.is_repeat)))
    return (*assumed.tests, *(write_option_test(assumed.tests[0], each) for each in variants[1:]))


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
