"""A distribution of several variables. Its samples are counted in cells, whose probabilities its density gives.

The cells of a discrete one are its commonest outcomes. Those of a continuous one are parts of a box in the midst of the
samples, on which the density is smooth enough to integrate. Moments and the entropy are held to the samples.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._core.observation import HELD, Observation, Unjudged, failed
from ..._errors import attempt
from ..._numerics import thresholds
from ..._numerics.counting import is_unlikely
from .distribution import CHUNK, PILOT, Instance
from .univariate import TOLERANCE

MAX_OUTCOMES, MAX_DIMENSIONS = 50, 12
NODES, REPEATS = CHUNK, 8  # of one estimate of the box's integral, and the estimates whose scatter gives its error
MIN_COUNT = 500  # in the box
MAX_UNEVENNESS = 100  # a density that exceeds its mean on the box so many times has a pole nearby
STANDARD_ERRORS = 9
HEAVY = 0.02  # if one sample has this share of a sum of squares, the standard error cannot be trusted


@dataclass(frozen=True)
class Cells:
    """How many samples fell into each, and its probability with the error of that. The first holds all others.

    `factors` turn a density on the samples' free coordinates into one by each usual convention.
    """

    counts: np.ndarray
    shares: np.ndarray
    errors: np.ndarray
    names: list[str]
    factors: tuple[float, ...] = (1,)


@dataclass(frozen=True)
class Multivariate:
    """One member of the batch."""

    instance: Instance
    member: int

    @cached_property
    def _split(self) -> list[np.ndarray]:
        samples = self.instance.samples[:, self.member].astype(float)
        if not np.isfinite(samples).all():
            raise Unjudged("some samples are not finite")
        return np.split(samples, [len(samples) // PILOT])

    @property
    def samples(self) -> np.ndarray:
        return self._split[1]

    def log_density(self, x: np.ndarray) -> np.ndarray:
        return self.instance.evaluate("log_prob", self.member, x)

    @cached_property
    def cells(self) -> Cells:
        cells = self._count_outcomes() if self.instance.is_discrete else self._count_in_a_box()
        if cells.counts[0] < MIN_COUNT:
            raise Unjudged("it has too many dimensions for its samples to be counted")
        return cells

    def _count_outcomes(self) -> Cells:
        outcomes, counts = np.unique(self._split[0], axis=0, return_counts=True)
        outcomes = outcomes[np.argsort(-counts)[:MAX_OUTCOMES]]
        counts = np.array([(self.samples == each).all(axis=1).sum() for each in outcomes])
        shares, names = np.exp(self.log_density(outcomes)), [f"at {each.astype(int).tolist()}" for each in outcomes]
        names.insert(0, f"at the {len(outcomes)} commonest outcomes")
        return Cells(np.append(counts.sum(), counts), np.append(shares.sum(), shares), np.zeros(len(names)), names)

    def _count_in_a_box(self) -> Cells:
        from scipy.stats import qmc

        pilot, centre = self._split[0], np.median(self._split[0], axis=0)
        if self._has_unit_rows():
            raise Unjudged("its samples lie on a sphere")
        free, embedding, offset = _find_free_coordinates(pilot)
        if not 0 < len(free) <= MAX_DIMENSIONS:
            raise Unjudged("it has no dimension, or too many for its samples to be counted")
        distances = np.abs((pilot - centre) / np.maximum(pilot.std(axis=0), 1e-300)).max(axis=1)
        bulk = pilot[distances <= np.quantile(distances, 0.9)][:, free]  # so that heavy tails do not stretch the box
        if isinstance(axes := attempt(np.linalg.cholesky, np.atleast_2d(np.cov(bulk.T))), Exception):
            raise Unjudged("most of its samples lie on an edge of its support")
        units = np.concatenate([qmc.Sobol(len(free), seed=i).random(NODES) for i in range(REPEATS)]) * 2 - 1
        for width in 1.5 * 0.8 ** np.arange(12):
            nodes = offset + (centre[free] + width * units @ axes.T) @ embedding
            if (nodes >= pilot.min(axis=0) - 1e-6).all() and (nodes <= pilot.max(axis=0) + 1e-6).all():
                density = np.exp(self.log_density(nodes))
                if density.all() and density.max() < MAX_UNEVENNESS * density.mean():
                    break
        else:
            raise Unjudged("no box lies inside its support")
        volume = (2 * width) ** len(free) * np.prod(np.diag(axes))
        names, in_nodes = _mark_cells(units)
        estimates = volume * (in_nodes * density).reshape(len(names), REPEATS, NODES).mean(axis=2)
        counts = _mark_cells(np.linalg.solve(axes, (self.samples - centre)[:, free].T).T / width)[1].sum(axis=1)
        area = float(np.sqrt(np.linalg.det(embedding @ embedding.T)))
        return Cells(counts, estimates.mean(axis=1), 4 * estimates.std(axis=1), names, (1, area))

    def _has_unit_rows(self) -> bool:
        rows = self._split[0].reshape(len(self._split[0]), *self.instance.event_shape)
        return bool(np.allclose(np.linalg.norm(rows, axis=-1), 1, atol=1e-4))

    def judge_total(self) -> Iterator[Observation]:
        """A sampler that fits the density within the cells has shown what their probability is."""
        if self._find_miscount():
            raise Unjudged("its samples do not follow its density, so they cannot show its total")
        cells, total = self.cells, len(self.samples)
        least, most = np.outer(
            cells.shares[0] + np.array([-1, 1]) * (cells.errors[0] + TOLERANCE * cells.shares[0]), cells.factors
        )
        if is_unlikely(np.full(len(cells.factors), cells.counts[0]), total, least, most, thresholds.CHANCE).all():
            share = cells.counts[0] / total
            found = f"log_prob gives {cells.shares[0]:.4g} {cells.names[0]}, where {share:.4g} of the samples are"
            yield failed(f"{found}, so its total is about {cells.shares[0] / share:.3g}", "total")
        yield HELD

    def _find_miscount(self) -> str:
        """Within the first cell, so that a wrong total does not count."""
        cells = self.cells
        if not cells.shares[0] > 0:
            return f"log_prob gives no probability {cells.names[0]}"
        shares, errors = (
            cells.shares / cells.shares[0],
            (cells.errors + cells.errors[0]) / cells.shares[0] + TOLERANCE / 10,
        )
        off = is_unlikely(cells.counts, int(cells.counts[0]), shares - errors, shares + errors, thresholds.CHANCE)
        i = int(np.argmax(off * np.abs(cells.counts / cells.counts[0] - shares)))
        share = cells.counts[i] / cells.counts[0]
        found = f"of {cells.counts[0]:,} samples {cells.names[0]}, {share:.2%} are {cells.names[i]}"
        return f"{found}, where log_prob gives {shares[i]:.2%}" if off.any() else ""

    def judge_samples(self) -> Iterator[Observation]:
        miscount = self._find_miscount()
        yield failed(miscount, "counts") if miscount else HELD

    def judge_moment(self, part: str) -> Iterator[Observation]:
        claimed, centred = self.instance.read(part, self.member), self.samples - self.samples.mean(axis=0)
        if self._has_unit_rows() or np.allclose([self.samples.min(), self.samples.max()], [-np.pi, np.pi], atol=0.05):
            raise Unjudged("the moments of a direction are not those of its coordinates")
        if part == "mean":
            yield _compare_means(part, claimed, self.samples, centred.std(axis=0))
        else:
            yield _compare_means(
                "variance", claimed if part == "variance" else claimed**2, centred**2, centred.var(axis=0)
            )

    def judge_entropy(self) -> Iterator[Observation]:
        claimed, surprise = self.instance.read("entropy", self.member), -self.log_density(self.samples[: 8 * CHUNK])
        if not np.isfinite(surprise).all():
            raise Unjudged("log_prob is not finite at some samples")
        yield _compare_means("entropy", claimed, surprise[:, None], np.ones(1))


def _find_free_coordinates(samples: np.ndarray) -> tuple[list[int], np.ndarray, np.ndarray]:
    """Those that the earlier ones do not determine, as they do on a simplex, and the affine map from them to all."""
    centred = samples - samples.mean(axis=0)
    free: list[int] = []
    for place in range(samples.shape[1]):
        rest = (
            centred[:, place] - centred[:, free] @ np.linalg.lstsq(centred[:, free], centred[:, place], rcond=None)[0]
        )
        if np.median(np.abs(rest)) > 1e-4 * np.median(np.abs(samples[:, place])) + 1e-30:
            free.append(place)
        if len(free) > MAX_DIMENSIONS:
            break
    embedding = np.linalg.lstsq(centred[:, free], centred, rcond=None)[0]
    embedding = np.where(np.abs(embedding - np.round(embedding)) < 1e-4, np.round(embedding), embedding)
    offset = np.median(samples - samples[:, free] @ embedding, axis=0)
    return free, embedding, np.where(np.abs(offset - np.round(offset)) < 1e-5, np.round(offset), offset)


def _mark_cells(units: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The names of the cells, and which points lie in each. The box reaches from -1 to 1."""
    cells = {"in a box around their median": np.ones(len(units), bool)}
    cells["in its core"] = np.abs(units).max(axis=1) < 0.4 ** (1 / units.shape[1])
    for axis, column in enumerate(units.T):
        cells[f"in its upper half along axis {axis}"] = column > 0
        cells[f"in its middle half along axis {axis}"] = np.abs(column) < 0.5
        for other in range(axis):
            cells[f"on the same side along axes {other} and {axis}"] = column * units[:, other] > 0
    return list(cells), np.array(list(cells.values())) & (np.abs(units) <= 1).all(axis=1)


def _compare_means(name: str, claimed: np.ndarray, values: np.ndarray, scale: np.ndarray) -> Observation:
    squares = (values - values.mean(axis=0)) ** 2
    is_light = squares.max(axis=0) <= HEAVY * squares.sum(axis=0)
    is_judged = is_light & np.isfinite(claimed) & ((squares.sum(axis=0) > 0) | (claimed == values[0]))
    if not is_judged.any():
        raise Unjudged(f"its tails are too heavy for samples to show the {name}")
    means, error = values.mean(axis=0), STANDARD_ERRORS * np.sqrt(squares.mean(axis=0) / len(values))
    off = is_judged & (np.abs(claimed - means) > error + TOLERANCE * scale + 1e-5 * np.abs(means))
    if not off.any():
        return HELD
    i = int(off.argmax())
    where = f" of entry {i}" if len(claimed) > 1 else ""
    return failed(f"the {name}{where} is {claimed[i]:.6g}, where {len(values):,} samples give {means[i]:.4g}", name)
