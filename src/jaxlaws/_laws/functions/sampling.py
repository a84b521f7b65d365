"""`follows`: a sampler draws from the distribution that it claims."""

import importlib.util
import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from ..._arrays.pytrees import Function, is_array, is_key, widen
from ..._core.case import Case, example_of
from ..._core.example import Example, Reference, by_signature
from ..._core.law import Law, declares, law
from ..._core.observation import HELD, Findings, Observation, failed, skipped
from ..._core.selection import select_cheap_boundaries
from ..._errors import UsageError, show
from ..._generation.elements import PATTERNS
from ..._jaxpr.extremes import with_extreme_bits
from ..._jaxpr.randomness import bits_of, shift_keys
from ..._jaxpr.unoptimised import jit_unoptimised
from ..._numerics import thresholds
from ..._numerics.counting import find_dependence, find_unlikely_interval, samples_needed
from ..._reports.report import Status
from .distributions import Expected
from .joint import judge_joint
from .model_draws import follows_model

KEYS, MIN_KEYS, MAX_NUMBERS = 2**18, 2**10, 2**21  # in one batch
KEYS_WITH_EXTREME_BITS = 256
MAX_AT_BOUNDARIES = 40  # examples; the chance of a false alarm adds up over them
MAX_BATCHES_FOR_A_TAIL = 64
MAX_BATCHES_FOR_A_KEY = 512  # 2**27 keys, of which 16 should give any one float32 uniform number


def follows(distribution: Function | Reference) -> Law:
    """The law that a sampler draws from `distribution(*its other arguments)`, a frozen SciPy distribution.

    Against a distribution of one variable, the entries of the result must also be independent. A correct
    sampler fails less than once in a million runs.

    Args:
        distribution: A frozen SciPy distribution, or a function that makes one of the arguments besides the key.
            Or a `jax_reference` of a right sampler, whose draws are then compared with the function's.

    Example:
        >>> from scipy import stats
        >>> law = jl.follows(stats.bernoulli(0.5))
        >>> jl.check(jax.random.bernoulli, jl.keys(), laws=[law], examples=1).ok
        True
    """
    if importlib.util.find_spec("scipy") is None:
        raise UsageError("jl.follows needs SciPy. Install it with: pip install scipy")
    if isinstance(distribution, Reference):
        return replace(follows_model(distribution), recipe=("follows", distribution))
    if not (callable(distribution) or hasattr(distribution, "rvs")):
        raise UsageError(f"distribution={show(distribution)} is no function that gives a SciPy distribution.")

    @declares(boundary=_select_some_boundaries)
    @law(sizes=["small"], per_shape=len(PATTERNS))
    def follows(case: Case) -> Findings:
        """Over many keys, the result has the distribution's support, body and tails."""
        places = [i for i, array in enumerate(case.arrays) if is_key(array) and not array.shape]
        if not places:
            raise UsageError("jl.follows needs one argument from jl.keys().")
        if not is_array(case.result):
            raise UsageError("jl.follows needs a result that is one array.")
        args, kwargs = example_of(case).call.filled(list(map(widen, case.arrays)))
        others = [x for x in args if not is_key(x)], {name: x for name, x in kwargs.items() if not is_key(x)}
        frozen = distribution(*others[0], **others[1]) if callable(distribution) else distribution
        if not hasattr(frozen, "rvs"):
            raise UsageError(f"jl.follows needs a SciPy distribution, and got {show(frozen)}.")
        if case.result.size:
            sampler = Sampler(case, places[0])
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                if hasattr(frozen, "ppf"):
                    seen = _judge_samples(sampler, Expected(frozen, case.result.shape, case.result.dtype))
                else:
                    seen = [next(judge_joint(sampler.batch(sampler.key(0)), frozen))]
            yield from seen

    return replace(follows, recipe=("follows", distribution))


def _select_some_boundaries(at_boundaries: Sequence[Example], chosen: Sequence[Example]) -> list[Example]:
    in_turn = itertools.chain(*itertools.zip_longest(*by_signature(select_cheap_boundaries(at_boundaries, chosen))))
    return list(filter(None, in_turn))[:MAX_AT_BOUNDARIES]


