"""A special case at a constant that float64 misses is a defect. A tie, a jump or rounding there is none."""

import jax.numpy as jnp
import numpy as np
import pytest

from tests.specimens.functions import with_slope
from tests.support import at


def lossy(x):
    return (x + 1e4) - 1e4


def tie_and(other):
    return lambda x: jnp.stack([jnp.sign(x[0] - 0.3), other(x[1])])


def sign_and_copy(x):
    return np.array([np.sign(x[0] - 0.3), x[1]])


VALUES = {
    "a special case": (lambda x: jnp.where(x - 0.3 == 0, 0, 2 * x), lambda x: 2 * x, "failed"),
    "a small one": (lambda x: jnp.where(x - 0.3 == 0, 0.6001, 2 * x), lambda x: 2 * x, "failed"),
    "a right one": (lambda x: jnp.where(x - 0.3 == 0, 0.6, 2 * x), lambda x: 2 * x, "passed"),
    "a tie": (lambda x: jnp.sign(x - 0.3), lambda x: np.sign(x - 0.3), "passed"),
    "lost digits": (lossy, np.copy, "warned"),
    "a tie beside lost digits": (tie_and(lossy), sign_and_copy, "warned"),
    "a tie beside a special case": (tie_and(lambda x: jnp.where(x - 0.3 == 0, 0, x)), sign_and_copy, "failed"),
}


@pytest.mark.parametrize("name", VALUES)
def test_values(name):
    f, reference, status = VALUES[name]
    found = at("reference", f, [0.3, 0.3], reference=reference)
    assert found.status == status, found.message


def sine_with(slope):
    return with_slope(jnp.sin, lambda x, t: t * slope(x))


SLOPES = {
    "zero there": (lambda x: jnp.where(x == 0.3, 0, jnp.cos(x)), "failed"),
    "a fifth off": (lambda x: jnp.where(x == 0.3, 1.2, 1) * jnp.cos(x), "failed"),
    "a twentieth off": (lambda x: jnp.where(x == 0.3, 1.05, 1) * jnp.cos(x), "warned"),
    "right there": (lambda x: jnp.where(x == 0.3, np.cos(0.3), jnp.cos(x)), "passed"),
    "lost all around": (lambda x: (jnp.cos(x) + 1e8 * x) - 1e8 * x, "warned"),
}


@pytest.mark.parametrize("name", SLOPES)
def test_slopes(name):
    slope, status = SLOPES[name]
    found = at("grad", sine_with(slope), [0.3])
    assert found.status == status, found.message


@pytest.mark.parametrize(("factor", "status"), [(1.2, "failed"), (1, "passed")])
@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_a_lone_slope_is_judged_at_any_scale(scale, factor, status):
    f = sine_with(lambda x: jnp.where(x == 0.3, factor, 1) * jnp.cos(x))
    assert at("grad", lambda x: scale * f(x), [0.3]).status == status
