"""A worked type on the bridge: arrays with units. A plain array is dimensionless."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import jax
from jax import lax
from jax.extend.core import Primitive, primitives

from . import HiValue, register_rules
from ._measured import Along, Units, attach, format_units, normalise, strip, to_power, units_of
from ._value import is_hi

__all__ = ["Along", "Quantity", "UnitError", "attach", "strip"]


class UnitError(ValueError):
    """The operation has no meaning for these units.

    Example:
        >>> try:
        ...     quax.quaxify(jnp.add)(Quantity(1.0, "m"), Quantity(1.0, "s"))
        ... except UnitError as error:
        ...     print(error)
        cannot add m and s
    """


class Quantity(HiValue):
    """An array with units. Compute with it inside `quax.quaxify`, and read `value` and `units` afterwards.

    Args:
        array: The numbers.
        units: A name, or a dict of exponents by name, such as `{"m": 1, "s": -1}`. The default is none.

    Example:
        >>> quax.quaxify(jnp.divide)(Quantity([3.0, 4.0], "m"), Quantity(2.0, "s"))
        Quantity([1.5 2. ], m s^-1)
    """

    def __init__(self, array: Any, units: Any = "") -> None:
        array = array.leaf if isinstance(array, Quantity) else array
        if is_hi(array) and units and normalise(units) != units_of(array):
            wanted, own = format_units(normalise(units)), format_units(units_of(array))
            raise UnitError(f"cannot give {wanted} to a value in {own}")
        self.leaf = array if is_hi(array) else attach(array, units)

    @property
    def value(self) -> jax.Array:
        return strip(self.leaf)

    @property
    def units(self) -> dict[str, Fraction]:
        return dict(units_of(self.leaf))

    def __repr__(self) -> str:
        return f"Quantity({self.value}, {format_units(units_of(self.leaf))})"


# What becomes of the operands' units, given the primitive and its parameters. None makes a plain result.
Outcome = Callable[[Primitive, list[Any], dict[str, Any]], Units | None]


def _same(primitive: Primitive, operands: list[Any], params: dict[str, Any]) -> Units:
    first, *others = dict.fromkeys(map(units_of, operands))
    if others:
        raise UnitError(f"cannot {primitive} {format_units(first)} and {format_units(others[0])}")
    return first


def _plain(primitive: Primitive, operands: list[Any], params: dict[str, Any]) -> None:
    _same(primitive, operands, params)


def _pure(primitive: Primitive, operands: list[Any], params: dict[str, Any]) -> Units:
    if units := next(filter(None, map(units_of, operands)), None):
        raise UnitError(f"{primitive} needs a dimensionless operand, not one in {format_units(units)}")
    return ()


def _powers(*exponents: float) -> Outcome:
    def outcome(primitive: Primitive, operands: list[Any], params: dict[str, Any]) -> Units:
        terms = [dict(to_power(units_of(x), n)) for x, n in zip(operands, exponents, strict=True)]
        return normalise({name: sum(each.get(name, 0) for each in terms) for term in terms for name in term})

    return outcome


def _product(primitive: Primitive, operands: list[Any], params: dict[str, Any]) -> Units:
    return to_power(units_of(operands[0]), math.prod(jax.typeof(operands[0]).shape[axis] for axis in params["axes"]))


def _converted(primitive: Primitive, operands: list[Any], params: dict[str, Any]) -> Units | None:
    if jax.numpy.issubdtype(params["new_dtype"], jax.numpy.inexact):
        return units_of(operands[0])
    return _pure(primitive, operands, params) or None


def _register(count: int, outcome: Outcome, names: str) -> None:
    def rule(primitive: Primitive) -> Callable[..., Any]:
        def apply(operands: list[Any], params: dict[str, Any]) -> Any:
            units, result = outcome(primitive, operands, params), primitive.bind(*map(strip, operands), **params)
            return result if units is None else attach(result, units)

        return (
            lambda x, **params: apply([x], params),
            lambda x, y, **params: apply([x, y], params),
            lambda x, y, z, **params: apply([x, y, z], params),
        )[count - 1]

    found = (getattr(lax, f"{name}_p", None) or getattr(primitives, f"{name}_p", None) for name in names.split())
    register_rules(Quantity, {primitive: rule(primitive) for primitive in found if primitive})


_register(1, _same, "neg abs copy broadcast_in_dim reshape transpose squeeze slice rev tile")
_register(1, _same, "reduce_sum reduce_max reduce_min cumsum cummax cummin")
_register(1, _plain, "sign is_finite argmax argmin")
_register(1, _pure, "exp expm1 log log1p sin cos tan tanh logistic floor ceil round")
_register(1, _powers(2), "square")
_register(1, _powers(0.5), "sqrt")
_register(1, _powers(-0.5), "rsqrt")
_register(1, lambda _, operands, params: to_power(units_of(operands[0]), params["y"]), "integer_pow")
_register(1, _product, "reduce_prod")
_register(1, _converted, "convert_element_type")
_register(2, _same, "add add_jaxvals sub max min concatenate stack")
_register(2, _plain, "lt le gt ge eq ne")
_register(2, _powers(1, 1), "mul dot_general")
_register(2, _powers(1, -1), "div")
_register(2, _powers(1, 0), "gather dynamic_slice")
_register(2, _pure, "pow")  # units are fixed at trace time, and this exponent is not
_register(3, lambda primitive, operands, params: _same(primitive, operands[1:], params), "select_n")
