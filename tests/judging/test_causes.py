"""A finding names the line at fault, which is marked here, or names none."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxlaws as jl
from tests.specimens.functions import with_slope
from tests.support import at, only

WIDE = jl.arrays("n", min_value=-200, max_value=200, min_side=1)


def overflows(x):
    ignored = jnp.where(x > 500, jnp.log(x - 500), 0)
    grown = jnp.exp(x)  # here
    return ignored + grown / (1 + grown)


def divides_by_zero_in_a_branch(x):
    def ratio(x):
        square = x * x
        return square / x  # here

    return lax.cond(x[0] < 300, ratio, jnp.sin, x)


@jax.jit
def root(x):
    return jnp.sqrt(x)  # here


def calls_a_helper(x):
    fourth = x**4
    return root(fourth)


def cancels(x):
    shifted = x + 1e5 * jnp.sign(x)
    back = shifted - 1e5 * jnp.sign(x)  # here
    return 2 * back


def widens(x):
    inner = jnp.sin(x.astype("float32")).astype(x.dtype)
    scaled = inner * jnp.ones(1)  # here
    return scaled + x


doubled_wrongly = with_slope(lambda x: 2 * x, lambda x, t: 3 * t)


def has_a_wrong_rule(x):
    right = jax.nn.softplus(x)
    return right + doubled_wrongly(x)  # here


def concretises(x):
    total = x.sum()
    return x * int(total)  # here


@pytest.mark.parametrize(
    ("law", "f", "reference", "words"),
    [
        ("reference", overflows, lambda x: 1 / (1 + np.exp(-x)), "gave inf"),
        ("reference", divides_by_zero_in_a_branch, lambda x: x, "div of 0 and 0 gave nan"),
        ("grad", calls_a_helper, None, "gave inf"),
        ("reference", cancels, lambda x: 2 * x, "where float64 has"),
        ("dtype", widens, None, "turned bfloat16 into float32"),
        ("grad", has_a_wrong_rule, None, "without the custom_jvp rule"),
        ("jit", concretises, None, ""),
    ],
)
def test_the_line_at_fault(law, f, reference, words):
    found = only(law, f, jl.arrays("n", "bfloat16") if law == "dtype" else WIDE, reference=reference)
    file, _, line = found.location.rpartition(":")
    text = Path(file).read_text().splitlines()[int(line) - 1].strip()
    assert (file, text.endswith("# here")) == (__file__, True), found.message
    assert f"at {found.location}: {text}" in found.message
    assert words in found.message


@pytest.mark.parametrize(
    ("law", "f"), [("reference", lambda x: jnp.cos(x)), ("grad", lambda x: jax.nn.relu(x) + lax.stop_gradient(x))]
)
def test_a_wrong_formula_has_no_one_line(law, f):
    found = only(law, f, WIDE, reference=np.sin)
    assert (found.status, found.location) == ("failed", None)


def test_a_passing_run_looks_for_no_cause(monkeypatch):
    monkeypatch.setattr("jaxlaws._engine.concluding.cause_of", None)
    assert only("reference", jnp.sin, WIDE, reference=np.sin).status == "passed"


def test_a_rule_that_only_jax_calls_is_named_by_its_own_line():
    wrong = with_slope(jax.scipy.special.expit, lambda x, t: t)
    found = at("grad", wrong, [1])
    assert (found.cause.startswith("custom_jvp of"), "specimens" in found.location) == (True, True)
