"""The worker that tries a model solution out, and writes what it finds as a suite."""

import ast
import contextlib
import inspect
import itertools
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from hypothesis import strategies as st

from ..._arrays.pytrees import Function
from ..._compat.compile_cache import reusing
from ..._compat.settings import out_of_the_way
from ..._core.example import jax_reference
from ..._errors import UsageError, shorten
from ..._generation.call import Arguments
from ..._generation.generalising import CallDomain
from ..._jaxpr.randomness import holds_keys
from ..._oracle.derivatives import float_leaves
from ..._reports.report import Result, Status, breaks, has_compared
from ..._runner.contracts import make_contract
from ..._runner.run import Run
from ..._scan.call_source import ObjectScript
from ..._scan.jobs import RUNS
from ..._scan.listing import list_functions
from ..._scan.objects import adapt
from ..._scan.recording.docstrings import find_examples, make_scope, run_examples
from ..._scan.recording.recorder import Recorder
from ..._scan.recording.store import Store
from ..._scan.replay import list_replays, load_records
from ..._scan.roles import NoGuess
from ..._subjects.loading import load_module
from ..._subjects.subject import BoundSubject
from ..._workers.jobs import Advanced, Loading, Planned, Trying
from ..._workers.worker import Worker
from ..jobs import Drafted, DraftSuite
from . import domains
from .source import write_inputs, write_pins, write_test

TRIAL_EXAMPLES = 34
ACCURACY = 1e-3  # both relative and absolute


def draft_suite(job: DraftSuite, worker: Worker) -> None:
    if worker.done:  # the model has hung or crashed
        return
    worker.send(Loading())
    worker.share_compiles()
    model = load_module(job.source)
    names = list_functions(model)
    _record_examples(model, names, worker)
    out = ObjectScript(names={id(x): f"model.{name}" for name, x in vars(model).items()})
    tests, summaries = [], []
    for name in names:
        _begin(worker, name)
        try:
            with out_of_the_way(), reusing():
                test, summary = _Draft(model, name, worker, out).write()
            tests.append(test)
            summaries.append(summary)
        except NoGuess as reason:
            advice = "Call it in a >>> example of its docstring, or in the __main__ block."
            summaries.append(f"{name} is no exercise: {reason}. {advice}")
    if not tests:
        raise UsageError("\n".join([f"{job.source} has no public function that can be an exercise.", *summaries]))
    worker.send(Drafted("\n\n".join([_write_preamble(out), *tests]), "\n\n".join(summaries)))


def _begin(worker: Worker, what: str) -> None:
    worker.send(Planned({what: [RUNS]}))
    worker.send(Trying(what, RUNS))


def _write_preamble(out: ObjectScript) -> str:
    imports = sorted(out.imports - {"import numpy as np"})
    return "\n".join([*(f"{line}  # noqa: E402" for line in imports), *out.helpers.values(), *out.definitions.values()])


def _record_examples(model: ModuleType, names: Sequence[str], worker: Worker) -> None:
    """Those of the docstrings, and the statements of the `__main__` block."""
    examples = {name: find_examples(getattr(model, name)) for name in names} | {"the module": find_examples(model)}
    tree = ast.parse(Path(str(model.__file__)).read_bytes())
    blocks = (x for x in tree.body if isinstance(x, ast.If) and "'__main__'" in ast.unparse(x.test))
    examples["the __main__ block"] = [ast.unparse(statement) for block in blocks for statement in block.body]
    recorder = Recorder(model, names, Store(worker.scratch))
    with recorder.recording(), contextlib.chdir(worker.scratch):  # an example may save a file
        for name, sources in examples.items():
            _begin(worker, name)
            recorder.begin(name, name)
            np.random.seed(worker.options.seed % 2**32)
            run_examples(sources, make_scope(model, model))


