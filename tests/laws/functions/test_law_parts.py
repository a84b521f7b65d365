"""Each part of a law counts on its own: here the law's other parts have nothing to object to."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxlaws as jl
from jaxlaws._compat import compat
from jaxlaws._laws.functions.devices import _spec
from tests import mutate
from tests.specimens.functions import double, is_traced, mistakes_a_symbol, reads_a_value, with_batching
from tests.support import at, cases_of, needs_mesh_in_types, only

pytestmark = pytest.mark.fast


def ones(*shapes, dtype="float32"):
    return [jl.arguments(np.ones(shape, dtype)) for shape in shapes]


def test_a_tracer_may_leak_from_an_inner_transformation():
    kept = []
    leaks = jax.vmap(lambda entry: kept.append(entry) or entry)
    assert "a tracer outlives the call" in at("purity", leaks, [1, 2]).message


@pytest.mark.parametrize(
    ("source", "holder"),
    [
        ("STORE = []\ndef f(x): STORE.append(x); return x", " under the name STORE"),
        ("def f(x): global LAST; LAST = 2 * x; return x", " under the name LAST"),
        ("def f(x): f.last = x; return x", " under the name last"),
        ("f = (lambda kept: lambda x: kept.append(x) or x)([])", " under the name kept"),
        ("def f(x, seen=[]): seen.append(x); return x", ""),
        ("A = B = []\ndef f(x): A.append(x); return x", ""),
    ],
)
def test_a_leak_is_named_by_what_holds_it_and_not_by_what_holds_the_function(source, holder, monkeypatch):
    namespace = {}
    exec(source, namespace)
    monkeypatch.setattr(np, "bystander", namespace["f"], raising=False)
    assert f"outlives the call{holder};" in at("purity", namespace["f"], [1, 2]).message


def test_an_answer_may_not_depend_on_the_call_before():
    seen = set()

    def counts_distinct_inputs(x):
        seen.update([] if is_traced(x) else [x.tobytes()])
        return x + len(seen)

    two = [jl.arguments(np.array([value], "float32")) for value in (1, 2)]
    assert "a second call with the same input" in only("purity", counts_distinct_inputs, pinned=two).message


def test_a_static_argument_may_be_read_but_not_changed():
    def renames(x, options):
        options["mode"] = "b"
        return x

    pinned = [jl.arguments(np.ones(2, "float32"), {"mode": "a"})]
    assert only("purity", lambda x, options: x, pinned=pinned).status == "passed"
    assert "changed its input options['mode'], from 'a' to 'b'" in only("purity", renames, pinned=pinned).message


def test_placement_compares_values_too():
    assert "on device 3: got" in at("placement", lambda x: x + x.device.id, [1]).message


@pytest.mark.parametrize("law", ["vmap", "sharding", "export"])
def test_an_untraceable_function_is_told_so(law):
    assert at(law, reads_a_value, [1, 2, 3, 4]).message.startswith("cannot be traced")


@needs_mesh_in_types
@pytest.mark.parametrize(
    ("is_random", "is_partitionable", "status"),
    [(True, False, "warned"), (True, True, "failed"), (False, False, "failed")],
)
def test_only_random_numbers_from_old_keys_may_depend_on_sharding(is_random, is_partitionable, status):
    def f(x):
        noise = jax.random.uniform(jax.random.key(0), x.shape) if is_random else 0
        return x + noise + bool(jax.typeof(x).sharding.mesh.axis_names and is_traced(x))

    with jax.threefry_partitionable(is_partitionable):
        assert at("sharding", f, [1, 2, 3, 4]).status == status


@pytest.mark.parametrize(
    ("shape", "dtype", "spec"),
    [
        ((2, 2), "float32", (0, 1)),
        ((3, 0, 4, 2, 2), "float32", (None, None, 0, 1, None)),
        ((2, 4), "uint32", (0, 1)),
        ((2, 2), "uint32", (0, None)),
    ],
)
def test_axes_that_divide_are_sharded_but_not_the_words_of_a_raw_key(shape, dtype, spec):
    mesh = compat.mesh((2, 2), explicit=False)
    assert _spec(np.zeros(shape, dtype), mesh) == tuple(
        axis if axis is None else mesh.axis_names[axis] for axis in spec
    )


@pytest.mark.parametrize(
    ("x", "reference", "status"),
    [([1], np.sum, "warned"), ([], np.sum, "passed"), ([1], lambda x: int(x.sum()), "passed")],
)
def test_neither_an_empty_input_nor_a_python_number_tells_the_kind(x, reference, status):
    assert at("dtype", lambda x: x.sum() * 1.0, x, dtype="int32", reference=reference).status == status


def test_a_cast_is_not_blamed_for_another_promotion():
    found = at("dtype", lambda x: x.astype("float32") * jnp.arange(1), [1], dtype="float16")
    assert (found.status, "by a cast" in found.message) == ("warned", True)


def test_export_gives_symbols_to_the_axes_that_vary_within_one_dtype():
    assert (
        "the symbolic shapes (d0 + 1, 3)"
        in only("export", mistakes_a_symbol, pinned=ones((2, 3), (5, 3)), examples=0).message
    )
    apart = [*ones(2), *ones(3, dtype="int32")]
    assert only("export", mistakes_a_symbol, pinned=apart).status == "passed"


@pytest.mark.parametrize(("shapes", "exports"), [([4], 1), ([0], 1), ([0, 4], 2), ([1, 4], 3)])
def test_a_pinned_example_is_exported_once_in_each_way(monkeypatch, shapes, exports):
    made, export = [], jax.export.export
    monkeypatch.setattr(jax.export, "export", lambda f: made.append(f) or export(f))
    found = only("export", double, pinned=ones(*shapes))
    assert (found.status, found.message, len(made)) == ("passed", "", exports)


def test_a_lone_example_is_batched_with_smaller_values():
    (case,) = cases_of(double, pinned=ones(1))
    assert [float(each.args[0][0]) for each in case.batch] == [1, 0.75, 0.5]


@pytest.mark.parametrize(
    ("rule", "words"),
    [(lambda batched, x: 1 / 0, "it raised ZeroDivisionError"), (lambda batched, x: 3 * x, "as row 0 of 3")],
)
def test_vmap_says_what_happened(rule, words):
    assert words in at("vmap", with_batching(double, rule), [1]).message


def test_vmap_needs_an_array():
    found = only("vmap", jnp.ones, pinned=[jl.arguments(2)])
    assert (found.status, found.message) == ("skipped", "no argument is an array")


def test_every_reason_is_for_a_mutant_that_exists():
    assert mutate.REASONS.keys() <= {mutant.name for mutant in mutate.mutants()}
