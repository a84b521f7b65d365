"""Strategies read from a function's jaxtyping annotations. jaxtyping itself is never imported."""

import inspect
import typing
from collections.abc import Mapping
from typing import Any

import jax
from hypothesis import strategies as st

from .._arrays.pytrees import Function
from .._errors import UsageError, summary
from .call import Arguments
from .strategies import arrays, pooled

_USUAL = ("float32", "int32", "complex64", "bool", "uint32")


def from_annotations(f: Function, given: Mapping[str, object]) -> Arguments:
    """A strategy for each parameter. One with a default keeps it, and `given` ones are passed by keyword."""
    try:
        parameters = inspect.signature(f, eval_str=True).parameters.values()
    except Exception as error:
        raise UsageError(f"No strategy was given, and the annotations cannot be read: {summary(error)}") from None
    args, kwargs, by_position = [], dict(given), True
    for p in parameters:
        if p.name in given or p.default is not p.empty or p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            by_position = False
        elif (strategy := _strategy(p.annotation)) is None:
            advice = 'Pass one for each argument, or annotate it with jaxtyping, such as Float[Array, "n"].'
            raise UsageError(f"No strategy was given for {p.name!r}. {advice}")
        elif by_position and p.kind is not p.KEYWORD_ONLY:
            args.append(strategy)
        else:
            kwargs[p.name] = strategy
    if not (args or kwargs) and any(p.kind is p.VAR_POSITIONAL for p in parameters):
        raise UsageError("No strategy was given. Pass one for each positional argument.")
    return Arguments(tuple(args), kwargs)


def _strategy(annotation: Any) -> st.SearchStrategy | None:
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is bool or origin is typing.Literal:
        return pooled(members or [False, True])
    if origin is tuple:
        parts = [part for part in map(_strategy, members) if part is not None]
        return st.tuples(*parts) if len(parts) == len(members) else None
    if origin is typing.Union or isinstance(annotation, type(int | str)):
        return next((found for found in map(_strategy, members) if found is not None), None)
    if not hasattr(annotation, "dim_str"):
        return None
    if (dtype := dtype_of(annotation)) == "prng_key":
        words = arrays(f"{annotation.dim_str} 2", "uint32").map(jax.device_put)
        return words.map(lambda bits: jax.random.wrap_key_data(bits, impl="threefry2x32"))
    return arrays(annotation.dim_str, dtype)


def dtype_of(annotation: Any) -> str:
    allowed = annotation.dtypes if isinstance(annotation.dtypes, tuple) else _USUAL
    return next((name for name in ("prng_key", *_USUAL) if name in allowed), allowed[0])
