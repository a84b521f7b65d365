"""jit_with_named_static(x, n): x repeated n times, by jnp.tile in a helper jitted with static_argnames."""

import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

import jaxlaws as jl
from properties.common import result_type
from reference import tiled
from strategies import dtypes, repeat_counts, vectors

# While helpers are being traced: the arguments of each that are static by name.
HELPERS: ContextVar[tuple[dict[str, Any], ...]] = ContextVar("helpers", default=())


@dataclass(frozen=True)
class Tiling:
    """One call of jnp.tile: whether a jit was tracing it, and the values that were static by name there."""

    is_jitted: bool
    statics: tuple[Any, ...]

    def is_marked(self, n: float) -> bool:
        return self.is_jitted and any(_is_count(value, n) for value in self.statics)


def spy_on_jit(watched: jl.Watched, jit: Callable[..., Any], fun: Any = None, /, **options: Any) -> Any:
    if fun is None:
        return lambda later: spy_on_jit(watched, jit, later, **options)
    names = options.get("static_argnames") or ()
    names = options["static_argnames"] = (names,) if isinstance(names, str) else tuple(names)
    options["static_argnames"] = names or None

    @functools.wraps(fun)
    def helper(*args: Any, **kwargs: Any) -> Any:
        bound = inspect.signature(fun).bind(*args, **kwargs)
        bound.apply_defaults()
        given = bound.arguments | kwargs
        token = HELPERS.set((*HELPERS.get(), {name: given[name] for name in names if name in given}))
        try:
            return fun(*args, **kwargs)
        finally:
            HELPERS.reset(token)

    return jit(helper, **options)


def marked(values: Any) -> Any:
    """Differs from `values` in every entry."""
    return (values == 0).astype(values.dtype)


def spy_on_tile(watched: jl.Watched, tile: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Marks what is tiled inside a helper that holds the count, so that the result shows where it came from."""
    result = tile(*args, **kwargs)
    if watched.args is None:
        return result
    statics = tuple(value for helper in HELPERS.get() for value in helper.values())
    tiling = Tiling(bool(HELPERS.get()) and isinstance(result, jax.core.Tracer), statics)
    watched.notes.append(tiling)
    return marked(result) if tiling.is_marked(watched.args[1]) else result


def _is_count(value: Any, n: float) -> bool:
    return type(value) is int and value == n


def _what_is_missing(tilings: list[Tiling], n: float) -> str:
    statics = [value for tiling in tilings if tiling.is_jitted for value in tiling.statics]
    if not tilings:
        return "jnp.tile was not called"
    if not any(tiling.is_jitted for tiling in tilings):
        return "jnp.tile ran outside any jitted helper"
    if not statics:
        return "the helper is jitted, but no argument of it is named in static_argnames"
    if not any(_is_count(value, n) for value in statics):
        got = f"{statics[-1]!r} ({type(statics[-1]).__name__})"
        return f"the helper's named static argument was {got}, expected the int {int(n)}"
    return "jnp.tile ran in the helper, but what it gave is not what was returned"


@jl.law(needs=["reference"], per_shape=2)
def tiles_in_named_static_jit(case: jl.Case) -> jl.Findings:
    """Return what jnp.tile gives inside a helper jitted with static_argnames, and pass it the count as an int."""
    x, n = case.args
    if case.result.size:  # a shortcut is fine for an empty result
        watched = case.watched({"jax.jit": spy_on_jit, "jax.numpy.tile": spy_on_tile})
        earlier = len(watched.notes)
        try:
            is_tiled = np.array_equal(watched(x, n), marked(np.asarray(case.result)))
        except Exception:  # its own check noticed the mark, which may be in a trace from an earlier call
            is_tiled = any(tiling.is_marked(n) for tiling in watched.notes)
            yield jl.skipped("its own check rejects a marked value, so whether the tiling is returned was not judged")
        yield jl.holds(is_tiled, _what_is_missing(watched.notes[earlier:], n))


@jl.law(needs=["tiles_in_named_static_jit"], per_shape=1)
def reuses_compilation(case: jl.Case) -> jl.Findings:
    """Define and wrap the helper once: an earlier count, or new values of the same shape, must compile nothing."""
    same, new_values = case.args, case.other.args
    case.f(*case.args)
    with jl.compiles(at_most=0):
        case.f(*new_values)
    for other in case.others:
        case.f(*other.args)
    with jl.compiles(at_most=0):
        yield jl.equal(case.f(*same), case.result, "the same call after others", tolerance=0)


def _pin(values: list[int], n: int, dtype: str = "float32") -> Any:
    return jl.arguments(np.array(values, dtype), float(n))


test_jit_with_named_static = jl.conforms(
    jl.exercise("jit_with_named_static"),
    vectors(dtypes()),
    repeat_counts(),
    reference=tiled,
    tolerance=0,
    pinned=[_pin([5, 6], 2), _pin([5, 6], 1), _pin([5, 6], 0), _pin([], 2), _pin([5], 3, "int32"), _pin([5], 70_001)],
    laws=[
        "runs",
        result_type(
            "Return a JAX array of x's dtype, n times as long as x.", lambda x, n: ((len(x) * int(n),), x.dtype)
        ),
        "reference",
        "purity",
        tiles_in_named_static_jit,
        reuses_compilation,
    ],
    points={"reference": 4, "purity": 1, tiles_in_named_static_jit: 3, reuses_compilation: 2},
)
