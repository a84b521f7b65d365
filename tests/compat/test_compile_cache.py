"""A program is compiled once, and never mistaken for another."""

import functools
from collections import Counter, OrderedDict
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src import compiler
from jax._src.interpreters import mlir

from jaxlaws._compat import compile_cache
from jaxlaws._compat.compiles import recording

X = np.arange(3, dtype="float32")


@pytest.fixture
def compiled(monkeypatch):
    """One entry for each request that reaches XLA or its disk cache."""
    real, requests = compiler.compile_or_get_cached, []
    counted = functools.wraps(real)(lambda *args, **kwargs: requests.append(1) or real(*args, **kwargs))
    monkeypatch.setattr(compiler, "compile_or_get_cached", counted)
    monkeypatch.setattr(compile_cache, "_KEPT", OrderedDict())
    with compile_cache.reusing():
        yield requests
    assert compiler.compile_or_get_cached is counted


def times(factor, **options):
    return jax.jit(lambda x: x * factor, **options)


def test_a_new_function_with_an_old_program_is_counted_but_not_compiled(compiled):
    with recording() as counted:
        assert [times(2)(X).tolist() for _ in range(2)] == [[0, 2, 4]] * 2
    assert (len(counted), len(compiled)) == (2, 1)


def test_constants_count_to_their_last_entry_and_bit(compiled):
    ones = np.ones(5000, "float32")
    other = np.append(ones[1:], np.nextafter(ones[0], np.float32(2)))
    assert [times(each)(ones)[-1] for each in (ones, other)] == [1, other[-1]]
    assert [np.signbit(times(zero)(X)).all() for zero in (-0.0, 0.0)] == [True, False]


def test_the_device_donation_and_options_count(compiled):
    there = jax.device_put(X, jax.devices()[-1])
    here, given = jax.device_put(X, jax.devices()[0]), [jax.device_put(jnp.asarray(X.copy()) + 0) for _ in range(2)]
    assert [times(3)(x).devices() for x in (here, there)] == [here.devices(), there.devices()]
    for x, donated in zip(given, [(), 0], strict=True):
        times(3, donate_argnums=donated)(x)
    assert [x.is_deleted() for x in given] == [False, True]
    before = len(compiled)
    for level in 0, 1, 1:
        times(3).lower(X).compile({"xla_backend_optimization_level": level})
    assert len(compiled) == before + 2


def test_a_callback_is_not_in_the_text_of_its_program(compiled):
    def calling(f):
        return jax.jit(lambda x: jax.pure_callback(f, x, x))

    assert [calling(f)(X)[2] for f in (np.negative, np.square)] == [-2, 4]


def test_only_the_latest_are_kept(compiled, monkeypatch):
    monkeypatch.setattr(compile_cache, "MAX_KEPT", 2)
    for factor in 4, 5, 4, 6, 4, 5:
        times(factor)(X)
    assert len(compiled) == 4


def test_a_release_with_other_parameters_is_only_slower(monkeypatch):
    real = compiler.compile_or_get_cached
    monkeypatch.setattr(compiler, "compile_or_get_cached", lambda *given: real(*given))
    with compile_cache.reusing():
        assert times(7)(X).tolist() == [0, 7, 14]


def test_a_program_keeps_its_own_names(compiled):
    def text(scope):
        return jax.jit(lambda x: jax.named_call(jnp.sin, name=scope)(x)).lower(X).compile().as_text()

    before = len(compiled)
    list(map(text, ["one", "other", "one"]))
    assert len(compiled) == before + 2


def test_blocks_that_overlap_leave_jax_as_it_was():
    real, first, second = compiler.compile_or_get_cached, compile_cache.reusing(), compile_cache.reusing()
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    between = compiler.compile_or_get_cached
    second.__exit__(None, None, None)
    assert (between is real, compiler.compile_or_get_cached is real) == (False, True)


def test_a_context_serves_a_few_programs_of_one_thread(monkeypatch):
    monkeypatch.setattr(mlir, "make_ir_context", lambda: object())
    with compile_cache.reusing(), ThreadPoolExecutor(1) as pool:
        given = [mlir.make_ir_context() for _ in range(2 * compile_cache.CONTEXT_TURNS + 1)]
        assert pool.submit(mlir.make_ir_context).result() not in given
    assert list(Counter(given).values()) == [compile_cache.CONTEXT_TURNS, compile_cache.CONTEXT_TURNS, 1]
