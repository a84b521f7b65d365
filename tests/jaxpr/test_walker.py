"""The walker enters every kind of nested program."""

import contextlib
import importlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import pallas
from jax.sharding import PartitionSpec

import jaxlaws as jl
from jaxlaws._compat import compat
from jaxlaws._jaxpr import walker
from jaxlaws._jaxpr.history import History
from jaxlaws._jaxpr.rewriting import Rewriting
from tests.specimens.functions import with_pullback, with_slope
from tests.support import FILLED, only

pytestmark = pytest.mark.fast


def kernel(given, made):
    made[...] = jnp.sin(given[...])


def on_each_shard(x):
    mesh = compat.mesh((4,), explicit=False)
    shard_map = getattr(jax, "shard_map", None) or importlib.import_module("jax.experimental.shard_map").shard_map
    return shard_map(jnp.sin, mesh=mesh, in_specs=PartitionSpec("i"), out_specs=PartitionSpec("i"))(x)


def hi_primitive(expand, x):
    hijax = pytest.importorskip("jaxlaws.hijax", exc_type=ImportError)

    class Mine(hijax.HiPrim):
        def __init__(self):
            self.in_avals, self.out_aval, self.params = (jax.typeof(x),), jax.typeof(x), {}
            super().__init__()

        def expand(self, x):
            return expand(x)

    return Mine()(x)


@contextlib.contextmanager
def switched_on(flag):
    if flag not in jax.config.values:
        pytest.skip(f"this JAX has no {flag}")
    before = jax.config.values[flag]
    jax.config.update(flag, True)
    try:
        yield
    finally:
        jax.config.update(flag, before)


RUN_WHOLE = "a batch of while loops", "shard_map", "pallas_call"
BY_FLAG = {
    "jax_remat3": jax.checkpoint,
    "jax_custom_jvp3": lambda f: with_slope(f, lambda x, t: t),
    "jax_custom_vjp3": lambda f: with_pullback(f, lambda w, x: (w,)),
}
NESTINGS = {
    "jit": jax.jit(lambda x: jnp.sin(x)),
    "checkpoint": jax.checkpoint(jnp.sin),
    "custom_jvp": with_slope(jnp.sin, lambda x, t: t),
    "custom_vjp": with_pullback(jnp.sin, lambda w, x: (w,)),
    "cond": lambda x: lax.cond(x[0] < 0, jnp.abs, jnp.sin, x),
    "scan": lambda x: lax.scan(lambda c, v: (c, jnp.sin(v)), 0, x),
    "while": lambda x: lax.while_loop(lambda v: v[0] > 0.9, jnp.sin, x),
    "a linear solve": lambda x: lax.custom_linear_solve(lambda v: v, x, lambda _, b: jnp.sin(b)),
    "a platform's own": lambda x: lax.platform_dependent(x, tpu=jnp.cos, default=jnp.sin),
    "a hijax primitive": lambda x: hi_primitive(jnp.sin, x),
    "a batch of while loops": jax.vmap(lambda x: lax.while_loop(lambda v: v > 0.9, jnp.sin, x)),
    "shard_map": on_each_shard,
    "pallas_call": lambda x: pallas.pallas_call(kernel, jax.ShapeDtypeStruct(x.shape, x.dtype), interpret=True)(x),
}


@pytest.mark.parametrize("name", NESTINGS)
def test_a_nested_equation_is_found(name):
    program = jax.make_jaxpr(jax.jit(lambda x: NESTINGS[name](x)))(np.ones(4, "float32"))
    assert "sin" in [equation.primitive.name for equation in walker.equations(program)]


@pytest.mark.parametrize("name", [name for name in NESTINGS if name not in RUN_WHOLE])
def test_a_rewriting_and_a_history_go_inside(name):
    f, x, met, history = NESTINGS[name], np.ones(4, "float32"), [], History()
    result, _ = Rewriting(tap=lambda site, equation, operands: met.append(equation.primitive.name)).of(f, x)
    last = history.of(f, x)[-1]
    assert "sin" in met
    assert "sin" in [value.primitive for value in history.values]
    np.testing.assert_allclose([jax.tree.leaves(result)[-1], last.array], [jax.tree.leaves(f(x))[-1]] * 2, rtol=1e-6)
    assert walker.not_entered(jax.make_jaxpr(f)(x)) == []


@pytest.mark.parametrize("name", RUN_WHOLE)
def test_a_program_that_is_run_whole_is_reported(name):
    found = only("runs", NESTINGS[name], jl.arrays("4", min_value=0, max_value=1), examples=1)
    assert found.not_judged == (f"the program inside {name} could not be entered, so its boundaries were not searched",)
    assert found.not_judged[0] in found.message


def test_a_hijax_primitive_that_cannot_be_traced_is_reported():
    found = only("runs", lambda x: hi_primitive(lambda x: jnp.asarray(np.sin(x)), x), jl.arrays("4"), examples=1)
    assert any("inside Mine could not be entered" in note for note in found.not_judged)


def test_everyday_code_is_entered_throughout():
    def f(x):
        return jnp.linalg.solve(jnp.diag(x), x.at[0].add(1)), jnp.searchsorted(x, x), jnp.argmax(x), jnp.cumsum(x)

    assert walker.not_entered(jax.make_jaxpr(f)(np.ones(4, "float32"))) == []


@pytest.mark.parametrize("flag", BY_FLAG)
@pytest.mark.parametrize(("second", "status"), [(0, "failed"), (1, "passed")])
def test_keys_are_followed_under_the_new_transformations(flag, second, status):
    def f(key):
        draw = BY_FLAG[flag](lambda keys: jax.random.normal(keys[0]) + jax.random.uniform(keys[second]))
        return draw(jax.random.split(key))

    with switched_on(flag):
        assert only("keys", f, jl.keys(), examples=2).status == status


@pytest.mark.parametrize("flag", BY_FLAG)
def test_branches_are_found_under_the_new_transformations(flag):
    def dented(x):
        x = jnp.where(x > 50, 0, x)
        return jnp.where(abs(x - 6.7) < 1e-4, 0, x)

    with switched_on(flag):
        f = BY_FLAG[flag](dented)
        assert only("reference", f, FILLED, reference=lambda x: x, examples=5).status == "failed"
        (branch,) = only("runs", f, jl.arrays("3", min_value=-10, max_value=10), examples=5).unreached
    assert "x > 50" in branch


@pytest.mark.parametrize("flag", ["jax_custom_jvp3", "jax_custom_vjp3"])
def test_a_wrong_rule_is_named_under_the_new_transformations(flag):
    def triple(x):
        return 3 * x

    with switched_on(flag):
        if flag == "jax_custom_jvp3":
            f = jax.custom_jvp(triple)
            f.defjvps(lambda t, y, x: t)
        else:
            f = jax.custom_vjp(triple)
            f.defvjp(lambda x: (triple(x), None), lambda _, weights: (weights,))
        assert only("grad", f, jl.arrays("3"), examples=2).cause == f"{flag[4:-1]} of triple"
