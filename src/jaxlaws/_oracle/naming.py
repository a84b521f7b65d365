"""Names for the entries of a derivative, as a person would compute it again with `jax.grad` or `jax.jvp`."""

from collections.abc import Sequence

import jax
import numpy as np

from .._arrays import formatting
from .._arrays.pytrees import paths_of
from .._core.example import Example
from .._errors import shorten
from .derivatives import float_leaves, shaped
from .point import Point


def input_name(point: Point, place: int) -> str:
    return _entry(_input_names(point), point.native.inputs, place)


def result_name(point: Point, place: int) -> str:
    """The place after the last stands for the weighted sum."""
    if place < point.weights.size:
        return _entry(_result_names(point), point.native.outputs, place)
    if np.count_nonzero(point.weights) == 1 and point.weights.max() == 1:
        return result_name(point, int(point.weights.argmax()))
    if (point.weights == 1).all():
        return f"the sum of the {point.example.context.result_name}"
    return f"the sum of the {point.example.context.result_name} times {formatting.values(point.weights)}"


def along(point: Point, direction: np.ndarray) -> str:
    parts = zip(_input_names(point), shaped(direction, point.wide.inputs), strict=True)
    return "along " + shorten(", ".join(f"{name}={formatting.values(part)}" for name, part in parts if part.any()), 300)


def derivative_name(point: Point, mode: str, place: int) -> str:
    if mode == "forward":
        return f"the derivative of {result_name(point, place)} {along(point, point.direction)}"
    return f"the gradient of {result_name(point, point.weights.size)} by {input_name(point, place)}"


def array_names(example: Example) -> list[str]:
    names = zip(example.call.names(example.context.subject.f), example.call.roles, strict=True)
    return [name for name, role in names if role != "static"]


def _input_names(point: Point) -> list[str]:
    names = array_names(point.example)
    return [names[i] for i in point.native.free]


def _result_names(point: Point) -> list[str]:
    result = point.example.result
    leaves = zip(paths_of(result), jax.tree.leaves(result), strict=True)
    return [f"{point.example.context.result_name}{path}" for path, leaf in leaves if float_leaves(leaf)]


def _entry(names: Sequence[str], arrays: Sequence[np.ndarray], place: int) -> str:
    """Which entry a place in a flat vector is."""
    for name, array in zip(names, arrays, strict=True):
        width = 1 + (array.dtype.kind == "c")
        if place < array.size * width:
            index = [int(i) for i in np.unravel_index(place // width, array.shape)]
            part = ("the real part of ", "the imaginary part of ")[place % 2] if width == 2 else ""
            return f"{part}{name}{index or ''}"
        place -= array.size * width
    raise IndexError(place)
