"""Real functions from JAX, Optax and Equinox under all laws. Run with `pytest -n auto examples`.

The checks are strict, so every failure and every warning has to be declared. docs/findings.md explains each.
"""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import jax.scipy.signal
import jax.scipy.special as jsp
import jax.scipy.stats as jstats
import numpy as np
import optax
import scipy.linalg
import scipy.signal
import scipy.special as sp
import scipy.stats as stats
from hypothesis import strategies as st
from jax import lax

import jaxlaws as jl
from examples.known import known

conforms = functools.partial(jl.conforms, strict=True)


def floats(shape, low=-10, high=10, dtype="float32", **options):
    return jl.arrays(shape, dtype, min_value=low, max_value=high, **options)


def filled(shape, *bounds, **options):
    return floats(shape, *bounds, min_side=1, **options)


def choice(*values):
    return jl.static(jl.pooled(values))


# jax.numpy

test_hypot = conforms(
    jnp.hypot,
    jl.arrays("n"),
    jl.arrays("n"),
    reference=np.hypot,
    known=known("grad", reason="NaN at the origin", since="0.12"),
)
test_log1p = conforms(jnp.log1p, floats("n", -1, None), reference=np.log1p)
test_cbrt = conforms(jnp.cbrt, jl.arrays("n"), reference=np.cbrt)
test_arcsinh = conforms(jnp.arcsinh, jl.arrays("n"), reference=np.arcsinh)
test_power = conforms(jnp.power, floats("n", 0, 10), floats("n", -3, 3), reference=np.power)
test_complex_sqrt = conforms(jnp.sqrt, floats("n", 0.125, 10, "complex64"), reference=np.sqrt)
test_diff = conforms(jnp.diff, jl.arrays("n", ["float32", "int16"], min_side=1), choice(0, 1, 2), reference=np.diff)
test_roll = conforms(jnp.roll, jl.arrays("m n"), choice(0, 1, -5), kwargs={"axis": choice(0, 1)}, reference=np.roll)
test_pad = conforms(
    jnp.pad,
    filled("n"),
    choice(2),
    choice("edge", "reflect", "wrap"),
    reference=np.pad,
    known=known("sharding", reason="replicas of a sharded edge are added up", before="0.6"),
)
test_outer = conforms(jnp.outer, jl.arrays("m"), jl.arrays("n"), reference=np.outer)
test_cross = conforms(jnp.cross, floats("n 3"), floats("n 3"), reference=np.cross)
test_trapezoid = conforms(jnp.trapezoid, floats("n"), floats("n"), reference=np.trapezoid)
test_masked_sum = conforms(jnp.sum, floats("n"), kwargs={"where": jl.arrays("n", "bool")}, reference=np.sum)
test_nanmax = conforms(jnp.nanmax, filled("n", allow_nan=True, allow_infinity=True), reference=np.nanmax)
test_weighted_average = conforms(
    jnp.average, filled("n"), kwargs={"weights": filled("n", 0.125, 10)}, reference=np.average
)
test_irfft = conforms(jnp.fft.irfft, floats("n", dtype="complex64", min_side=2), reference=np.fft.irfft)


@st.composite
def array_and_axis(draw):
    x = draw(filled("*batch n"))
    return jl.arguments(x, axis=draw(jl.pooled([-1, 0])) % x.ndim)


test_ptp = conforms(jnp.ptp, array_and_axis(), reference=np.ptp)

# jax.nn

lost_tail = known("grad2", reason="the curvature is 0 where the slope has rounded to 1")
test_softplus = conforms(jax.nn.softplus, jl.arrays("n"), reference=lambda x: np.logaddexp(x, 0), known=lost_tail)
test_log_sigmoid = conforms(jax.nn.log_sigmoid, jl.arrays("n"), reference=sp.log_expit, known=lost_tail)
test_elu = conforms(jax.nn.elu, jl.arrays("n"), reference=lambda x: np.where(x > 0, x, np.expm1(x)))
test_leaky_relu = conforms(
    jax.nn.leaky_relu, jl.arrays("n", ["float32", "bfloat16"]), reference=lambda x: np.where(x < 0, x / 100, x)
)
test_soft_sign = conforms(jax.nn.soft_sign, jl.arrays("n"), reference=lambda x: x / (1 + abs(x)))
test_glu = conforms(jax.nn.glu, floats("n 2"), reference=lambda x: x[:, :1] * sp.expit(x[:, 1:]))
test_squareplus = conforms(
    jax.nn.squareplus,
    floats("n", -100, 100),
    reference=lambda x: (x + np.hypot(x, 2)) / 2,
    known=known("reference", "grad", reason="x + sqrt(x*x + 4) cancels for negative x", before="0.12"),
)

# jax.scipy

