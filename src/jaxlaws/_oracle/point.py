"""One example as the `grad` law sees it: its derivatives and its neighbourhood."""

import contextlib
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from .._arrays.pytrees import box, is_inexact, widen
from .._core.example import Example
from .._core.observation import Cause, Clue
from .._core.traits import FLOAT64, narrowest
from .._numerics import thresholds
from .._numerics.differences import Differences
from .._numerics.entries import Precision, all_alike, distance, largest
from .._numerics.structures import mirror, tangent
from .compare import align
from .derivatives import Autodiff, Derivatives, Modes, flat, shaped
from .nudging import neighbours, nudges

MAX_PLAIN = 16


@dataclass(frozen=True)
class Point:
    """One example, with a direction to move it in and weights to sum its result with.

    Forward mode gives the Jacobian times the direction, and reverse mode the weights times the Jacobian. A wrong
    Jacobian almost surely changes its product with a random vector, so one of each tests all entries (as in
    Freivalds's algorithm). `native` differentiates in the inputs' own dtypes, and `wide` in float64.
    """

    example: Example
    native: Autodiff
    wide: Autodiff
    plain_weights: np.ndarray | None = None
    is_gradient: bool = False  # the function is another's gradient
    slack: float = 0  # relative, for a solver that cannot be run until it has converged

    @cached_property
    def x(self) -> np.ndarray:
        return flat(self.native.inputs)

    @cached_property
    def structures(self) -> list[str]:
        """A symmetric matrix stays so even undeclared, since a function of those may read one triangle."""

        def seen(x: np.ndarray) -> str:
            is_square = x.ndim > 1 and x.shape[-1] == x.shape[-2]
            return "symmetric" if is_square and np.allclose(widen(x), mirror(widen(x)), atol=0) else ""

        declared = self.example.call.structures
        return [declared.get(i) or seen(x) for i, x in zip(self.native.free, self.native.inputs, strict=True)]

    def random(self) -> np.random.Generator:
        return np.random.default_rng(zlib.crc32(self.x.tobytes()))

    def _eighths(self, mask: np.ndarray) -> np.ndarray:
        """Exact in every dtype, and zero outside the mask."""
        random = self.random()
        sizes = random.integers(4, 9, (2, mask.size))[int(mask is not self.movable)]
        return np.asarray(mask * sizes * random.choice([-1, 1], mask.size) / 8)

    @cached_property
    def movable(self) -> np.ndarray:
        return np.isfinite(self.x)

    @cached_property
    def direction(self) -> np.ndarray:
        direction = self._eighths(self.movable)
        return keep_structure(self, direction) if self.example.call.structures else direction

    @cached_property
    def weights(self) -> np.ndarray:
        finite = np.isfinite(flat(self.native.outputs))
        return self._eighths(finite) if self.plain_weights is None else self.plain_weights * finite

    def plainer(self) -> Iterator["Point"]:
        """The same with weights that a person can check by hand: all ones, and then one entry at a time."""
        places = np.arange(self.weights.size)
        for weights in [places >= 0, *(places == i for i in places[:MAX_PLAIN] if places.size > 1)]:
            yield replace(self, plain_weights=weights.astype(float))

    def clue(self, method: Callable[..., Cause | None], mode: str, place: int) -> Clue:
        return self.native.clue(method, mode, self.direction, self.weights, place)

    def derivatives(self, by: Autodiff, x: np.ndarray | None = None) -> Derivatives:
        return by.at(self.x if x is None else x, self.direction, self.weights)

    @cached_property
    def rough(self) -> Derivatives:
        return self.derivatives(self.native)

    @cached_property
    def exact(self) -> Derivatives:
        return self.derivatives(self.wide)

    def _differences(self, function: Callable[[np.ndarray], np.ndarray], eps: float) -> Differences:
        """Of the result's entries and, last, of their weighted sum, which is what reverse mode differentiates."""

        weights, is_weighed = self.weights, self.weights != 0  # a closure over self would keep its arrays alive

        def extended(x: np.ndarray) -> np.ndarray:
            y = function(x)
            return np.concatenate([y, np.add.reduce(y * weights, keepdims=True, where=is_weighed)])

        return Differences(extended, self.x, eps)

    @cached_property
    def own(self) -> Differences:
        return self._differences(self.wide.value, self.wide.modes.eps)

    @cached_property
    def fine(self) -> Differences:
        return replace(self.own, is_fine=True)

    @cached_property
    def tiny(self) -> float:
        """Below this a derivative may be flushed to zero on its way."""
        gain = min(max(largest(self.x), 1), thresholds.MAX_GAIN)
        precision = narrowest(array.dtype for array in self.native.inputs)
        multiple = precision.multiple if precision.tiny > FLOAT64.eps else thresholds.GRADIENT_ROUNDINGS * gain
        return precision.tiny * multiple

    @property
    def multiple(self) -> int:
        """How many times its movement under one rounding of the inputs a native derivative may be off."""
        return Precision(self.native.modes.eps, 0).multiple

    @cached_property
    def authority(self) -> Differences:
        """The reference's differences where it computes what the function does, or else the function's own."""
        example, wide = self.example, replace(self.wide, is_wide=True)

        def answer(x: np.ndarray) -> np.ndarray:
            arrays = wide.arrays_at(x)
            pairs = [pair for pair in align(example.result, box(example.ask(arrays))) if is_inexact(pair.got)]
            return flat([pair.expected.astype(widen(pair.got).dtype) for pair in pairs])

        if example.context.reference and not example.context.observe:
            with contextlib.suppress(Exception):
                theirs = self._differences(answer, FLOAT64.eps)
                if all_alike(theirs.centre, self.own.centre, thresholds.SAME_FUNCTION, thresholds.SAME_FUNCTION_FLOOR):
                    return theirs
        return self.own

    def allowance(self, expected: np.ndarray, modes: Modes, mode: str = "forward") -> np.ndarray:
        """Rounding, relative to the largest derivative and to the slope that the result's size suggests."""
        reach = np.abs(np.nan_to_num(self.x)) if mode == "reverse" else largest(self.x)
        usual = largest(self.exact.value) / np.maximum(reach, 1)
        is_16_bit = modes.eps > thresholds.EPS_OF_16_BITS
        multiple = thresholds.GRADIENT_ROUNDINGS_IN_16_BITS if is_16_bit else thresholds.GRADIENT_ROUNDINGS
        tolerance, size = self.example.context.fixed_tolerance, np.abs(expected) + largest(expected)
        constants = thresholds.CONSTANT_ROUNDINGS * modes.constant_eps * size
        relative = (multiple * modes.eps + tolerance) * (size + usual)
        return np.asarray(relative + self.slack * (size + thresholds.SOLVER_ERROR) + constants + tolerance)

    def movement(self, by: Autodiff, mode: str, centre: np.ndarray, roundings: int = 1) -> np.ndarray:
        """How far this derivative moves when the inputs move by so many roundings of their own dtype."""
        moved = map(flat, nudges(list(map(widen, self.native.inputs)), roundings * self.native.modes.eps))
        there = (self.derivatives(by, x).slopes[mode] for x in moved)
        return reduce(np.maximum, (np.where(np.isfinite(each), distance(each, centre), np.inf) for each in there))

    def movement_across_kinks(self, by: Autodiff, mode: str, centre: np.ndarray) -> np.ndarray:
        """The movement within `multiple` roundings. Each nudge is mirrored, so one of the two crosses a kink nearby."""
        there, back = (self.movement(by, mode, centre, way * self.multiple) for way in (1, -1))
        return np.asarray(np.maximum(there, back))

    @cached_property
    def own_error(self) -> np.ndarray:
        """How far the native gradient is from the float64 one, here and nearby."""
        if self.example.program.traits.is_random:  # float64 draws other numbers
            return np.zeros(self.x.size)
        near = map(flat, neighbours(self.native.inputs, self.native.modes.eps))
        pairs = np.array([[self.derivatives(by, x).slopes["reverse"] for by in (self.native, self.wide)] for x in near])
        return np.asarray(distance(pairs[:, 0], pairs[:, 1]).max(axis=0))


def keep_structure(point: Point, direction: np.ndarray) -> np.ndarray:
    if not any(point.structures):
        return direction
    inputs = list(map(widen, point.native.inputs))
    return flat(list(map(tangent, point.structures, inputs, shaped(direction, inputs))))
