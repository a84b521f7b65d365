"""Integrals against a density of one variable, with an estimate of their error. NumPy only.

The line is cut into panels at quantiles of samples, so the panels are narrow where the mass is. Beyond those, panels
grow or shrink geometrically towards each end of the support. A power of the distance is then equally smooth on each,
which serves heavy tails and poles alike, and the last two panels tell how much is left or that the integral diverges.
Each panel gets Gauss-Legendre quadrature, and is halved for as long as that changes its integral.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

LogDensity = Callable[[np.ndarray], np.ndarray]  # of a vector; minus infinity outside the support
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
RATIO, END_PANELS = 4.0, 100  # towards an end, and at most so many
MAX_HALVINGS, MAX_HALVED, PANEL_ERROR = 24, 160, 1e-9
RESOLUTION = 1e-11  # of an end's size: nearer to it, the nodes are too coarsely rounded
FAR = 1e6  # an end that is so many times the samples' range away is only an overflow
MAX_TERMS = 2**17


@dataclass(frozen=True)
class Integral:
    value: float
    error: float
    diverges: bool = False


@dataclass(frozen=True)
class Measure:
    """A `mass` with its `error` at each node, in rising order.

    `shell` is -2 and -1 in the last two panels on the left, 1 and 2 in those on the right, and 0 between them.
    `unseen` is mass that may lie just beyond the nodes. A sum over whole numbers has no `edges` of panels.
    """

    nodes: np.ndarray
    log_density: np.ndarray
    mass: np.ndarray
    error: np.ndarray
    shell: np.ndarray
    edges: np.ndarray | None = None
    unseen: float = 0

    def integrate(self, values: np.ndarray | float = 1.0) -> Integral:
        """Of a function that has these values at the nodes."""
        sizes = np.where(self.mass > 0, np.abs(values), 0)
        terms = sizes * self.mass
        error, diverges = float(sizes @ self.error + self.unseen * sizes[[0, -1]].max()), False
        for side in -1, 1:
            inner, outer = (terms[self.shell == side * depth].sum() for depth in (1, 2))
            if outer > RESOLUTION * terms.sum():
                error += outer**2 / (inner - outer) if outer < inner else np.inf  # the rest of a geometric series
                diverges |= bool(outer >= inner * (1 - 1e-6)) and self.edges is not None
        return Integral(float(np.where(self.mass > 0, values, 0) @ self.mass), error, diverges)

    def within(self, low: float, high: float, unseen: float) -> "Measure":
        """Without the nodes outside these two, which are edges of panels or infinite."""
        kept = (self.nodes >= low) & (self.nodes <= high)
        parts = (x[kept] for x in (self.nodes, self.log_density, self.mass, self.error, self.shell))
        edges = None if self.edges is None else self.edges[(self.edges >= low) & (self.edges <= high)]
        return replace(Measure(*parts), edges=edges, unseen=unseen)  # type: ignore[arg-type]

    def accumulate(self, x: np.ndarray, log_density: LogDensity) -> np.ndarray:
        """The mass up to and including each x."""
        below = np.append(0, np.cumsum(self.mass))
        if self.edges is None:
            return np.asarray(below[np.searchsorted(self.nodes, x, "right")])
        x = np.clip(x, self.edges[0], self.edges[-1])
        start = self.edges[np.searchsorted(self.edges, x, "right") - 1]
        return np.asarray(below[np.searchsorted(self.nodes, start)] + _weigh(log_density, start, x)[2].sum(-1))


def _weigh(log_density: LogDensity, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
    """The nodes of these panels, the log density there, and their masses."""
    half = (high - low)[:, None] / 2
    nodes = low[:, None] + half * (1 + _NODES)
    logs = log_density(nodes.ravel()).reshape(nodes.shape)
    return nodes, logs, np.where((half > 0) & (logs < np.inf), np.exp(logs + np.log(half * _WEIGHTS)), 0)


def measure_continuous(log_density: LogDensity, quantiles: np.ndarray) -> Measure:
    """`quantiles` are of samples, and rise from the least of them to the greatest."""
    middle, span = float(np.median(quantiles)), float(np.ptp(quantiles))
    left, right = (_approach_end(log_density, middle, span, way) for way in (-1, 1))
    edges = np.unique(np.concatenate([left, np.clip(quantiles, left[-1], right[-1]), right]))
    for _ in range(MAX_HALVINGS):
        centres = edges[:-1] / 2 + edges[1:] / 2
        halves = np.sort(np.concatenate([edges, centres]))
        whole = _weigh(log_density, edges[:-1], edges[1:])[2].sum(-1)
        nodes, logs, mass = _weigh(log_density, halves[:-1], halves[1:])
        errors = np.nan_to_num(np.abs(whole - mass.reshape(len(whole), -1).sum(-1)), posinf=0)
        worst = np.argsort(-errors)[:MAX_HALVED]
        worst = worst[(errors[worst] > PANEL_ERROR) & (whole[worst] < 2)]  # more is no density's, and no error matters
        if not worst.size:
            break
        edges = np.unique(np.concatenate([edges, centres[worst]]))
    nodes = nodes.ravel()
    shell = sum(way * (way * nodes > way * end[-depth]) for way, end in ((-1, left), (1, right)) for depth in (2, 3))
    error = np.repeat(errors / (2 * len(_NODES)), 2 * len(_NODES))
    return Measure(nodes, logs.ravel(), mass.ravel(), error, np.asarray(shell), halves)


def _approach_end(log_density: LogDensity, middle: float, span: float, way: int) -> np.ndarray:
    """Edges of panels from the middle towards one end of the support."""
    outwards = middle + way * span * RATIO ** np.arange(-6, END_PANELS)
    inside = np.flatnonzero(log_density(outwards) > -np.inf)
    last = inside[-1] if inside.size else -1
    if last >= 0 and abs(outwards[last] - middle) > FAR * span:
        return outwards[: last + 1]
    near, far = outwards[last] if last >= 0 else middle, outwards[last + 1]
    for _ in range(12):  # each round narrows the end down 64 times
        grid = np.linspace(near, far, 65)
        place = int(np.append(0, np.flatnonzero(log_density(grid[:-1]) > -np.inf)).max())
        near, far = grid[place], grid[place + 1]
    end = 0.0 if min(abs(near), abs(far)) < 1e-20 * span else near
    distances = max(abs(end - middle), 16 * RESOLUTION * abs(end), 1e-250) / RATIO ** np.arange(END_PANELS)
    inwards = end - way * distances[distances >= RESOLUTION * abs(end) * 0.99]
    return np.concatenate([outwards[way * outwards < way * inwards[-3]], inwards])


def measure_discrete(log_density: LogDensity, least: int, greatest: int) -> Measure | None:
    """Over the whole numbers around the range of some samples. None if those are too many."""
    reach = 8 * (greatest - least) + 64
    if greatest - least + 2 * reach > MAX_TERMS:
        return None
    nodes = np.arange(least - reach, greatest + reach + 1, dtype=float)
    logs, distance = log_density(nodes), (nodes - least) / (nodes[-1] - least)
    shell = (
        (distance > 1 / 4).astype(int) + (distance > 1 / 2) - (nodes < least - reach / 4) - (nodes < least - reach / 2)
    )
    return Measure(nodes, logs, np.exp(logs), np.zeros(nodes.size), shell)
