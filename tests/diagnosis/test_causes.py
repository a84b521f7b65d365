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


def assert_marked(found):
    file, _, line = (found.location or "").rpartition(":")
    assert file == __file__, found.message
    text = Path(file).read_text().splitlines()[int(line) - 1].strip()
    assert text.endswith("# here"), found.message
    assert f"at {found.location}: {text}" in found.message


@pytest.mark.parametrize(
    ("law", "f", "reference", "words"),
    [
        ("reference", overflows, lambda x: 1 / (1 + np.exp(-x)), "gave inf"),
        ("reference", divides_by_zero_in_a_branch, lambda x: x, "div of 0 and 0 gave nan"),
        ("grad", calls_a_helper, None, "gave inf"),
        ("reference", cancels, lambda x: 2 * x, "where float64 has"),
        ("dtype", widens, None, "turned bfloat16 into float32"),
        ("grad", has_a_wrong_rule, None, "without the custom_jvp rule of "),
        ("jit", concretises, None, ""),
    ],
)
def test_the_line_at_fault(law, f, reference, words):
    found = only(law, f, jl.arrays("n", "bfloat16") if law == "dtype" else WIDE, reference=reference)
    assert_marked(found)
    assert words in found.message


@pytest.mark.parametrize(
    ("law", "f"), [("reference", lambda x: jnp.cos(x)), ("grad", lambda x: jax.nn.relu(x) + lax.stop_gradient(x))]
)
def test_a_wrong_formula_has_no_one_line(law, f):
    found = only(law, f, WIDE, reference=np.sin)
    assert (found.status, found.location) == ("failed", None)


def test_a_passing_run_looks_for_no_cause(monkeypatch):
    monkeypatch.setattr("jaxlaws._runner.results.cause_of", None)
    assert only("reference", jnp.sin, WIDE, reference=np.sin).status == "passed"


def test_a_rule_that_only_jax_calls_is_named_by_its_own_line():
    wrong = with_slope(jax.scipy.special.expit, lambda x, t: t)
    found = at("grad", wrong, [1])
    assert (found.cause.startswith("custom_jvp of"), "specimens" in found.location) == (True, True)


def takes_the_second(x):
    unused = jnp.sqrt(-x)
    taken = jnp.log(-x)  # here
    return lax.select(x < 0, unused, taken)


def takes_the_first(x):
    taken = jnp.log(-x)  # here
    unused = jnp.sqrt(-x)
    return lax.select(x > 0, taken, unused)


def moves_an_infinity(x):
    first = 1 / (x - 1)  # here
    second = jnp.log(x[:1] - 1)
    return jnp.concatenate([second, first])[1:]


def returns_two(x):
    large = jnp.exp(100 * x)
    return jnp.tanh(large), jnp.log(-x)  # here


def subtracts_a_given_infinity(x):
    doubled = 2 * x
    nothing = doubled - doubled  # here
    return nothing + doubled


def draws(x):
    return jnp.log(x - jax.random.uniform(jax.random.key(0)) - 5)  # here


@pytest.mark.parametrize(
    ("f", "x", "words"),
    [
        (takes_the_second, [1, 2], "log of -1 gave nan"),
        (takes_the_first, [1, 2], "log of -1 gave nan"),
        (moves_an_infinity, [1, 2], "div of 1 and 0 gave inf"),
        (returns_two, [1, 2], "log of -1 gave nan"),
        (subtracts_a_given_infinity, [np.inf], "sub of inf and inf gave nan"),
        (draws, [1], "log of"),
    ],
)
def test_the_way_back_from_a_value_that_is_not_finite(f, x, words):
    found = at("reference", f, x, reference=lambda x: (x * 0 + 1, x) if f is returns_two else np.ones_like(x))
    assert_marked(found)
    assert f"cause: {words}" in found.message


@pytest.mark.parametrize("first", ["float32", "complex64"])
def test_the_gradient_of_a_later_argument(first):
    def f(a, b):
        fine = (a * a).real.sum()
        return fine + jnp.sqrt(b**4).sum()  # here

    given = jl.arguments(np.ones(2, first), np.array([1, 0, 1], "float32"))
    assert_marked(only("grad", f, pinned=[given]))


def test_a_wide_constant_is_not_the_cast():
    def f(x):
        ones = jnp.ones(1) * 2
        return x * ones  # here

    assert_marked(at("dtype", f, [1], dtype="bfloat16"))


def test_digits_that_are_lost_on_several_lines_name_none():
    def f(x):
        y = x * 1.0001
        y = y - x * 0.99
        y = y - x * 0.01
        return y - x * 0.000099

    found = at("reference", f, [1.3], reference=lambda x: x * 1e-6)
    assert (found.status, found.location) == ("warned", None)


def test_the_rule_is_named_after_its_function():
    @jax.custom_jvp
    def halved(x):
        return x / 2

    halved.defjvps(lambda tangent, result, x: tangent)
    assert at("grad", halved, [1]).cause == "custom_jvp of halved"


def test_a_line_whose_source_is_gone_is_named_alone():
    typed = eval(compile("lambda x: jnp.exp(x) - jnp.exp(x)", "<typed>", "eval"))
    assert "\nat <typed>:1\n" in at("reference", typed, [100], reference=np.zeros_like).message


def test_the_cause_is_told_in_a_line_of_its_own():
    assert "\ncause: exp of 100 gave inf\n" in at("reference", overflows, [100], reference=np.ones_like).message
