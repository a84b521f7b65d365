"""The values that an array may hold, and the patterns of them that find defects."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st
from numpy.typing import ArrayLike

from .._errors import UsageError

# Open bounds stop where a cube would overflow or underflow.
LARGEST, SMALLEST = 1e6, 1e-10
LARGEST_FLOAT16, SMALLEST_FLOAT16 = 32.0, 2.0**-4
ROUND_NUMBERS = (0, -0.0, 1, -1, 2, -2, 0.5, -0.5, 3)


@dataclass(frozen=True)
class Elements:
    """Zero (if in range) and every magnitude from `smallest` up, between `low` and `high`, plus `nonfinite`."""

    dtype: np.dtype
    low: float
    high: float
    smallest: float = 1
    nonfinite: tuple[float, ...] = ()
    structure: str | None = None

    @cached_property
    def is_whole(self) -> bool:
        return not jnp.issubdtype(self.dtype, jnp.inexact)

    @cached_property
    def eps(self) -> float:
        return float(jnp.finfo(self.dtype).eps)

    @property
    def largest(self) -> float:
        return float(max(abs(self.low), abs(self.high), self.smallest))

    def fit(self, values: ArrayLike) -> np.ndarray:
        """The nearest values that this domain holds."""
        values = np.asarray(values)
        if self.dtype.kind != "c":
            return self._fit_real(values.real)
        fitted = np.empty(values.shape, self.dtype)
        fitted.real, fitted.imag = self._fit_real(values.real), self._fit_real(values.imag)
        return fitted

    def _fit_real(self, given: np.ndarray) -> np.ndarray:
        if self.is_whole and given.dtype == self.dtype and self.dtype.kind != "b":
            return np.array(np.clip(given, self.low, self.high), self.dtype)
        values = given.astype(float)
        with np.errstate(all="ignore"):
            if self.is_whole:
                # The ends of a 64-bit range are not floats, so they are set exactly.
                values = np.rint(np.nan_to_num(values))
                fitted = np.array(values, self.dtype)
                fitted[values <= self.low], fitted[values >= self.high] = self.low, self.high
                return fitted
            fitted = np.clip(np.where(np.abs(values) < self.smallest, values * 0, values), self.low, self.high)
            if not np.isfinite(values).all():
                allowed = np.isin(values, self.nonfinite) | (np.isnan(values) & np.isnan(self.nonfinite).any())
                fitted = np.where(allowed, values, np.where(np.isnan(values), np.clip(0, self.low, self.high), fitted))
            return np.array(fitted, jnp.finfo(self.dtype).dtype)

    def fill(self, shape: tuple[int, ...], pattern: int, random: np.random.Generator) -> np.ndarray:
        """An array of the pattern with this index."""
        make, count = PATTERNS[pattern % len(PATTERNS)], math.prod(shape)
        if self.dtype.kind != "c":
            return self.fit(make(self, random, count)).reshape(shape)
        values = np.empty(count, complex)
        values.real, values.imag = make(self, random, count), make(self, random, count)
        return self.fit(values).reshape(shape)

    def strategy(self) -> st.SearchStrategy[complex]:
        """One entry, for Hypothesis itself to choose and shrink."""
        if self.is_whole:
            return st.integers(int(self.low), int(self.high))
        real = st.floats(self.low, self.high + 0.0, allow_subnormal=False)  # Hypothesis finds nothing from 0 to -0.0
        real = real | st.sampled_from(self.nonfinite) if self.nonfinite else real
        return st.builds(complex, real, real) if self.dtype.kind == "c" else real


def limits(dtype: np.dtype) -> tuple[float, float]:
    if dtype.kind == "b":
        return 0, 1
    if jnp.issubdtype(dtype, jnp.integer):
        return int(jnp.iinfo(dtype).min), int(jnp.iinfo(dtype).max)
    return float(jnp.finfo(dtype).min), float(jnp.finfo(dtype).max)


def elements(
    dtype: np.dtype, low: float | None, high: float | None, smallest: float | None, nan: bool, infinity: bool
) -> Elements:
    """The domain of one dtype. A bound of None is open."""
    bottom, top = limits(dtype)
    no_value = UsageError(f"min_value={low} and max_value={high} leave no {dtype} value.")
    if (low is not None and low > top) or (high is not None and high < bottom):
        raise no_value
    if jnp.issubdtype(dtype, jnp.inexact):
        nonfinite = ((math.nan,) if nan else ()) + (_infinities(low, high) if infinity else ())
        found = Elements(dtype, *_float_range(dtype, low, high, smallest), nonfinite)
    else:
        first = bottom if low is None else math.ceil(max(low, bottom))
        found = Elements(dtype, first, top if high is None else math.floor(min(high, top)))
    if found.low > found.high:
        raise no_value
    return found


def _infinities(low: float | None, high: float | None) -> tuple[float, ...]:
    """Those at the open ends or, if there is none, one for each sign that the finite values have."""
    ends = {-math.inf: low, math.inf: high}
    at_open_ends = tuple(end for end, bound in ends.items() if bound in (None, end))
    return at_open_ends or tuple(end for end, bound in ends.items() if bound and (bound > 0) == (end > 0))


def _float_range(
    dtype: np.dtype, low: float | None, high: float | None, smallest: float | None
) -> tuple[float, float, float]:
    tiny, top = float(jnp.finfo(dtype).tiny), float(jnp.finfo(dtype).max)
    written = [abs(bound) for bound in (low, high) if bound]
    narrow = top < LARGEST
    reach = LARGEST_FLOAT16 if narrow else LARGEST
    first = max(min(-reach, 1000 * (high or 0)) if low is None else low, -top)
    last = min(max(reach, 1000 * (low or 0)) if high is None else high, top)
    if smallest is None:
        everyday = SMALLEST_FLOAT16 if narrow and low is None and high is None else SMALLEST
        smallest = min([everyday, *written, max(abs(first), abs(last)) / 1000 or everyday])
    smallest = _rounded(max(smallest, tiny), dtype, -1)
    first = smallest if 0 < first < smallest else 0 if -smallest < first < 0 else first
    last = -smallest if -smallest < last < 0 else 0 if 0 < last < smallest else last
    return _rounded(first, dtype, 1), _rounded(last, dtype, -1), smallest


def _rounded(value: float, dtype: np.dtype, direction: int) -> float:
    """The nearest value of the dtype in that direction."""
    real = jnp.finfo(dtype).dtype.type
    near = real(value)
    if (float(near) - value) * direction < 0:
        near = np.nextafter(near, real(direction * jnp.finfo(dtype).max))
    return float(near)


# The patterns. Each makes `n` values for a domain, which then fits them to its dtype.
Random = np.random.Generator


def _uniform(e: Elements, random: Random, n: int) -> np.ndarray:
    share, margin = random.random(n), 0.5 if e.is_whole else 0
    return (e.low - margin) * (1 - share) + (e.high + margin) * share


def _inside(e: Elements, random: Random, values: np.ndarray) -> np.ndarray:
    """Mirror what lies outside the bounds; where that does not help, draw it again uniformly."""
    values = np.where((e.low <= values) & (values <= e.high), values, -values)
    return np.where((e.low <= values) & (values <= e.high), values, _uniform(e, random, len(values)))


def _ordinary(e: Elements, random: Random, n: int) -> np.ndarray:
    return _inside(e, random, random.normal(0, random.choice([1, 3, 10]) * (3 if e.is_whole else 1), n))


def _zeros(e: Elements, random: Random, n: int) -> np.ndarray:
    return np.zeros(n)


def _magnitudes(e: Elements, random: Random, n: int) -> np.ndarray:
    nearest = max(e.smallest, e.low, -e.high)
    sizes = np.exp(random.uniform(math.log(nearest), math.log(e.largest), n))
    return _inside(e, random, sizes * random.choice([-1, 1], n))


def _edges(e: Elements, random: Random, n: int) -> np.ndarray:
    """Bounds, round numbers and non-finite values, each once before any comes again."""
    inside = [value for value in (*ROUND_NUMBERS, e.smallest, -e.smallest) if e.low <= value <= e.high]
    return np.resize(random.permutation([e.low, e.high, *e.nonfinite, *inside]), n)


def _lowest(e: Elements, random: Random, n: int) -> np.ndarray:
    return np.full(n, float(e.low))


def _highest(e: Elements, random: Random, n: int) -> np.ndarray:
    return np.full(n, float(e.high))


def _nonfinite(e: Elements, random: Random, n: int) -> np.ndarray:
    values = _ordinary(e, random, n)
    rare = np.resize(random.permutation(e.nonfinite or [e.low, e.high]), (n + 2) // 3)
    values[: len(rare)] = rare
    return random.permutation(values)


def _offset(e: Elements, random: Random, n: int) -> np.ndarray:
    spread = 10 ** random.uniform(-5, -1)
    return _uniform(e, random, 1) * (1 - spread * random.random(n))


def _tiny(e: Elements, random: Random, n: int) -> np.ndarray:
    scale = e.smallest * max(1e-2 / e.smallest, 1) ** random.random()
    return np.clip(0, e.low, e.high) + _inside(e, random, scale * random.uniform(1, 4, n) * random.choice([-1, 1], n))


def _band(e: Elements, random: Random, n: int) -> np.ndarray:
    """One magnitude, so that no entry hides behind a larger one."""
    return _inside(e, random, _magnitudes(e, random, 1) * random.uniform(0.3, 1, n))


def _sparse(e: Elements, random: Random, n: int) -> np.ndarray:
    return np.where(random.random(n) < 0.5, 0, _ordinary(e, random, n))


def _last_alone(e: Elements, random: Random, n: int) -> np.ndarray:
    return np.where(np.arange(n) < n - 1, 0, _ordinary(e, random, 1))


def _constant(e: Elements, random: Random, n: int) -> np.ndarray:
    return np.resize((_ordinary if random.random() < 0.5 else _uniform)(e, random, 1), n)


def _ties(e: Elements, random: Random, n: int) -> np.ndarray:
    return _inside(e, random, random.integers(-4, 5, n) / (1 if e.is_whole else random.choice([1, 2])))


def _medley(e: Elements, random: Random, n: int) -> np.ndarray:
    """Whole numbers start with a pair that cancels, since a wide range hardly ever gives a sum of zero by chance."""
    candidates = _ordinary, _uniform, _magnitudes, _edges
    values = np.choose(random.integers(4, size=n), [make(e, random, n) for make in candidates])
    if e.is_whole and n > 2 and (reach := min(-e.low, e.high)) > 0:
        first = np.clip(np.rint(values[0]), -reach, reach) or 1
        values[:2] = first, -first
    return values


PATTERNS: tuple[Callable[[Elements, Random, int], np.ndarray], ...] = (
    *(_ordinary, _medley, _uniform, _last_alone, _magnitudes, _zeros, _edges, _offset, _ties),
    *(_tiny, _nonfinite, _constant, _sparse, _band, _highest, _lowest, _uniform),
)
BROAD = PATTERNS.index(_medley), PATTERNS.index(_uniform)  # these reach every part of the domain

ZEROS, NONFINITE = PATTERNS.index(_zeros), PATTERNS.index(_nonfinite)
