"""polymorphic_sum(x): the sum of a float32 vector of any length, as a float32 scalar."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import export

import jaxlaws as jl
from properties.common import result_type
from reference import exact_sum, sum_error_bound
from strategies import summable_vectors


@functools.lru_cache(maxsize=1)
def exported_once(f: Callable[..., Any]) -> Callable[..., Any] | str:
    """f, exported for every length from 0 up, or the reason why it cannot be."""
    (length,) = export.symbolic_shape("b - 1")
    try:
        return export.export(jax.jit(lambda x: f(x)))(jax.ShapeDtypeStruct((length,), np.float32)).call
    except Exception as error:
        return (
            f"it cannot be exported with a symbolic length ({type(error).__name__}: {str(error).partition(chr(10))[0]})"
        )


@jl.law(needs=["reference", "purity"], sizes=["small", "empty", "one", "long"], per_shape=3, advisory=True)
def exports_symbolically(case: jl.Case) -> jl.Findings:
    """One export with a symbolic length serves every length. The exercise does not ask for this."""
    exported = exported_once(case.f)
    if isinstance(exported, str):
        yield jl.skipped(exported)
        return
    (x,) = case.args
    try:
        got = float(exported(x))
    except Exception as error:
        yield jl.skipped(f"its export cannot be called at length {len(x)} ({type(error).__name__})")
        return
    is_close = abs(got - case.expected) <= sum_error_bound(np.asarray(x, float))
    yield jl.holds(is_close, f"the export gives {got:g}, expected {case.expected:g}")


test_polymorphic_sum = jl.conforms(
    jl.exercise("polymorphic_sum"),
    summable_vectors(),
    reference=exact_sum,
    tolerance=sum_error_bound,
    pinned=[jl.arguments(np.array([1, 2], "float32"))],
    laws=[
        "runs",
        result_type("Return a JAX scalar of dtype float32, for the empty vector too.", lambda x: ((), "float32")),
        "reference",
        "purity",
        exports_symbolically,
    ],
    points={"result_type": 2, "reference": 6, "purity": 2},
)
