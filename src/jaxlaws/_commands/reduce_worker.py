"""The worker's side of `jaxlaws reduce`: finds the failing check, and says which smaller programs fail alike."""

import contextlib
import functools
import pkgutil
import runpy
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .._arrays.pytrees import Function, box, on_host
from .._compat.settings import out_of_the_way
from .._core.example import Example, Reference
from .._core.program import Program
from .._errors import UsageError, attempt, summary, with_user_frames
from .._generation.call import Arguments, Call, Marked
from .._reports.report import Result, Status, breaks
from .._reproducer.codegen import Script, TooLarge
from .._reproducer.reduction.assertions import ASSERTIONS
from .._reproducer.reduction.cuts import Candidate, cut_down
from .._reproducer.reduction.public_calls import PublicCalls
from .._reproducer.reduction.source import Block, Statement, flatten, prune, singly, walk
from .._reproducer.reduction.transcribing import Transcriber
from .._reproducer.reduction.writing import write_reduced
from .._runner.as_tests import ON_FINISHED, contracts_of, run_contract
from .._runner.contracts import make_contract
from .._runner.run import Run
from .._workers.jobs import Advanced, Loading
from .._workers.worker import Worker
from .reduce import Reduce, Reduced

MAX_ENTRIES = 100_000  # of one array in the script
_NAMESAKES = {"jax.numpy": "numpy", "jax.scipy": "scipy"}


class _Failed(BaseException):
    """Ends the script at its first check that fails. Not an Exception, so that the script lets it through."""

    def __init__(self, run: Run, result: Result) -> None:
        self.run, self.result = run, result


def reduce_script(job: Reduce, worker: Worker) -> None:
    worker.send(Loading())
    try:
        _run_script(Path(job.source), worker)
    except _Failed as failed:
        ON_FINISHED.set(lambda run: None)
        try:
            with out_of_the_way():
                worker.send(_Reduction(failed.run, failed.result, worker).carry_out())
        except TooLarge:
            raise UsageError(f"The failing program needs an array of more than {MAX_ENTRIES:,} entries.") from None


def _run_script(path: Path, worker: Worker) -> None:
    """As Python would, and then each `jl.conforms` that it has defined."""

    def stop_at_a_failure(run: Run) -> None:
        worker.send(Advanced())
        failures = [each for each in run.results.values() if breaks(each, run.contract.strict)]
        findings = [each for each in failures if each.law in run.findings and each.status is not Status.ERROR]
        if reducible := [each for each in findings if each.law in ASSERTIONS]:
            raise _Failed(run, reducible[0])
        if failures:
            laws = ", ".join(ASSERTIONS)
            raise UsageError(f"Only a function that breaks one of {laws} can be reduced. In {path}, {failures[0]}")

    ON_FINISHED.set(stop_at_a_failure)
    sys.argv[:], sys.path[:0] = [str(path)], [str(path.resolve().parent)]
    try:
        scope = runpy.run_path(str(path), run_name="__main__")
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"{path} ended before any check had failed: {with_user_frames(error)}") from None
    for contract in (each for value in scope.values() for each in contracts_of(value).values()):
        run_contract(contract)
    raise UsageError(f"No check in {path} fails, so there is nothing to reduce.")


