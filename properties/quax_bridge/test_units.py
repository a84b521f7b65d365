"""The bridge's worked type, arrays with units, against its NumPy model."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import export, lax

import jaxlaws as jl
from reference.units import Model

units = pytest.importorskip("jaxlaws.hijax.units", exc_type=ImportError)
quaxify = pytest.importorskip("quax").quaxify
Quantity = units.Quantity
Function = Callable[..., Any]

pytestmark = pytest.mark.xdist_group("units")
few = settings(max_examples=max(settings().max_examples // 25, 2))  # other units are another compile
models = st.builds(Model, jl.arrays("3", min_value=0.5, max_value=4), st.sampled_from([{"m": 1}, {"s": 1}, {}]))

EXPRESSIONS: dict[str, Function] = {
    "arithmetic": lambda x, y: (x * y - 2.0 * y * x) / y + x,
    "powers": lambda x, y: x**3 * y**-2 * x**0,
    "reductions": lambda x, y: x.sum() * y.max() * x.prod(),
    "addition": lambda x, y: x + y,
    "comparison": lambda x, y: (x < y) | (x * x >= y * x),
}


def _mapped(f: Function, x: Any, y: Any) -> Any:
    return quaxify(lambda x, y: jax.vmap(f, (0, None))(x[None], y)[0])(x, y)


WAYS: dict[str, Function] = {
    "eager": lambda f, x, y: quaxify(f)(x, y),
    "jit": lambda f, x, y: jax.jit(quaxify(f))(x, y),
    "vmap": _mapped,
    "cond": lambda f, x, y: quaxify(lambda x, y: lax.cond(np.True_, f, f, x, y))(x, y),
    "scan": lambda f, x, y: quaxify(lambda x, y: lax.map(lambda row: f(row, y), x[None])[0])(x, y),
}


def quantity(model: Model) -> Any:
    return Quantity(model.value, model.units)


def assert_agrees(got: Any, expected: Any) -> None:
    assert isinstance(got, Quantity) == isinstance(expected, Model)
    if isinstance(expected, Model):
        assert got.units == expected.units
        got, expected = got.value, expected.value
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("way", WAYS)
@few
@given(x=models, y=models)
def test_it_computes_what_the_model_does(way: str, x: Model, y: Model) -> None:
    for f in EXPRESSIONS.values():
        try:
            expected = f(x, y)
        except ValueError:
            with pytest.raises(units.UnitError):
                WAYS[way](f, quantity(x), quantity(y))
        else:
            assert_agrees(WAYS[way](f, quantity(x), quantity(y)), expected)


def test_metres_plus_seconds_names_both() -> None:
    with pytest.raises(units.UnitError, match="cannot add m and s"):
        quaxify(lax.add)(Quantity(1, "m"), Quantity(1, "s"))


@few
@given(x=models)
def test_the_gradient_of_a_square_has_the_units_of_its_root(x: Model) -> None:
    assert_agrees(quaxify(jax.grad(lambda q: (q**2).sum()))(quantity(x)), 2.0 * x)
    assert_agrees(quaxify(jax.grad(lambda q: (q * q * q).sum()))(quantity(x)), 3.0 * x**2)


def _cubed_by_scan(q: Any) -> Any:
    squared = lax.cond(np.True_, lambda: q * q, lambda: 2.0 * q * q)
    return lax.scan(lambda total, row: (total + row * q, None), 0.0 * squared * q, squared[None])[0]


@few
@given(x=models)
def test_derivatives_outside_quaxify(x: Model) -> None:
    cubed, q = quaxify(_cubed_by_scan), quantity(x)
    assert_agrees(jax.jvp(cubed, [q], [q])[1], 3.0 * x**3)
    assert_agrees(jax.linearize(quaxify(lambda q: q**3), q)[1](q), 3.0 * x**3)
    # The derivative of a pure number by a length is per length.
    assert_agrees(jax.grad(lambda q: cubed(q).value.sum())(q), Model(3 * x.value**2, (x**-1).units))


@few
@given(x=models)
def test_an_outer_vmap_takes_a_spec_and_a_size(x: Model) -> None:
    assert_agrees(jax.vmap(quaxify(lambda q: q * q), units.Along(), units.Along(), axis_size=3)(quantity(x)), x * x)


@few
@given(x=models)
def test_a_while_loop_may_test_a_quantity(x: Model) -> None:
    doubled = quaxify(lambda q: lax.while_loop(lambda now: now.sum() < 3.0 * q.sum(), lambda now: now + now, q))
    assert_agrees(doubled(quantity(x)), 4.0 * x)


def test_checkpoint() -> None:
    squared = jax.checkpoint(quaxify(lambda q: q * q))
    assert_agrees(squared(Quantity(3, "m")), Model(9, {"m": 2}))
    assert_agrees(jax.jit(squared)(Quantity(3, "m")), Model(9, {"m": 2}))
    assert_agrees(jax.grad(lambda q: squared(q).value)(Quantity(3, "m")), Model(6, {"m": -1}))


@pytest.mark.xfail(reason="a hi value cannot be an argument of an export", strict=True)
def test_export() -> None:
    q = Quantity(3, "m")
    assert_agrees(export.export(jax.jit(quaxify(lambda q: q * q)))(q).call(q), Model(9, {"m": 2}))
