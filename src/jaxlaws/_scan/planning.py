"""Finds the domain of one function or method: in the catalogue, in recorded calls, or by a guess."""

import functools
import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, cast

from .._arrays.pytrees import Function
from .._core.law import order_laws
from .._core.options import Options
from .._errors import attempt, summary
from .._generation.call import Arguments
from .._generation.domain import Domain
from .._laws import FOR_BIJECTIONS, FOR_DISTRIBUTIONS, FOR_FUNCTIONS
from .._laws.objects.bijection import Bijection
from .._laws.objects.distribution import Distribution
from .._laws.objects.spellings import is_distribution
from .._runner.contracts import make_contract
from .._runner.examples import NOT_DRAWN
from .._subjects.loading import load_module
from .._subjects.subject import BoundSubject
from .._workers.worker import Worker
from .call_source import CallWriter, write_laws
from .catalogue.loading import entries_under, evaluate, list_helpers
from .catalogue.loops import has_loops, make_loop_guard
from .catalogue.probing import Prober
from .catalogue.variants import Widener
from .checking import Plan, start_run
from .constraints import find_declared_domain
from .describing import describe_recorded
from .guessing import avoid_nan, guess_domain, list_narrowings
from .instances import list_instances, make_instance
from .jobs import Assumed, Scan, WrittenTest
from .listing import is_method, look_up
from .objects import adapt
from .recording.store import RecordedCall, Store
from .replay import list_replays, load_records
from .roles import NoGuess
from .variants import Variant, plan_recorded


def choose_laws(job: Scan, name: str) -> list[str]:
    """Those of the job's laws that apply to this function or class."""
    offered, f = FOR_FUNCTIONS, look_up(load_module(job.source), name)
    if isinstance(f, type) and not job.like:
        offered = FOR_DISTRIBUTIONS if is_distribution(f) else FOR_BIJECTIONS
    asked = job.laws or ["all"]
    laws = [law.name for law in order_laws([x for x in asked if x in (*offered, "all")], offered)]
    is_sampler = job.like and entries_under(job.like)[name].follows
    return [*laws, "follows"] if is_sampler and {"all", "follows"} & set(asked) else laws


@dataclass(frozen=True)
class Planner:
    """It tells the supervisor of each domain before it tries it."""

    job: Scan
    worker: Worker
    name: str
    laws: Sequence[str]

    def make_plan(self) -> Plan:
        """Raises NoGuess with the reason why there is none."""
        module = load_module(self.job.source)
        f = look_up(module, self.name)
        if self.job.like:
            return self._plan_entry(module, self.job.like)
        if isinstance(f, type):
            return self._plan_class(module, f)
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
        return cast(Options, options | {"laws": list(self.laws) if self.job.laws else "all"})

    def _plan_draws(self, f: Function, domain: Domain, options: Any, source: Sequence[str], origin: str) -> Plan:
        """`source` holds the function, the domain and the options as a person would write them."""
        test = WrittenTest((*source, write_laws(self.laws if self.job.laws else ())))
        self.worker.send(assumed := Assumed(self.name, "\n".join([origin, *source[1:]]), (test,)))
        args, kwargs = domain.strategies()
        contract = make_contract(f, args, self._with_laws(**options, kwargs=kwargs))
        return Plan(f, [Variant(contract)], start_run(contract, self.name, self.job, self.worker), assumed)

    def _plan_entry(self, module: ModuleType, like: str) -> Plan:
        entry = entries_under(like)[self.name]
        function, options = entry.write_function(self.name), entry.write_options(self.laws if self.job.laws else ())
        source = [function, *entry.domain.source(), *(f"{name}={text}" for name, text in options.items())]
        helpers = tuple(inspect.getsource(each).strip() for each in list_helpers(" ".join(source)))
        test = WrittenTest(tuple(source), imports=("from typing import Any",) if helpers else (), helpers=helpers)
        shown = ["from the catalogue", *(line for line in source[1:] if line != "laws=['all']")]
        self.worker.send(assumed := Assumed(self.name, "\n".join(shown), (test,)))
        f, (args, kwargs) = evaluate(function, module), entry.domain.strategies()
        given = {name: evaluate(text, module) for name, text in options.items()}
        contract = make_contract(f, args, cast(Options, {**given, "kwargs": kwargs}))
        if contract.reference and has_loops(f, entry.domain):
            contract = replace(contract, target=replace(cast(BoundSubject, contract.target), guard=make_loop_guard(f)))
        main = start_run(contract, self.name, self.job, self.worker)
        documented = look_up(load_module(like), self.name) or f
        variants = [Variant(contract), *Widener(Prober(entry, documented, main)).list_variants()]
        return Plan(f, variants, main, assumed, has_all_variants=True)

    def _plan_class(self, module: ModuleType, cls: type) -> Plan:
        """Declared constraints give a whole family. Recorded objects only give themselves."""
        kind = Distribution if is_distribution(cls) else Bijection
        declared = attempt(find_declared_domain, cls) if kind is Distribution else NoGuess("no recorded call shows one")
        if isinstance(declared, Domain):
            source = [f"jl.Distribution(library.{self.name})", *declared.source()]
            return self._plan_draws(Distribution(cls), declared, {}, source, "from its declared constraints")
        pins = list_instances(Store(self.worker.scratch), module, self.name, with_points=kind is Bijection)
        if not pins:
            raise declared
        own_laws = [name for name in self.laws if name not in FOR_FUNCTIONS]  # its methods get the others
        if not own_laws:
            raise NoGuess("none of the laws that were asked for applies to it")
        contract = make_contract(kind(make_instance), (), {"laws": own_laws, "pinned": [Arguments(())], "examples": 0})
        contract = replace(contract, pinned=tuple(pins), is_guess=True)
        self.worker.send(assumed := Assumed(self.name, f"from {len(pins)} recorded objects", (), is_recorded=True))
        main = start_run(contract, self.name, self.job, self.worker)
        return Plan(main.subject.f, [Variant(contract)], main, assumed, CallWriter(self.job, module, self.name))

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
