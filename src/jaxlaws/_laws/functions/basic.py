"""The laws that need no tracing: `runs`, `reference` and `finite`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from hypothesis import assume
from hypothesis.errors import UnsatisfiedAssumption

from ..._errors import attempted
from ..._jax import words
from ..._jax.arrays import boxed, is_inexact, widened
from ..._judging.causes import like, of_non_finite
from ..._judging.compare import Pair, align
from ..._judging.settling import unsettled
from ..._judging.values import against_reference
from ..._model.case import Case, example_of
from ..._model.example import Example
from ..._model.law import declares, law
from ..._model.observation import HELD, Findings, Observation, Unjudged, failed, raised
from ..._numerics.entries import real_or_complex


@declares(answers_for="exceptions", aim=unsettled, reads_reference=False)
@law
def runs(case: Case) -> Findings:
    """The function raises nothing on any input in its domain, empty ones included."""
    yield raises_nothing(case)


def raises_nothing(case: Case, opening: Callable[[Exception], str] = lambda error: "raised ") -> Observation:
    assume(not isinstance(case.error, UnsatisfiedAssumption))
    return HELD if case.error is None else raised(case.error, opening(case.error))


@declares(answers_for="values", aim=unsettled, waits=True)
@law
def reference(case: Case) -> Findings:
    """The result has the structure, shape and values of the reference's answer."""
    yield against_reference(example_of(case))


@declares(aim=unsettled, composes=True)
@law(after=["reference"], advisory=True)
def finite(case: Case) -> Findings:
    """Finite inputs give a finite result, unless the reference has a NaN or infinity there too."""
    result, example = boxed(case.result), example_of(case)
    given = (x for x in example.call.leaves if is_inexact(x) or isinstance(x, float))
    if not all(np.isfinite(widened(x)).all() for x in given):
        raise Unjudged("")
    pairs = attempted(lambda: align(result, boxed(example.expected)))
    for pair in align(result, result) if isinstance(pairs, Exception) else pairs:
        if is_inexact(pair.got) and pair.got.size:
            lost = ~np.isfinite(widened(pair.got))
            lost &= isinstance(pairs, Exception) or np.abs(real_or_complex(pair.expected)) <= pair.top
            yield _not_finite(example, pair, lost) if lost.any() else HELD


def _not_finite(example: Example, pair: Pair, lost: np.ndarray) -> Observation:
    index = [int(i) for i in np.argwhere(lost)[0]] if lost.ndim else ""
    message = f"the result{pair.path}{index} is {words.number(pair.got[lost].flat[0])}, although every input is finite"
    clue = partial(of_non_finite, example.program.apply, example.call.arrays, like(pair.got, lost))
    return replace(failed(message), clue=clue)
