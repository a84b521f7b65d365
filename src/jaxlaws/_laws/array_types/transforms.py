"""Laws for a type under jit, vmap and grad, inside and outside `quaxify`, and in control flow."""

import functools
import operator
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..._arrays.pytrees import Function, Tree, is_array, is_inexact, is_same
from ..._core.case import Case
from ..._core.observation import HELD, Observation, failed, skipped
from ..._errors import attempt, summary
from ..._numerics import thresholds
from ..._numerics.entries import is_near
from ..._oracle.compare import align, within_tolerance
from .adapter import ArrayType
from .judging import ANY, judge_error, judge_result, operands_of, plain_type, quaxify, results_of
from .operands import Operand, is_typed

STEPS = {"x + y": operator.add, "x * y": operator.mul, "x @ y": operator.matmul}
# Quax and JAX refuse a carry or a branch whose metadata changes, whatever the type.
_CARRY_WORDS = "carry changed", "did not settle", "carry input and carry output"
CHANGED_METADATA = [(TypeError, words) for words in (*_CARRY_WORDS, "same pytree", "equal output types")]


def _once(step: Function, x: jax.Array, y: jax.Array) -> jax.Array:
    return step(x, y)


def _twice(step: Function, x: jax.Array, y: jax.Array) -> jax.Array:
    return step(step(x, y), y)


def _cond(is_true: bool, step: Function, x: jax.Array, y: jax.Array) -> jax.Array:
    return lax.cond(np.bool_(is_true), lambda: step(x, y), lambda: _twice(step, x, y))


def _while(step: Function, x: jax.Array, y: jax.Array) -> jax.Array:
    return lax.while_loop(lambda state: state[0] < 2, lambda state: (state[0] + 1, step(state[1], y)), (0, x))[1]


def _pullback(step: Function, x: jax.Array, y: jax.Array) -> Tree:
    result, pull = jax.vjp(step, x, y)
    return pull(np.arange(1, result.size + 1).reshape(result.shape).astype(result.dtype))


def _by_rows(step: Function, x: jax.Array, y: jax.Array) -> jax.Array:
    return jnp.stack([step(x[i], y[i]) for i in range(x.shape[0])])


def _fold_rows(step: Function, x: jax.Array, y: jax.Array) -> jax.Array:
    return functools.reduce(step, [y[i] for i in range(y.shape[0])], x[0])


def _stack_twice(step: Function, x: jax.Array, y: jax.Array) -> jax.Array:
    return jnp.stack([step(x, y)] * 2)


# By law: each way to transform a step, and the same without the transformation. Both run inside `quaxify`.
INSIDE: dict[str, list[tuple[Function, Function]]] = {
    "jit.inside": [(lambda step, x, y: jax.jit(lambda *xs: step(*xs))(x, y), _once)],
    "vmap.inside": [(lambda step, x, y: jax.vmap(step)(x, y), _by_rows)],
    "grad.inside": [(_pullback, _pullback)],
    "cond": [(functools.partial(_cond, True), _once), (functools.partial(_cond, False), _twice)],
    "while_loop": [(_while, _twice)],
    "fori_loop": [(lambda step, x, y: lax.fori_loop(0, 2, lambda i, carry: step(carry, y), x), _twice)],
    "scan.carry": [(lambda step, x, y: lax.scan(lambda c, _: (step(c, y), None), x, length=2)[0], _twice)],
    "scan.input": [(lambda step, x, y: lax.scan(lambda c, row: (step(c, row), None), x[0], y)[0], _fold_rows)],
    "scan.output": [(lambda step, x, y: lax.scan(lambda c, _: (c, step(x, y)), 0, length=2)[1], _stack_twice)],
}
_bound = functools.cache(functools.partial)  # one function object each, so that what is known of it is kept


