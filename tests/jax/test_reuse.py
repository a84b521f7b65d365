"""A program is compiled once, and never mistaken for another."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src import compiler

from jaxlaws._jax import reuse
from jaxlaws._jax.compiles import recording

X = np.arange(3, dtype="float32")


@pytest.fixture
def compiled(monkeypatch):
    """One entry for each request that reaches XLA or its disk cache."""
    real, requests = compiler.compile_or_get_cached, []
    counted = functools.wraps(real)(lambda *args, **kwargs: requests.append(1) or real(*args, **kwargs))
    monkeypatch.setattr(compiler, "compile_or_get_cached", counted)
    monkeypatch.setattr(reuse, "_KEPT", type(reuse._KEPT)())
    with reuse.reusing():
        yield requests
    assert compiler.compile_or_get_cached is counted


def times(factor, **options):
    return jax.jit(lambda x: x * factor, **options)


def test_a_new_function_with_an_old_program_is_counted_but_not_compiled(compiled):
    with recording() as counted:
        assert times(2)(X).tolist() == times(2)(X).tolist() == [0, 2, 4]
    assert (len(counted), len(compiled)) == (2, 1)


def test_constants_count_to_their_last_entry_and_bit(compiled):
    ones = np.ones(5000, "float32")
    other = np.append(ones[1:], np.nextafter(ones[0], np.float32(2)))
    assert times(ones)(ones)[-1] != times(other)(ones)[-1]
    assert np.signbit(times(-0.0)(X)).all() and not np.signbit(times(0.0)(X)).any()


def test_the_device_donation_and_options_count(compiled):
    there = jax.device_put(X, jax.devices()[-1])
    times(3)(X)
    assert times(3)(there).devices() == there.devices()
    times(3, donate_argnums=0)(given := jnp.asarray(X.copy()) + 0)
    assert given.is_deleted()
    before = len(compiled)
    times(3).lower(X).compile({"xla_backend_optimization_level": 0})
    assert len(compiled) == before + 1


def test_a_callback_is_not_in_the_text_of_its_program(compiled):
    def calling(f):
        return jax.jit(lambda x: jax.pure_callback(f, x, x))

    assert calling(np.negative)(X)[2] == -2
    assert calling(np.square)(X)[2] == 4


def test_only_the_latest_are_kept(compiled, monkeypatch):
    monkeypatch.setattr(reuse, "MOST_KEPT", 2)
    for factor in 4, 5, 4, 6, 4, 5:
        times(factor)(X)
    assert len(compiled) == 4


def test_a_release_with_other_parameters_is_only_slower(monkeypatch):
    real = compiler.compile_or_get_cached
    monkeypatch.setattr(compiler, "compile_or_get_cached", lambda *given: real(*given))
    with reuse.reusing():
        assert times(7)(X).tolist() == [0, 7, 14]
