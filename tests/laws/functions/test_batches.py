"""`vmap` on each row of its batch, and on keys whose generator treats a batch as a whole."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, random

import jaxlaws as jl
from tests.support import only

TWO = np.array([1, 2], "float32")


def doubled(wrong_rows):
    f = jax.custom_batching.custom_vmap(lambda x: 2 * x)
    f.def_vmap(lambda size, batched, x: ((2 * x).at[wrong_rows].add(1), True))
    return f


def test_the_middle_row():
    found = only("vmap", doubled(slice(1, -1)), pinned=[jl.arguments(TWO)])
    assert (found.status, "row 1 of 3" in found.message) == ("failed", True)
    assert only("vmap", doubled(slice(0)), pinned=[jl.arguments(TWO)]).status == "passed"


def noisy(key, x):
    return x + random.uniform(random.fold_in(random.split(key)[1], 3), x.shape)


def until_small(key, x):
    def turn(state):
        kept, used = random.split(state[0])
        return kept, random.uniform(used)

    return x * lax.while_loop(lambda state: state[1] > 0.5, turn, (key, np.float32(1)))[1]


@pytest.mark.parametrize(
    ("impl", "f", "status"),
    [
        ("rbg", noisy, "passed"),
        ("unsafe_rbg", noisy, "passed"),
        ("rbg", until_small, "passed"),
        ("rbg", lambda key, x: jax.vmap(random.uniform)(random.split(key)) * x, "passed"),
        ("rbg", lambda key, x: doubled(slice(1, 2))(random.uniform(key, x.shape)), "failed"),
    ],
)
def test_rbg_keys(impl, f, status):
    found = only("vmap", f, pinned=[jl.arguments(random.key(seed, impl=impl), TWO + seed) for seed in range(3)])
    assert (found.status, found.not_judged) == (status, ()), found.message


def test_the_generator_called_directly_is_compared_where_its_key_is_not_mapped():
    def found(g):
        def f(state, x):
            return g(x) * (lax.rng_bit_generator(state, x.shape)[1] % 7 + 1).astype(jnp.float32)

        return only("vmap", f, pinned=[jl.arguments(np.arange(4, dtype="uint32"), TWO)])

    right = found(jnp.copy)
    assert (right.status, "by design" in right.message) == ("passed", True)
    assert found(doubled(slice(1, 2))).status == "failed"
