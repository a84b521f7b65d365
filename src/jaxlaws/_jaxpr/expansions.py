"""The program that a hijax primitive stands for.

Such a primitive keeps no jaxpr that a walker could find. It has a Python method, `expand`, which JAX calls when it
compiles. Tracing that method gives the program, for JAX's own primitives and for a user's alike.
"""

import contextlib
import weakref

import jax
from jax.extend.core import ClosedJaxpr, JaxprEqn

from .._compat import compat
from .._errors import attempt

_WIDE = "float64", "complex128", "int64", "uint64"  # a program with these was traced in 64-bit mode
# By the identity of the primitive, whose parameters may not be hashable, and by whether 64-bit mode is on.
_TRACED: dict[tuple[int, bool], ClosedJaxpr | None] = {}


def expansion_of(equation: JaxprEqn) -> ClosedJaxpr | None:
    """None if `expand` cannot be traced, as when it takes a hijax value apart."""
    if (primitive := compat.hijax_primitive(equation)) is None:
        return None
    key = id(primitive), bool(jax.config.read("jax_enable_x64"))
    if key not in _TRACED:
        _TRACED[key] = _trace(equation)
        weakref.finalize(primitive, _TRACED.pop, key)
    return _TRACED[key]


def _trace(equation: JaxprEqn) -> ClosedJaxpr | None:
    is_wide = any(str(getattr(each.aval, "dtype", "")) in _WIDE for each in equation.invars)
    with compat.enable_x64() if is_wide else contextlib.nullcontext():
        program = attempt(compat.trace_expansion, equation)
    return None if isinstance(program, Exception) else program
