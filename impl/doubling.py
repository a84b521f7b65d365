"""Placing an array before computing with it."""

import jax
import numpy as np


def device_put_then_double(x: jax.Array | np.ndarray) -> jax.Array:
    """Without a target, host data goes to the default device and a placed array stays where it is."""
    return jax.device_put(x) * 2
