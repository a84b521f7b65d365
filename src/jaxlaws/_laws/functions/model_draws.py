"""`follows` for a model solution: a sampler has its distribution, and need not have its draws."""

import itertools
from collections.abc import Sequence

import jax
import numpy as np

from ..._arrays.pytrees import Array, Function, Tree, is_key, may_be_raw_keys
from ..._core.case import Case, example_of
from ..._core.example import Reference
from ..._core.law import Law, declares, law
from ..._core.observation import Findings, Unjudged, failed
from ..._core.program import Program
from ..._core.traits import narrowest
from ..._errors import UsageError, attempt, summary
from ..._oracle.compare import Misaligned, align
from .joint import PILOT, judge_draws
from .tracing import untraceable

KEYS, MAX_NUMBERS = 2**15, 2**21  # in one batch
MAX_MARKED = 6


def follows_model(model: Reference) -> Law:
    @declares(answers_for="values", boundary=None)
    @law(sizes=["small"], variants=8, per_shape=3)
    def follows(case: Case) -> Findings:
        """Over many keys, the result has the distribution of the model solution's."""
        places = [
            i for i, x in enumerate(case.arrays) if (is_key(x) and not x.ndim) or (may_be_raw_keys(x) and x.ndim == 1)
        ]
        if not places:
            raise UsageError("jl.follows needs one argument from jl.keys().")
        yield from untraceable(case)
        right = case.once("model", lambda: Program(model.call, example_of(case).call))
        if isinstance(expected := attempt(right.eager, case.arrays), Exception):
            raise Unjudged(f"the model raises on some inputs ({summary(expected)})")
        if isinstance(pairs := attempt(align, case.result, expected), Misaligned):
            yield failed(str(pairs))
        elif size := sum(np.size(x) for x in _list_numbers(expected)):
            count = int(np.clip(MAX_NUMBERS // size, PILOT, KEYS))
            ours = case.once("draws", lambda: _compile_draws(case.apply, places[0], count))
            theirs = case.once("model's draws", lambda: _compile_draws(right.apply, places[0], count))
            leaves = [draw(case.arrays, number) for number, draw in enumerate((ours, theirs, theirs))]
            units = list(map(_find_unit, leaves[2]))
            draws = [_as_rows(each, units) for each in leaves]
            if not np.isfinite(draws[2]).all():
                raise Unjudged("the model's draws are not finite on some inputs")
            eps = narrowest(x.dtype for x in _list_numbers(expected)).eps
            yield next(judge_draws(draws[0], draws[1][:PILOT], draws[2], eps, _mark_entries(expected)))

    return follows


def _compile_draws(f: Function, place: int, count: int) -> Function:
    """Each `number` gives other keys, so that equal code does not pass by equal draws."""

    def draw(arrays: Sequence[jax.Array], number: int) -> list[Array]:
        keys = jax.random.split(jax.random.fold_in(arrays[place], number), count)
        return jax.vmap(lambda key: _list_numbers(f(*arrays[:place], key, *arrays[place + 1 :])))(keys)

    return jax.jit(draw)


def _list_numbers(result: Tree) -> list[Array]:
    """A key that is handed on counts by its bits. They are uniform however it was split, unless it is a constant."""
    return [jax.random.key_data(x) if is_key(x) else jax.numpy.asarray(x) for x in jax.tree.leaves(result)]


def _find_unit(draws: Array) -> float:
    """Random bits would drown the other entries in a sum."""
    return 2.0**32 if draws.dtype == np.uint32 and np.asarray(draws).max(initial=0) >= 2**31 else 1


def _as_rows(leaves: Sequence[Array], units: Sequence[float]) -> np.ndarray:
    rows = (np.asarray(x).real.astype(float).reshape(len(x), -1) / unit for x, unit in zip(leaves, units, strict=True))
    return np.concatenate(list(rows), axis=1)


def _mark_entries(result: Tree) -> list[int]:
    """Where the first two rows of each array begin. They show rows that repeat, and arrays that lose their pairing."""
    leaves = [x for x in _list_numbers(result) if x.size]
    starts = itertools.accumulate((x.size for x in leaves), initial=0)
    rows = [
        (start, start + (x.size // len(x) if x.ndim and len(x) > 1 else 0))
        for start, x in zip(starts, leaves, strict=False)
    ]
    return list(itertools.chain(*rows))[:MAX_MARKED]
