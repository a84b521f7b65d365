"""A distribution of one variable against the integrals of its own density."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._core.observation import HELD, Observation, Unjudged, failed, skipped
from ..._core.traits import narrowest
from ..._numerics import thresholds
from ..._numerics.counting import QUANTILES, find_unlikely_interval, samples_needed
from ..._numerics.quadrature import Integral, Measure, measure_continuous, measure_discrete
from ..._reports.report import Picture
from . import spellings
from .distribution import PILOT, Instance

TOLERANCE = 1e-3  # of a probability, an entropy, or a moment beside the distribution's spread
MAX_ERROR = 1e-2  # an integral that is less certain is not judged
ATOM = 0.01  # so many samples at one value are a point mass
BINS = 24


@dataclass(frozen=True)
class Univariate:
    """One member of the batch."""

    instance: Instance
    member: int

    @cached_property
    def samples(self) -> np.ndarray:
        return self.instance.samples[:, self.member, 0].astype(float)

    def log_density(self, x: np.ndarray) -> np.ndarray:
        return self.instance.evaluate("log_prob", self.member, x)

    @cached_property
    def cuts(self) -> np.ndarray:
        """Quantiles of the first samples. They are independent of the others, so counting those is an exact test."""
        pilot = self.samples[: len(self.samples) // PILOT]
        if not np.isfinite(pilot).any():
            raise Unjudged("no sample is finite")
        cuts = np.quantile(pilot[np.isfinite(pilot)], [0, *QUANTILES, 1], method="nearest")
        return np.unique(np.append(cuts, cuts - 1) if self.instance.is_discrete else cuts)

    @cached_property
    def measure(self) -> Measure:
        """Where no support is declared, `log_prob` may give anything outside it, so the samples may set an end."""
        cuts, finite = self.cuts, self.samples[np.isfinite(self.samples)]
        low, high = finite.min(), finite.max()
        if self.instance.is_discrete:
            whole = measure_discrete(self.log_density, int(low), int(high))
        else:
            whole = measure_continuous(self.log_density, np.unique([low, *cuts, high])) if low < high else None
        if whole is None:
            raise Unjudged("its samples are all equal, or range over too many whole numbers")
        if spellings.read_support(self.instance.native) or abs(whole.integrate().value - 1) <= TOLERANCE:
            return whole
        unseen = samples_needed(1, thresholds.CHANCE) / len(finite)
        parts = [whole.within(start, end, unseen) for start, end in ((low, np.inf), (-np.inf, high), (low, high))]
        fitting = (each for each in parts if each.nodes.size and abs(each.integrate().value - 1) <= TOLERANCE + unseen)
        return next(fitting, whole if whole.integrate().value < 2 or not parts[-1].nodes.size else parts[-1])

    @cached_property
    def total(self) -> Integral:
        total = self.measure.integrate()
        counts = np.unique(self.samples, return_counts=True)[1]
        has_atoms = not self.instance.is_discrete and counts.max() > ATOM * len(self.samples)
        if has_atoms and abs(total.value - 1) > TOLERANCE:
            raise Unjudged("it has point masses beside its density, or samples that underflow")
        if not total.error < MAX_ERROR * total.value:
            raise Unjudged("its density cannot be integrated closely enough")
        return total

    def _bound_share(self, x: np.ndarray, blur: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most probability up to each x, which may be off by `blur`."""
        error = self.total.error / self.total.value + thresholds.GRAIN * float(np.finfo(np.float32).eps)
        least, most = (self.measure.accumulate(x + way * blur, self.log_density) / self.total.value for way in (-1, 1))
        return least - error, most + error

    def _blur(self, x: np.ndarray) -> np.ndarray | float:
        """How far rounding may have moved a sample, also one that was shifted there from elsewhere."""
        if self.instance.is_discrete:
            return 0
        precision = narrowest([self.instance.samples.dtype])
        shift = np.abs(np.median(self.samples)) * (self.cuts[0] < 0 < self.cuts[-1])
        return np.asarray(precision.multiple * (precision.eps * (np.abs(x) + shift) + precision.tiny))

    def judge_total(self) -> Iterator[Observation]:
        if abs(self.total.value - 1) > TOLERANCE + self.total.error:
            verb = "sums" if self.instance.is_discrete else "integrates"
            yield failed(f"exp(log_prob) {verb} to {self.total.value:.5g}, and not to 1", "total")
        yield HELD

    def judge_samples(self) -> Iterator[Observation]:
        samples = self.samples[len(self.samples) // PILOT :]
        if (lost := np.isnan(samples)).any():
            yield failed(f"{lost.sum()} of {len(samples):,} samples are NaN", "NaN")
        least, most = self._bound_share(self.cuts, self._blur(self.cuts))
        if off := find_unlikely_interval(samples, self.cuts, least, most, thresholds.CHANCE):
            span = f"up to {off.high:.5g}" if off.low == -np.inf else f"above {off.low:.5g} and up to {off.high:.5g}"
            found = f"{off.count / len(samples):.3%} of {len(samples):,} samples are {span}"
            yield replace(failed(f"{found}, where log_prob gives {off.share:.3%}", "counts"), picture=self._draw())
        yield HELD

    def _draw(self) -> Picture:
        low, high = np.nanquantile(self.samples, [0.005, 0.98], method="nearest")
        edges = np.linspace(low, max(high, np.nextafter(low, np.inf)), BINS + 1)
        if self.instance.is_discrete:
            edges = np.arange(low - 1, high + 2, max(np.ceil((high - low) / BINS), 1)) + 0.5
        expected = np.diff(self.measure.accumulate(edges, self.log_density)) / self.total.value
        rows = np.histogram(self.samples, edges)[0] / len(self.samples), expected
        return Picture.of(
            "histogram", f"Samples from {edges[0]:.3g} to {edges[-1]:.3g} as bars, and log_prob as a line", rows
        )

    def judge_cdf(self) -> Iterator[Observation]:
        x = self.cuts[self.log_density(self.cuts) > -np.inf]
        x = x[1:-1:3] if len(x) > 12 else x
        if not x.size:
            return
        claimed, (least, most) = self.instance.evaluate("cdf", self.member, x), self._bound_share(x, 0)
        if (off := ~((claimed >= least - TOLERANCE) & (claimed <= most + TOLERANCE))).any():
            i = int(np.argmax(np.where(off, np.nan_to_num(np.abs(claimed - least), nan=1), 0)))
            yield failed(
                f"in float64 cdf({x[i]:.6g}) is {claimed[i]:.5g}, where log_prob gives {(least + most)[i] / 2:.5g}",
                "cdf",
            )
        yield HELD

    def judge_quantile(self) -> Iterator[Observation]:
        shares = np.array([0.003, 0.05, 0.21, 0.37, 0.5, 0.63, 0.79, 0.95, 0.997])
        x = self.instance.evaluate("quantile", self.member, shares)
        finite, blur = np.nan_to_num(x), self._blur(np.nan_to_num(x))
        least = self._bound_share(finite - self.instance.is_discrete, blur)[0]
        most = self._bound_share(finite, blur)[1]
        if (off := ~np.isfinite(x) | (shares < least - TOLERANCE) | (shares > most + TOLERANCE)).any():
            i = int(off.argmax())
            yield failed(
                f"in float64 the quantile of {shares[i]} is {x[i]:.6g}, up to which log_prob gives {most[i]:.4f}",
                "quantile",
            )
        yield HELD

    def _expect(self, values: np.ndarray) -> Integral:
        found, total = self.measure.integrate(values), self.total
        error = (found.error + abs(found.value) * total.error) / total.value
        return Integral(found.value / total.value, error, found.diverges)

    def judge_moment(self, part: str) -> Iterator[Observation]:
        (claimed,) = self.instance.read(part, self.member)
        if self._is_circular:
            raise Unjudged("the moments of an angle are not integrals over a line")
        if np.isnan(claimed) and self.instance.is_discrete and (self.measure.log_density[[0, -1]] == -np.inf).all():
            raise Unjudged(f"its {part} is NaN, as suits outcomes that are only labels")
        mean, spread = self._expect(self.measure.nodes), float(np.subtract(*np.nanquantile(self.samples, [0.9, 0.1])))
        if part == "mean":
            yield _compare(part, claimed, mean, spread or abs(mean.value) + TOLERANCE)
            return
        variance = self._expect((self.measure.nodes - (0 if mean.diverges else mean.value)) ** 2)
        variance = replace(variance, error=variance.error + (0 if mean.diverges else mean.error**2))
        name, claimed = ("variance", claimed) if part == "variance" else ("square of stddev", claimed**2)
        yield _compare(name, claimed, variance, min(abs(variance.value), spread**2 * 1e3) or TOLERANCE)

    @cached_property
    def _is_circular(self) -> bool:
        """Its density repeats after a full turn, or its declared support is exactly one."""
        if self.instance.is_discrete or len(self.cuts) < 3 or np.ptp(self.samples) > 2 * np.pi + 1e-5:
            return False
        here, later = (self.log_density(self.cuts[1:-1] + turn) for turn in (0, 2 * np.pi))
        is_one_turn = np.allclose(self.measure.nodes[[0, -1]], [-np.pi, np.pi])
        return bool(np.ptp(here) > 0 and (is_one_turn or np.allclose(here, later, atol=1e-4)))

    def judge_entropy(self) -> Iterator[Observation]:
        (claimed,) = self.instance.read("entropy", self.member)
        yield _compare("entropy", claimed, self._expect(np.log(self.total.value) - self.measure.log_density), 1)


def _compare(name: str, claimed: float, integral: Integral, scale: float) -> Observation:
    """NaN and infinity are right for an integral that diverges, and only for that."""
    if integral.diverges:
        return failed(f"the {name} is {claimed:.6g}, but its integral diverges", name) if np.isfinite(claimed) else HELD
    if not integral.error < MAX_ERROR * scale:
        return skipped(f"the integral for the {name} converges too slowly")
    if abs(claimed - integral.value) <= TOLERANCE * scale + integral.error + 1e-6 * abs(integral.value):
        return HELD
    return failed(f"in float64 the {name} is {claimed:.6g}, where log_prob gives {integral.value:.6g}", name)
