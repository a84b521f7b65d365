"""The walker enters every kind of nested program."""

import importlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import pallas
from jax.sharding import PartitionSpec

from jaxlaws._jax import compat, walker
from tests.specimens.functions import with_pullback, with_slope

pytestmark = pytest.mark.fast


def kernel(given, made):
    made[...] = jnp.sin(given[...])


def on_each_shard(x):
    mesh = compat.mesh((4,), explicit=False)
    shard_map = getattr(jax, "shard_map", None) or importlib.import_module("jax.experimental.shard_map").shard_map
    return shard_map(jnp.sin, mesh=mesh, in_specs=PartitionSpec("i"), out_specs=PartitionSpec("i"))(x)


NESTINGS = {
    "jit": jax.jit(lambda x: jnp.sin(x)),
    "checkpoint": jax.checkpoint(jnp.sin),
    "custom_jvp": with_slope(jnp.sin, lambda x, t: t),
    "custom_vjp": with_pullback(jnp.sin, lambda w, x: (w,)),
    "cond": lambda x: lax.cond(x[0] > 0, jnp.abs, jnp.sin, x),
    "scan": lambda x: lax.scan(lambda c, v: (c, jnp.sin(v)), 0, x),
    "while": lambda x: lax.while_loop(lambda v: v[0] > 0, jnp.sin, x),
    "a linear solve": lambda x: lax.custom_linear_solve(lambda v: v, x, lambda _, b: jnp.sin(b)),
    "shard_map": on_each_shard,
    "pallas_call": lambda x: pallas.pallas_call(kernel, jax.ShapeDtypeStruct(x.shape, x.dtype), interpret=True)(x),
}


@pytest.mark.parametrize("name", NESTINGS)
def test_a_nested_equation_is_found(name):
    program = jax.make_jaxpr(jax.jit(lambda x: NESTINGS[name](x)))(np.ones(4, "float32"))
    assert "sin" in [equation.primitive.name for equation in walker.equations(program)]
