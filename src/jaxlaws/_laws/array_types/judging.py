"""Runs a function on operands of a type, and holds the answer to plain arrays and to the adapter's metadata."""

import math
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from ..._arrays.pytrees import Array, Function, Tree, is_array, is_inexact, is_same
from ..._core.case import Case, example_of
from ..._core.example import Example, per_run
from ..._core.observation import HELD, Observation, failed
from ..._core.traits import narrowest
from ..._errors import attempt, summary, with_user_frames
from ..._numerics import thresholds
from ..._numerics.entries import Precision, distance
from ..._oracle.compare import Misaligned, Pair, align, within
from ..._oracle.nudging import nudges
from ..._reports.report import Status
from .adapter import ArrayType, Refusal, is_declared
from .operands import Operand, is_typed

Spec = jax.ShapeDtypeStruct
ANY = object()  # metadata about which nothing is claimed


def quaxify(f: Function) -> Function:
    import quax

    return quax.quaxify(f)


def operands_of(case: Case) -> Sequence[Operand]:
    return example_of(case).call.leaves


def plain_type(case: Case, f: Function) -> Tree:
    """The shapes and dtypes that plain arrays give, or None where they cannot do this either."""
    found = _trace_plain(example_of(case), f, tuple(map(_spec_of, operands_of(case))))
    return None if isinstance(found, Exception) else found


@per_run
def _trace_plain(example: Example, f: Function, specs: tuple[object, ...]) -> Tree | Exception:
    def of_arrays(*arrays: jax.Array) -> Tree:
        given = iter(arrays)
        return f(*(spec if isinstance(spec, float) else next(given) for spec in specs))

    return attempt(jax.eval_shape, of_arrays, *(spec for spec in specs if not isinstance(spec, float)))


def _spec_of(x: Operand) -> object:
    return x.value if isinstance(x.value, float) else jax.ShapeDtypeStruct(x.aval.shape, x.aval.dtype)


def results_of(adapter: ArrayType, result: Tree) -> list[Operand]:
    return [Operand(each, adapter) for each in (result if isinstance(result, list | tuple) else [result])]


def judge_error(case: Case, text: str, error: Exception, also: Sequence[Refusal] = ()) -> Observation:
    """A refusal if the adapter declares this exception, and otherwise a crash."""
    operands = operands_of(case)
    if is_declared([*operands[0].adapter.refuses, *also], error):
        kinds = " and ".join(type(x.value).__name__ if is_typed(x.value) else "a plain operand" for x in operands)
        return Observation(Status.REFUSED, f"refused for {kinds}: {type(error).__name__}")
    return failed(f"{text} raised {with_user_frames(error, brief=True)}\nIf that is a refusal, list it in refuses=.")


def judge_result(case: Case, text: str, result: Tree, plain: Function, metadata: Sequence[object]) -> Observation:
    """`result` against `plain` on the operands' views. `metadata` is what each result should have, or an exception."""
    operands, wanted = operands_of(case), jax.tree.leaves(plain_type(case, plain))
    adapter = operands[0].adapter
    results = results_of(adapter, result)
    if len(results) != len(wanted):
        return failed(f"{text}: got {len(results)} results, expected {len(wanted)}")
    views: list[Tree] = [x.value if isinstance(x.value, float) else x.viewed[0].astype(np.float32) for x in operands]

    def evaluate(values: Sequence[Array | float]) -> list[jax.Array]:
        return jax.tree.leaves(plain(*(jax.device_put(x) if is_array(x) else x for x in values)))

    for number, (got, spec, expected) in enumerate(zip(results, wanted, evaluate(views), strict=True)):
        nearby = (evaluate(near)[number] for near in nudges(views, _precision(operands, spec).eps))
        problem = _wrong_type(got, spec) or _wrong_metadata(got, metadata[number % len(metadata)])
        if problem := problem or _wrong_values(operands, got, np.asarray(expected), spec, nearby):
            return failed(f"{text}: {problem}")
    return HELD


def _wrong_type(got: Operand, spec: Spec) -> str | None:
    if isinstance(broken := attempt(lambda: (got.aval, got.viewed)), Exception):
        return f"the result is a {type(got.value).__name__} that cannot be viewed: {summary(broken)}"
    if got.viewed[0].shape != spec.shape or got.aval.shape != spec.shape:
        shape = got.aval.shape if got.viewed[0].shape == spec.shape else got.viewed[0].shape
        return f"got {got!r}, of shape {shape}, expected the shape {spec.shape}"
    return None if got.aval.dtype == spec.dtype else f"got {got!r}, expected the dtype {spec.dtype}"


def _wrong_metadata(got: Operand, expected: object) -> str | None:
    if expected is ANY or not got.aval.size or (got.adapter.materialises and not is_typed(got.value)):
        return None
    if isinstance(expected, Exception):
        return f"got {got!r}, expected a refusal ({summary(expected)})"
    return None if is_same(got.viewed[1], expected) else f"got {got!r}, expected the metadata {expected!r}"


def _precision(operands: Sequence[Operand], spec: Spec) -> Precision:
    return narrowest([np.float32, spec.dtype, *(x.aval.dtype for x in operands)])


def _wrong_values(
    operands: Sequence[Operand], got: Operand, expected: np.ndarray, spec: Spec, nearby: Iterator[jax.Array]
) -> str | None:
    """A type may compute in another order or scale, so rounding is measured against the operands too."""
    values, precision = got.viewed[0], _precision(operands, spec)
    try:
        (pair,) = align(values.astype(expected.dtype if is_inexact(expected) else values.dtype), expected)
    except Misaligned as difference:
        return str(difference)
    terms = math.prod(float(np.abs(x.viewed[0].astype(float)).max(initial=1)) for x in operands)
    terms = min(terms, thresholds.MAX_TERMS * max(float(pair.size.max(initial=0)), 1))
    allowed = pair.rounding(precision)
    if is_inexact(expected):
        allowed = allowed + precision.multiple * precision.eps * terms
        # The result's own dtype may overflow where float32 does not.
        overflowed = np.isinf(pair.got) & (np.abs(expected) > float(jax.numpy.finfo(spec.dtype).max))
        pair = Pair("", np.where(overflowed, expected, pair.got), expected)
    is_converted = len({x.form for x in operands if is_typed(x.value)}) > 1  # one form is rounded into the other
    if pair.off(allowed).any() and is_converted and is_inexact(expected):
        allowed = allowed + precision.multiple * np.max([distance(np.asarray(x), expected) for x in nearby], axis=0)
    return within([pair], [allowed]).message