@dataclass
class _Draft:
    """One function of the model."""

    model: ModuleType
    name: str
    worker: Worker
    out: ObjectScript

    def __post_init__(self) -> None:
        self.f: Function = adapt(getattr(self.model, self.name))
        self.f.__signature__ = inspect.signature(getattr(self.model, self.name))  # type: ignore[attr-defined]
        self._first: Run | None = None

    def write(self) -> tuple[str, str]:
        """The test, and some lines on it."""
        found, pins, origin = self._find_domains()
        others = domains.vary_static_values(self.f, found, self._runs)
        found += itertools.islice(others, max(domains.MAX_DOMAINS - len(found), 0))
        inputs = write_inputs(self.out, self.f, found)
        own = self._run_own_laws([*inputs, *pins])
        results = list(map(own.result, own.laws))
        is_sampler = any(
            x.program.traits.is_random and any(map(holds_keys, x.call.arrays)) for x in own.context.pool[:50]
        )
        laws = _choose_laws(results, is_sampler=is_sampler)
        reference, listed = f"jl.jax_reference(model.{self.name}, is_model=True)", [f'"{name}"' for name in laws]
        if is_sampler:
            judging = [f"laws=[{', '.join(listed)}]".replace('"follows"', f"jl.follows({reference})")]
        else:
            judging = [f"reference={reference}", f"laws=[{', '.join(listed)}]"]
        lines = [f"inputs, {origin}:", textwrap.indent("\n".join(inputs), "  "), f"laws: {', '.join(laws)}"]
        lines += [_describe_failure(each, is_asked=each.law in laws) for each in results if breaks(each)]
        return write_test(self.name, [*inputs, *pins, *judging]), f"{self.name}\n" + textwrap.indent(
            "\n".join(lines), "  "
        )

    def _find_domains(self) -> tuple[list[CallDomain], list[str], str]:
        """Also the source of the pinned calls, and where it all came from."""
        records = load_records(Store(self.worker.scratch), self.name, self.model)
        pins, found, origin = [], [], "from its examples"
        with contextlib.suppress(NoGuess):
            replays = list_replays(self.f, records) if records else []
            pins = write_pins(self.out, [pin for each in replays for pin in each.pins])
            found = domains.find_recorded_domains(self.f, replays, self._runs)
        if not found:
            found, origin = (
                domains.guess_domains(getattr(self.model, self.name), self._runs),
                "guessed from its parameters",
            )
        return [domains.widen(self.f, each, self._is_accurate) for each in found], pins, origin

    def _try(self, domain: CallDomain, laws: Sequence[str], *, has_one_shape: bool) -> Run:
        self.worker.send(Advanced())
        options: Any = {"laws": laws, "pinned": [Arguments(())], "reference": jax_reference(self.f), "seed": 0}
        options["tolerance"] = ACCURACY
        contract = replace(make_contract(self.f, (), options), calls=domain.strategy(), pinned=(), explains=False)
        laws_alone = tuple(replace(law, boundary=None) for law in contract.laws)
        contract = replace(contract, laws=laws_alone, examples=TRIAL_EXAMPLES, has_one_shape=has_one_shape)
        run = Run(replace(contract, sizes=domain.sizes), BoundSubject(self.name, "", self.f))
        if self._first:
            run.share_programs(self._first)
        self._first = self._first or run
        return run

    def _runs(self, domain: CallDomain) -> bool:
        return self._try(domain, ["runs"], has_one_shape=False).result("runs").status is Status.PASSED

    def _is_accurate(self, domain: CallDomain) -> bool:
        """Whether it is finite, and gives in float32 what it does in float64."""
        run = self._try(domain, ["runs", "reference"], has_one_shape=True)
        is_right = all(run.result(law).status in (Status.PASSED, Status.SKIPPED) for law in run.laws)
        floats = (x for each in run.context.pool for x in float_leaves(each.result))
        return is_right and all(np.isfinite(x).all() for x in floats)

    def _run_own_laws(self, arguments: Sequence[str]) -> Run:
        """On the very text that is written. There is no reference, since that would be the model itself."""
        scope = {"model": self.model, "np": np, "st": st, "jl": __import__("jaxlaws")}
        exec(_write_preamble(self.out), scope)
        strategies, options = eval(f"(lambda *args, **kwargs: (args, kwargs))({', '.join(arguments)})", scope)
        contract = make_contract(
            getattr(self.model, self.name), strategies, options | {"seed": self.worker.options.seed}
        )
        subject = BoundSubject(self.name, "", getattr(self.model, self.name))
        return Run(contract, subject, lambda law, example: None if example else self.worker.send(Advanced()))


def _choose_laws(results: Sequence[Result], *, is_sampler: bool) -> list[str]:
    """Those that the model keeps. A solution must give the model's gradient even where that is no slope."""
    kept = [each.law for each in results if has_compared(each) and not breaks(each)]
    has_gradient = any(each.law == "grad" and each.status is Status.FAILED for each in results) and not is_sampler
    return list(dict.fromkeys(["runs", "follows" if is_sampler else "reference", *kept, *["grad"][:has_gradient]]))


def _describe_failure(result: Result, *, is_asked: bool) -> str:
    consequence = "A solution is not blamed for the same" if is_asked else "So it is not asked of a solution"
    details = textwrap.indent(shorten(result.message.partition("\nasks: ")[0], 600), "  ")
    return f"THE MODEL BREAKS `{result.law}`. {consequence}.\n{details}"
