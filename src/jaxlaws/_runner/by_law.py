"""Puts into force the `tolerance=` and `observe=` that were given for one law."""

from dataclasses import replace

from .._arrays.pytrees import Function, boxed, unboxed
from .._core.contract import Contract
from .._core.example import Example, RunContext
from .._core.law import Law
from .._errors import UsageError, summary
from .._generation.call import Call


def context_for(law: Law, contract: Contract, context: RunContext, *, has_warned: bool = False) -> RunContext:
    tolerance = contract.tolerance.get(law.name, contract.tolerance.get("all"))
    observe = contract.observe.get(law.name, contract.observe.get("all"))
    return replace(context, tolerance=tolerance, observe=observe, has_warned=has_warned)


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
