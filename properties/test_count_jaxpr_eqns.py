"""count_jaxpr_eqns(x): how many top-level equations the trace of one expression has, as a float32 scalar."""

import functools
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import jit, make_jaxpr
from jax.extend.core import Literal

import jaxlaws as jl
from properties.common import result_type
from strategies import vectors


def expression(x: Any) -> Any:
    return jnp.sum(x**2 + jnp.exp(x))


def equation_count(x: np.ndarray) -> int:
    """Return the number of top-level equations in the trace of jnp.sum(x ** 2 + jnp.exp(x))."""
    # Only JAX can say how it traces, so this one reference is not in reference/.
    return len(make_jaxpr(expression)(jax.ShapeDtypeStruct(x.shape, np.float32)).eqns)


def formula(jaxpr: Any) -> str:
    """What a trace computes, whatever its variables are called and in whichever order independent steps stand."""
    terms = dict.fromkeys(jaxpr.jaxpr.invars, "x")

    def term(variable: Any) -> str:
        return str(variable.val) if isinstance(variable, Literal) else terms.get(variable, "a captured constant")

    for equation in jaxpr.eqns:
        shown = [str(equation.params[name]) for name in ("y", "axes") if name in equation.params]
        text = f"{equation.primitive.name}({', '.join([*map(term, equation.invars), *shown])})"
        terms |= dict.fromkeys(equation.outvars, textwrap.shorten(text, 300, placeholder=" ..."))
    return f"{', '.join(map(term, jaxpr.jaxpr.outvars))} in {len(jaxpr.eqns)} equations"


@dataclass(frozen=True)
class Trace:
    """One trace that the solution asked for. `count` is how many equations it was handed, padding included."""

    inputs: list[tuple[tuple[int, ...], Any]]
    formula: str
    count: int


def padded(fun: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the same values, but traces as another release might: longer, by length, and with a nested jaxpr."""

    def longer(x: Any) -> Any:
        for _ in range(1 + x.size % 3):
            x = jax.lax.neg(jax.lax.neg(x))
        return fun(jit(lambda y: (jax.lax.neg(jax.lax.neg(y)), jax.lax.abs(y)))(x)[0])

    return longer


def spy_on_tracer(watched: jl.Watched, real: Callable[..., Any], fun: Any = None, /, *more: Any, **options: Any) -> Any:
    """For jax.make_jaxpr and jax.jit alike: note what gets traced, and pad it if it is the expression."""
    fun = fun or options.pop("fun", None)
    if fun is None:
        return lambda later: spy_on_tracer(watched, real, later, *more, **options)

    @functools.wraps(fun)
    def noted(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = jax.tree.flatten((args, kwargs))
        traced = [leaf for leaf in leaves if isinstance(leaf, jax.core.Tracer)]

        def of_traced(*values: Any) -> Any:
            given = iter(values)
            filled = [next(given) if isinstance(x, jax.core.Tracer) else x for x in leaves]
            args, kwargs = jax.tree.unflatten(structure, filled)
            return fun(*args, **kwargs)

        seen = formula(make_jaxpr(of_traced)(*traced))
        is_it = len(traced) == 1 and watched.args is not None and seen == formula(make_jaxpr(expression)(*traced))
        handed = padded(of_traced) if is_it else of_traced
        inputs = [(x.shape, x.dtype) for x in traced]
        watched.notes.append(Trace(inputs, seen, len(make_jaxpr(handed)(*traced).eqns)))
        return handed(*traced)

    return real(noted, *more, **options)


def watch(case: jl.Case) -> tuple[Any, list[Trace]]:
    """The answer when the trace is padded, or the exception, and every trace so far."""
    watched = case.watched({"jax.make_jaxpr": spy_on_tracer, "jax.jit": spy_on_tracer})
    try:
        return watched(*case.args), watched.notes
    except Exception as error:
        return error, watched.notes


def traces_of_x(traces: list[Trace], x: jax.Array) -> list[Trace]:
    return [trace for trace in traces if trace.inputs == [(x.shape, x.dtype)]]


@jl.law(needs=["reference"], per_shape=3)
def traces_the_expression(case: jl.Case) -> jl.Findings:
    """Trace exactly lambda x: jnp.sum(x ** 2 + jnp.exp(x)), on x."""
    (x,), (_, traces) = case.args, watch(case)
    yield jl.holds(traces, "nothing was traced, with jax.make_jaxpr or jax.jit(...).trace")
    inputs = ", ".join(f"{dtype}{list(shape)}" for shape, dtype in traces[-1].inputs) or "no argument"
    yield jl.holds(traces_of_x(traces, x), f"traced on {inputs}, expected {x.dtype}{list(x.shape)}")
    formulas, wanted = [trace.formula for trace in traces_of_x(traces, x)], formula(make_jaxpr(expression)(x))
    yield jl.holds(wanted in formulas, f"traced {formulas[0]}, expected {wanted}")


@jl.law(needs=["traces_the_expression"], per_shape=3)
def follows_the_trace(case: jl.Case) -> jl.Findings:
    """Count the trace's top-level equations and nothing else, so that the answer is right on any release."""
    (x,), (answer, traces) = case.args, watch(case)
    wanted = formula(make_jaxpr(expression)(x))
    counts = [trace.count for trace in traces_of_x(traces, x) if trace.formula == wanted]
    given = f"given a longer trace, with {counts[-1]} top-level equations"
    if isinstance(answer, AssertionError):
        yield jl.skipped(f"its own assertion rejects a longer trace: {answer}")
    else:
        yield jl.holds(not isinstance(answer, Exception), f"{given}, it raised {answer!r}")
        yield jl.holds(float(answer) in counts, f"{given}, got {float(answer):g}, expected {counts[-1]}")


test_count_jaxpr_eqns = jl.conforms(
    jl.exercise("count_jaxpr_eqns"),
    vectors(),
    reference=equation_count,
    tolerance=0,
    laws=[
        "runs",
        result_type("Return a JAX scalar of dtype float32.", lambda x: ((), "float32")),
        "reference",
        "purity",
        traces_the_expression,
        follows_the_trace,
    ],
    points={"reference": 3, "purity": 1, traces_the_expression: 3, follows_the_trace: 3},
)
