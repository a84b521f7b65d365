"""Functions that are wrong in one way each, and ways to make more. Model-labelled."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir


def with_slope(function, tangent):
    made = jax.custom_jvp(lambda x: function(x))
    made.defjvps(lambda t, _, x: tangent(x, t))
    return made


def with_pullback(function, pullback):
    made = jax.custom_vjp(lambda *args: function(*args))
    made.defvjp(lambda *args: (function(*args), args), lambda args, weights: pullback(weights, *args))
    return made


def with_batching(function, rule):
    made = jax.custom_batching.custom_vmap(lambda *args: function(*args))
    made.def_vmap(lambda size, batched, *args: (rule(batched, *args), True))
    return made


def linear(function, transpose, batch):
    """A primitive of its own, with these rules."""
    primitive = Primitive("specimen")
    primitive.def_impl(function)
    primitive.def_abstract_eval(lambda x: x)
    mlir.register_lowering(primitive, mlir.lower_fun(function, multiple_results=False))
    ad.deflinear(primitive, lambda weights: [transpose(weights)])
    batching.primitive_batchers[primitive] = lambda args, axes: (batch(args[0], axes[0]), axes[0])
    return lambda x: primitive.bind(x)


def is_traced(x):
    return isinstance(x, jax.core.Tracer)


def without_a_derivative(x):
    """The identity, as a primitive that has no rule for derivatives."""
    return _OPAQUE.bind(x)


_OPAQUE = Primitive("opaque")
_OPAQUE.def_impl(lambda x: x)
_OPAQUE.def_abstract_eval(lambda x: x)
mlir.register_lowering(_OPAQUE, lambda context, x: [x])


def double(x):
    return 2 * x


def twice_the_sine(x):
    return 2 * jnp.sin(x)


def in_float32(x):
    return jnp.sin(x.astype("float32"))


def raises_on_empty(x):
    return 2 * x + 0 * x[0]


def triples_negatives(x):
    return jnp.where(x < 0, 3 * x, 2 * x)


def narrows(x):
    return (2 * x).astype(jnp.bfloat16)


def reads_a_value(x):
    return 2 * x + 0 * float(x.sum())


STORE = []


def keeps_a_tracer(x):
    STORE[:] = [x]
    return 2 * x


def counts_calls(x, calls=itertools.count()):  # noqa: B008
    return x + next(calls)


def deletes_its_input(x):
    result = jax.block_until_ready(2 * x)
    if not is_traced(x):
        x.delete()
    return result


def jits_anew(x):
    return jax.jit(lambda y: 2 * y)(x)


scaled_by_static = jax.jit(lambda x, factor: x * factor, static_argnums=1)


def compiles_for_each_value(x):
    return scaled_by_static(x, float(x[0]))


def goes_through_the_host(x):
    return 2 * x if is_traced(x) else jnp.asarray(2 * np.asarray(x))


def doubles_the_first_shard(x):
    shards = [] if is_traced(x) else x.addressable_shards
    return 2 * jnp.resize(shards[0].data, x.shape) if len(shards) > 1 else 2 * x


def mistakes_a_symbol(x):
    return (2 if isinstance(x.shape[0], int) else 3) * x


wrong_slope = with_slope(double, lambda x, t: 2.002 * t)
wrong_batch = with_batching(double, lambda batched, x: 2 * x[::-1])
