"""`follows`: a sampler draws from the distribution that it claims."""

import importlib.util
import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from ..._errors import UsageError, shown
from ..._inputs.elements import MIXES
from ..._jax.arrays import Function, is_array, is_inexact, is_key, widened
from ..._model.case import Case, example_of
from ..._model.law import Law, law
from ..._model.observation import HELD, Findings, Observation, failed, skipped
from ..._model.traits import narrowest
from ..._numerics import thresholds
from ..._numerics.counting import QUANTILES, is_unlikely, unlikely_stretch
from ..._numerics.entries import Precision, largest, real_or_complex

KEYS, LEAST_KEYS, MOST_NUMBERS = 2**18, 2**10, 2**21  # for one example
MOST_ENTRIES_TESTED = 6


def follows(distribution: Function) -> Law:
    """The law that a sampler draws from `distribution(*its other arguments)`, a frozen SciPy distribution.

    Each entry of the result is tested alone. A correct sampler fails less than once in a million runs.
    """
    if importlib.util.find_spec("scipy") is None:
        raise UsageError("jl.follows needs SciPy. Install it with: pip install scipy")
    if not (callable(distribution) or hasattr(distribution, "ppf")):
        raise UsageError(f"distribution={shown(distribution)} is no function that gives a SciPy distribution.")

    @law(sizes=["small"], per_shape=len(MIXES))
    def follows(case: Case) -> Findings:
        """Over many keys, the result has the distribution's support, body and tails."""
        example = example_of(case)
        places = [i for i, array in enumerate(example.call.arrays) if is_key(array) and not array.shape]
        if not places:
            raise UsageError("jl.follows needs one argument from jl.keys().")
        if not is_array(case.result):
            raise UsageError("jl.follows needs a result that is one array.")
        args, kwargs = example.call.filled(list(map(widened, example.call.arrays)))
        others = [x for x in args if not is_key(x)], {name: x for name, x in kwargs.items() if not is_key(x)}
        frozen = distribution(*others[0], **others[1]) if callable(distribution) else distribution
        if not hasattr(frozen, "ppf"):
            raise UsageError(f"jl.follows needs a SciPy distribution of one variable, and got {shown(frozen)}.")
        if case.result.size:
            samples = np.asarray(case.once("samples", lambda: _sampler(case, places[0]))(*case.arrays))
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                seen = list(_judged(samples, frozen))
            yield from seen

    return replace(follows, recipe=("follows", distribution))


def _sampler(case: Case, place: int) -> Function:
    count = int(np.clip(MOST_NUMBERS // case.result.size, LEAST_KEYS, KEYS))

    def many(*arrays: jax.Array) -> jax.Array:
        return jax.vmap(lambda key: case.apply(*arrays[:place], key, *arrays[place + 1 :]))(
            jax.random.split(arrays[place], count)
        )

    return jax.jit(many)


def _judged(samples: np.ndarray, frozen: Any) -> Iterator[Observation]:
    """`samples` has a row for each key."""
    shape, precision = samples.shape[1:], narrowest([samples.dtype])
    grain = thresholds.GRAIN * max(precision.eps, float(np.finfo(np.float32).eps))
    is_discrete = hasattr(frozen, "pmf")
    cuts = np.broadcast_to(frozen.ppf(QUANTILES.reshape(-1, *[1] * len(shape))), (QUANTILES.size, *shape))
    if is_discrete:  # so that single values are counted too
        cuts = np.sort(np.concatenate([cuts - 1, cuts]), axis=0)
    is_exact = is_discrete and not is_inexact(samples)
    blur = (precision.multiple * precision.eps * np.abs(cuts) + precision.tiny) * (not is_exact)
    if not is_discrete:  # a location that was added has rounded the samples near zero too
        blur = blur + precision.eps * np.abs(np.nan_to_num(frozen.support(), posinf=0, neginf=0)).min(axis=0)
    least, most = (
        frozen.cdf(cuts - np.where(is_discrete & (blur < 1 / 2), 0, blur)) - grain,
        frozen.cdf(cuts + blur) + grain,
    )
    ends = [np.broadcast_to(end, shape) for end in frozen.support()]
    for flat_index in np.unique(np.linspace(0, math.prod(shape) - 1, MOST_ENTRIES_TESTED).astype(int)):
        index = tuple(map(int, np.unravel_index(flat_index, shape)))
        at: Any = slice(None), *index
        column, where = real_or_complex(samples[at]), f"at index {list(index)}: " * bool(index)
        if not np.isfinite(cuts[at]).all():
            yield skipped("the distribution has no quantiles for some arguments")
        elif outside := _outside(column, float(ends[0][index]), float(ends[1][index]), precision, grain, is_discrete):
            yield failed(where + outside, "support")
        elif off := unlikely_stretch(column, cuts[at], least[at], most[at]):
            span = f"up to {off.high:.5g}" if off.low == -np.inf else f"above {off.low:.5g} and up to {off.high:.5g}"
            means = (
                f"their mean is {column.mean():.4g}, and should be {np.broadcast_to(frozen.mean(), shape)[index]:.4g}"
            )
            yield failed(
                f"{where}{off.count / column.size:.3%} of {column.size:,} samples are {span}, "
                f"expected {off.share:.3%}; {means}",
                "counts",
            )
        else:
            yield HELD


def _outside(column: np.ndarray, low: float, high: float, precision: Precision, grain: float, is_discrete: bool) -> str:
    """One uniform number in millions is exactly 0, so an infinity is judged by how often it comes."""
    blur = 0 if is_discrete else precision.multiple * precision.eps * largest(np.array([low, high]))
    wrong = np.isfinite(column) & ((column < low - blur) | (column > high + blur))
    if is_discrete:
        wrong |= np.isfinite(column) & ((column - (low if np.isfinite(low) else 0)) % 1 != 0)
    if is_unlikely(np.isnan(column).sum(), column.size, 0, grain):
        wrong |= np.isnan(column)
    if not wrong.any():
        return ""
    some = f"{wrong.sum()} of {column.size:,} samples, such as {column[wrong][0]:.7g},"
    return f"{some} lie outside the support, {low:g} to {high:g}"
