"""Holds examples to one law, and counts what comes of it."""

import itertools
import types
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from hypothesis.errors import UnsatisfiedAssumption

from .._arrays.pytrees import Function, box, on_host, unbox
from .._compat import hypothesis_internals
from .._compat.hypothesis_internals import Remarks
from .._core.case import Case
from .._core.contract import Contract
from .._core.example import Example, RunContext
from .._core.law import Law
from .._core.observation import ONLY_NAN, Equation, Observation, Unjudged, raised, skipped, worst_of
from .._core.options import Known
from .._errors import UsageError, summary, with_user_frames
from .._generation.call import Call
from .._oracle.equations import judge
from .._reports.report import Status
from .._subjects.subject import raised_by_subject
from .._subjects.watch import BrokenSpy
from .guesses import excuse_guess


@dataclass(frozen=True)
class Finding:
    """The worst that a law saw on an example, all that it saw, and the other examples that it looked at."""

    example: Example
    observation: Observation
    seen: tuple[Observation, ...]
    companions: tuple[Example, ...]
    remarks: Remarks

    @property
    def status(self) -> Status:
        return self.observation.status

    @property
    def calls(self) -> list[Call]:
        """The failing one first."""
        return [example.call for example in (self.example, *self.companions)]

    def is_like(self, other: "Finding") -> bool:
        return self.status is other.status and self.observation.fault == other.observation.fault


def context_for(law: Law, contract: Contract, context: RunContext, *, has_warned: bool = False) -> RunContext:
    """The context with the `tolerance=` and `observe=` that were given for this law."""
    tolerance = contract.tolerance.get(law.name, contract.tolerance.get("all"))
    view = contract.observe.get(law.name, contract.observe.get("all"))
    return replace(context, tolerance=tolerance, observe=view, has_warned=has_warned)


def _compose(law: Law, contract: Contract, example: Example) -> Example:
    """The example with the law's own `observe=` as part of the function, if the law is one that traces it."""
    view, reference = contract.observe.get(law.name), contract.reference
    if view is None or not law.composes:
        return example

    def after(f: Function, call: Call) -> Function:
        return lambda *arrays: box(view(unbox(f(*arrays))))

    if reference:
        answer = reference.call
        reference = replace(reference, call=lambda *args, **kwargs: view(answer(*args, **kwargs)))
    seen = example.derived(("observed by", law.name), after, observe=None, reference=reference)
    error = None if example.error else seen.error or (not example.program.trace_error and seen.program.trace_error)
    if error:
        raise UsageError(f"observe= for {law.name} has to take the result, also under jit. It raised {summary(error)}")
    return seen


def observe(law: Law, contract: Contract, example: Example, has_warned: bool) -> Finding:
    """Hold one example to one law."""
    consulted: list[Example] = []
    context = context_for(law, contract, example.context, has_warned=has_warned)
    laws_own = replace(_compose(law, contract, example.under(context)), note_companions=consulted.extend)
    seen: list[Observation] = []
    with hypothesis_internals.as_a_test() as remarks:
        try:
            seen.extend(_up_to_a_failure(law, laws_own))
        except (Exception, BrokenSpy) as error:
            seen.append(_meaning_of(error, contract))
    if (excused := excuse_guess(law, contract, example, worst := worst_of(seen))) is not worst:
        seen = [excused]
    companions = tuple({id(other.call): other for other in consulted if other.call is not example.call}.values())
    return Finding(example, worst_of(seen), tuple(seen), companions, remarks)


def _meaning_of(error: BaseException, contract: Contract) -> Observation:
    """What it says that a law was ended by this exception."""
    if isinstance(error, Unjudged):
        return skipped(str(error))
    if isinstance(error, UnsatisfiedAssumption):
        return skipped("assume() left out some examples")
    if isinstance(error, BrokenSpy):
        return Observation(Status.ERROR, f"A spy is broken: it raised {with_user_frames(error.__cause__ or error)}")
    if raised_by_subject(error) or contract.subject.owns_all_errors:
        return raised(error)
    if isinstance(error, AssertionError):
        return replace(raised(error), message=str(error) or with_user_frames(error))
    return Observation(Status.ERROR, not_carried_out(error))


