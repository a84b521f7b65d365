"""How NumPyro, Distrax, TensorFlow Probability and FlowJAX spell the same things. None of them is imported."""

import inspect
from typing import Any

import jax
import jax.numpy as jnp

from ..._arrays.pytrees import Array
from ..._core.observation import Unjudged

_NAMES = {"quantile": ("icdf", "quantile", "ppf"), "stddev": ("stddev",)}
_FORWARD = "transform_and_log_det", "forward_and_log_det", "forward_log_det_jacobian", "log_abs_det_jacobian"


class Lacks(Unjudged):
    """The object does not have this part."""


def is_distribution(cls: object) -> bool:
    return all(callable(getattr(cls, name, None)) for name in ("sample", "log_prob"))


def is_bijection(cls: object) -> bool:
    return any(callable(getattr(cls, name, None)) for name in _FORWARD)


def sample(distribution: Any, key: Array, shape: tuple[int, ...] = ()) -> jax.Array:
    try:
        if "seed" in inspect.signature(distribution.sample).parameters:
            drawn = distribution.sample(sample_shape=shape, seed=key)
        else:
            drawn = distribution.sample(key, shape)
    except NotImplementedError:
        raise Lacks("it has no `sample`") from None
    if isinstance(drawn, tuple | list | dict):
        raise Lacks("its samples are trees, and not one array")
    return jnp.asarray(drawn)


def read_part(distribution: Any, part: str, *points: Array) -> jax.Array:
    """A part that takes no point may be a property."""
    try:
        names = [
            name for name in _NAMES.get(part, (part,)) if inspect.getattr_static(distribution, name, None) is not None
        ]
        if names and (found := getattr(distribution, names[0])) is not None:
            return jnp.asarray(found(*points) if callable(found) else found)
    except NotImplementedError:
        pass
    raise Lacks(f"it has no `{part}`")


def read_support(distribution: Any) -> Any:
    """A function that says which points are possible, if the distribution declares one."""
    try:
        return (
            support
            if callable(support := getattr(distribution, "support", None)) and not inspect.ismethod(support)
            else None
        )
    except NotImplementedError:
        return None


def read_shape(distribution: Any, name: str) -> tuple[int, ...] | None:
    """The declared `batch_shape` or `event_shape`."""
    shape = getattr(distribution, name, None)
    return None if shape is None or callable(shape) else tuple(map(int, shape))


def transform(bijection: Any, x: Array) -> tuple[jax.Array, jax.Array]:
    """The image of x, and the logarithm of the absolute determinant of the Jacobian."""
    for name in _FORWARD[:2]:
        if hasattr(bijection, name):
            return getattr(bijection, name)(x)
    if hasattr(bijection, "forward_log_det_jacobian"):
        return bijection.forward(x), _sum_log_det(bijection.forward_log_det_jacobian, x)
    y = bijection(x)
    return y, bijection.log_abs_det_jacobian(x, y)


def invert(bijection: Any, y: Array) -> tuple[jax.Array, jax.Array | None]:
    """The same of the inverse. Not every library gives its determinant apart."""
    try:
        if hasattr(bijection, "inverse_and_log_det"):
            return bijection.inverse_and_log_det(y)
        if hasattr(bijection, "inverse_log_det_jacobian"):
            return bijection.inverse(y), _sum_log_det(bijection.inverse_log_det_jacobian, y)
        if inverse := getattr(bijection, "inv", None) or getattr(bijection, "inverse", None):
            return inverse(y), None
    except NotImplementedError:
        pass
    raise Lacks("it has no inverse")


def _sum_log_det(log_det: Any, x: Array) -> jax.Array:
    """TensorFlow Probability leaves a constant one unbroadcast, unless it is told the rank of an event."""
    takes_rank = "event_ndims" in inspect.signature(log_det).parameters
    return log_det(x, event_ndims=x.ndim) if takes_rank else log_det(x)
