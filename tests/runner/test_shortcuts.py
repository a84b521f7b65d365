"""What a run leaves out for speed hides no finding, makes none, and is said."""

import functools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import strategies as st
from jax import lax
from jax.extend.core import Primitive

import jaxlaws as jl
from jaxlaws._core import traits
from jaxlaws._errors import attempt
from jaxlaws._generation.search import Search
from jaxlaws._jaxpr import unoptimised
from jaxlaws._jaxpr.outline import is_entrywise
from jaxlaws._laws.functions import devices
from tests.support import FILLED, cases_of, findings, only

DRAFTING = ["vmap", "grad", "export"]


@pytest.fixture
def starts_unoptimised(monkeypatch):
    """Every unoptimised program gives wrong values. The list counts their calls."""
    only("runs", jnp.sin, FILLED, examples=1)  # the engine is imported on first use, and must not see the patch
    real, calls = unoptimised.jit_unoptimised, []

    def spoilt(f):
        program = real(f)
        return lambda *given: calls.append(1) or jax.tree.map(lambda x: np.asarray(x) + 1, program(*given))

    monkeypatch.setattr(unoptimised, "jit_unoptimised", spoilt)
    return calls


@pytest.mark.parametrize("law", DRAFTING)
def test_an_unoptimised_program_gives_no_finding(law, starts_unoptimised):
    found = only(law, jnp.sin, FILLED, examples=10)
    assert (found.status, bool(starts_unoptimised)) == ("passed", True)


def test_a_law_about_compiled_code_is_optimised_at_once(starts_unoptimised):
    assert not findings(jl.check(jnp.sin, FILLED, laws=["vmap", "jit", "sharding"], skip={"vmap": "-"}, examples=10))
    assert not starts_unoptimised


def test_a_function_that_is_jitted_is_still_held_to_its_trace():
    doubled, tripled = jax.jit(lambda x: 2 * x), jax.jit(lambda x: 3 * x)
    assert only("jit", lambda x: (tripled if isinstance(x, jax.core.Tracer) else doubled)(x), FILLED).status == "failed"
    assert only("jit", doubled, FILLED).status == "passed"


OWN = Primitive("own")
OWN.def_abstract_eval(lambda x: x)
ENTRYWISE = {
    "arithmetic": lambda x: jnp.where(x > 0, jnp.exp(x), 2),
    "a loop until all are done": lambda x: lax.while_loop(lambda y: (y > 1).any(), lambda y: y / 2, x),
    "a custom derivative": jax.nn.relu,
}
NOT_ENTRYWISE = {
    "a sum": lambda x: x / x.sum(),
    "a running sum": jnp.cumsum,
    "a flip": jnp.flip,
    "a transform": jnp.fft.fft,
    "an outer product": lambda x: x[:, None] * x,
    "a branch": lambda x: lax.cond((x > 0).all(), jnp.sqrt, jnp.sin, x),
    "a batching rule": jax.custom_batching.custom_vmap(jnp.sin),
    "a callback": lambda x: jax.pure_callback(np.flip, x, x),
    "a primitive of one's own": lambda x: OWN.bind(x),
}
NOT_ENTRYWISE["a batching rule"].def_vmap(lambda size, batched, x: (jnp.sin(x), True))


@pytest.mark.parametrize("name", ENTRYWISE | NOT_ENTRYWISE)
def test_what_treats_each_entry_alone(name):
    program = jax.make_jaxpr((ENTRYWISE | NOT_ENTRYWISE)[name])(np.ones(3, "float32"))
    assert is_entrywise(program) == (name in ENTRYWISE)


@pytest.fixture
def all_are_long(monkeypatch):
    monkeypatch.setattr(traits, "LONG_PROGRAM", 0)


@pytest.mark.parametrize("law", [*DRAFTING, "sharding"])
def test_a_long_entrywise_program_is_spared_some_compiles_and_says_so(law, all_are_long):
    spared, whole = (only(law, f, FILLED, FILLED, examples=20) for f in (jnp.multiply, jnp.dot))
    assert (spared.status, whole.status) == ("passed", "passed")
    assert "treats each entry alone" in spared.message and "treats each entry alone" not in whole.message


def test_a_long_entrywise_program_is_still_compiled_for_a_mesh(all_are_long, monkeypatch):
    monkeypatch.setattr(devices, "_under_jit", lambda *given: jl.holds(False, "compiled"))
    assert only("sharding", jnp.sin, FILLED).message.startswith("compiled")


def test_a_pinned_example_is_spared_nothing(all_are_long):
    assert not only("vmap", jnp.multiply, pinned=[jl.arguments(np.ones(3), np.ones(3))]).not_judged


def test_a_long_entrywise_program_is_still_judged(all_are_long):
    steep = jax.custom_jvp(jnp.sin)
    steep.defjvps(lambda tangent, result, x: tangent * jnp.cos(x) * 1.01)
    assert only("grad", steep, FILLED).status == "failed"
    assert only("export", lambda x: jnp.cos(x) if x.size == 1 else jnp.sin(x), FILLED).status == "failed"
    assert only("export", lambda x: x * (2 if x.size == 8 else 3), FILLED).status == "failed"


