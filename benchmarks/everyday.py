"""Research code as people write it, and the functions that cost most. Each makes the arguments of one `jl.check`."""

import jax
import jax.numpy as jnp
import jax.scipy.stats
import numpy as np

import jaxlaws as jl


def floats(low, high, shape="n", dtype="float32"):
    return jl.arrays(shape, dtype, min_value=low, max_value=high, min_side=1)


def loss(layers, x, y):
    for layer in layers[:-1]:
        x = jax.nn.relu(x @ layer["w"] + layer["b"])
    return jnp.mean((x @ layers[-1]["w"] + layers[-1]["b"] - y) ** 2)


def mlp_arguments(dtype):
    layers = [{"w": np.zeros((m, n), dtype), "b": np.zeros(n, dtype)} for m, n in [(4, 8), (8, 2)]]
    return jl.like(layers, min_value=-1, max_value=1), floats(-3, 3, "b 4", dtype), floats(-3, 3, "b 2", dtype)


def mlp():
    return loss, *mlp_arguments(np.float32)


def mlp_in_bfloat16():
    return loss, *mlp_arguments(jnp.bfloat16)


def training_step():
    def step(layers, x, y):
        return jax.tree.map(lambda w, slope: w - 0.01 * slope, layers, jax.grad(loss)(layers, x, y))

    return jl.Steps(lambda layers: layers, step), *mlp_arguments(np.float32)


def hundred_leaves():
    return lambda leaves: jax.tree.map(jnp.tanh, leaves), jl.like([np.zeros(3)] * 100, min_value=-2, max_value=2)


def rotary():
    def embed(x):
        angles = jnp.arange(x.shape[0])[:, None] / 10_000 ** (jnp.arange(0, 8, 2) / 8)
        even, odd, cos, sin = x[:, ::2], x[:, 1::2], jnp.cos(angles), jnp.sin(angles)
        return jnp.stack([even * cos - odd * sin, even * sin + odd * cos], axis=-1).reshape(x.shape)

    return embed, floats(-3, 3, "t 8")


def loop():
    def walk(key, x):
        return jax.lax.fori_loop(0, 3, lambda i, x: x + jax.random.normal(jax.random.fold_in(key, i), x.shape), x)

    return walk, jl.keys(), floats(-10, 10)


def t_logpdf():
    return jax.scipy.stats.t.logpdf, floats(-10, 10), floats(0.5, 20)


def betaincinv():
    return jax.scipy.special.betaincinv, floats(0.5, 5), floats(0.5, 5), floats(0.01, 0.99)


def array_type():
    from examples.quax_types import unitful

    return (unitful,)