@dataclass(frozen=True)
class Sampler:
    """One example, with many keys for the argument at `place`. Samples come with a row for each key."""

    case: Case
    place: int

    @cached_property
    def count(self) -> int:
        return int(np.clip(MAX_NUMBERS // self.case.result.size, MIN_KEYS, KEYS))

    def key(self, number: int) -> Any:
        """The key from which that batch is split."""
        return shift_keys(self.case.arrays[self.place], number)

    def batch(self, key: jax.Array) -> np.ndarray:
        compiled = self.case.once(("samples", self.place), lambda: jax.jit(self._many(self.case.apply, self.count)))
        return np.asarray(compiled(key, self.case.arrays))

    def at_extreme_bits(self) -> np.ndarray:
        many = self._many(with_extreme_bits(self.case.apply), KEYS_WITH_EXTREME_BITS)
        return np.asarray(self.case.once("extreme bits", lambda: jit_unoptimised(many))(self.key(0), self.case.arrays))

    def _many(self, f: Function, count: int) -> Function:
        def many(key: jax.Array, arrays: Sequence[jax.Array]) -> jax.Array:
            before, after = arrays[: self.place], arrays[self.place + 1 :]
            return jax.vmap(lambda each: f(*before, each, *after))(jax.random.split(key, count))

        return many


def _judge_samples(sampler: Sampler, expected: Expected) -> list[Observation]:
    """The first failure, or else what there is to say."""
    seen = [] if expected.is_defined.all() else [skipped("the distribution has no quantiles for some arguments")]
    if not expected.is_defined.any():
        return seen
    for observation in _tests(sampler, expected):
        seen.append(observation)
        if observation.status is Status.FAILED:
            return seen
    return [*seen, HELD]


def _tests(sampler: Sampler, expected: Expected) -> Iterator[Observation]:
    samples = sampler.batch(sampler.key(0))
    if (impossible := expected.is_impossible(samples)).any():
        yield _outside(sampler, sampler.key(0), samples, impossible, expected)
    yield from _miscounted(samples, expected)
    if found := find_dependence(samples.reshape(len(samples), -1), thresholds.CHANCE):
        advice = "If that is meant, give a multivariate distribution, or return one entry"
        yield failed(
            f"entries {found[0]} and {found[1]} are not independent (rank correlation {found[2]:.2g}). {advice}",
            "dependence",
        )
    extremes = sampler.at_extreme_bits()
    if expected.is_impossible(extremes).any():
        yield _rare_key(sampler, expected)
    for way in 1, -1:
        yield from _cut_tail(sampler, expected, samples, extremes, way)


def _outside(
    sampler: Sampler, key: jax.Array, samples: np.ndarray, impossible: np.ndarray, expected: Expected
) -> Observation:
    row, *index = np.argwhere(impossible)[0].tolist()
    low, high = (end[*index] for end in expected.support)
    words = np.asarray(bits_of(jax.random.split(key, sampler.count)))[row].tolist()
    share = f"{impossible[:, *index].sum()} of {sampler.count:,} samples, such as {float(samples[row, *index]):.7g}"
    source = f"That one comes from jax.random.wrap_key_data(jnp.uint32({words}))"
    return failed(f"{_at(index)}{share}, lie outside the support, {low:g} to {high:g}. {source}", "support")


def _miscounted(samples: np.ndarray, expected: Expected) -> Iterator[Observation]:
    cuts, least, most = expected.cuts_and_shares
    for index in np.argwhere(expected.is_defined).tolist():
        at: Any = slice(None), *index
        column = samples[at].astype(float)
        if off := find_unlikely_interval(column, cuts[at], least[at], most[at], expected.chance):
            span = f"up to {off.high:.5g}" if off.low == -np.inf else f"above {off.low:.5g} and up to {off.high:.5g}"
            mean = np.broadcast_to(expected.frozen.mean(), expected.shape)[*index]
            share = f"{off.count / column.size:.3%} of {column.size:,} samples are {span}, expected {off.share:.3%}"
            means = f"their mean is {column.mean():.4g}, and should be {mean:.4g}"
            yield failed(f"{_at(index)}{share}; {means}", "counts")


def _rare_key(sampler: Sampler, expected: Expected) -> Observation:
    """Extreme bits were forced, and no key need give them. So only a real key that does as badly is a finding."""

    def outside(key: jax.Array) -> Observation | None:
        impossible = expected.is_impossible(samples := sampler.batch(key))
        return _outside(sampler, key, samples, impossible, expected) if impossible.any() else None

    def search() -> Any:
        return next((key for key in map(sampler.key, range(1, MAX_BATCHES_FOR_A_KEY)) if outside(key)), None)

    found = sampler.case.once("rare key", search)  # it is long, so other values of the arguments reuse it
    if found is not None and (failure := outside(found)):
        return failure
    return skipped("random bits of all zeros or all ones give an impossible sample, but no key was found that does")


def _cut_tail(
    sampler: Sampler, expected: Expected, samples: np.ndarray, extremes: np.ndarray, way: int
) -> Iterator[Observation]:
    """Whether the samples stop short, at the top or, if `way` is -1, at the bottom.

    The farthest sample looks like a bound if it comes twice, or from extreme bits. Further batches then have to pass
    it. They are independent of the choice of that bound, so the test is exact.
    """
    drawn, forced = (np.where(np.isfinite(x), way * x.astype(float), -np.inf) for x in (samples, extremes))
    bound = np.maximum(drawn.max(axis=0), forced.max(axis=0))
    looks_like_a_bound = ((drawn == bound).sum(axis=0) > 1) | (forced == bound).any(axis=0)
    shares = np.where(looks_like_a_bound & expected.is_defined, expected.share_beyond(way * bound, way), 0)
    index = [int(i) for i in np.unravel_index(shares.argmax(), shares.shape)]
    batches = samples_needed(float(shares[*index]), expected.chance) / sampler.count
    if batches > MAX_BATCHES_FOR_A_TAIL:
        return
    further = [sampler.key(1 + number) for number in range(math.ceil(batches))]
    at: Any = slice(None), *index
    if not any((way * sampler.batch(key)[at].astype(float) > bound[*index]).any() for key in further):
        total, side = (1 + len(further)) * sampler.count, "above" if way > 0 else "below"
        found = f"{_at(index)}none of {total:,} samples is {side} {way * bound[*index]:.7g}"
        yield failed(f"{found}, expected {total * shares[*index]:,.0f} or more; the tail is cut off", "tail")


def _at(index: list[int]) -> str:
    return f"at index {index}: " if index else ""
