"""`inverts` at the edges: what rounding has lost is excused, and what the function has lost is not."""

import jax
import jax.numpy as jnp
import pytest
from jax.scipy import special

import jaxlaws as jl
from tests.support import at


def log_ratios(y):
    return jnp.log(y[:-1]) - jnp.log(y[-1])


PAIRS = {
    "a constant": ("failed", jnp.ones_like, jnp.arctanh, [0.5]),
    "zero and a logarithm": ("failed", jnp.zeros_like, jnp.log, [-3]),
    "zero and a pole": ("failed", jnp.zeros_like, jnp.reciprocal, [3]),
    "saturation on the wrong side": ("failed", lambda x: jnp.tanh(abs(x)), jnp.arctanh, [-20, 20]),
    "saturation too early": ("failed", lambda x: jnp.where(x > 4, 1, jnp.tanh(x)), jnp.arctanh, [5]),
    "a squared relu": ("failed", lambda x: jnp.maximum(x, 0) ** 2, jnp.sqrt, [-3, 2]),
    "a clip before a root": ("failed", lambda x: jnp.sin(jnp.minimum(x, jnp.pi / 2)), jnp.arcsin, [3]),
    "a needless infinity": ("failed", lambda x: jnp.where(x > 2, jnp.inf, 2 * x), lambda y: y / 2, [3, 1]),
    "an early infinity": ("failed", lambda x: jnp.where(x > 20, jnp.inf, jnp.exp(x)), jnp.log, [30]),
    "a constant that no inverse could expose": ("skipped", jnp.ones_like, lambda y: 1e9 * (y - 1), [3]),
    "a naive softplus": ("warned", lambda x: jnp.log(1 + jnp.exp(x)), lambda y: jnp.log(jnp.expm1(y)), [-60]),
    "a constant that is computed": ("failed", lambda x: 0 * x + 1, jnp.arctanh, [0.5]),
    "tanh": ("passed", jnp.tanh, jnp.arctanh, [-1e6, -9, 8, 20]),
    "erf": ("passed", special.erf, special.erfinv, [-30, 3.9, 5]),
    "a scaled sigmoid": (
        "passed",
        lambda x: 0.3 + 0.4 * jax.nn.sigmoid(x),
        lambda y: special.logit((y - 0.3) / 0.4),
        [-50, 1, 50],
    ),
    "underflow and overflow": ("passed", jnp.exp, jnp.log, [-1000, -100, 100, 1000]),
    "a square that underflows": ("passed", jnp.square, jnp.sqrt, [1e-25, 1e-21]),
    "softmax": ("passed", lambda x: jax.nn.softmax(jnp.append(x, 0)), log_ratios, [1000, 3]),
    "a true overflow that the inverse clips": ("skipped", jnp.exp, lambda y: jnp.log(jnp.minimum(y, 1e38)), [1000]),
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_round_trip(name):
    status, f, g, x = PAIRS[name]
    found = at(jl.inverts(g), f, x)
    assert found.status == status, found.message
