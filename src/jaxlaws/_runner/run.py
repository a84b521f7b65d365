"""The one runner. It puts the laws in order, and leaves each step of one law to its neighbours."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from .._compat.compile_cache import reusing
from .._compat.compiles import make_room, start_afresh
from .._compat.hypothesis_internals import as_a_test
from .._compat.settings import out_of_the_way
from .._core.contract import Contract
from .._core.example import Example, RunContext
from .._core.law import Law
from .._core.selection import covering
from .._errors import attempt
from .._generation.call import Call
from .._generation.search import Sample
from .._jaxpr.unoptimised import compiling_unoptimised
from .._reports.marks import score_report
from .._reports.report import Region, Report, Result, Status, blocked, is_finding
from .._reproducer.script import write_command, write_script
from .._subjects.subject import BoundSubject
from .examples import Examples, Problem, make_examples, seed_of
from .models import Model
from .regions import find_region, is_ordinary
from .results import build_result, rank_result, with_unreached
from .shrinking import shrink
from .trial import Finding, Trial, context_for, not_carried_out, observe, run_law

Announce = Callable[[str, Example | None], None]


class Run:
    """One contract on one subject. Examples, eager results and verdicts are kept, so laws can be asked for one by one.

    `announce` hears of each law and example before it is tried, so that a hang can be named.
    `command` is what repeats the run of an exercise.
    """

    def __init__(
        self, contract: Contract, subject: BoundSubject, announce: Announce | None = None, command: Sequence[str] = ()
    ):
        self.contract, self.subject, self.command = contract, subject, command
        self.announce = announce or (lambda law, example: None)
        self.laws = {law.name: law for law in contract.laws}
        reported = (law for name, law in contract.offered.items() if name in self.laws or contract.waiver(name))
        excuses_raising = any(law.answers_for == "exceptions" for law in reported)
        tolerance, observe = contract.tolerance.get("all"), contract.observe.get("all")
        self.context = RunContext(subject, contract.reference, tolerance, observe, excuses_raising, contract.asked_for)
        self.context = replace(self.context, spares_small_instability=contract.is_graded and not contract.strict)
        self._unoptimised = {law for law in contract.laws if law.starts_unoptimised}
        self.results: dict[str, Result] = {}
        self.findings: dict[str, Finding] = {}  # the one that each law reports
        self.seed, self.count = seed_of(contract), contract.example_count()
        if contract.is_graded:
            start_afresh()  # one implementation's traces can hide another's mistake, or cause one

    def share_programs(self, other: "Run") -> None:
        """Use what another run of the same function traces and compiles. Call it before the first law."""
        self.context = replace(self.context, programs=other.context.programs)

    def report(self) -> Report:
        results = tuple(map(self.result, self.laws))
        report = Report(self.subject.name, self.subject.source, results, self.contract.strict)
        return score_report(report, self.contract.points)

    def result(self, name: str, rival: Result | None = None) -> Result:
        """A finding that would not be reported ahead of `rival`, another run's, is neither shrunk nor explained."""
        if name not in self.results:
            with out_of_the_way(), reusing(), as_a_test():  # the function is also called between the examples
                self.results[name] = self._result(self.laws[name], rival)
        return self.results[name]

    def first_rejection(self, law: Law) -> Exception | str | None:
        """For a guessed domain: what the function first raises on this law's examples, or why there are none."""
        if isinstance(examples := self._examples, Problem):
            return examples.message
        announce = partial(self.announce, next(iter(self.laws)))
        with as_a_test():
            for example in examples.for_law(law, self.context, announce):
                announce(example)
                if example.error:
                    return example.error
        return None

    def escapes_finding(self, law: str, call: Call) -> bool:
        """Whether the law's finding is gone with this call in place of its own."""
        finding, example = self.findings[law], Example(self.context, call)
        with out_of_the_way(), reusing():
            seen = self._observe(self.laws[law], example)
        return seen.status in (Status.PASSED, Status.WARNED) and not seen.is_like(finding)

    def find_small_sample(self) -> Sample | None:
        """How one of the usual examples was drawn."""
        with out_of_the_way():
            samples = {} if isinstance(self._examples, Problem) else self._examples.samples
        drawn = [each for each in self.context.pool if not each.is_pinned]
        return next((samples[each] for each in covering("small", variants=1)(drawn)), None)

    @cached_property
    def _examples(self) -> Examples | Problem:
        return make_examples(self.contract, self.context, self.seed, self.count)

    def _result(self, law: Law, rival: Result | None) -> Result:
        if waiver := self.contract.waiver(law.name):
            reason = self.contract.skip[law.name] if waiver == "skip=" else f"waived by {waiver}"
            return Result(law.name, Status.SKIPPED, message=reason, waived_by=waiver)
        if cause := next(filter(None, map(self._blocker, law.needs)), None):
            return blocked(law.name, cause)
        self.announce(law.name, None)
        make_room()
        if isinstance(examples := self._examples, Problem):
            return self._without_examples(law, examples)
        found = attempt(self._try_law, law, examples, rival)  # `when=` and `view=` are users' code
        return found if isinstance(found, Result) else Result(law.name, Status.ERROR, message=not_carried_out(found))

    def _try_law(self, law: Law, examples: Examples, rival: Result | None) -> Result:
        trial = Trial(law, self.contract, partial(self._observe, law), partial(self._left_to, law))
        context = context_for(law, self.contract, self.context)
        tally = run_law(trial, examples.for_law(law, context, partial(self.announce, law.name)))
        failing = [name for name in tally.left_to if name in self.laws and self.result(name).status is Status.FAILED]
        if failing and not tally.worst:
            return blocked(law.name, failing[-1])
        found = tally.worst or next(iter(tally.excused.values()), None)
        region: Region | None = None
        if found and found.status is not Status.ERROR and self.contract.explains:
            region = "ordinary" if is_ordinary(trial, found, examples) else None
            unexplained = Result(law.name, found.status, tally.compared, region=region)
            if rival and rank_result(rival) <= rank_result(unexplained):
                return unexplained
            if tally.worst and law.shrinks:
                found = tally.worst = shrink(trial, tally.worst, examples)
            region = region or find_region(trial, found)
        if tally.worst:
            self.findings[law.name] = tally.worst
        result = build_result(trial, tally, examples.outside, partial(self._reproducer, law))
        if result.status is Status.PASSED and examples.boundary and law is self._coverage_law:
            return with_unreached(result, law, examples.boundary)
        is_found = is_finding(result) and result.status is not Status.ERROR
        return replace(result, region=region or "ordinary") if is_found and self.contract.explains else result

    @cached_property
    def _coverage_law(self) -> Law | None:
        """One law says which branches no example took: the one that judges values, if it can."""
        if self.contract.is_guess or self.context.is_widened:  # which is not meant to reach every branch
            return None
        at_boundaries = [law for law in self.contract.laws if law.boundary and not self.contract.waiver(law.name)]
        able = [law for law in at_boundaries if law.answers_for != "values" or self.contract.reference]
        return min(able, key=lambda law: law.answers_for != "values", default=None)

    def _without_examples(self, law: Law, problem: Problem) -> Result:
        """One law reports the problem, and the others wait for it."""
        laws = [each for each in self.contract.laws if not self.contract.waiver(each.name)]
        first = next((each for each in laws if problem.is_the_references and each.answers_for == "values"), laws[0])
        if law is first:
            return Result(law.name, Status.ERROR, message=problem.message)
        return blocked(law.name, first.name, f"the error under `{first.name}` is mended")

    def _blocker(self, name: str) -> str | None:
        """The law that is the root cause if `name` does not hold."""
        earlier = next(filter(None, map(self._blocker, self.laws[name].needs)), None)
        status = self.result(name).status
        always_fails = status is Status.KNOWN and any(k.law == name and k.when is None for k in self.contract.known)
        return earlier or (name if always_fails or status in (Status.FAILED, Status.ERROR) else None)

    def _left_to(self, law: Law, example: Example) -> str | None:
        """The earlier law that fails on this example too, so that one mistake is one finding."""
        for name in law.after:
            is_reported = name in self.laws and self.result(name).status in (Status.FAILED, Status.KNOWN)
            if not (is_reported or self.contract.waiver(name)):
                continue
            theirs = self._observe(self.contract.offered[name], example).observation
            is_same_fault = name not in self.findings or self.findings[name].observation.fault == theirs.fault
            if theirs.status is Status.FAILED and (is_same_fault or not law.insists):
                return name
        return None

    def _observe(self, law: Law, example: Example, has_warned: bool = False) -> Finding:
        """Code that was compiled with less effort may round otherwise, so a finding in it is judged again."""
        self.announce(law.name, example)
        is_unoptimised = law in self._unoptimised
        with compiling_unoptimised(is_unoptimised):
            finding = observe(law, self.contract, example, has_warned)
        if is_unoptimised and finding.status in (Status.FAILED, Status.WARNED, Status.ERROR):
            self._unoptimised.remove(law)
            return self._observe(law, example, has_warned)
        return self._model.excuse(law, finding) if self._model else finding

    @cached_property
    def _model(self) -> Model | None:
        reference = self.contract.reference
        is_model = reference and reference.is_jax and reference.sets_domain
        return Model(self.contract, reference, self.context) if reference and is_model else None

    def _reproducer(self, law: Law, finding: Finding, status: Status) -> str:
        if self.command:
            return write_command(self.command, self.seed, self.count)
        return write_script(self.contract, self.subject.f, law, finding.calls, strict=status is Status.WARNED)
