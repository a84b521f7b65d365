"""Every difference between JAX releases, and every use of a private JAX name."""

import contextlib
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import jax
import numpy as np
from jax.extend import core
from jax.sharding import Mesh

HAS_EXPLICIT_AXES = hasattr(jax.sharding, "AxisType")
COMPILE_EVENT = "/jax/core/compile/backend_compile_duration"
_NO_DERIVATIVE = (
    "can't apply forward-mode autodiff",
    "Reverse-mode differentiation does not work",
    "Linearization failed to produce known values",
    "cannot be differentiated",
    "not support JVP",
    "not support transpose",
)


def enable_x64() -> contextlib.AbstractContextManager[Any]:
    home: Any = jax if hasattr(jax, "enable_x64") else jax.experimental
    return home.enable_x64(True)


def mesh(shape: tuple[int, ...], *, explicit: bool) -> Mesh:
    """A mesh over the first devices, with axes named i and j."""
    devices = np.array(jax.devices()[: np.prod(shape)]).reshape(shape)
    names = ("i", "j")[: len(shape)]
    if not explicit:
        return Mesh(devices, names)
    return Mesh(devices, names, axis_types=(jax.sharding.AxisType.Explicit,) * len(shape))


def use_mesh(explicit_mesh: Mesh) -> contextlib.AbstractContextManager[Any]:
    return (getattr(jax, "set_mesh", None) or jax.sharding.use_mesh)(explicit_mesh)  # type: ignore[attr-defined]


def equations(jaxpr: Any) -> Iterator[Any]:
    """The equations of a jaxpr, open or closed, and of all that are nested in it."""
    for equation in jaxpr.eqns:
        yield equation
        for parameter in equation.params.values():
            for nested in parameter if isinstance(parameter, tuple) else [parameter]:
                if isinstance(nested, core.Jaxpr | core.ClosedJaxpr):
                    yield from equations(nested)


def call_being_compiled() -> tuple[Any, dict[int | str, Any], set[int | str]] | None:
    """From inside a compile listener: the jitted function, its arguments, and which of them are static."""
    frame: FrameType | None = sys._getframe()
    while frame and not (frame.f_code.co_name == "cache_miss" and "jit_info" in frame.f_locals):
        frame = frame.f_back
    if frame is None:
        return None
    found = frame.f_locals
    static = {*found["jit_info"].static_argnums, *found["jit_info"].static_argnames}
    return found["fun"], dict(enumerate(found["args"])) | found["kwargs"], static


def is_missing_rule(error: Exception) -> bool:
    """Whether JAX says that it does not offer this derivative. Several of its refusals have no type of their own."""
    return isinstance(error, NotImplementedError) or any(words in str(error) for words in _NO_DERIVATIVE)
