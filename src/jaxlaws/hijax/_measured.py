"""The hijax half of the units type: a value, its type, and two linear primitives, `attach` and `strip`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import jax
import jax.numpy as jnp

from ._names import HiPrim, HiType, MappingSpec, ShapedArray, instantiate_zeros, register_hitype

Units = tuple[tuple[str, Fraction], ...]


def normalise(units: str | Mapping[str, Any] | Units) -> Units:
    powers = {units: 1} if isinstance(units, str) else dict(units)
    return tuple(sorted((name, Fraction(n).limit_denominator(1000)) for name, n in powers.items() if name and n))


def to_power(units: Units, exponent: Any) -> Units:
    return normalise({name: power * exponent for name, power in units})


def format_units(units: Units) -> str:
    return " ".join(name if power == 1 else f"{name}^{power}" for name, power in units) or "dimensionless"


@dataclass(frozen=True, eq=False)
class Measured:
    """Deliberately no pytree: JAX must see it whole to give it a type."""

    array: Any
    units: Units


@dataclass(frozen=True)
class Along(MappingSpec):
    """Stands for an axis of a Quantity in the `in_axes` and `out_axes` of an outer vmap.

    Args:
        axis: The axis that is mapped.

    Example:
        >>> jax.vmap(quax.quaxify(jnp.sum), Along(1), Along(0), axis_size=2)(Quantity([[1.0, 2.0]], "m"))
        Quantity([1. 2.], m)
    """

    axis: int = 0


@dataclass(frozen=True, repr=False)
class MeasuredType(HiType):
    shape: tuple[int, ...]
    dtype: Any
    units: Units

    @property
    def plain(self) -> Any:
        return ShapedArray(self.shape, self.dtype)

    @property
    def mat(self) -> Any:
        """Undocumented, and read by the gradients of `cond` and `scan`."""
        return self.plain.mat

    def str_short(self, *_: Any, **__: Any) -> str:
        return f"{self.plain.str_short()} in {format_units(self.units)}"

    __repr__ = __str__ = str_short

    def lo_ty(self) -> list[Any]:
        return [self.plain]

    def lower_val(self, value: Measured) -> list[Any]:
        return [value.array]

    def raise_val(self, array: Any) -> Measured:
        return Measured(array, self.units)

    def to_tangent_aval(self) -> "MeasuredType":
        return self

    def to_ct_aval(self) -> "MeasuredType":
        """A cotangent times a tangent is a pure number."""
        return replace(self, units=to_power(self.units, -1))

    def vspace_zero(self) -> Any:
        return attach(jnp.zeros(self.shape, self.dtype), self.units)

    def vspace_add(self, x: Any, y: Any) -> Any:
        return attach(strip(x) + strip(y), self.units)

    def dec_rank(self, size: int | None, spec: Along) -> "MeasuredType":
        return replace(self, shape=self.shape[: spec.axis] + self.shape[spec.axis + 1 :])

    def inc_rank(self, size: int, spec: Along) -> "MeasuredType":
        return replace(self, shape=(*self.shape[: spec.axis], size, *self.shape[spec.axis :]))

    def leading_axis_spec(self) -> Along:
        return Along(0)


register_hitype(Measured, lambda value: MeasuredType(value.array.shape, value.array.dtype, value.units))


class _Linear(HiPrim):
    """A linear map is its own derivative. `back` is its transpose."""

    def __init__(self, given: Any, made: Any) -> None:
        self.in_avals, self.out_aval, self.params = (given,), made, {"given": given, "made": made}
        super().__init__()

    def jvp(self, primals: Any, tangents: Any) -> tuple[Any, Any]:
        return self(*primals), self(instantiate_zeros(*tangents))

    def lin(self, nonzeros: Any, x: Any) -> tuple[Any, None]:
        return self(x), None

    def linearized(self, residuals: None, tangent: Any) -> Any:
        return self(instantiate_zeros(tangent))

    vjp_fwd = lin

    def vjp_bwd_retval(self, residuals: None, cotangent: Any) -> tuple[Any]:
        return (self.back(instantiate_zeros(cotangent)),)

    def transpose(self, cotangent: Any, accumulator: Any) -> None:
        accumulator.accum(self.back(instantiate_zeros(cotangent)))


class _Attach(_Linear):
    def expand(self, array: Any) -> Measured:
        return Measured(jnp.asarray(array), self.made.units)

    def back(self, cotangent: Any) -> Any:
        return strip(cotangent)

    def batch(self, axis_data: Any, args: Any, axes: Any) -> tuple[Any, Along | None]:
        (array,), (axis,) = args, axes
        if axis is None:
            return self(array), None
        return attach(jnp.moveaxis(array, axis, 0), self.made.units), Along(0)


class _Strip(_Linear):
    def expand(self, value: Measured) -> Any:
        return value.array

    def back(self, cotangent: Any) -> Any:
        return attach(cotangent, to_power(self.given.units, -1))

    def batch(self, axis_data: Any, args: Any, specs: Any) -> tuple[Any, int | None]:
        (value,), (spec,) = args, specs
        return strip(value), None if spec is None else spec.axis


def attach(array: Any, units: Any) -> Any:
    """The hijax value of these numbers in these units.

    Args:
        array: The numbers. Integers become floats.
        units: A name, or a dict of exponents by name.

    Example:
        >>> jax.typeof(attach([1.0, 2.0], {"m": 1, "s": -1}))
        float32[2] in m s^-1
    """
    array = jnp.asarray(array)
    array = array.astype(array.dtype if jnp.issubdtype(array.dtype, jnp.inexact) else jnp.result_type(float))
    return _Attach(jax.typeof(array), MeasuredType(array.shape, array.dtype, normalise(units)))(array)


def strip(x: Any) -> Any:
    """The numbers of a hijax value, without its units.

    Args:
        x: What `attach` made, or a plain array, which is returned as it is.

    Example:
        >>> strip(attach([1.0, 2.0], "m")).tolist()
        [1.0, 2.0]
    """
    kind = jax.typeof(x)
    return _Strip(kind, kind.plain)(x) if isinstance(kind, MeasuredType) else x


def units_of(x: Any) -> Units:
    return getattr(jax.typeof(x), "units", ())
