"""A wrong guess never accuses: a finding on an input that nobody has vouched for counts only inside the domain."""

import jax
import numpy as np

from .._arrays.pytrees import Tree, is_inexact, widen
from .._core.contract import Contract
from .._core.example import Example
from .._core.law import Law
from .._core.observation import Observation, skipped
from .._reports.report import Status

OUTSIDE = skipped("an input on which it raises, or has no finite value in float64 either, is outside the domain")


def excuse_guess(law: Law, contract: Contract, example: Example, seen: Observation) -> Observation:
    """`seen`, or a skip in its place. A test that makes a call has seen its NaN, so that is worth no warning either."""
    if example.is_guess and law.answers_for == "exceptions":
        return skipped("")  # no guess can fail it, so none counts
    if seen.status is Status.WARNED and example.context.is_widened and not contract.is_graded:
        return skipped("")  # far enough out, nearly every formula loses some digits
    if seen.status is Status.WARNED and (example.is_guess or contract.is_guess):
        return OUTSIDE if is_outside(example, allows_infinity=False) else seen
    if seen.status in (Status.FAILED, Status.ERROR) and example.is_guess:
        valid = (each for each in example.context.pool if each.is_pinned and each.error is None)
        gives_infinity = any(np.isinf(x).any() for each in valid for x in _floats(each.result))
        return OUTSIDE if is_outside(example, allows_infinity=gives_infinity) else seen
    return seen


def is_outside(example: Example, *, allows_infinity: bool) -> bool:
    """Whether the function raises, or has no finite value in float64 either, or if a widened input has none."""

    def is_defined(result: Tree) -> bool:
        return not any((np.isnan(x) if allows_infinity else ~np.isfinite(x)).any() for x in _floats(result))

    if example.error or (example.context.is_widened and not is_defined((example.call.arrays, example.expected))):
        return True
    if is_defined(example.result):
        return False
    program = example.program
    exact = (program.in_float64 if program.trace_error else program.lifted)(example.call.arrays)
    return exact is None or not is_defined(exact)


def _floats(result: Tree) -> list[np.ndarray]:
    return [widen(leaf) for leaf in jax.tree.leaves(result) if is_inexact(leaf)]
