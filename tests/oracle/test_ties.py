"""Exact ties get no allowance, in values or in gradients. Ties that rounding makes do."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

from tests.specimens.functions import with_slope
from tests.support import at


@pytest.mark.parametrize(
    ("f", "reference", "x", "status"),
    [
        (lambda x: x > x.mean(), lambda x: x >= x.mean(), [1] * 4, "failed"),
        (lambda x: x @ x > 5, lambda x: x @ x >= 5, [1, 2], "failed"),
        (lambda x: x.cumsum() > 1, lambda x: x.cumsum() >= 1, [0.5, 0.5, 1], "failed"),
        (lambda x: x**2 > 2.25, lambda x: x**2 >= 2.25, [1.5], "failed"),
        (lambda x: jax.nn.sigmoid(x) > 0.5, lambda x: scipy.special.expit(x) >= 0.5, [0], "failed"),
        # The compiler multiplies by a rounded 1/41, and a sum of tenths rounds.
        (lambda x: x > x.mean(), lambda x: x > x.mean(), [1] * 41, "passed"),
        (lambda x: x >= x.mean(), lambda x: x >= x.mean(), [0.1] * 64, "passed"),
        (lambda x: x.sum() > 1, lambda x: x.sum() > 1, [1, 2**-25], "passed"),
    ],
)
def test_values(f, reference, x, status):
    found = at("reference", f, x, reference=reference)
    assert found.status == status, found.message


@pytest.mark.parametrize(
    ("f", "reference", "x"),
    [
        (lambda x: jax.nn.sigmoid(x) >= 0.5, lambda x: scipy.special.expit(x) >= 0.5, [-1e-10]),
        (lambda x: jnp.histogram2d(x * 0 + 1, x)[0], lambda x: np.histogram2d(x * 0 + 1, x)[0], [-100, -99.99999]),
    ],
)
def test_what_float32_cannot_tell_apart_is_no_failure(f, reference, x):
    found = at("reference", f, x, reference=reference)
    assert found.status in ("passed", "warned"), found.message


@pytest.mark.parametrize(("f", "status"), [(jnp.expm1, "passed"), (lambda x: jnp.expm1(x) + 1e-13, "failed")])
def test_a_lossy_reference_accuses_nobody(f, status):
    assert at("reference", f, [1e-12], reference=lambda x: np.exp(x) - 1).status == status


def max_sharing(share):
    return with_slope(jnp.max, lambda x, t: (t * share(x == x.max())).sum())


@pytest.mark.parametrize(
    ("f", "x", "status"),
    [
        (max_sharing(lambda is_max: is_max), [1, 1, 0], "failed"),
        (max_sharing(lambda is_max: is_max), [0, 0], "failed"),
        (max_sharing(lambda is_max: is_max / is_max.sum() ** 2), [3, 3], "failed"),
        (max_sharing(lambda is_max: is_max / is_max.sum()), [1, 1, 0], "passed"),
        (max_sharing(lambda is_max: jnp.arange(is_max.size) == is_max.argmax()), [1, 1, 0], "passed"),
        (jnp.median, [2, 2, 2, 1], "passed"),
        # Each entry sits on a kink of its own, and the two kinks cancel where the entries move together.
        (lambda x: jax.nn.relu(x[0]) - jax.nn.relu(-x[1]) + x[2], [0, 0, 5], "passed"),
    ],
)
def test_the_shares_of_a_tie_add_up(f, x, status):
    found = at("grad", f, x)
    assert found.status == status, found.message
