"""Each law for functions rejects a specimen that breaks it alone, and accepts correct code."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import strategies as st

import jaxlaws as jl
from tests.specimens import functions as specimens
from tests.specimens.functions import double, is_traced, linear, with_batching
from tests.support import FILLED, VECTORS, findings, needs_mesh_in_types, only, result, statuses

ALONE = {
    "runs": specimens.raises_on_empty,
    "reference": specimens.triples_negatives,
    "dtype": specimens.narrows,
    "jit": specimens.reads_a_value,
    "vmap": specimens.wrong_batch,
    "grad": specimens.wrong_slope,
    "purity": specimens.keeps_a_tracer,
    "cache": specimens.jits_anew,
    "placement": specimens.goes_through_the_host,
    "sharding": specimens.doubles_the_first_shard,
    "export": specimens.mistakes_a_symbol,
}


def test_a_correct_function_passes_every_law():
    report = jl.check(double, VECTORS, reference=double)
    idle = dict.fromkeys(["keys", "backend"], "skipped")
    assert statuses(report) == dict.fromkeys([*ALONE, "grad2", "finite"], "passed") | idle
    assert report.ok
    assert all(each.compared > 0 for each in report.results if each.law not in idle)


@pytest.mark.parametrize("law", ALONE)
def test_a_specimen_breaks_its_law_alone(law):
    report = jl.check(ALONE[law], VECTORS, reference=double, examples=20, strict=True)
    assert findings(report) == {law: "warned" if law == "cache" else "failed"}
    assert not report.ok


def test_an_untraceable_function_fails_jit_until_it_is_waived():
    failing = jl.check(specimens.reads_a_value, VECTORS, laws=["jit", "vmap", "export"], examples=10)
    assert 'skip={"jit": ' in result(failing, "jit").message
    assert "functions.py" in result(failing, "jit").message
    assert result(failing, "vmap").message == "cannot be judged until `jit` holds"
    waived = jl.check(specimens.reads_a_value, VECTORS, skip={"jit": "it reads a value"}, examples=10)
    assert waived.ok
    assert {statuses(waived)[law] for law in ("jit", "vmap", "export")} == {"skipped"}


def test_a_law_that_runs_alone_does_not_leave_its_failure_to_another():
    assert only("vmap", specimens.reads_a_value, VECTORS).status == "failed"
    assert only("jit", specimens.counts_calls, VECTORS).status == "failed"


def test_hidden_state_is_one_finding():
    assert findings(jl.check(specimens.counts_calls, FILLED, laws=["jit", "vmap", "purity"])) == {"purity": "failed"}


@pytest.mark.parametrize(
    ("f", "words"),
    [(specimens.deletes_its_input, "deleted its input"), (specimens.keeps_a_tracer, "a tracer outlives the call")],
)
def test_purity_says_what_happened(f, words):
    assert words in only("purity", f, FILLED).message


def test_purity_sees_a_changed_input():
    def appends(items):
        items.append(items[0])
        return items[0]

    def overwrites(x, table):
        table[0] += 1
        return x

    assert "changed the structure" in only("purity", appends, FILLED.map(lambda x: [x])).message
    assert "the input table after the call" in only("purity", overwrites, FILLED, jl.static(np.zeros(2))).message


def test_jit_is_held_to_eager_values():
    found = only("jit", lambda x: jnp.trunc(x) if is_traced(x) else jnp.floor(x), VECTORS)
    assert found.status == "failed"
    assert "under jit: got [-" in found.message


def test_vmap_tries_other_axes_and_unbatched_arguments():
    assumes_leading = linear(jnp.cumsum, jnp.cumsum, lambda x, axis: jnp.cumsum(x, 1))
    swaps_if_unbatched = with_batching(jnp.subtract, lambda batched, a, b: a - b if batched[0] else b - a)
    assert "in_axes=(1,)" in only("vmap", assumes_leading, FILLED).message
    assert "in_axes=(None, 1)" in only("vmap", swaps_if_unbatched, FILLED, FILLED).message


def test_vmap_batches_different_values_even_where_no_two_examples_share_a_shape():
    one_of_a_kind = [jl.arguments(np.array([1, 2], "float32"))]
    assert only("vmap", specimens.wrong_batch, pinned=one_of_a_kind).status == "failed"


HALVES = jl.arrays("n", "float16", min_value=-8, max_value=8)
BYTES = jl.arrays("n", "int8", min_value=0, max_value=8)


@pytest.mark.parametrize(
    ("f", "inputs", "reference", "status", "words"),
    [
        (lambda x: x * np.float32(2), HALVES, None, "failed", "float16 was silently promoted"),
        (lambda x: x.astype("float32"), HALVES, None, "warned", "widened from float16 by a cast"),
        (lambda x: x.astype("float16"), VECTORS, None, "failed", "narrowed from float32"),
        (lambda x: x.astype("float16"), VECTORS, lambda x: x.astype("float16"), "passed", ""),
        (lambda x: x.astype("float16") if is_traced(x) else x, VECTORS, None, "failed", "float16 from eval_shape"),
        (lambda x: x * np.int32(2), BYTES, double, "failed", "int8 was silently promoted"),
        (lambda x: x * 2.0, BYTES, double, "warned", "holds floats (float32), but the reference gives integers"),
        (jnp.sum, BYTES, np.sum, "passed", ""),
        (lambda x: jax.lax.complex(x, x), VECTORS, None, "passed", ""),
        (jnp.abs, jl.arrays("n", "complex64"), np.abs, "passed", ""),
    ],
)
def test_dtype(f, inputs, reference, status, words):
    found = only("dtype", f, inputs, reference=reference, examples=5)
    assert (found.status, words in found.message) == (status, True)


def test_a_dtype_that_an_argument_asks_for_is_not_silent():
    asked = jl.static(st.sampled_from([jnp.float16, "bfloat16"]))
    assert only("dtype", lambda x, dtype: x.astype(dtype), VECTORS, asked, examples=10).status == "passed"


def test_cache_fails_where_jit_is_no_cure():
    found = only("cache", specimens.compiles_for_each_value, FILLED)
    assert found.status == "failed"
    assert "static value of argument 1 changed" in found.message
    assert "a new function object" in only("cache", specimens.jits_anew, FILLED).message


def test_placement_lets_a_constant_lie_anywhere_but_not_a_committed_result():
    assert only("placement", lambda x: (x, jnp.arange(3)), FILLED).status == "passed"
    moved = only("placement", lambda x: jax.device_put(jnp.arange(3), jax.devices()[0]), FILLED)
    assert "is committed to device 0" in moved.message


@needs_mesh_in_types
def test_sharding_is_checked_under_jit_on_both_meshes():
    def wrong_on(count):
        def f(x):
            mesh = getattr(getattr(jax.typeof(x), "sharding", None), "mesh", None)
            return x + 1 if is_traced(x) and len(mesh.axis_names) == count else x

        return f

    assert "on a mesh of shape (4,)" in only("sharding", wrong_on(1), FILLED).message
    assert "on a mesh of shape (2, 2)" in only("sharding", wrong_on(2), FILLED).message


@needs_mesh_in_types
def test_refusals_under_explicit_axes_and_symbolic_shapes_are_noted_and_the_rest_is_reported():
    report = jl.check(lambda x: jnp.sort(x) / len(x), FILLED, laws=["sharding", "export"], examples=20)
    assert statuses(report) == {"sharding": "passed", "export": "passed"}
    assert "JAX refuses it under Explicit axes" in result(report, "sharding").message
    assert "JAX refuses to export it with the symbolic shapes (d0)" in result(report, "export").message


def test_export_shares_a_symbol_between_axes_that_vary_together():
    def f(a, b):
        return a if a.shape[0] + 1 == b.shape[0] else -a

    found = only("export", f, jl.arrays("n"), jl.arrays("n+1"))
    assert (found.status, found.message) == ("passed", "")
    assert only("export", lambda x: 2 * x if x.shape[0] == 1 else 3 * x, VECTORS).status == "failed"


@pytest.mark.parametrize("device", [0, 3])
def test_placement_is_not_passed_by_a_lucky_device(device):
    assert only("placement", lambda x: jax.device_put(x, jax.devices()[device]), FILLED).status == "failed"


def test_explicit_axes_get_specs_that_broadcast():
    found = only("sharding", jnp.add, jl.arrays("m n", min_side=1), jl.arrays("n", min_side=1), examples=10)
    assert (found.status, found.not_judged) == ("passed", ())


def test_sharding_asks_for_a_sharded_result_too(monkeypatch):
    real = jax.jit
    monkeypatch.setattr(jax, "jit", lambda f, **options: real((lambda *xs: f(*xs) + 1) if options else f, **options))
    assert "out_shardings" in only("sharding", double, pinned=[jl.arguments(np.ones(4, "float32"))]).message


def test_weak_types_reach_the_function_under_every_law():
    seen = set()
    report = jl.check(
        lambda s, x: seen.add(s.weak_type) or s * x,
        jl.like(jnp.asarray(0.1), min_value=-9, max_value=9),
        HALVES,
        examples=8,
    )
    assert (seen, report.ok) == ({True}, True)


def test_purity_sees_a_cache_by_identity():
    kept = {}

    def remembers(x):
        return kept.setdefault(id(x), (x, jnp.array(x)))[1]

    assert "changed in place" in only("purity", remembers, jl.static(np.arange(2.0))).message
    assert only("purity", jnp.array, jl.static(np.arange(2.0))).status == "passed"
