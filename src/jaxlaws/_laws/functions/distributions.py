"""What a SciPy distribution expects of samples that are computed in a dtype of limited precision."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax.numpy as jnp
import numpy as np

from ..._core.traits import narrowest
from ..._numerics import thresholds
from ..._numerics.counting import QUANTILES
from ..._numerics.entries import Precision

ENTRIES_AT_FULL_CHANCE = 6  # a larger result shares out as much chance of a false alarm as so many entries get


@dataclass(frozen=True)
class Expected:
    """`shape` and `dtype` are those of one sample."""

    frozen: Any
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def chance(self) -> float:
        """The chance that one test of one entry fails a correct sampler (a Bonferroni correction)."""
        return thresholds.CHANCE * min(ENTRIES_AT_FULL_CHANCE / math.prod(self.shape), 1)

    @cached_property
    def support(self) -> np.ndarray:
        return np.array([np.broadcast_to(end, self.shape) for end in self.frozen.support()], float)

    @cached_property
    def is_defined(self) -> np.ndarray:
        return np.asarray(np.isfinite(self.cuts_and_shares[0]).all(axis=0))

    @cached_property
    def cuts_and_shares(self) -> tuple[np.ndarray, ...]:
        """Quantiles, and the least and the most probability of a sample up to each."""
        cuts = self.frozen.ppf(QUANTILES.reshape(-1, *[1] * len(self.shape)))
        if self._is_discrete:  # so that single values are counted too
            cuts = np.sort(np.concatenate([cuts - 1, cuts]), axis=0)
        cuts = np.clip(cuts, -self._top, self._top)  # a sample beyond the dtype's range is infinite
        blur = self._blur(cuts)
        least, most = self.frozen.cdf(cuts - blur) - self._grain, self.frozen.cdf(cuts + blur) + self._grain
        return tuple(np.broadcast_to(x, (len(cuts), *self.shape)) for x in (cuts, least, most))

    def share_beyond(self, bound: np.ndarray, way: int) -> np.ndarray:
        """The least probability of a sample above the bound or, if `way` is -1, below it."""
        bound = bound + way * self._blur(bound)
        last_below = bound - 1 if self._is_discrete else bound
        share = self.frozen.sf(bound) if way > 0 else self.frozen.cdf(last_below)
        return np.asarray(np.nan_to_num(share) - self._grain)

    def is_impossible(self, samples: np.ndarray) -> np.ndarray:
        """Outside the support, NaN, or infinite although the distribution stays within the range of the dtype."""
        values, (low, high) = samples.astype(float), self.support
        size = np.abs(np.nan_to_num(self.support, posinf=0, neginf=0)).max(axis=0)
        blur = 0 if self._is_discrete else self._precision.multiple * self._precision.eps * size
        wrong = ~((values >= low - blur) & (values <= high + blur))
        if self._is_discrete:
            wrong |= np.isfinite(values) & ((values - np.where(np.isfinite(low), low, 0)) % 1 != 0)
        if np.isinf(values).any():
            wrong |= (values == np.inf) & ~(self.frozen.sf(self._top) >= thresholds.CHANCE)
            wrong |= (values == -np.inf) & ~(self.frozen.cdf(-self._top) >= thresholds.CHANCE)
        return np.asarray(wrong & self.is_defined)

    @property
    def _is_discrete(self) -> bool:
        return hasattr(self.frozen, "pmf")

    @property
    def _top(self) -> float:
        return float(jnp.finfo(self.dtype).max) if jnp.issubdtype(self.dtype, jnp.floating) else np.inf

    @property
    def _precision(self) -> Precision:
        return narrowest([self.dtype])

    @property
    def _grain(self) -> float:
        return thresholds.GRAIN * max(self._precision.eps, float(np.finfo(np.float32).eps))

    def _blur(self, values: np.ndarray) -> np.ndarray:
        """How far rounding may have moved a sample of this size."""
        blur = self._precision.multiple * self._precision.eps * np.abs(values) + self._precision.tiny
        if self._is_discrete:
            return np.where(jnp.issubdtype(self.dtype, jnp.inexact) & (blur >= 1 / 2), blur, 0)
        location = np.abs(np.nan_to_num(self.frozen.support(), posinf=0, neginf=0)).min(axis=0)
        return np.asarray(blur + self._precision.eps * location)  # adding it has rounded the samples near zero too
