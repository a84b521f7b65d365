"""One way to say what JAX releases say differently, and to read what JAX keeps in equations, frames and messages."""

import contextlib
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.sharding import Mesh

from .._arrays.pytrees import Function, Tree
from . import private_names

T = TypeVar("T")
HAS_EXPLICIT_AXES = hasattr(jax.sharding, "AxisType")
COMPILE_EVENT = "/jax/core/compile/backend_compile_duration"
_NO_DERIVATIVE = re.compile(
    "can't apply forward-mode autodiff|Reverse-mode differentiation does not work|cannot be differentiated"
    "|Linearization failed to produce known values|not support (JVP|transpose)"
    r"|(gradient|derivative|differentiation|JVP)\b[^.]* (not|only) (yet )?(supported|implemented|defined)",
    re.IGNORECASE,
)


@contextlib.contextmanager
def with_value(variable: ContextVar[Any], value: T) -> Iterator[T]:
    """Set the variable inside the block. From Python 3.14 on, `variable.set` does this itself."""
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


def enable_x64(is_on: bool = True) -> contextlib.AbstractContextManager[object]:
    home: Any = jax if hasattr(jax, "enable_x64") else jax.experimental
    return home.enable_x64(is_on)


def mesh(shape: tuple[int, ...], *, explicit: bool) -> Mesh:
    """A mesh over the first devices, with axes named i and j."""
    devices = np.array(jax.devices()[: np.prod(shape)]).reshape(shape)
    names = ("i", "j")[: len(shape)]
    options: Any = {"axis_types": (jax.sharding.AxisType.Explicit,) * len(shape)} if explicit else {}
    return Mesh(devices, names, **options)


def use_mesh(explicit_mesh: Mesh) -> contextlib.AbstractContextManager[object]:
    return (getattr(jax, "set_mesh", None) or jax.sharding.use_mesh)(explicit_mesh)  # type: ignore[attr-defined]


def call_being_compiled() -> tuple[Function, dict[int | str, Tree], set[int | str]] | None:
    """From inside a compile listener: the jitted function, its arguments, and which of them are static."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name == private_names.JIT_FRAME and set(private_names.JIT_LOCALS) <= set(frame.f_locals):
            info, function, args, kwargs = (frame.f_locals[name] for name in private_names.JIT_LOCALS)
            return function, dict(enumerate(args)) | kwargs, {*info.static_argnums, *info.static_argnames}
    return None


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


def bind(equation: Tree, operands: Sequence[Tree], **changes: object) -> list[Tree]:
    """What the equation's primitive gives for these operands, with these changes to its parameters."""
    found = equation.primitive.get_bind_params({**equation.params, **changes})
    functions, parameters = found if isinstance(found, tuple) else ((), found)
    with equation.ctx.manager:
        made = equation.primitive.bind(*functions, *operands, **parameters)
    return list(made) if equation.primitive.multiple_results else [made]


def hijax_primitive(equation: Tree) -> object | None:
    """The instance of `HiPrim` that the equation calls, if it calls one."""
    is_hijax = equation.primitive.name == private_names.HIJAX_CALL
    return equation.params.get(private_names.HIJAX_PARAMETER) if is_hijax else None


def trace_expansion(equation: Tree) -> Tree:
    """The program of a hijax equation's `expand` method."""
    with equation.ctx.manager:
        expand = partial(equation.primitive.to_lojax, **equation.params)
        return jax.make_jaxpr(expand)(*(each.aval for each in equation.invars))


def is_jaxs_own(primitive: Tree) -> bool:
    """Whether it is one of `lax`, and so has no rule that a user wrote."""
    return primitive in _of_lax()


@cache
def _of_lax() -> frozenset[Primitive]:
    homes = [sys.modules[name] for name in list(sys.modules) if name.startswith(private_names.LAX_MODULES)]
    return frozenset(each for home in homes for each in vars(home).values() if isinstance(each, Primitive))


def weaken(array: jax.Array) -> jax.Array:
    """The same values, weakly typed."""
    return private_names.get("_convert_element_type")(array, array.dtype, weak_type=True)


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
    has_started = private_names.get("backends_are_initialized")
    if not (has_started and has_started()):
        return {}
    return {"backend": jax.default_backend(), "device_kind": jax.devices()[0].device_kind}
