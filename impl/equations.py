"""Counting what JAX traces."""

import jax
import jax.numpy as jnp


def _expression(x: jax.Array) -> jax.Array:
    return jnp.sum(x**2 + jnp.exp(x))


def count_jaxpr_eqns(x: jax.Array) -> jax.Array:
    """The count is read from the trace, since another release may trace the expression differently."""
    jaxpr = jax.make_jaxpr(_expression)(x)
    return jnp.float32(len(jaxpr.eqns))
