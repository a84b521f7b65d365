"""Samples against a distribution that gives no quantiles but can be sampled: a multivariate one, or a model's."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._core.observation import HELD, Observation, failed
from ..._core.traits import narrowest
from ..._errors import UsageError
from ..._numerics import thresholds
from ..._numerics.counting import find_unlikely_interval

SHARES = np.array([0.01, 0.05, *np.arange(1, 8) / 8, 0.95, 0.99])
MAX_ENTRIES, DRAWS, PILOT = 4, 2**19, 2**12


def judge_joint(samples: np.ndarray, frozen: Any) -> Iterator[Observation]:
    first = np.asarray(frozen.rvs(size=PILOT, random_state=0), float).reshape(PILOT, -1)
    samples = samples.reshape(len(samples), -1)
    if first.shape[1] != samples.shape[1]:
        raise UsageError(f"A sample has {samples.shape[1]} entries, and one of the distribution has {first.shape[1]}.")
    count = max(min(DRAWS, 2**22 // first.shape[1]), PILOT)
    theirs = np.asarray(frozen.rvs(size=count, random_state=1), float).reshape(count, -1)
    return judge_draws(samples, first, theirs, narrowest([samples.dtype]).eps)


def judge_draws(
    samples: np.ndarray, first: np.ndarray, theirs: np.ndarray, eps: float, marked: Sequence[int] = ()
) -> Iterator[Observation]:
    """A distribution is determined by its projections (Cramér and Wold), so some are counted, and the distance too.

    `first` and `theirs` are right draws, a row each. The first say where to cut, and so the others are independent of
    the cuts. The `marked` entries are looked at besides the usual few.
    """
    from scipy.stats import beta

    count, blur, centre = len(theirs), eps * thresholds.ROUNDINGS, np.median(first, axis=0)
    for (name, cut), (_, ours), (_, right) in zip(
        *(_project(x, centre, marked) for x in (first, samples, theirs)), strict=True
    ):
        cuts = np.unique(np.quantile(cut, SHARES, method="nearest"))
        margin = blur * (np.abs(cuts) + np.abs(first).mean() * first.shape[1])
        fewest, most = np.searchsorted(np.sort(right), [cuts - margin, cuts + margin], "right")
        # The right draws are counted too, so their shares are known only within Clopper and Pearson's interval.
        low = np.nan_to_num(beta.ppf(thresholds.CHANCE, fewest, count - fewest + 1))
        high = np.nan_to_num(beta.isf(thresholds.CHANCE, most + 1, count - most), nan=1)
        if off := find_unlikely_interval(ours, cuts, low, high, thresholds.CHANCE):
            span = f"up to {off.high:.5g}" if off.low == -np.inf else f"above {off.low:.5g} and up to {off.high:.5g}"
            found = f"in {off.count / len(ours):.3%} of {len(ours):,} samples {name} is {span}"
            yield failed(f"{found}, expected {off.share:.3%}", "counts")
    yield HELD


def _project(samples: np.ndarray, centre: np.ndarray, marked: Sequence[int]) -> Iterator[tuple[str, np.ndarray]]:
    x = samples.astype(float)
    entries = np.unique([*np.linspace(0, x.shape[1] - 1, MAX_ENTRIES).astype(int), *marked])
    yield from ((f"entry {i}", x[:, i]) for i in entries)
    for i, j in itertools.combinations(entries, 2):
        yield f"entry {i} minus entry {j}", x[:, i] - x[:, j]
        yield f"the distance between entries {i} and {j}", np.abs(x[:, i] - x[:, j])
    yield "the sum of the entries", x.sum(axis=1)
    yield "the distance from the median", np.linalg.norm(x - centre, axis=1)