def inside(name: str, case: Case) -> Iterator[Observation]:
    """The result is that of the same steps written out, on plain arrays for values and on the type for metadata."""
    for way, written_out in INSIDE[name]:
        for text, step in STEPS.items():
            run = quaxify(functools.partial(way, step))
            yield from _as_written_out(case, f"{text} in {name}", run, _bound(written_out, step))


def jit_outside(case: Case) -> Iterator[Observation]:
    """Compiling a quaxified function changes nothing."""
    for text, step in STEPS.items():
        yield from _as_written_out(case, f"{text} under jit", jax.jit(quaxify(step)), step)


def _as_written_out(case: Case, text: str, run: Function, written_out: Function) -> Iterator[Observation]:
    if plain_type(case, written_out) is None:
        return
    direct = attempt(quaxify(written_out), *case.args)
    if isinstance(result := attempt(run, *case.args), Exception):
        seen = judge_error(case, text, result, CHANGED_METADATA)
        # A step that crashes by itself is reported under its own name.
        yield skipped("") if seen.status == "failed" and type(direct) is type(result) else seen
        return
    yield judge_result(case, text, result, written_out, _metadata_of(operands_of(case)[0].adapter, direct))


def _metadata_of(adapter: ArrayType, direct: Tree) -> list[object]:
    """Nothing is claimed where the steps, written out, were refused or materialised."""
    if isinstance(direct, Exception):
        return [ANY]
    views = [attempt(getattr, x, "viewed") for x in results_of(adapter, direct)]
    return [ANY if isinstance(x, Exception) or (adapter.materialises and x[1] is None) else x[1] for x in views]


def _difference(got: Operand, expected: Operand) -> str | None:
    is_alike = got.aval == expected.aval and is_same(got.viewed[1], expected.viewed[1])
    if is_alike and got.viewed[0].shape == expected.viewed[0].shape:
        return within_tolerance(align(got.viewed[0], expected.viewed[0]), thresholds.SAME_STEP).message
    return f"got {got!r}, expected {expected!r}"


def _has_array_leaves(case: Case) -> bool:
    return all(map(is_array, jax.tree.leaves(case.args)))


def vmap_outside(case: Case) -> Iterator[Observation]:
    """Mapping a quaxified function over values with stacked leaves gives what a loop over them does."""
    if not _has_array_leaves(case):
        yield skipped("its leaves are no arrays, and cannot be stacked")
        return
    adapter, first = operands_of(case)[0].adapter, case.args
    second = jax.tree.map(lambda leaf: leaf / 2 if is_inexact(leaf) else leaf, first)
    batch = jax.tree.map(lambda *leaves: np.stack(leaves), first, second)
    for text, step in STEPS.items():
        if isinstance(expected := attempt(quaxify(step), *second), Exception):
            yield _only_a_refusal(case, text, expected)
        elif isinstance(mapped := attempt(jax.vmap(quaxify(step), axis_size=2), *jax.device_put(batch)), Exception):
            yield judge_error(case, f"{text} under vmap", mapped)
        else:
            got = jax.tree.map(lambda leaf: jax.device_put(np.asarray(leaf)[1]), mapped)
            problem = _difference(Operand(got, adapter), Operand(expected, adapter))
            yield failed(f"{text} under vmap, on halved leaves: {problem}") if problem else HELD


def _only_a_refusal(case: Case, text: str, error: Exception) -> Observation:
    seen = judge_error(case, text, error)
    return skipped("") if seen.status == "failed" else seen


