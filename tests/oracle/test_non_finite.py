"""NaN and infinity, in a result and in a gradient."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.numpy.linalg import norm

import jaxlaws as jl
from tests.support import at, findings, only, result


def one_pass_scale(x, clamp=lambda variance: variance):
    return lax.rsqrt(clamp(jnp.mean(x * x) - jnp.mean(x) ** 2) + 1e-5)


NEARLY_EQUAL = [[1000.1, 1000.1, 1000.1], [999.7, 999.7, 999.7], [4321.9] * 3, [777.7] * 3, [1234.567] * 3]


@pytest.mark.parametrize(
    ("f", "x", "status"),
    [
        (lambda x: jnp.log(1 + jnp.exp(x)), [100], "failed"),
        (lambda x: jnp.logaddexp(x, 0), [100], "passed"),
        (lambda x: jnp.log(jax.nn.sigmoid(x)), [-200], "failed"),
        (lambda x: (x.astype("float16") ** 2).astype(x.dtype), [300], "failed"),
        # The answer does not fit the dtype, so infinity is right.
        (jnp.exp, [100], "passed"),
        # Float64 has no answer either, or one only by luck beside a pole.
        (jnp.log, [-1], "warned"),
        (lambda x: 1 / (x * x - np.float32(1.1) ** 2), [1.1], "warned"),
        (jnp.log, [1e-42], "warned"),
    ],
)
def test_a_result(f, x, status):
    found = at("finite", f, x)
    assert found.status == status, found.message


def test_a_variance_that_goes_below_zero_fails_and_a_clamped_one_passes():
    pinned = [jl.arguments(np.float32(x)) for x in NEARLY_EQUAL]
    assert only("finite", one_pass_scale, pinned=pinned).status == "failed"
    assert only("finite", lambda x: one_pass_scale(x, jax.nn.relu), pinned=pinned).status == "passed"


def test_an_infinity_is_right_only_beside_a_pole_of_the_reference():
    def hyperbola(x):
        return 1 / (3 * x - 1)

    assert at("finite", hyperbola, [1 / 3], reference=hyperbola).status == "passed"
    assert at("finite", lambda x: jnp.log(jnp.exp(x)), [100], reference=lambda x: x).status == "failed"


def test_random_code_is_judged_on_the_same_draws():
    def f(key, x):
        return jnp.log(jnp.exp(x + jax.random.uniform(key)))

    assert only("finite", f, pinned=[jl.arguments(jax.random.key(0), np.float32(100))]).status == "failed"


@pytest.mark.parametrize(("factor", "found"), [(1, ["reference"]), (1.001, ["reference", "finite"])])
def test_another_finding_hides_an_infinity_only_if_it_is_that_infinity(factor, found):
    report = jl.check(
        lambda x: factor * jnp.log(1 + jnp.exp(x)),
        pinned=[jl.arguments(np.float32(x)) for x in (1, 100)],
        reference=lambda x: np.logaddexp(x, 0),
        laws=["reference", "finite"],
    )
    assert findings(report) == dict.fromkeys(found, "failed")


def safe_norm(z):
    is_zero = (z == 0).all()
    return jnp.where(is_zero, 0, norm(jnp.where(is_zero, 1, z)))


@pytest.mark.parametrize(
    ("f", "x", "status"),
    [
        # A guard makes a steep slope, and no pole.
        (lambda z: z / (norm(z) + 1e-8), [0, 0], "failed"),
        (lambda z: z / jnp.maximum(norm(z), 1e-12), [0, 0], "failed"),
        (lambda z: 3 + z / (norm(z) + 1e-20), [0, 0], "failed"),
        (lambda z: (z - z.mean()) / (z.std() + 1e-6), [2, 2], "failed"),
        (lambda z: z / (safe_norm(z) + 1e-8), [0, 0], "passed"),
        # Smooth and flat.
        (lambda x: jnp.where(x > 0, jnp.sqrt(x), 0), [-1, -2], "failed"),
        (lambda x: 1 / (1 + jnp.exp(-x)), [-100], "failed"),
        (jax.nn.sigmoid, [-100], "passed"),
        # At the end of a domain, one side exists.
        (lambda x: x * jnp.sqrt(x), [0, 0], "failed"),
        (lambda w: jax.nn.logsumexp(jnp.maximum(jnp.log(w), -1e30)), [0, 0, 1], "failed"),
        # Gradients drown in rounding beside this point, and differences decide.
        (lambda x: jnp.where(x == 0, 1, jnp.sin(x) / x), [0], "failed"),
        # Kinks, however small, and those that an accident hides.
        (norm, [0, 0], "warned"),
        (lambda w: ((w + 20) ** 2).sum() + 1e-6 * norm(w), [0, 0], "warned"),
        (lambda x: norm(x[:2]) * x[2], [0, 0, 0], "warned"),
        (jnp.std, [3], "warned"),
        (lambda x: norm(x - 0.1), [0.1, 0.1], "warned"),
        (norm, [1e-30, 0], "warned"),
        # No slope exists.
        (lambda x: x[0] ** x[1], [0, 0], "passed"),
        (lambda x: jnp.sqrt(jnp.abs(x[0] * x[0] * x[1])) + jnp.cbrt(x[1]), [0, 0], "skipped"),
        (lambda x: jnp.where(x > 0, x * jnp.log(x), 0) + 100 * x, [0], "passed"),
    ],
)
def test_a_gradient(f, x, status):
    found = at("grad", f, x)
    assert found.status == status, found.message


@pytest.mark.parametrize(
    ("law", "f", "x", "cause"),
    [
        ("grad", lambda x: jnp.where(x > 1, jnp.sqrt(x), x), [0], "sqrt"),
        ("grad", lambda x: jnp.where(x > 1, lax.log(x) + jnp.exp(x), x), [0], "log"),
        ("grad", lambda x: jnp.where(x < 0.5, jnp.arccos(x), x), [2], "acos"),
        ("grad", lambda x: norm(x) ** 3, [0, 0], "sqrt"),
    ],
)
def test_the_cause_is_the_authors_operation(law, f, x, cause):
    assert at(law, f, x).cause == cause


def test_a_nan_gradient_at_a_pole_is_said_not_to_be_judged():
    report = jl.check(lambda x: jnp.where(x > 0, x * jnp.log(x), 0), pinned=[jl.arguments(np.float32([0, 1]))])
    assert any("no slope exists" in note for note in result(report, "grad").not_judged)
