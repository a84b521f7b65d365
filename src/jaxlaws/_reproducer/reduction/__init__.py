"""Cuts a failing program down, and writes it as a script that needs only JAX and NumPy."""