def grad_outside(case: Case) -> Iterator[Observation]:
    """The gradient by each leaf is what differences give, or else zero throughout, for a leaf that is frozen."""
    if not _has_array_leaves(case):
        yield skipped("its leaves are no arrays, so it has a gradient of its own kind")
        return
    paths, structure = jax.tree_util.tree_flatten_with_path(case.args)
    leaves = [leaf for _, leaf in paths]
    free = [i for i, leaf in enumerate(leaves) if is_inexact(leaf)]
    is_plain = [not is_typed(x) for x in case.args]
    for text, step in STEPS.items():

        def total(floats: list[jax.Array], step: Function = step) -> jax.Array:
            given = dict(enumerate(leaves)) | dict(zip(free, floats, strict=True))
            results = jax.tree.leaves(quaxify(step)(*jax.tree.unflatten(structure, given.values())))
            return sum((leaf.sum() for leaf in results if is_inexact(leaf)), jnp.float32(0))

        floats = [leaves[i] for i in free]
        if isinstance(value := attempt(total, floats), Exception):
            yield _only_a_refusal(case, text, value)
        elif isinstance(gradient := attempt(jax.grad(total), floats), Exception):
            yield judge_error(case, f"the gradient of {text}", gradient)
        else:
            slopes = [_slopes(total, floats, gradient, place) for place in range(len(free))]
            least = thresholds.LINEAR_SLOPE_FLOOR * (1 + abs(float(value)))
            is_alive = any(got for got, _ in slopes)
            for i, (got, expected) in zip(free, slopes, strict=True):
                which, *rest = paths[i][0]
                name = "xy"[which.idx] + jax.tree_util.keystr(tuple(rest))
                if is_near(got, expected, thresholds.LINEAR_SLOPE * abs(expected) + least):
                    yield HELD
                elif not got and is_alive and not is_plain[which.idx]:
                    yield skipped(f"{name} is frozen: it has no gradient")
                else:
                    yield failed(f"the derivative of {text} by {name}: got {got:g}, expected {expected:g}")


def _slopes(total: Function, floats: list[jax.Array], gradient: list[jax.Array], place: int) -> tuple[float, float]:
    """By JAX and by a central difference, which is exact for a step that is linear in each leaf."""
    leaf = np.asarray(floats[place])
    direction = ((1 + np.arange(leaf.size) % 3).reshape(leaf.shape) / 32).astype(leaf.dtype)
    ends = [total([*floats[:place], jax.device_put(leaf + side * direction), *floats[place + 1 :]]) for side in (1, -1)]
    return float(np.vdot(gradient[place], direction)), (float(ends[0]) - float(ends[1])) / 2


def _cached_ways(step: Function) -> dict[str, Function]:
    """New functions, each of which reuses one body in all its calls."""

    def body(x: jax.Array) -> jax.Array:
        return step(x)

    def scan_body(x: jax.Array, _: None) -> tuple[jax.Array, None]:
        return step(x), None

    def test(state: tuple[int, jax.Array]) -> bool:
        return state[0] < 1

    def advance(state: tuple[int, jax.Array]) -> tuple[int, jax.Array]:
        return state[0] + 1, step(state[1])

    return {
        "jit outside quaxify": jax.jit(quaxify(body)),
        "jit inside quaxify": quaxify(jax.jit(body)),
        "cond": quaxify(lambda x: lax.cond(np.True_, body, body, x)),
        "while_loop": quaxify(lambda x: lax.while_loop(test, advance, (0, x))[1]),
        "scan": quaxify(lambda x: lax.scan(scan_body, x, length=1)[0]),
    }


def cache(case: Case) -> Iterator[Observation]:
    """A second call with other metadata is not answered from the first call's cache."""
    (first, second), adapter = case.args, operands_of(case)[0].adapter
    for text, step in {"x * 2": lambda x: x * 2, "x + x": lambda x: x + x}.items():
        unused = _cached_ways(step)
        for way, used in _cached_ways(step).items():
            if isinstance(expected := attempt(unused[way], second), Exception):
                yield _only_a_refusal(case, text, expected)
                continue
            attempt(used, first)
            got, where = attempt(used, second), f"{text} in {way}, for the second input after the first"
            if isinstance(got, Exception):
                yield failed(f"{where}: raised {summary(got)}")
            elif not isinstance(problem := attempt(_difference, *results_of(adapter, [got, expected])), Exception):
                yield failed(f"{where}: {problem}") if problem else HELD
        if not isinstance(attempt(quaxify(step), second), Exception):
            break  # one step that the type can take is enough
