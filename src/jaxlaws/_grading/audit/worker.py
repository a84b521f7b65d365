"""The worker that looks for an input on which a variant differs from the model solution, in or beyond the exercise."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..._arrays.pytrees import Array, is_inexact, is_key
from ..._core.contract import Contract
from ..._core.example import by_signature, jax_reference
from ..._core.subject import Exercise
from ..._generation.call import Arguments, Call
from ..._laws.functions.sampling import follows
from ..._reports.report import Status
from ..._runner.contracts import make_contract
from ..._runner.run import Run
from ..._subjects.loading import Source
from ..._subjects.subject import BoundSubject
from ..._workers.jobs import Loading, Planned
from ..._workers.worker import Worker
from .. import suite
from ..jobs import Difference, TellApart

MAX_SHAPES = 4
SCALES = 1, 1e-2, 1e-4, 30, 1e3, 1e5


def tell_apart(job: TellApart, worker: Worker) -> None:
    worker.send(Loading())
    worker.share_compiles()
    contracts = suite.load_contracts(worker.options.suite)
    model, variant = Source(job.source, Path(job.source).resolve()).load(), Source("the variant", job.path).load()
    for name in job.names:
        worker.send(Planned({}))
        right, wrong = Exercise(name).subject(model), Exercise(name).subject(variant)
        assert right and wrong
        run = Run(_compare_with(right, contracts[name]), wrong)
        for result in map(run.result, run.laws):
            if result.status is Status.FAILED:
                message = result.message.partition("\nasks: ")[0].replace(str(job.path), "the variant")
                worker.send(Difference(f"{name}: {message}"))
                return


def _compare_with(model: BoundSubject, own: Contract) -> Contract:
    """The exercise's shapes and static values, with values of both signs and of many sizes."""
    probe = Run(replace(own, reference=None), model)
    probe.find_small_sample()
    groups = sorted(by_signature(probe.context.pool), key=lambda group: (not 1 < group[0].call.size < 100, -len(group)))
    by_variant = {group[0].call.variant: group for group in reversed(groups)}
    chosen = dict.fromkeys(group[0] for group in [*groups[:MAX_SHAPES], *by_variant.values()])
    reference = jax_reference(model.call, is_model=True)
    is_sampler = any(law.name == "follows" for law in own.laws)
    laws = ["runs", follows(reference) if is_sampler else "reference", *(x.name for x in own.laws if x.name == "grad")]
    options: Any = {
        "laws": laws,
        "reference": None if is_sampler else reference,
        "pinned": [Arguments(())],
        "examples": 0,
    }
    pins = tuple(call for each in chosen for call in _list_wider_calls(each.call))
    return replace(make_contract(own.target, (), options), pinned=pins, observe=own.observe, explains=False)


def _list_wider_calls(call: Call) -> Iterator[Call]:
    """Integers and arrays with a structure are kept, since they may have no other valid values."""
    random = np.random.default_rng(0)

    def draw(place: int, x: Array, scale: float, is_tied: bool) -> Array:
        if is_key(x) or not is_inexact(x) or place in call.structures:
            return x
        values = random.integers(-2, 3, x.shape) if is_tied else random.normal(size=x.shape).round(2)
        with np.errstate(over="ignore"):
            return np.asarray(scale * values, x.dtype)

    for scale in SCALES:
        for is_tied in True, False:
            arrays = [draw(place, x, scale, is_tied) for place, x in enumerate(call.arrays)]
            yield call.with_arrays(arrays)
            yield call.with_arrays(
                [np.abs(x) if is_inexact(x) and i not in call.structures else x for i, x in enumerate(arrays)]
            )
