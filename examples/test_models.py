"""A Flax NNX model that updates itself, and a Pallas kernel."""

import jax
import numpy as np
import pytest
from jax.experimental import pallas

import jaxlaws as jl

VALUES = {"min_value": -3, "max_value": 3}


def test_batch_norm():
    try:
        from flax import nnx
    except Exception as error:
        pytest.skip(f"Flax NNX does not import here: {error}")
    graph, state = nnx.split(nnx.Sequential(nnx.Linear(3, 2, rngs=nnx.Rngs(0)), nnx.BatchNorm(2, rngs=nnx.Rngs(0))))

    def apply(state, x):
        model = nnx.merge(graph, jax.tree.map(lambda leaf: leaf, state))
        return model(x), nnx.state(model)

    inputs = jl.like(state, **VALUES), jl.arrays("b 3", min_side=2, **VALUES)
    jl.check(apply, *inputs, observe={"grad": lambda result: result[0]}).assert_ok()


def add_kernel(x, y, out):
    out[...] = x[...] + y[...]


def add(x, y):
    return pallas.pallas_call(add_kernel, jax.ShapeDtypeStruct(x.shape, x.dtype), interpret=True)(x, y)


test_pallas = jl.conforms(add, *[jl.arrays("n", min_side=1, **VALUES)] * 2, reference=np.add)
