"""The one runner: generates examples once, holds each law to them, and shrinks what fails."""

import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import hypothesis
import hypothesis.core

from . import _words
from ._call import Call, on_host
from ._case import Bench, BrokenReference, Case, case_of
from ._compiles import make_room, recording, start_afresh
from ._contract import Contract, Known, Offering
from ._errors import UsageError, attempted, summary, with_user_frames
from ._inputs.pool import Edits, Plan, Tape
from ._inputs.search import Example, Search
from ._inputs.shrink import shrink_arrays
from ._law import HELD, SEVERITY, Equation, Law, Observation, Unjudged, failed, skipped, worst_of
from ._program import Memo
from ._report import BLOCKED, Report, Result, Status
from ._reproducer import command_line, script
from ._subject import Subject, raised_by_subject
from ._verdict import judge

EXERCISE_SHAPES = 4  # an exercise has few laws to compile for, so it gets more lengths
SHRINK_SECONDS, SHRINK_COMPILES = 10, 80
MOST_NOTES = 4


@dataclass(frozen=True)
class Finding:
    case: Case
    observation: Observation
    companions: tuple[Case, ...] = ()

    @classmethod
    def of(cls, case: Case, observation: Observation) -> "Finding":
        return cls(case, observation, tuple(other for other in dict.fromkeys(case._used) if other is not case))


@dataclass
class Tally:
    """What one law has seen so far."""

    compared: int = 0
    worst: Finding | None = None
    excused: dict[Known, Finding] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    refused: bool = False
    blocked_by: str | None = None