test_erf = conforms(jsp.erf, jl.arrays("n"), reference=sp.erf)
test_ndtri = conforms(jsp.ndtri, floats("", 0, 1), reference=sp.ndtri)
test_digamma = conforms(jsp.digamma, floats("n", 0.125, 100), reference=sp.digamma)
test_entr = conforms(jsp.entr, floats("n", 0, 1), reference=sp.entr)
test_spence = conforms(
    jsp.spence,
    floats("", 1, 10),
    reference=sp.spence,
    known=known("grad", reason="the gradient is 0 at 1, and NaN from there to 2", when=lambda x: 1 <= x <= 2),
)
test_laplace_cdf = conforms(
    jstats.laplace.cdf,
    floats("", -100, 100),
    reference=stats.laplace.cdf,
    known=known("grad", reason="the branch not taken overflows", before="0.12", when=lambda x: abs(x) > 88),
)
test_cauchy_logpdf = conforms(jstats.cauchy.logpdf, jl.arrays("n"), reference=stats.cauchy.logpdf)
test_convolve2d = conforms(
    jax.scipy.signal.convolve2d,
    floats("4 3"),
    floats("2 2"),
    reference=scipy.signal.convolve2d,
    known=known("sharding", reason="a kernel that is sharded on both axes counts twice", before="0.12"),
)
test_expm = conforms(jsl.expm, floats("2 2", -2, 2), reference=scipy.linalg.expm)

positive_definite = floats("3 3", -2, 2).map(lambda a: a @ a.T + np.eye(3, dtype=a.dtype))

test_cholesky_solve = conforms(
    lambda a, b: jsl.cho_solve(jsl.cho_factor(a), b), positive_definite, floats("3 n"), reference=np.linalg.solve
)
test_slogdet = conforms(jnp.linalg.slogdet, positive_definite, reference=np.linalg.slogdet)
test_eigenvectors_up_to_sign = conforms(
    jnp.linalg.eigh,
    floats("3 3", -0.25, 0.25).map(lambda a: a + a.T + np.diag([0, 4, 8]).astype(a.dtype)),
    reference=np.linalg.eigh,
    observe=lambda result: (result[0], abs(result[1])),
)

# lax

test_rsqrt = conforms(lax.rsqrt, floats("n", 0, None), reference=lambda x: 1 / np.sqrt(x))
test_cumlogsumexp = conforms(lax.cumlogsumexp, floats("n"), reference=np.logaddexp.accumulate)
test_dynamic_update_slice = conforms(
    lambda x, new, i: lax.dynamic_update_slice(x, new, [i]),
    floats("5"),
    floats("2"),
    jl.arrays("", "int32", min_value=0, max_value=3),
    reference=lambda x, new, i: np.concatenate([x[:i], new, x[i + 2 :]]),
)
test_max_pool = conforms(
    lambda x: lax.reduce_window(x, -jnp.inf, lax.max, [2], [1], "VALID"),
    floats("n", min_side=2),
    reference=lambda x: np.maximum(x[:-1], x[1:]),
)
test_population_count = conforms(lax.population_count, jl.arrays("n", ["uint8", "uint32"]), reference=np.bitwise_count)

# Optax


@st.composite
def logits_and_labels(draw):
    classes = draw(jl.sizes("c", min_value=1))
    return jl.arguments(draw(floats("b c")), draw(jl.arrays("b", "int32", min_value=0, max_value=classes - 1)))


test_cross_entropy_with_integer_labels = conforms(
    optax.softmax_cross_entropy_with_integer_labels,
    logits_and_labels(),
    reference=lambda logits, labels: -sp.log_softmax(logits, -1)[np.arange(len(labels)), labels],
    known=known("reference", reason="a small loss is the logarithm of a number near 1"),
)
test_binary_cross_entropy = conforms(
    optax.sigmoid_binary_cross_entropy,
    floats("n", -100, 100),
    jl.nondiff(floats("n", 0, 1)),
    reference=lambda x, y: -y * sp.log_expit(x) - (1 - y) * sp.log_expit(-x),
    known=lost_tail,
)
test_huber_loss = conforms(
    optax.huber_loss,
    floats("n"),
    floats("n"),
    reference=lambda a, b: sp.huber(1, a - b),
    known=known("grad", reason="the gradient of a small error is computed as 1 - (1 - error)"),
)
test_apply_updates = conforms(
    optax.apply_updates,
    *[jl.like({"w": np.zeros((3, 2)), "b": np.zeros(2)})] * 2,
    reference=lambda params, updates: {name: params[name] + updates[name] for name in params},
)

# Equinox, random numbers, and gradients that differ on purpose


def mlp_in_numpy(model, x):
    *hidden, last = model.layers
    for layer in hidden:
        x = np.maximum(layer.weight @ x + layer.bias, 0)
    return last.weight @ x + last.bias


test_equinox_mlp = conforms(
    lambda model, x: model(x),
    jl.like(eqx.nn.MLP(3, 2, width_size=4, depth=1, key=jax.random.key(0)), min_value=-2, max_value=2),
    floats("3"),
    reference=mlp_in_numpy,
)
test_dropout = conforms(
    lambda x, key: eqx.nn.Dropout(0.25)(x, key=key),
    floats("n"),
    jl.keys(),
    known=known("sharding", reason="keys are not partitionable by default", before="0.5"),
)


@jax.custom_vjp
def round_straight_through(x):
    return jnp.round(x)


round_straight_through.defvjp(lambda x: (jnp.round(x), None), lambda _, cotangent: (cotangent,))

test_straight_through = conforms(
    round_straight_through, floats("n"), reference=jl.jax_reference(lambda x: x + lax.stop_gradient(jnp.round(x) - x))
)