def test_a_rule_that_mixes_rows_is_found_in_a_long_entrywise_program(all_are_long):
    same = jax.custom_batching.custom_vmap(lambda x: x)
    same.def_vmap(lambda size, batched, x: (x[::-1], True))
    mixing = jax.custom_vjp(jnp.sin)
    mixing.defvjp(lambda x: (jnp.sin(x), x), lambda x, g: (same(jnp.cos(x)) * g,))
    assert only("grad", mixing, FILLED).status == "failed"


def test_a_long_entrywise_program_that_has_no_symbolic_export_gets_a_concrete_one(all_are_long):
    assert only("export", lambda x: x / len(x), FILLED, examples=10).status == "passed"


def test_a_strategy_that_uses_numpys_own_generator_is_seeded_and_leaves_it_alone():
    noise, before = st.builds(lambda: np.random.randn(3)), np.random.get_state()[1:3]
    first, second = ([case.args[0].tolist() for case in cases_of(jnp.copy, noise, examples=3)] for _ in range(2))
    assert first == second
    np.testing.assert_equal(np.random.get_state()[1:3], before)


def test_shapes_that_are_only_traced_are_counted():
    assert "1 of the boundary shapes were only traced" in only("runs", jnp.sin, FILLED).message
    assert not only("runs", jnp.sum, FILLED).message
    assert not only("reference", jnp.sin, FILLED, reference=np.sin).message


@pytest.mark.parametrize(("error", "status"), [(1e-5, "failed"), (1e-6, "passed")])
def test_a_shape_is_settled_only_within_rounding(error, status):
    found = only("reference", jnp.copy, FILLED, reference=lambda x: x * (1 + error * (x.size > 20_000)))
    assert found.status == status


def test_a_settled_shape_is_not_counted():
    settled, called = (only("reference", jnp.copy, FILLED, reference=np.copy, tolerance=t) for t in (None, 0))
    assert settled.compared < called.compared


@pytest.mark.parametrize(("entries", "steps", "is_quick"), [(3, 1, True), (10**5, 1, False), (90, 400, True)])
def test_only_a_program_that_does_little_is_compiled_with_less_effort(entries, steps, is_quick):
    traced = jax.jit(lambda x: functools.reduce(lambda y, _: lax.sin(y), range(steps), x)).trace(np.ones(entries, "f"))
    spy = SimpleNamespace(jaxpr=traced.jaxpr, lower=lambda: SimpleNamespace(compile=lambda options: options or {}))
    assert ("xla_backend_optimization_level" in unoptimised.compile_unoptimised(spy)) == is_quick


def test_a_tolerance_for_one_law_reaches_the_boundary_shapes():
    def nearly(x):
        return x * (1 + 5e-7 * (x.size > 20_000))

    assert only("reference", jnp.copy, FILLED, reference=nearly).status == "passed"
    assert only("reference", jnp.copy, FILLED, reference=nearly, tolerance={"reference": 1e-7}).status == "failed"


def test_purity_says_when_it_takes_fewer_examples():
    found = only("purity", lambda x: lax.fori_loop(0, 2, lambda i, y: y + 1, x), jl.arrays("3"), examples=10)
    assert found.status == "passed" and "compiles on every eager call" in found.message
    assert not only("purity", jnp.sin, jl.arrays("3"), examples=10).message


def test_the_examples_are_the_same_with_and_without_the_engine_of_hypothesis(monkeypatch):
    def drawn():
        return [np.asarray(case.args[0]).tobytes() for case in cases_of(jnp.copy, jl.arrays("n"), examples=20)]

    without = drawn()
    monkeypatch.setattr(Search, "_without_choices", lambda self: [])
    assert drawn() == without


@pytest.mark.parametrize(("finish", "is_unfused"), [(jnp.abs, True), (jnp.transpose, False)])
def test_only_a_long_entrywise_program_is_compiled_unfused(finish, is_unfused, monkeypatch):
    def f(x):
        return finish(jnp.where(x > 0, jnp.exp(-x) * x, jnp.sin(x) + 2))

    if isinstance(attempt(jax.jit(abs).lower(1.0).compile, {"xla_disable_hlo_passes": "fusion"}), Exception):
        pytest.skip("this release cannot leave out a pass for one compile")
    x, given, real = np.linspace(-2, 2, 6, dtype="float32").reshape(2, 3), [], jax.stages.Lowered.compile
    monkeypatch.setattr(unoptimised, "MAX_FUSED", 3)
    monkeypatch.setattr(
        jax.stages.Lowered, "compile", lambda self, options: given.append(options) or real(self, options)
    )
    np.testing.assert_allclose(unoptimised.compile_unoptimised(jax.jit(f).trace(x))(x), f(x), rtol=1e-6)
    assert ("xla_disable_hlo_passes" in given[-1]) == is_unfused


def test_a_long_program_gives_the_same_without_inlining(monkeypatch):
    def f(x):
        return jax.nn.softmax(jnp.sort(x).T) @ jax.nn.softmax(x)

    x = np.linspace(2, -2, 6, dtype="float32").reshape(2, 3)
    monkeypatch.setattr(unoptimised, "MAX_INLINED", 0)
    np.testing.assert_allclose(unoptimised.compile_unoptimised(jax.jit(f).trace(x))(x), f(x), rtol=1e-6)