def _up_to_a_failure(law: Law, example: Example) -> Iterator[Observation]:
    if not isinstance(items := law.statement(Case(example)), Iterable):
        raise TypeError("the law yields nothing; yield jl.equal(...) or jl.holds(...)")
    for number, item in enumerate(items):
        if not isinstance(item, Observation | Equation):
            raise TypeError(f"the law yielded {item!r}; yield jl.equal(...) or jl.holds(...)")
        seen = judge(example, item, partial(_restate, law, number)) if isinstance(item, Equation) else item
        is_finding = seen.status in (Status.FAILED, Status.WARNED)
        yield replace(seen, fault=(*_lines_reached(items), *seen.fault)) if is_finding else seen
        if seen.status is Status.FAILED:
            return


def _restate(law: Law, number: int, example: Example) -> Equation:
    """What the law yields in the same place on another example."""
    with hypothesis_internals.as_a_test():  # its notes and events are not those of the example that is judged
        item = next(itertools.islice(law.statement(Case(example)), number, None))
    if not isinstance(item, Equation):
        raise Unjudged("")
    return item


def _lines_reached(generator: object) -> Iterator[int]:
    """Which of a law's claims has just been yielded."""
    while isinstance(generator, types.GeneratorType) and generator.gi_frame:
        yield generator.gi_frame.f_lineno
        generator = generator.gi_yieldfrom


def not_carried_out(error: BaseException) -> str:
    return f"The law could not be carried out: {with_user_frames(error)}"


@dataclass(frozen=True)
class Trial:
    """One law in one run.

    `observe` takes an example, and whether the law has its warning already.
    `left_to` names an earlier law that rejects an example too, and that the user has waived or will hear from.
    """

    law: Law
    contract: Contract
    observe: Callable[[Example, bool], Finding]
    left_to: Callable[[Example], str | None]

    def known(self, example: Example, law: str | None = None) -> Known | None:
        """The declared limitation, of this law or of the one named, that covers the example."""
        for known in self.contract.known:
            if known.law in ([law] if law else [self.law.name, self.law.extends]):
                args, kwargs = example.call.filled([on_host(array) for array in example.call.arrays])
                if known.when is None or known.when(*args, **kwargs):
                    return known
        return None


@dataclass
class Tally:
    """What one law has seen so far. `left_to` holds the earlier laws that took some of its failures."""

    compared: int = 0
    worst: Finding | None = None
    excused: dict[Known, Finding] = field(default_factory=dict)
    not_judged: dict[str, None] = field(default_factory=dict)
    refused: bool = False
    left_to: list[str] = field(default_factory=list)
    only_nan: int = 0  # examples that compared NaN with NaN, and nothing else
    blank: int = 0  # of those compared, the examples whose result has no entries
    events: Counter[str] = field(default_factory=Counter)
    exemptions: Counter[str] = field(default_factory=Counter)


def run_law(trial: Trial, examples: Iterable[Example]) -> Tally:
    """It stops at the first failure that nothing excuses."""
    tally = Tally()
    for example in examples:
        if any(trial.known(example, need) for need in trial.law.needs):
            continue
        finding = trial.observe(example, tally.worst is not None)
        unjudged = (o.message for o in finding.seen if o.status in (Status.SKIPPED, Status.REFUSED))
        tally.not_judged |= dict.fromkeys(filter(None, unjudged))
        if finding.status is Status.FAILED and (earlier := trial.left_to(example)):
            tally.not_judged[f"cannot be judged where `{earlier}` does not hold"] = None
            tally.left_to.append(earlier)
            continue
        tally.events.update(f"{name}: {more}" if more != "" else name for name, more in finding.remarks.events.items())
        if _is_only_nan(trial.law, finding):
            tally.only_nan += 1
            continue
        is_compared = finding.status in (Status.PASSED, Status.FAILED, Status.WARNED)
        if finding.status is Status.WARNED and trial.law.needs_a_number and example.is_void:
            is_compared = False  # a warning about NaN alone must not make a report ok
        tally.compared += is_compared
        tally.exemptions.update(sorted(finding.observation.exemptions))
        tally.blank += is_compared and example.is_blank
        tally.refused |= finding.status is Status.REFUSED
        if finding.status in (Status.FAILED, Status.WARNED) and (known := trial.known(example)):
            tally.excused.setdefault(known, finding)
        elif finding.status in (Status.FAILED, Status.ERROR):
            tally.worst = finding
            break
        elif finding.status is Status.WARNED and tally.worst is None:
            tally.worst = finding
    if tally.only_nan and tally.compared == tally.blank and not (tally.worst or tally.excused):
        tally.compared = 0  # an empty result does not make up for them
    return tally


def _is_only_nan(law: Law, finding: Finding) -> bool:
    if finding.status is Status.SKIPPED:
        return ONLY_NAN in finding.seen
    return finding.status is Status.PASSED and law.needs_a_number and finding.example.is_void
