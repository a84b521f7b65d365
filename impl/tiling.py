"""Tiling in a jitted helper whose count is static by name."""

from functools import partial

import jax
import jax.numpy as jnp


# Wrapped once: JAX keys its cache on the function object.
@partial(jax.jit, static_argnames=("n",))
def _repeated(x: jax.Array, n: int) -> jax.Array:
    return jnp.tile(x, n)


def jit_with_named_static(x: jax.Array, n: float) -> jax.Array:
    """The whole of x, n times over. The count sets the result's shape, so the helper needs it as an int."""
    return _repeated(x, n=int(n))
