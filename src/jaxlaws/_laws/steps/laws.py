"""The laws for `jl.Steps`. Every state is one that earlier steps have reached."""

import itertools
import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..._arrays.pytrees import Function, Tree, box, is_array, on_host, paths_of, unbox
from ..._compat.compiles import explain, recording
from ..._core.case import Case
from ..._core.law import declares, law
from ..._core.observation import Findings, Unjudged, equal, failed, holds, raised
from ..._errors import attempt, show, summary
from ..functions import purity as function_purity
from ..functions import randomness
from ..functions.basic import raises_nothing
from .steps import copy_state, name_of, name_states, where_raised


@declares(answers_for="exceptions", reads_reference=False)
@law
def runs(case: Case) -> Findings:
    """Neither init nor any step raises."""
    yield raises_nothing(case, lambda error: f"{where_raised(error)} raised ")


def _type(leaf: Tree) -> str:
    if not (is_array(leaf) or isinstance(leaf, int | float | complex)):
        return type(leaf).__name__
    is_weak = getattr(leaf, "weak_type", type(leaf) in (int, float, complex))
    dtype = jax.dtypes.result_type(leaf)
    return f"{'weak ' if is_weak else ''}{dtype}[{','.join(map(str, np.shape(leaf)))}]"


@declares(reads_reference=False)
@law
def carry(case: Case) -> Findings:
    """A step keeps the state's tree, shapes, dtypes and weak types."""
    for (_, before), (name, after) in itertools.pairwise(case.result.items()):
        old, new = (cast(Any, jax.tree.structure(each)) for each in (before, after))
        if old != new:
            lone = sorted(set(paths_of(before)) ^ set(paths_of(after)))[:1]
            at = f" at state{lone[0]}" if lone else ""
            yield failed(f"{name} changes the state's tree{at}, from {show(old)} to {show(new)}")
        for path, one, other in zip(paths_of(before), jax.tree.leaves(before), jax.tree.leaves(after), strict=True):
            yield holds(_type(one) == _type(other), f"{name} turns state{path} from {_type(one)} into {_type(other)}")


def _rows(turns: Sequence[Tree]) -> tuple[list[list[jax.Array]], Function]:
    """The traced arrays of each step, and what makes a step's arguments of such arrays."""

    def kind(turn: Tree) -> object:
        leaves, structure = jax.tree.flatten(turn)
        return structure, [_type(x) if isinstance(x, jax.Array) else repr(x) for x in leaves]

    if any(kind(turn) != kind(turns[0]) for turn in turns):
        raise Unjudged("steps whose arguments differ in shape, dtype or static value share no program")
    leaves, structure = jax.tree.flatten(turns[0])
    fixed = {i: x for i, x in enumerate(leaves) if not isinstance(x, jax.Array)}

    def each(row: Sequence[jax.Array]) -> Tree:
        given = iter(row)
        return jax.tree.unflatten(structure, [fixed[i] if i in fixed else next(given) for i in range(len(leaves))])

    return [[x for x in jax.tree.leaves(turn) if isinstance(x, jax.Array)] for turn in turns], each


@declares(reads_reference=False)
@law(sizes=["small"], per_shape=2)
def cache(case: Case) -> Findings:
    """Under jit, only the first step compiles."""
    (rows, each), step = _rows(case.args[1:]), case.subject.step
    advance = jax.jit(lambda state, row: box(step(unbox(state), *each(row))))
    state = attempt(advance, box(copy_state(case.result["init"])), rows[0])
    if isinstance(state, Exception):
        raise Unjudged(f"the step cannot be traced ({summary(state)})")
    for number, row in enumerate(rows[1:], 2):
        with recording() as compiled:
            state = advance(state, row)
        yield holds(not compiled, f"step {number} compiles again:\n{explain(compiled)}")


@declares(reads_reference=False)
@law(sizes=["small", "empty"], per_shape=12, after=["carry", "purity"])
def scan(case: Case) -> Findings:
    """A `lax.scan` over the steps gives the states of a Python loop."""
    (rows, each), step = _rows(case.args[1:]), case.subject.step

    def turn(state: Tree, row: Sequence[jax.Array]) -> tuple[Tree, Tree]:
        after = box(step(unbox(state), *each(row)))
        return after, after

    def scanned(first: Tree, rows: Sequence[Sequence[jax.Array]]) -> Tree:
        return lax.scan(turn, first, list(map(jnp.stack, zip(*rows, strict=True))), len(rows))[1]

    first = box(case.result["init"])
    if isinstance(stacks := attempt(case.once("scan", lambda: jax.jit(scanned)), first, rows), Exception):
        yield raised(stacks, "under lax.scan it raised ", brief=True)
        return
    stacks = jax.tree.map(on_host, stacks)
    states = [jax.tree.map(operator.itemgetter(i), stacks) for i in range(len(rows))]
    yield equal(name_states([first, *states]), box(case.result), "under lax.scan")


@declares(reads_reference=False)
@law(per_shape=2)
def purity(case: Case) -> Findings:
    """A step leaves the state that it was given as it was, and the same steps give the same states again."""
    states, again = list(case.result.values()), []
    for number, each in enumerate(case.args[1:], 1):
        name, before = name_of(number), states[number - 1]
        state = copy_state(before)
        held = _leaves_by_path(state)
        again.append(case.subject.step(state, *each))
        now = _leaves_by_path(state)
        for path in now | held:
            is_kept = path in now and path in held and now[path] is held[path]
            yield holds(is_kept, f"{name} changed state{path} in place; return a new state")
        for path, leaf in _leaves_by_path(before).items():
            if isinstance(leaf, np.ndarray) and leaf.tobytes() != now[path].tobytes():
                yield failed(f"{name} changed state{path} in place; return a new state")
    yield from function_purity.purity.statement(case)
    repeated = name_states([case.result["init"], *again])  # this shows a hidden state that `init` sets back
    tolerance = function_purity.repeat_tolerance(case)
    yield equal(repeated, case.result, "each step, taken again from the same state", tolerance=tolerance)


def _leaves_by_path(state: Tree) -> dict[str, Tree]:
    return dict(zip(paths_of(state), jax.tree.leaves(state), strict=True))


# The result holds every state on the way, and so the keys that later steps have consumed.
keys = replace(randomness.keys, statement=partial(randomness.uses_its_keys_well, may_return_consumed=True))
