"""`jit` and `vmap`: a transformed function gives what the eager one does."""

from collections.abc import Sequence
from functools import partial

import jax
import numpy as np

from ..._arrays.pytrees import Array, Function, Tree, box, on_device, on_host, stack_leaves, unbox
from ..._core.case import Case, example_of
from ..._core.example import Example, by_signature
from ..._core.law import declares, law
from ..._core.observation import Findings, Unjudged, equal, raised, skip_line, skipped
from ..._core.selection import covering, select_cheap_boundaries
from ..._jaxpr import rbg
from ..._jaxpr.unoptimised import jit_at_current_effort
from ..._oracle.shortcuts import select_worth_calling, spared

Axes = tuple[int | None, ...]
MAX_SIGNATURES = 16


def require_result(case: Case) -> None:
    if not jax.tree.leaves(box(case.result)):
        raise Unjudged("the function returns no array or number")


def untraceable(case: Case) -> Findings:
    """The failure of a function that runs but cannot be traced."""
    require_result(case)
    if error := case.trace_error:
        yield raised(error, "cannot be traced: ", skip_line("jit"), brief=True)


def _list_unplaced(case: Case) -> list[Array]:
    """For a compiled program, which cannot spoil a NumPy array and takes one faster than a fresh copy."""
    return [x if isinstance(x, np.ndarray) else on_device(x) for x in example_of(case).call.arrays]


def _most_signatures(examples: Sequence[Example]) -> list[Example]:
    """Every example where there are few signatures, since eager calls have paid for them already."""
    some = covering("small", "empty", "one", "even", "long", variants=MAX_SIGNATURES // 2)(examples)
    return list(examples) if len(by_signature(examples)) <= len(by_signature(some)) + 1 else list(some)


@declares(select=_most_signatures, boundary=select_worth_calling, reads_reference=False)
@law(after=["purity"])
def jit(case: Case) -> Findings:
    """The compiled function gives what the eager one does."""
    yield from untraceable(case)
    yield equal(example_of(case).program.compiled(_list_unplaced(case)), case.result, "under jit")


def _choose_axes(arrays: Sequence[Array]) -> list[Axes]:
    """Leading axes, last axes, and one argument batched or unbatched alone, on an inner axis."""
    ranks = [array.ndim for array in arrays]
    ways: list[Axes] = [(0,) * len(ranks), tuple(ranks)]
    inner = [min(rank, 1) for rank in ranks]
    for alone in sorted({0, min(1, len(ranks) - 1), len(ranks) - 1}):
        ways.append(tuple(axis if i == alone else None for i, axis in enumerate(inner)))
    if len(ranks) > 2:
        ways.append((None, *inner[1:]))
    return ways[:1] if any(not array.size for array in arrays) else list(dict.fromkeys(ways))


@declares(boundary=select_cheap_boundaries, rules=("custom_vmap",), starts_unoptimised=True, reads_reference=False)
@law(sizes=["small", "empty"], after=["purity", "jit"])
def vmap(case: Case) -> Findings:
    """Mapping the function over a batch gives what a loop over the batch does."""
    if not example_of(case).call.arrays:
        yield skipped("no argument is an array")
        return
    yield from untraceable(case)
    arrays, *others = map(_list_unplaced, case.batch)
    is_extra = case.once("is extra", lambda: example_of(case).boundary == "program")  # added by the boundary search
    ways = _choose_axes(arrays)[:1] if is_extra else _choose_axes(arrays)
    if len(ways) > 2 and (note := spared(example_of(case), "only one argument was mapped")):
        yield note
        ways = ways[2:3]
    for axes in ways:
        yield from _compare_rows(case, arrays, others, axes)


def _compare_rows(case: Case, arrays: list[Array], others: Sequence[list[Array]], axes: Axes) -> Findings:
    """Each example answers for its own row, at each place in the batch."""
    mapped = case.once(("vmap", axes), lambda: jit_at_current_effort(_like_a_loop(case, jax.vmap(case.apply, axes))))
    rows = [[x if a is None else y for a, x, y in zip(axes, arrays, o, strict=True)] for o in others]
    for row in range(len(rows) + 1):
        columns = zip(*rows[:row], arrays, *rows[row:], strict=True)
        given = [column[0] if a is None else stack_leaves(column, a) for a, column in zip(axes, columns, strict=True)]
        try:
            got = jax.tree.map(lambda leaf: on_host(leaf)[row], mapped(*given))  # noqa: B023
        except Exception as error:
            if all(case.with_arrays(mix).error is None for mix in rows):  # or else the arguments depend on each other
                yield raised(error, f"with in_axes={axes} it raised ", skip_line("vmap"), brief=True)
            return
        if case.once(("merges keys", axes), partial(_merges_keys, case, axes, given)):
            yield skipped("lax.rng_bit_generator gives other numbers by design where its key is mapped")
            return
        yield equal(got, _unmapped(case), f"under vmap with in_axes={axes}, as row {row} of {len(rows) + 1}")


def _like_a_loop(case: Case, mapped: Function) -> Function:
    return rbg.key_by_key(mapped) if rbg.uses_rbg(case.jaxpr) else mapped


def _unmapped(case: Case) -> Tree:
    """The eager result. If the function itself maps over `rbg` keys, that batch has to be drawn key by key too."""
    if not case.once("batches rbg", lambda: rbg.batches_rbg(case.jaxpr)):
        return case.result
    return unbox(case.once("key by key", lambda: jax.jit(rbg.key_by_key(case.apply)))(*case.arrays))


def _merges_keys(case: Case, axes: Axes, given: Sequence[Array]) -> bool:
    shapes = rbg.generator_shapes(case.jaxpr)
    return bool(shapes) and shapes != rbg.generator_shapes(jax.make_jaxpr(jax.vmap(case.apply, axes))(*given))
