"""Puts into force the `tolerance=` and `observe=` that were given for one law."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from .._errors import UsageError, summary
from .._inputs.call import Call
from .._jax.arrays import Function, boxed, unboxed
from .._model.contract import Contract
from .._model.example import Bench, Example
from .._model.law import Law


@contextlib.contextmanager
def options_of(law: Law, contract: Contract, bench: Bench) -> Iterator[None]:
    before = bench.tolerance, bench.observe
    bench.tolerance = contract.tolerance.get(law.name, contract.tolerance.get("all"))
    bench.observe = contract.observe.get(law.name, contract.observe.get("all"))
    try:
        yield
    finally:
        bench.tolerance, bench.observe = before


def composed(law: Law, contract: Contract, example: Example) -> Example:
    """The example as that law sees it."""
    view, reference = contract.observe.get(law.name), contract.reference
    if view is None or not law.composes:
        return example

    def after(f: Function, call: Call) -> Function:
        return lambda *arrays: boxed(view(unboxed(f(*arrays))))

    if reference:
        answer = reference.call
        reference = replace(reference, call=lambda *args, **kwargs: view(answer(*args, **kwargs)))
    seen = example.derived(("observed by", law.name), after, observe=None, reference=reference)
    if example.error is None and (
        error := seen.error or (not example.program.trace_error and seen.program.trace_error)
    ):
        raise UsageError(f"observe= for {law.name} has to take the result, also under jit. It raised {summary(error)}")
    return seen
