"""Lengths, dtypes, repeat counts and vectors."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st

import jaxlaws as jl

LONGEST = 5000
MAX_REPEATS = 3000
LONGEST_TILING = 300_000
_ORDINARY = (
    "float32",
    "int32",
    "bool",
    "float16",
    "bfloat16",
    "complex64",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "uint32",
)
_WIDE = ("float64", "int64", "uint64", "complex128")


def lengths() -> st.SearchStrategy[int]:
    """From empty to several thousand. Within one example, this is the length of its `vectors()`."""
    return jl.sizes("length", max_value=LONGEST)


def repeat_counts() -> st.SearchStrategy[float]:
    """From 0 to several thousand, as floats. Beside a long vector they are smaller."""
    counts = jl.sizes("count", max_value=MAX_REPEATS)
    return st.builds(lambda length, count: float(min(count, LONGEST_TILING // max(length, 1))), lengths(), counts)


def dtypes() -> st.SearchStrategy[np.dtype[Any]]:
    """Every ordinary dtype, with the 64-bit ones under x64."""
    names = _ORDINARY + _WIDE if jax.config.read("jax_enable_x64") else _ORDINARY
    return jl.pooled([jnp.dtype(name) for name in names])


def vectors(dtype: Any = "float32", *, headroom: float = 1) -> st.SearchStrategy[np.ndarray]:
    """NumPy vectors of a dtype, or of each that a strategy draws.

    Floats are finite, and range from the smallest normal number to the largest divided by `headroom`.
    """
    if isinstance(dtype, st.SearchStrategy):
        return dtype.flatmap(lambda drawn: vectors(drawn, headroom=headroom))
    if not jnp.issubdtype(jnp.dtype(dtype), jnp.inexact):
        return jl.arrays("length", dtype, max_side=LONGEST)
    top, tiny = float(jnp.finfo(dtype).max) / headroom, float(jnp.finfo(dtype).tiny)
    return jl.arrays("length", dtype, min_value=-top, max_value=top, min_magnitude=tiny, max_side=LONGEST)


def summable_vectors() -> st.SearchStrategy[np.ndarray]:
    """float32 vectors whose sum is finite in every order."""
    return lengths().flatmap(lambda length: vectors(headroom=2 * max(length, 1)))
