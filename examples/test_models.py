"""A Flax NNX model that updates itself, and a Pallas kernel."""

import jax
import numpy as np
import optax
import pytest
from jax.experimental import pallas

import jaxlaws as jl

VALUES = {"min_value": -3, "max_value": 3}


def test_a_model_its_loss_and_a_training_step():
    try:
        from flax import nnx
    except Exception as error:
        pytest.skip(f"Flax NNX does not import here: {error}")

    class Loss(nnx.Module):
        def __init__(self, model):
            self.model = model

        def __call__(self, x, labels):
            return optax.softmax_cross_entropy_with_integer_labels(self.model(x), labels).mean()

    class Step(nnx.Module):
        def __init__(self, model):
            self.loss = Loss(model)
            self.optimizer = nnx.Optimizer(self.loss, optax.adam(1e-3), wrt=nnx.Param)

        def __call__(self, x, labels):
            self.optimizer.update(self.loss, nnx.grad(lambda loss: loss(x, labels))(self.loss))
            return self.loss(x, labels)

    rngs = nnx.Rngs(0)
    model = nnx.Sequential(nnx.Linear(3, 8, rngs=rngs), nnx.BatchNorm(8, rngs=rngs), nnx.Dropout(0.1, rngs=rngs))
    x, labels = np.random.default_rng(0).normal(size=(4, 3)).astype("float32"), np.array([0, 7, 2, 2], "int32")
    batches = jl.like(x, **VALUES), jl.like(labels, min_value=0, max_value=7)
    jl.check(Loss(model), *batches, pinned=[jl.arguments(x, labels)], examples=20).assert_ok()
    jl.check(Step(model), *batches, laws=["runs", "finite", "purity", "keys"], examples=5).assert_ok()


def add_kernel(x, y, out):
    out[...] = x[...] + y[...]


def add(x, y):
    return pallas.pallas_call(add_kernel, jax.ShapeDtypeStruct(x.shape, x.dtype), interpret=True)(x, y)


test_pallas = jl.conforms(add, *[jl.arrays("n", min_side=1, **VALUES)] * 2, reference=np.add)
