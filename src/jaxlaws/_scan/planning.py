"""Finds the domain of one function or method: in the catalogue, in recorded calls, or by a guess."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, cast

from .._arrays.pytrees import Function
from .._core.options import Options
from .._errors import summary
from .._generation.domain import Domain
from .._laws import FOR_FUNCTIONS
from .._runner.contracts import make_contract
from .._runner.examples import NOT_DRAWN
from .._subjects.loading import load_module
from .._subjects.subject import BoundSubject
from .._workers.worker import Worker
from . import catalogue
from .call_source import CallWriter, write_laws
from .checking import Plan, start_run
from .describing import describe_recorded
from .guessing import avoid_nan, guess_domain, list_narrowings
from .jobs import Assumed, Scan, WrittenTest
from .listing import is_method, look_up
from .objects import adapt
from .recording.store import RecordedCall, Store
from .replay import list_replays, load_records
from .roles import NoGuess
from .variants import Variant, plan_recorded


@dataclass(frozen=True)
class Planner:
    """It tells the supervisor of each domain before it tries it."""

    job: Scan
    worker: Worker
    name: str

    def make_plan(self) -> Plan:
        """Raises NoGuess with the reason why there is none."""
        module = load_module(self.job.source)
        f = look_up(module, self.name)
        if self.job.like:
            entry = catalogue.entries_under(self.job.like)[self.name]
            called, options = entry.compile(f)
            source = entry.source(f"library.{self.name}")
            return self._plan_draws(called, entry.domain, options, source, "from the catalogue")
        namesake = self.job.reference and look_up(load_module(self.job.reference), self.name)
        reference, store = namesake if callable(namesake) else None, Store(self.worker.scratch)
        if records := load_records(store, self.name, module):
            try:
                return self._plan_recorded(module, adapt(f), reference, records)
            except NoGuess:  # a docstring's example may be all Python numbers, where a guess still finds arrays
                if is_method(self.name, module) or not all(each.is_from_docstring for each in records):
                    raise
        if is_method(self.name, module):
            raise NoGuess(store.load_reason(self.name) or "its recorded calls were lost")
        try:
            return self._plan_guess(f, reference)
        except NoGuess as reason:
            no_call = store.load_reason(self.name) or (self.job.calls_from and "no test calls it")
            raise NoGuess(f"{no_call}, and {reason}" if no_call else str(reason)) from None

    def _with_laws(self, **options: Any) -> Options:
        return cast(Options, options | {"laws": list(self.job.laws) or "all"})

    def _plan_draws(self, f: Function, domain: Domain, options: Any, source: Sequence[str], origin: str) -> Plan:
        """`source` holds the function, the domain and the options as a person would write them."""
        test = WrittenTest((*source, write_laws(self.job)))
        self.worker.send(assumed := Assumed(self.name, "\n".join([origin, *source[1:]]), (test,)))
        args, kwargs = domain.strategies()
        contract = make_contract(f, args, self._with_laws(**options, kwargs=kwargs))
        return Plan(f, [Variant(contract)], start_run(contract, self.name, self.job, self.worker), assumed)

    def _plan_guess(self, f: Function, reference: Function | None) -> Plan:
        """The widest guess on which nothing raises. A reference that will not take it is left out."""
        call = BoundSubject(self.name, "", f).call
        called = functools.update_wrapper(lambda *args, **kwargs: call(*args, **kwargs), f, (), ())  # for its signature
        alternatives: list[tuple[dict[str, Function], list[str]]] = [({}, [])]
        if reference is not None:
            alternatives.insert(0, ({"reference": reference}, [f"reference=references.{self.name}"]))
        for domain in list_narrowings(avoid_nan(called, guess_domain(called, reference))):
            for options, written in alternatives:
                source = [f"library.{self.name}", *domain.source(), *written]
                plan = self._plan_draws(f, domain, options, source, "guessed from its parameters")
                rejection = plan.main.first_rejection(FOR_FUNCTIONS["runs"])
                if isinstance(rejection, Exception):  # the function's own, so only a narrower domain can help
                    rejection = summary(rejection)
                    break
                if rejection is None or rejection.startswith(NOT_DRAWN):  # our own crash, which the run will report
                    return plan
        raise NoGuess(f"it rejects some inputs of every guess ({rejection})")

    def _plan_recorded(
        self, module: ModuleType, f: Function, reference: Function | None, records: Sequence[RecordedCall]
    ) -> Plan:
        self.worker.send(Assumed(self.name, "from recorded calls", (), is_recorded=True))
        variants = plan_recorded(f, list_replays(f, records), self._with_laws(reference=reference))
        assumed = Assumed(self.name, describe_recorded(f, records, variants), (), is_recorded=True)
        main = start_run(variants[0].contract, self.name, self.job, self.worker)
        return Plan(f, variants, main, assumed, CallWriter(self.job, module, self.name))
