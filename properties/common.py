"""What the exercises' contracts share."""

from collections.abc import Callable
from typing import Any

import jax

import jaxlaws as jl


def result_type(sentence: str, shape_and_dtype: Callable[..., tuple[tuple[int, ...], Any]]) -> Any:
    """The law that the result is a JAX array, of the shape and dtype that this function gives for the arguments."""

    def result_type(case: jl.Case) -> jl.Findings:
        result, (shape, dtype) = case.result, shape_and_dtype(*case.args)
        kind = f"{type(result).__module__}.{type(result).__name__}".removeprefix("builtins.")
        yield jl.holds(isinstance(result, jax.Array), f"got the type {kind}, expected a JAX array")
        yield jl.holds(result.shape == shape, f"got the shape {result.shape}, expected {shape}")
        yield jl.holds(result.dtype == dtype, f"got the dtype {result.dtype}, expected {dtype}")

    result_type.__doc__ = sentence
    return jl.law(needs=["runs"])(result_type)
