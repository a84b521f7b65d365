"""Arrays and pytrees: moving them between NumPy and JAX, and writing them in messages."""
