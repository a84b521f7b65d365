"""Finds the values behind the tracers that a function gets under `jit`, `vmap` or `grad`.

A transformation is a stretch of JAX's own frames on the stack. The first of them was given the arguments, and the first
frame after them gets a tracer for each, in the same order. So the two lists can be paired by shape and dtype.
A tracer that the code has computed from others stays unknown.
"""

import inspect
import itertools
from collections.abc import Iterator
from types import FrameType
from typing import Any

import jax
import numpy as np

from ..._arrays.pytrees import is_key
from .targets import read_arguments

Values = dict[int, np.ndarray]  # by the id of a tracer


def find_values(frame: FrameType) -> Values:
    """For the tracers that were passed to this frame, or to those that called it."""
    stack = list(_list_callers(frame))[::-1]
    stretches = [list(frames) for _, frames in itertools.groupby(stack, _is_jaxs)]
    values: Values = {}
    for outer, inner in itertools.pairwise(stretches):
        if _is_jaxs(outer[0]):
            values |= _pair(outer[0], inner[0], values)
    return values


def _list_callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _is_jaxs(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in ("jax", "contextlib")


def _pair(outer: FrameType, inner: FrameType, known: Values) -> Values:
    if not outer.f_code.co_flags & inspect.CO_VARARGS:  # it is no transformed function, but a loop or a branch
        return {}
    args, kwargs = read_arguments(outer)
    inner_args, inner_kwargs = read_arguments(inner)
    named = dict(zip(inner.f_code.co_varnames[: inner.f_code.co_argcount], inner_args, strict=False)) | inner_kwargs
    by_name = {name: named[name] for name in kwargs if name in named}
    by_position = [x for x in inner_args if not any(x is each for each in by_name.values())]
    given = iter(jax.tree.leaves((args, kwargs)))
    found = {}
    for tracer in jax.tree.leaves((by_position, by_name)):
        if isinstance(tracer, jax.core.Tracer) and id(tracer) not in known:
            source = next((each for each in given if _may_stand_for(tracer, each)), None)
            value = known.get(id(source)) if isinstance(source, jax.core.Tracer) else source
            if value is not None and not is_key(tracer):
                found[id(tracer)] = _take_member(np.array(value, tracer.dtype), tracer.shape)
    return found


def _may_stand_for(tracer: Any, given: Any) -> bool:
    """Under `vmap` a tracer lacks one axis."""
    if not isinstance(given, np.ndarray | np.generic | jax.Array | int | float | complex):
        return False
    dtype = jax.dtypes.canonicalize_dtype(getattr(given, "dtype", type(given)), allow_extended_dtype=True)
    shape = getattr(given, "shape", ())
    return dtype == tracer.dtype and (shape == tracer.shape or _find_batch_axis(shape, tracer.shape) is not None)


def _find_batch_axis(whole: tuple[int, ...], member: tuple[int, ...]) -> int | None:
    return next((i for i, side in enumerate(whole) if side and whole[:i] + whole[i + 1 :] == member), None)


def _take_member(value: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return value if value.shape == shape else np.asarray(value.take(0, _find_batch_axis(value.shape, shape)))
