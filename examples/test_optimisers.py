"""Optax's optimisers as sequences of steps."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxlaws as jl
from examples.known import known


def trees(dtype="float32"):
    return jl.like({"w": np.zeros((2, 3), dtype), "b": np.zeros(3, dtype)}, min_value=-4, max_value=4)


def descent(optimiser):
    def step(state, gradients):
        updates, memory = optimiser.update(gradients, state[1], state[0])
        return optax.apply_updates(state[0], updates), memory

    return jl.Steps(lambda parameters: (parameters, optimiser.init(parameters)), step)


NAMES = "adabelief", "adadelta", "adagrad", "adam", "adamax", "adamw", "lamb", "lion", "rmsprop", "yogi"
test_optimisers = jl.conforms(
    {name: descent(getattr(optax, name)(0.01)) for name in NAMES}, trees(), trees(), strict=True
)

test_adam_in_bfloat16 = jl.conforms(
    descent(optax.adam(0.01)),
    trees(jnp.bfloat16),
    trees("float32"),
    laws=["runs", "carry"],
    known=known("carry", reason="float32 gradients turn the bfloat16 moments into float32"),
    strict=True,
)


def lbfgs_step(state):
    def loss(x):
        return jnp.sum((x - 1) ** 4)

    value, gradient = jax.value_and_grad(loss)(state[0])
    updates, memory = optax.lbfgs().update(gradient, state[1], state[0], value=value, grad=gradient, value_fn=loss)
    return state[0] + updates, memory


test_lbfgs = jl.conforms(
    jl.Steps(lambda x: (x, optax.lbfgs().init(x)), jax.jit(lbfgs_step), count=3),
    jl.arrays("3", min_value=-4, max_value=4),
    laws=["runs", "carry", "cache"],
    known=known("carry", "cache", reason="the state starts with weak types, so the second step is traced again"),
    strict=True,
)
