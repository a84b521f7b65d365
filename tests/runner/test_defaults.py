"""Every law runs unless others are named, and `grad2` follows the options of `grad`."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxlaws as jl
from jaxlaws._runner.contracts import make_contract
from jaxlaws._runner.run import Run
from tests.specimens.functions import with_slope
from tests.support import findings, statuses

ONE = [jl.arguments(np.float32([0.3, 1]))]
BOTH = ["grad", "grad2"]


def test_a_reused_key_and_a_wrong_second_derivative_fail_unasked():
    def twice(key, x):
        return x + jax.random.normal(key, x.shape) * jax.random.uniform(key, x.shape)

    flat_slope = with_slope(jnp.sin, lambda x, t: t * lax.stop_gradient(jnp.cos(x)))
    assert findings(jl.check(twice, pinned=[jl.arguments(jax.random.key(0), np.float32([1]))])) == {"keys": "failed"}
    assert findings(jl.check(flat_slope, pinned=ONE)) == {"grad2": "failed"}


def frozen_square(x):
    return x, x * lax.stop_gradient(x) * x


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"skip": {"grad": "on purpose"}}, "skipped"),
        ({"known": [jl.Known("grad", "on purpose")]}, "known"),
        ({"observe": {"grad": lambda result: result[0]}}, "passed"),
        ({"tolerance": {"grad": 100}}, "passed"),
        ({"skip": {"jit": "another law"}}, "failed"),
    ],
)
def test_what_is_said_of_grad_holds_for_grad2(options, status):
    assert statuses(jl.check(frozen_square, pinned=ONE, laws=["grad2"], **options))["grad2"] == status


def test_a_waiver_of_grad_on_the_command_line_holds_for_grad2():
    contract = replace(make_contract(frozen_square, (), {"pinned": ONE, "laws": BOTH}), waived=("grad",))
    assert [each.waived_by for each in Run(contract, contract.target).report().results] == ["--skip-law"] * 2


@pytest.mark.parametrize(("given", "advice"), [({"w": np.ones(2)}, "jl.like"), ("relu", "jl.static")])
def test_weights_are_not_told_to_be_static(given, advice):
    with pytest.raises(Exception, match="not a strategy") as error:
        jl.check(lambda first: 0, given)
    assert [name for name in ("jl.like", "jl.static") if name in str(error.value)] == [advice]
