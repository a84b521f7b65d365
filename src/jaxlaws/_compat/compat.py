"""The differences between JAX releases, and the private JAX names that the engine needs. `reuse` has optional ones."""

import contextlib
import re
import sys
from collections.abc import Sequence
from functools import cache
from types import FrameType
from typing import Any

import jax
import numpy as np
from jax._src import xla_bridge
from jax._src.lax.lax import _convert_element_type
from jax.extend.core import Primitive
from jax.sharding import Mesh

from .._arrays.pytrees import Function, Tree

HAS_EXPLICIT_AXES = hasattr(jax.sharding, "AxisType")
COMPILE_EVENT = "/jax/core/compile/backend_compile_duration"
_NO_DERIVATIVE = re.compile(
    "can't apply forward-mode autodiff|Reverse-mode differentiation does not work|cannot be differentiated"
    "|Linearization failed to produce known values|not support (JVP|transpose)"
    r"|(gradient|derivative|differentiation|JVP)\b[^.]* (not|only) (yet )?(supported|implemented|defined)",
    re.IGNORECASE,
)


def enable_x64() -> contextlib.AbstractContextManager[object]:
    home: Any = jax if hasattr(jax, "enable_x64") else jax.experimental
    return home.enable_x64(True)


def mesh(shape: tuple[int, ...], *, explicit: bool) -> Mesh:
    """A mesh over the first devices, with axes named i and j."""
    devices = np.array(jax.devices()[: np.prod(shape)]).reshape(shape)
    names = ("i", "j")[: len(shape)]
    if not explicit:
        return Mesh(devices, names)
    return Mesh(devices, names, axis_types=(jax.sharding.AxisType.Explicit,) * len(shape))


def use_mesh(explicit_mesh: Mesh) -> contextlib.AbstractContextManager[object]:
    return (getattr(jax, "set_mesh", None) or jax.sharding.use_mesh)(explicit_mesh)  # type: ignore[attr-defined]


def call_being_compiled() -> tuple[Function, dict[int | str, Tree], set[int | str]] | None:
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
    return isinstance(error, NotImplementedError) or bool(_NO_DERIVATIVE.search(str(error)))


def refuses_promotion(error: Exception, one: np.dtype, other: np.dtype) -> bool:
    """Whether this is strict mode's objection to these two dtypes, which it names only in words."""
    return f"'{one}'" in str(error) and f"'{other}'" in str(error)


def is_leak(error: Exception) -> bool:
    """JAX reports a leaked tracer as a bare Exception."""
    return "Leaked" in str(error)


def leak_holder(error: Exception) -> str | None:
    """The name nearest to a leaked tracer. JAX follows one referrer, of any, so its chain strays from there on."""
    for link in re.findall(r"> is referred to by (.+)", str(error)):
        if name := re.search(r"(?:\.|\['|closed-over variable )(\w+)(?:'])?$", link):
            return name[1]
        if re.match(r"<function |.* (in vars|at keys) ", link):
            break
    return None


def bind_parameters(primitive: Tree, parameters: dict[str, object]) -> tuple[Sequence[object], dict[str, object]]:
    """The leading operands and the parameters with which an equation is bound again."""
    found = primitive.get_bind_params(parameters)
    return found if isinstance(found, tuple) else ((), found)


def is_jaxs_own(primitive: Tree) -> bool:
    """Whether it is one of `lax`, and so has no rule that a user wrote."""
    return primitive in _of_lax()


@cache
def _of_lax() -> frozenset[Primitive]:
    homes = [sys.modules[name] for name in list(sys.modules) if name.startswith(("jax._src.lax.", "jax._src.ad_util"))]
    return frozenset(each for home in homes for each in vars(home).values() if isinstance(each, Primitive))


def weaken(array: jax.Array) -> jax.Array:
    """The same values, weakly typed."""
    return _convert_element_type(array, array.dtype, weak_type=True)


def frames_of(equation: Tree) -> list[tuple[str, int, str]]:
    """File, line and function of each frame in which an equation was made, innermost first."""
    frames = equation.source_info.traceback.frames if equation.source_info.traceback else ()
    return [(each.file_name, each.line_num, each.function_name.rpartition(".")[2]) for each in frames]


def traced_name(program: Tree) -> str:
    """The name of the function that was traced to make a jaxpr. Older releases do not keep it."""
    return getattr(program.debug_info, "func_name", None) or "a function"


def is_made_from(equation: Tree, primal: Tree) -> bool:
    """When JAX differentiates a jitted function, each new equation gets the very traceback of the one it comes from."""
    return primal.source_info.traceback is not None and equation.source_info.traceback is primal.source_info.traceback


def transforms_around(equation: Tree) -> list[str]:
    """Such as "vmap" and "jvp", for an equation that was traced under them."""
    return [each.name for each in equation.source_info.name_stack.stack if type(each).__name__ == "Transform"]


def accelerator() -> jax.Device | None:
    """The default device, unless it is a CPU."""
    return None if jax.default_backend() == "cpu" else jax.devices()[0]


def backend() -> dict[str, str]:
    """For a report. Empty until the backend has started, which asking would bring about."""
    if not xla_bridge.backends_are_initialized():
        return {}
    return {"backend": jax.default_backend(), "device_kind": jax.devices()[0].device_kind}
