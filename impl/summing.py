"""A sum that assumes no length."""

import jax
import jax.numpy as jnp


def polymorphic_sum(x: jax.Array) -> jax.Array:
    """Nothing here reads x's length, so it also works when empty and exports with a symbolic one."""
    return jnp.sum(x)
