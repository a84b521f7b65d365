"""What the exercises say about JAX itself. The release matrix shows which hold where; grading never runs them."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from jax import export

import jaxlaws as jl
from reference import exact_sum, sum_error_bound, tiled
from strategies import Placement, lengths, placements, repeat_counts, summable_vectors, vectors

# Nearly every example here compiles.
few = settings(max_examples=max(settings().max_examples // 12, 3))
counts = repeat_counts().map(int)
EMPTY, PAIR = np.zeros(0, "float32"), np.array([5, 6], "float32")


def new_tiler() -> Callable[..., jax.Array]:
    return jax.jit(lambda x, n: jnp.tile(x, n), static_argnames=("n",))


def exported_sum(length: str) -> export.Exported:
    return export.export(jax.jit(jnp.sum))(jax.ShapeDtypeStruct(export.symbolic_shape(length), np.float32))


def expression(x: Any) -> jax.Array:
    return jnp.sum(x**2 + jnp.exp(x))


@few
@given(vectors(), counts)
@example(EMPTY, 2)
@example(PAIR, 0)
def test_a_named_static_is_passed_by_keyword_or_position(x: np.ndarray, n: int) -> None:
    tiler = new_tiler()
    np.testing.assert_array_equal(tiler(x, n=n), tiled(x, n))
    np.testing.assert_array_equal(tiler(x, n), tiled(x, n))


@few
@given(st.sampled_from(["N", "reps", "count"]))
def test_a_static_name_must_be_a_parameter(name: str) -> None:
    with pytest.raises(ValueError, match=name):
        jax.jit(lambda x, n: jnp.tile(x, n), static_argnames=(name,))


@few
@given(vectors(), counts)
def test_an_array_is_no_static_count(x: np.ndarray, n: int) -> None:
    with pytest.raises((ValueError, TypeError), match=r"(?i)hashable"):
        new_tiler()(x, jnp.int32(n))


@few
@given(vectors(), counts)
def test_an_outer_jit_needs_the_count_static_too(x: np.ndarray, n: int) -> None:
    def outer(x: jax.Array, n: float) -> jax.Array:
        return new_tiler()(x, int(n))

    with pytest.raises(jax.errors.ConcretizationTypeError):
        jax.jit(outer)(x, float(n))
    np.testing.assert_array_equal(jax.jit(outer, static_argnames="n")(x, float(n)), tiled(x, n))


@few
@given(vectors(), vectors(), counts)
def test_an_earlier_count_and_new_values_reuse_the_cache(x: np.ndarray, y: np.ndarray, n: int) -> None:
    tiler = new_tiler()
    tiler(x, n)
    with pytest.raises(AssertionError, match="static value"), jl.compiles(at_most=0):
        tiler(x, n + 1)
    with jl.compiles(at_most=0):
        tiler(y, n)


@few
@given(summable_vectors())
def test_each_length_compiles_once(x: np.ndarray) -> None:
    total = jax.jit(lambda x: jnp.sum(x))
    total(x)
    with pytest.raises(AssertionError, match="shape"), jl.compiles(at_most=0):
        total(np.append(x, np.float32(0)))
    with jl.compiles(at_most=0):
        total(-x)


@few
@given(vectors())
def test_a_new_function_object_compiles_again(x: np.ndarray) -> None:
    with pytest.raises(AssertionError, match="new function object"), jl.compiles(at_most=1):
        new_tiler()(x, 2)
        new_tiler()(x, 2)


@few
@given(summable_vectors())
@example(EMPTY)
def test_a_bare_symbolic_dimension_takes_every_length_but_zero(x: np.ndarray) -> None:
    if len(x):
        assert abs(float(exported_sum("b").call(x)) - exact_sum(x)) <= sum_error_bound(x.astype(float))
    else:
        with pytest.raises(ValueError, match="'b'"):
            exported_sum("b").call(x)
        assert exported_sum("b - 1").call(x) == 0


@given(vectors(), vectors())
@example(EMPTY, EMPTY)
def test_a_trace_ignores_values(x: np.ndarray, y: np.ndarray) -> None:
    assert str(jax.make_jaxpr(lambda v: expression(v))(x)) == str(jax.make_jaxpr(lambda v: expression(v))(y))


@given(lengths())
@example(0)
def test_the_expression_has_the_same_four_equations_at_every_length(length: int) -> None:
    trace = jax.make_jaxpr(expression)(jax.ShapeDtypeStruct((length,), np.float32))
    assert [equation.primitive.name for equation in trace.eqns] == ["integer_pow", "exp", "add", "reduce_sum"]


@given(vectors(), placements())
def test_device_put_without_a_target_keeps_a_placement(x: np.ndarray, placement: Placement) -> None:
    before = placement.put(x)
    after = jax.device_put(before)
    assert after.committed == (placement.kind in ("committed", "sharded"))
    assert after.devices() == (before.devices() if isinstance(before, jax.Array) else {jax.devices()[0]})


@few
@given(vectors(headroom=2), st.integers(1, 3))
def test_uncommitted_data_follows_committed_data(x: np.ndarray, device: int) -> None:
    if jax.device_count() <= device:
        pytest.skip("needs several devices, and JAX's backend had already started with fewer")
    total = jax.device_put(x) + Placement("committed", device).put(x)
    assert total.committed
    assert total.devices() == {jax.devices()[device]}


def holds_from(release: tuple[int, ...], raises: type[Exception]) -> pytest.MarkDecorator:
    """The fact must fail on the releases that are known to lack it, and hold on all others."""
    reason = f"holds from JAX {'.'.join(map(str, release))}"
    return pytest.mark.xfail(jax.__version_info__ < release, reason=reason, raises=raises, strict=True)


@holds_from((0, 8, 1), TypeError)
@few
@given(vectors(), counts)
def test_jit_with_only_options_is_a_decorator(x: np.ndarray, n: int) -> None:
    tiler = jax.jit(static_argnames="n")(lambda x, n: jnp.tile(x, n))
    np.testing.assert_array_equal(tiler(x, n), tiled(x, n))


@holds_from((0, 9), AssertionError)
@few
@given(st.integers(2, 100), st.integers(2, 64))
def test_tile_traces_to_one_equation(length: int, n: int) -> None:
    assert len(jax.make_jaxpr(lambda x: jnp.tile(x, n))(jax.ShapeDtypeStruct((length,), np.float32)).eqns) == 1
