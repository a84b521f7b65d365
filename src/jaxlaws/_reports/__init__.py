"""Results, their storage and their views. Nothing here imports JAX."""