class Run:
    """One contract on one subject. Examples, eager results and verdicts are kept, so laws can be asked for one by one.

    `announce` hears of each law and example before it is tried, so that a hang can be named.
    `command` is what repeats the run of an exercise.
    """

    def __init__(
        self,
        contract: Contract,
        subject: Subject,
        announce: Callable[[str, Case | None], None] | None = None,
        command: Sequence[str] = (),
    ):
        self.command = command
        self.contract, self.subject, self.announce = contract, subject, announce or (lambda law, case: None)
        self.laws = {law.name: law for law in contract.laws}
        has_runs = "runs" in self.laws or "runs" in contract.skip
        self.bench = Bench(subject, contract.reference, contract.tolerance, contract.observe, has_runs)
        self.results: dict[str, Result] = {}
        self.seed = _seed(contract.seed)
        self.count = contract.example_count(hypothesis.settings().max_examples)
        self.generated: dict[Case, Example] = {}
        self.outside = 0
        if contract.is_graded:
            start_afresh()  # one implementation's traces can hide another's mistake, or cause one

    def report(self) -> Report:
        return Report(self.subject.name, self.subject.source, tuple(map(self.result, self.laws)), self.contract.strict)

    def result(self, name: str) -> Result:
        if name not in self.results:
            self.results[name] = self._result(self.laws[name])
        return self.results[name]

    def _result(self, law: Law) -> Result:
        if law.name in self.contract.skip:
            return Result(law.name, Status.SKIPPED, message=self.contract.skip[law.name])
        for need in law.needs:
            if cause := self._blocker(need):
                return Result(law.name, Status.SKIPPED, message=f"{BLOCKED} `{cause}` holds")
        self.announce(law.name, None)
        make_room()
        problem = self._problem
        if problem is None:
            found = attempted(lambda: self._conclude(law, self._tally(law)))  # `when=` and `view=` are users' code
            return found if isinstance(found, Result) else Result(law.name, Status.ERROR, message=_mishap(found))
        first = next(name for name in self.laws if name not in self.contract.skip)
        if self.bench.reference and "reference" in self.laws.keys() - self.contract.skip.keys():
            first = "reference" if problem.startswith("The reference") else first
        if law.name == first:
            return Result(law.name, Status.ERROR, message=problem)
        return Result(law.name, Status.SKIPPED, message=f"{BLOCKED} the error under `{first}` is mended")

    def _blocker(self, name: str) -> str | None:
        """The law that is the root cause if `name` does not hold."""
        earlier = next(filter(None, map(self._blocker, self.laws[name].needs)), None)
        status = self.result(name).status
        always_fails = status is Status.KNOWN and any(k.law == name and k.when is None for k in self.contract.known)
        return earlier or (name if always_fails or status in (Status.FAILED, Status.ERROR) else None)

    @cached_property
    def search(self) -> Search:
        assert self.contract.calls is not None
        extra = max(self.count // 100 - 1, 0) + EXERCISE_SHAPES * self.contract.is_graded
        return Search(self.contract.calls, self.seed, self.count, extra)

    @cached_property
    def _problem(self) -> str | None:
        """Make the examples, pinned ones first and then from small to large. The result says why that failed."""
        try:
            drawn = self.search.examples() if self.contract.calls is not None and self.count else []
            self.generated = {case_of(self.bench, example.arguments): example for example in drawn}
            by_size = sorted(self.generated, key=lambda case: sum(getattr(x, "size", 0) for x in case._call.leaves))
            cases = [*(Case(self.bench, Call.of(pin), _is_pinned=True) for pin in self.contract.pinned), *by_size]
            self.bench.cases = [case for case in cases if case._in_domain]
        except BrokenReference as broken:
            return f"The reference is broken: it raised {with_user_frames(broken.__cause__ or broken)}"
        except UsageError as error:
            return str(error)
        except Exception as error:
            return f"The inputs could not be drawn: {with_user_frames(error)}"
        self.outside = len(cases) - len(self.bench.cases)
        if self.outside > len(cases) / 2:
            refused = next(case for case in reversed(cases) if not case._in_domain)
            return (
                f"The reference refused {self.outside} of {len(cases)} inputs, such as {_words.call(refused._call)}, "
                f"with {summary(refused._answer[1] or Exception())}. Narrow the strategies to its domain."
            )
        return None

    def _tally(self, law: Law) -> Tally:
        tally = Tally()
        for case in law.select(self.bench.cases):
            if any(self._known(need, case) for need in law.needs):
                continue
            seen = self._observe(law, case)
            tally.notes |= dict.fromkeys(o.message for o in seen if o.message and o.status in SEVERITY[3:])
            finding = Finding.of(case, worst := worst_of(seen))
            if worst.status is Status.FAILED and (cause := self._cause(law, case)):
                tally.notes[f"cannot be judged where `{cause}` does not hold"] = None
                if cause not in self.contract.skip and self.result(cause).status is Status.FAILED:
                    tally.blocked_by = cause
                continue
            tally.compared += worst.status in (Status.PASSED, Status.FAILED, Status.WARNED)
            tally.refused |= worst.status is Status.REFUSED
            if worst.status in (Status.FAILED, Status.WARNED) and (known := self._known(law.name, case)):
                tally.excused.setdefault(known, finding)
            elif worst.status in (Status.FAILED, Status.ERROR):
                tally.worst = finding
                break
            elif worst.status is Status.WARNED and tally.worst is None:
                tally.worst = finding
        return tally

    def _cause(self, law: Law, case: Case) -> str | None:
        """An earlier law that rejects this example too, and that the user has waived or will hear from."""
        for earlier in law.after:
            name = earlier.name
            is_reported = name in self.laws and self.result(name).status in (Status.FAILED, Status.KNOWN)
            if (is_reported or name in self.contract.skip) and worst_of(
                self._observe(earlier, case)
            ).status == "failed":
                return name
        return None

    def _observe(self, law: Law, case: Case) -> list[Observation]:
        """What the law yields for one example, up to its first failure."""
        self.announce(law.name, case)
        case._used.clear()
        seen: list[Observation] = []
        try:
            if not isinstance(items := law.statement(case), Iterable):
                raise TypeError("the law yields nothing; yield jl.equal(...) or jl.holds(...)")
            for item in items:
                seen.append(judge(case, item) if isinstance(item, Equation) else item)
                if not isinstance(seen[-1], Observation):
                    raise TypeError(f"the law yielded {seen.pop()!r}; yield jl.equal(...) or jl.holds(...)")
                if seen[-1].status is Status.FAILED:
                    break
        except Unjudged as reason:
            seen.append(skipped(str(reason)))
        except Exception as error:
            if raised_by_subject(error) or isinstance(self.subject.f, Offering):
                seen.append(failed(f"raised {with_user_frames(error)}"))
            elif isinstance(error, AssertionError):
                seen.append(failed(str(error) or with_user_frames(error)))
            else:
                seen.append(Observation(Status.ERROR, _mishap(error)))
        return seen

    def _known(self, law: str, case: Case) -> Known | None:
        for known in self.contract.known:
            if known.law == law:
                args, kwargs = case._call.filled([on_host(array) for array in case._call.arrays])
                if known.when is None or known.when(*args, **kwargs):
                    return known
        return None

    def _conclude(self, law: Law, tally: Tally) -> Result:
        notes = list(tally.notes)[:MOST_NOTES]
        if tally.worst:
            status = tally.worst.observation.status
            finding = tally.worst if status is Status.ERROR else self._shrunk(law, tally.worst)
            status = Status.WARNED if law.advisory and status is Status.FAILED else status
            return self._found(law, status, tally, finding, after=self._history_note(law, finding))
        if tally.blocked_by:
            return Result(law.name, Status.SKIPPED, message=f"{BLOCKED} `{tally.blocked_by}` holds")
        stale = [k.reason for k in self.contract.known if k.law == law.name and k not in tally.excused]
        if stale and tally.compared:
            message = f"stale: no example failed, although this limitation is declared as known: {'; '.join(stale)}"
            return Result(law.name, Status.WARNED, tally.compared, message)
        if tally.excused:
            reasons = [known.reason for known in tally.excused]
            return self._found(law, Status.KNOWN, tally, next(iter(tally.excused.values())), before=reasons)
        if self.outside and law.name in ("runs", "reference"):
            notes.append(f"{self.outside} inputs that the reference refuses were left out")
        if tally.compared:
            return Result(law.name, Status.PASSED, tally.compared, "\n".join(notes))
        if law.required:
            return Result(law.name, Status.FAILED, 0, "\n".join(["the adapter requires it, but got no answer", *notes]))
        status = Status.REFUSED if tally.refused else Status.SKIPPED
        return Result(law.name, status, 0, "\n".join(notes) or "the law had nothing to compare on any example")

    def _found(
        self, law: Law, status: Status, tally: Tally, finding: Finding, before: Sequence[str] = (), after: str = ""
    ) -> Result:
        lines = [*before, finding.observation.message, f"input: {_words.call(finding.case._call)}", after]
        message = "\n".join(filter(None, [*lines, law.sentence and f"asks: {law.sentence}"]))
        if self.command:
            repeat = command_line(self.command, self.seed, self.count)
        else:
            calls = [case._call for case in (finding.case, *finding.companions)]
            repeat = script(self.contract, self.subject.f, law, calls, strict=status is Status.WARNED)
        return Result(law.name, status, tally.compared, message, repeat)

    def _history_note(self, law: Law, finding: Finding) -> str:
        """A wrong value that a fresh copy gets right is a puzzle unless the message says so."""
        if self.subject.origin is None or law.name != "reference" or not self.contract.is_graded:
            return ""
        fresh = Case(replace(self.bench, subject=self.subject.afresh(), kept=Memo()), finding.case._call)
        is_right = worst_of(self._observe(law, fresh)) == HELD
        return "A freshly loaded copy gets this input right, so the answer depends on earlier calls." * is_right

    def _shrunk(self, law: Law, finding: Finding) -> Finding:
        """The simplest example found, within the budget, that gives the same verdict."""
        example = self.generated.get(finding.case)
        if example is None or hypothesis.Phase.shrink not in hypothesis.settings().phases:
            return finding
        best, plan, deadline = finding, example.tape.plan, time.monotonic() + SHRINK_SECONDS

        def still_fails(candidate: Example, siblings: Callable[[], list[Case]] | None = None) -> bool:
            nonlocal best
            case = case_of(self.bench, candidate.arguments, siblings)
            try:
                if not case._in_domain or self._known(law.name, case):
                    return False
            except BrokenReference:
                return False
            worst = worst_of(self._observe(law, case))
            simpler = Finding.of(case, worst)
            if worst.status is not finding.observation.status or self._cause(law, case):
                return False
            best = simpler
            return True

        def exhausted() -> bool:
            return time.monotonic() > deadline or len(compiled) >= SHRINK_COMPILES

        def attempt(edits: Edits) -> Tape | None:
            def siblings() -> list[Case]:
                plans = [Plan(plan.seed + i, plan.slot, 0, replace(edits, values={})) for i in (1, 2)]
                drawn = [case_of(self.bench, each.arguments) for each in filter(None, map(replay, plans))]
                return [case for case in drawn if case._in_domain]

            candidate = None if exhausted() else replay(replace(plan, edits=edits))
            return candidate.tape if candidate and still_fails(candidate, siblings) else None

        with recording() as compiled:
            replay = self.search.shrink_choices(example, still_fails, exhausted)
            if start := replay(plan):
                shrink_arrays(start.tape, attempt)
        return best


def _mishap(error: Exception) -> str:
    return f"The law could not be carried out: {with_user_frames(error)}"


def _seed(given: int | None) -> int:
    """The contract's seed, or that of --hypothesis-seed, or zero."""
    seed = getattr(hypothesis.core, "global_force_seed", None) if given is None else given
    return 0 if seed is None else seed if isinstance(seed, int) and seed >= 0 else zlib.crc32(str(seed).encode())