@dataclass(frozen=True)
class _Reduction:
    run: Run
    result: Result
    worker: Worker

    @property
    def example(self) -> Example:
        return self.run.findings[self.result.law].example

    def carry_out(self) -> Reduced:
        law, writer = self.result.law, Transcriber(PublicCalls(Script(MAX_ENTRIES)))
        whole = self._write_raising_call(writer) if law == "runs" else self._write_whole(writer)
        expected: list[np.ndarray] = []
        if law == "runs":
            smallest = whole
        elif law == "reference":
            smallest, expected = self._find_wrong_call(whole)
        else:
            smallest = self._cut_down(whole)
        script = write_reduced(smallest, writer, law, self.run.findings[law].observation.fault, expected)
        return Reduced(script, _summarise(self.result, whole, smallest))

    @contextlib.contextmanager
    def _naming_calls(self, writer: Transcriber) -> Iterator[Program]:
        subject = self.example.context.subject
        f = getattr(subject.f, "func", subject.f)
        with writer.calls.naming([] if _is_jaxs(f) else [getattr(f, "__globals__", {})]) as stand_ins:
            if id(f) not in stand_ins:
                yield Program(subject.call, self.example.call)
            else:
                args, kwargs = getattr(subject.f, "args", ()), getattr(subject.f, "keywords", {})
                yield Program(functools.partial(stand_ins[id(f)], *args, **kwargs), self.example.call)

    def _write_raising_call(self, writer: Transcriber) -> Candidate:
        """A function that raises has no program. But the call that raises is known."""
        with self._naming_calls(writer) as program:
            error = attempt(program.eager, self.example.call.arrays)
        raised = writer.calls.raised
        if not raised or raised[0] is not error or any(isinstance(x, jax.core.Tracer) for x in raised[2]):
            raise UsageError(
                f"No eager call of a JAX function raises this, so nothing is left to cut:\n{self.result.reason}"
            )
        _, call, arrays = raised
        names = [f"v{i}" for i in range(len(arrays))]
        statement = Statement((("result",),), call.template, singly(names), function=call.function)
        block = Block("f", singly(names), (statement,), statement.targets)
        return Candidate(block, dict(zip(names, arrays, strict=True)), frozenset(), writer.scope, {})

    def _write_whole(self, writer: Transcriber) -> Candidate:
        call = self.example.call
        with self._naming_calls(writer) as program:
            if program.trace_error:
                raise UsageError(f"The function cannot be traced, so it has no program: {summary(program.trace_error)}")
            block = prune(writer.write_program(program.jaxpr))
        names = flatten(block.parameters)
        fixed = frozenset(name for i, name in enumerate(names) if i not in call.differentiable)
        return Candidate(block, dict(zip(names, call.arrays, strict=True)), fixed, writer.scope, writer.types)

    def _check(self, candidate: Candidate, reference: Function | Reference | None = None) -> Run:
        self.worker.send(Advanced())
        given = (
            Marked(on_host(x), "nondiff") if name in candidate.fixed else on_host(x)
            for name, x in candidate.inputs.items()
        )
        pin, own = Call.of(Arguments(tuple(given))), self.example.call
        structures = {id(own.arrays[i]): structure for i, structure in own.structures.items()}
        kept = {i: structures[id(x)] for i, x in enumerate(candidate.inputs.values()) if id(x) in structures}
        options: Any = {"laws": [self.result.law], "pinned": [Arguments(())], "examples": 0, "reference": reference}
        contract = replace(make_contract(candidate.compile(), (), options), pinned=(replace(pin, structures=kept),))
        return Run(contract, contract.subject.bind())  # type: ignore[arg-type]

    def _identify(self, candidate: Candidate) -> tuple[object, str] | None:
        """How the law fails on it, without what depends on the lines of a program."""
        run, law = self._check(candidate), self.result.law
        if run.result(law).status is not self.result.status:
            return None
        fault = run.findings[law].observation.fault
        return [x for x in fault if isinstance(x, str | int) and not str(x).startswith("[") and x != ""], run.result(
            law
        ).cause

    def _cut_down(self, whole: Candidate) -> Candidate:
        if (first := self._identify(whole)) is None:
            raise UsageError(
                f"The traced program alone does not break `{self.result.law}`. "
                "So the fault lies in the Python around it, or needs the reference or an option of the check."
            )

        def fails_alike(candidate: Candidate) -> bool:
            found = attempt(self._identify, candidate)
            return isinstance(found, tuple) and found[0] == first[0] and first[1] in ("", found[1])

        return cut_down(whole, fails_alike)

    def _find_wrong_call(self, whole: Candidate) -> tuple[Candidate, list[np.ndarray]]:
        """A part has no reference, unless it is one call of a function that NumPy or SciPy has too."""
        for statement in whole.block.statements:
            part = whole.with_block(Block("f", (), (statement,), statement.targets))
            reference = attempt(_make_namesake, part, statement)
            if part.inputs and callable(reference):
                run = self._check(part, reference)
                if run.result("reference").status is self.result.status:
                    return part, jax.tree.leaves(run.findings["reference"].example.expected)
        return whole, jax.tree.leaves(box(self.example.expected))


def _is_jaxs(f: object) -> bool:
    return str(getattr(f, "__module__", "")).startswith("jax.")


def _make_namesake(part: Candidate, statement: Statement) -> Function:
    """The same call with NumPy's or SciPy's function."""
    _, family, name = statement.function.split(".", 2)
    namesake = pkgutil.resolve_name(f"{_NAMESAKES[f'jax.{family}']}.{name}")
    renamed = replace(statement, template="namesake(" + statement.template.partition("(")[2])
    return replace(part, scope={**part.scope, "namesake": namesake}).compile(replace(part.block, statements=(renamed,)))


def _summarise(result: Result, whole: Candidate, smallest: Candidate) -> str:
    left = list(walk(smallest.block))
    lines = [f"{result.law} {result.status}: {result.reason.partition(chr(10))[0]}"]
    lines.append(f"Operations: {whole.size[0]} before, and {len(left)} now.")
    if len(left) == 1 and left[0].function:
        lines.append(f"One call of {left[0].function} is enough, so the fault is JAX's.")
    elif origins := list(dict.fromkeys(each.origin for each in left if each.origin)):
        lines.append(
            f"No single call of JAX was found to be at fault. What is left was written at {', '.join(origins[:8])}."
        )
    return "\n".join(lines)
