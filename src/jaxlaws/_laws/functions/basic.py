"""The laws that need no tracing: `runs`, `reference` and `finite`."""

from collections.abc import Callable

import numpy as np
from hypothesis import assume
from hypothesis.errors import UnsatisfiedAssumption

from ..._arrays.pytrees import is_inexact, widen
from ..._core.case import Case, example_of
from ..._core.law import declares, law
from ..._core.observation import HELD, Findings, Observation, Unjudged, raised
from ..._oracle.overflow import judge_result
from ..._oracle.shortcuts import select_worth_calling
from ..._oracle.values import judge_against_reference


@declares(answers_for="exceptions", boundary=select_worth_calling, reads_reference=False)
@law
def runs(case: Case) -> Findings:
    """The function raises nothing on any input in its domain, empty ones included."""
    yield raises_nothing(case)


def raises_nothing(case: Case, opening: Callable[[Exception], str] = lambda error: "raised ") -> Observation:
    assume(not isinstance(case.error, UnsatisfiedAssumption))
    return HELD if case.error is None else raised(case.error, opening(case.error))


@declares(answers_for="values", boundary=select_worth_calling, waits=True)
@law
def reference(case: Case) -> Findings:
    """The result has the structure, shape and values of the reference's answer."""
    yield judge_against_reference(example_of(case))


@declares(boundary=select_worth_calling, composes=True, insists=True)
@law(after=["reference"])
def finite(case: Case) -> Findings:
    """Finite inputs give a finite result, unless the reference has a NaN or infinity there too."""
    _, example = case.result, example_of(case)
    given = (x for x in example.call.leaves if is_inexact(x) or isinstance(x, float))
    if not all(np.isfinite(widen(x)).all() for x in given):
        raise Unjudged("")
    yield from judge_result(example)
