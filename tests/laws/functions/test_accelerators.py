"""What differs on an accelerator, which the first CPU device plays, and what `sharding` cannot try."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxlaws._compat import compat
from tests.support import at


def play_an_accelerator(monkeypatch):
    monkeypatch.setattr(compat, "accelerator", lambda: jax.devices()[0])


@pytest.mark.parametrize(
    "combine",
    [
        lambda x: jnp.zeros(1).at[np.zeros(3, int)].subtract(x),
        lambda x: jnp.ones(1).at[np.zeros(3, int)].multiply(x),
        lambda x: lax.reduce(x, np.float32(0), lambda a, b: a + b, [0]),
    ],
    ids=["subtract", "multiply", "reduce"],
)
def test_any_accumulation_may_change_its_order(combine, monkeypatch):
    def status(x, drift):
        calls = []

        def f(x):
            is_first = not calls
            calls.append(None)
            return combine(x if is_first else x[np.array([1, 2, 0])]) + drift * is_first

        return at("purity", f, x).status

    def purity(drift):
        return [status(x, drift) for x in ([0.1, 0.7, 3.3], [0.3, 1.1, 0.9], [1, 5e-8, 5e-8], [5e-8, 1, 5e-8])]

    assert "failed" in purity(0)
    play_an_accelerator(monkeypatch)
    assert set(purity(0)) == {"passed"}
    assert "failed" in purity(0.01)


def test_the_advice_for_too_few_devices(monkeypatch):
    monkeypatch.setattr(jax, "device_count", lambda: 1)
    assert "JAX_PLATFORMS" not in at("sharding", jnp.sin, [1]).message
    play_an_accelerator(monkeypatch)
    assert '["JAX_PLATFORMS"] = "cpu"; os.environ["XLA_FLAGS"]' in at("sharding", jnp.sin, [1]).message


def test_sharding_says_when_it_split_nothing():
    assert ["never split" in at("sharding", jnp.sin, x).message for x in ([1, 2, 3], [1, 2])] == [True, False]
