"""Counting compiles."""

import jax
import numpy as np
import pytest

import jaxlaws as jl

pytestmark = pytest.mark.fast


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ((np.ones(3, "f4"), 1), r"shape of argument 0 changed from \(\) to \(3,\)"),
        ((np.int32(1), 1), "dtype of argument 0 changed from float32 to int32"),
        ((1.0, 1), "weak type of argument 0 changed from False to True"),
        ((np.float32(1), 2), r"static value of argument 1 changed from 1 \(int\) to 2 \(int\)"),
        (None, "placement of argument 0 changed from uncommitted to committed to device 1"),
    ],
)
def test_compiles_says_what_changed(second, words):
    f = jax.jit(lambda x, n: x * n, static_argnums=1)
    with jl.compiles(at_most=1):
        f(np.float32(1), 1), f(np.float32(2), 1)
    second = second or (jax.device_put(np.float32(1), jax.devices()[1]), 1)
    with pytest.raises(AssertionError, match=words), jl.compiles(at_most=0):
        f(*second)
