"""The implicit gradient of a solver that stops at a tolerance."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from tests.support import at


def by_its_test(a, tolerance):
    def is_moving(pair):
        return jnp.abs(pair[0] - pair[1]).max() > tolerance

    return lax.while_loop(is_moving, lambda pair: (jnp.tanh(pair[0] / 2 + a), pair[0]), (0 * a, 1 + 0 * a))[0]


def by_a_flag(a, tolerance):
    def turn(state):
        z = jnp.tanh(state[0] / 2 + a)
        return z, jnp.abs(z - state[0]).max() > tolerance

    return lax.while_loop(lambda state: state[1], turn, (0 * a, True))[0]


def solver(loop, tolerance, factor):
    @jax.custom_vjp
    def solve(a):
        return jnp.zeros_like(a) + loop(a, tolerance)

    solve.defvjp(lambda a: (solve(a),) * 2, lambda z, g: (factor * g * (1 - z * z) / (1 - (1 - z * z) / 2),))
    return solve


@pytest.mark.parametrize(
    ("loop", "tolerance", "factor", "status"),
    [
        (by_its_test, 1e-6, 1, "passed"),
        (by_its_test, 1e-3, 1, "passed"),
        (by_its_test, 1e-3, 1.001, "failed"),
        (by_a_flag, 1e-4, 1, "passed"),
        (by_a_flag, 1e-4, 1.03, "failed"),
    ],
)
def test_it_is_the_slope_of_the_solution(loop, tolerance, factor, status):
    found = at("grad", solver(loop, tolerance, factor), [0, 0.1, -0.6])
    assert found.status == status, found.message


def test_a_wrong_rule_is_called_by_its_own_name():
    assert at("grad", solver(by_its_test, 1e-6, 2), [0.1, -0.6]).cause == "custom_vjp of solve"
    double = jax.custom_vjp(lambda a: jnp.zeros_like(a) + 2 * a)
    double.defvjp(lambda a: (2 * a, None), lambda _, g: (3 * g,))
    assert at("grad", double, [1]).cause == "custom_vjp of <lambda>"
