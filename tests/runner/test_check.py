"""`check` and `conforms`: their options, their refusals, and their manners."""

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from jaxtyping import Array, Float, Int, Key, PRNGKeyArray

import jaxlaws as jl
from tests.specimens.functions import double, is_traced, raises_on_empty
from tests.support import FILLED, VECTORS, findings, only, pytest_run, python, result, statuses, write


def seen_by_runs(*strategies, **options):
    seen = []
    assert only("runs", lambda *args, **kwargs: seen.append((args, kwargs)), *strategies, **options).status == "passed"
    return seen


def test_a_report_that_compared_nothing_is_not_ok():
    report = jl.check(double, VECTORS, laws=["reference"])
    assert statuses(report) == {"reference": "skipped"}
    with pytest.raises(AssertionError, match="No law compared anything"):
        report.assert_ok()


def test_a_known_limitation_excuses_only_where_it_applies_and_goes_stale():
    def check(f, when):
        return only("runs", f, VECTORS, known=[jl.Known("runs", "no first entry", when=when)], examples=10)

    assert check(raises_on_empty, lambda x: x.size == 0).status == "known"
    assert check(raises_on_empty, lambda x: x.size == 1).status == "failed"
    assert check(double, None).status == "warned"
    assert check(double, None).message.startswith("stale")


def test_pinned_examples_come_first():
    pin = np.array([123], "float32")
    assert seen_by_runs(VECTORS, pinned=[jl.arguments(pin)], examples=5)[0][0][0] == pin


def test_a_seed_repeats_a_run_and_another_tries_other_lengths():
    def lengths(seed):
        return [len(x) for (x,), _ in seen_by_runs(VECTORS, seed=seed, examples=10)]

    assert lengths(1) == lengths(1) != lengths(2)
    assert {0, 1} < set(lengths(1))


def test_an_ordinary_strategy_works_and_shrinks():
    anything = hnp.arrays("int32", hnp.array_shapes(max_dims=1), elements=st.integers(0, 100))
    found = only("reference", lambda x, k: jnp.minimum(x, 50), anything, st.integers(), reference=lambda x, k: x)
    assert "input: x = int32[1] [51]\n       k = 0\n" in found.message


def test_keywords_reach_the_function_and_the_reference():
    options = {"kwargs": {"where": jl.arrays("n", "bool"), "keepdims": True}, "reference": np.sum, "examples": 20}
    assert only("reference", jnp.sum, VECTORS, **options).status == "passed"
    assert only("reference", lambda x, where, keepdims: x.sum(keepdims=True), VECTORS, **options).status == "failed"


def test_annotations_stand_in_for_strategies():
    seen = []

    def f(
        x: Float[Array, "b n"],
        i: Int[Array, " b"],
        key: PRNGKeyArray,
        keys: Key[Array, " b"],
        mode: Literal["a", "b"],
        scale=2,
    ):
        seen.append((x.dtype.name, i.dtype.name, len(x) == len(i) == len(keys), str(key.dtype), mode, scale))

    assert only("runs", f, examples=20).status == "passed"
    assert set(seen) == {("float32", "int32", True, "key<fry>", mode, 2) for mode in "ab"}


def test_a_law_of_ones_own():
    @jl.law(needs=["runs"])
    def is_odd(case):
        """Negating the input negates the result."""
        yield jl.equal(case.f(-case.args[0]), -case.result)

    @jl.law
    def misspelt(case):
        yield case.rsult

    assert statuses(jl.check(jnp.sin, FILLED, laws=[is_odd], examples=10)) == {"runs": "passed", "is_odd": "passed"}
    report = jl.check(jnp.cos, FILLED, laws=[is_odd, misspelt], examples=10)
    assert findings(report) == {"is_odd": "failed", "misspelt": "error"}
    assert "asks: Negating the input negates the result." in result(report, "is_odd").message


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: jl.arrays((3, 4)), "shape="),
        (lambda: jl.arrays("m,n"), "the axis 'm,n'"),
        (lambda: jl.arrays("n", "float31"), "dtype='float31'"),
        (lambda: jl.arrays("n", min_value=2, max_value=1), "min_value=2 and max_value=1"),
        (lambda: jl.arrays("n", "int8", max_value=300), "max_value=300 is outside"),
        (lambda: jl.arrays("n", "int32", allow_nan=True), "allow_nan"),
        (lambda: jl.arrays("n", min_side=-1), "min_side=-1"),
        (lambda: jl.arrays("100000 100000"), "The limit is"),
        (lambda: jl.check(double, np.ones(3)), "Argument 1"),
        (lambda: jl.check(double), "No strategy was given for 'x'"),
        (lambda: jl.check(double, VECTORS, laws=["vmpa"]), "The nearest is 'vmap'"),
        (lambda: jl.check(double, VECTORS, skip={"git": "why"}), "The nearest is 'jit'"),
        (lambda: jl.check(double, VECTORS, skip=["jit"]), "a dict of reasons"),
        (lambda: jl.check(double, VECTORS, examples=0), "examples=0"),
        (lambda: jl.check(double, VECTORS, refrence=double), "The nearest is 'reference'"),
        (lambda: jl.check(3, VECTORS), "not callable"),
    ],
)
def test_bad_arguments_are_refused_at_once(make, words):
    with pytest.raises((ValueError, TypeError), match=words):
        make()


def test_the_host_is_left_as_it_was_and_one_device_is_said():
    program = """
import os, jax, jaxlaws as jl
before = dict(jax.config.values), dict(os.environ)
print(jl.check(lambda x: x * x, jl.arrays("2"), examples=5))
assert (dict(jax.config.values), dict(os.environ)) == before and jax.device_count() == 1
assert jax.numpy.ones(1).dtype == "float32"
"""
    run = python("-c", program, XLA_FLAGS="", JAX_ENABLE_X64="0")
    assert run.returncode == 0, run.stderr
    assert run.stdout.count('add: os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"') == 2


@pytest.mark.slow
def test_conforms_gives_an_item_per_law_under_xdist(tmp_path):
    suite = """
        import jax.numpy as jnp, numpy as np, jaxlaws as jl
        unit = jl.arrays("2", min_value=-1, max_value=1)
        options = dict(laws=["runs", "reference", "jit"], skip={"jit": "not today"})
        test_unstable = jl.conforms(lambda x: jnp.exp(x) - 1, unit, reference=np.expm1, **options)
        test_wrong = jl.conforms(jnp.sin, unit, reference=np.cos, **options)
        test_known = jl.conforms(jnp.sin, unit, reference=np.cos, known=[jl.Known("reference", "why")], **options)
        test_idle = jl.conforms(jnp.sin, unit, laws=["reference"])
    """
    run = pytest_run("-n2", cwd=write(tmp_path, {"test_mine.py": suite}))
    assert "2 failed, 4 passed, 3 skipped, 1 xfailed, 1 warning" in run.stdout
    assert "unstable rather than wrong" in run.stdout
    assert "No law compared anything" in run.stdout


def test_an_exception_fails_whichever_laws_are_chosen():
    def raises_unless_empty(x):
        return x[:0].reshape(x.shape)

    report = jl.check(raises_unless_empty, VECTORS, reference=double, laws=["reference", "vmap"], examples=5)
    assert statuses(report) == {"reference": "failed", "vmap": "failed"}


def test_returning_nothing_is_not_compared():
    report = jl.check(lambda x: None, FILLED, reference=lambda x: None, laws=["reference", "jit", "placement"])
    assert set(statuses(report).values()) == {"skipped"}
    assert "returned None" in only("reference", double, FILLED, reference=double, observe=print, examples=1).message


def test_leaves_that_are_no_arrays_are_compared_and_shown_as_they_are():
    @jl.law
    def is_labelled(case):
        yield jl.holds(case.result[1] == "right", "")
        yield jl.equal(case.f(*case.args), case.result)

    def changes(settings):
        settings["rate"] *= 2

    assert jl.check(lambda x: (x, "right"), FILLED, laws=[is_labelled, "jit"], examples=1)
    assert only("reference", lambda x: (x, "one"), FILLED, reference=lambda x: (x, "other")).status == "failed"
    assert "no pytree" in only("purity", lambda x: Exception(), FILLED).message
    assert "from 0.5 to 1.0" in only("purity", changes, st.builds(dict, rate=st.just(0.5))).message


def noisy(x, key):
    return x + jax.random.normal(key, x.shape)


@pytest.mark.parametrize(
    ("law", "f", "strategies", "reference"),
    [
        ("export", lambda x: (x.sum(), x.size), [FILLED], None),
        ("sharding", lambda key: jax.random.normal(key, (3,)), [jl.like(jax.random.PRNGKey(0))], None),
        ("reference", noisy, [FILLED, jl.keys()], jl.jax_reference(noisy)),
        ("reference", double, [FILLED], jl.jax_reference(lambda x: jax.lax.mul(x, np.float32(2)))),
        ("reference", lambda x: jnp.sin(x), [st.floats(100, 1000)], np.sin),
        ("dtype", lambda x: (x, 0.5), [jl.arrays("n", "float16")], None),
        ("runs", dict, [jl.like({"count": np.int32(0), "mean": np.zeros(2)}, min_value=0.1, max_value=0.9)], None),
    ],
)
def test_no_false_alarm(law, f, strategies, reference):
    found = only(law, f, *strategies, reference=reference, examples=10)
    assert (found.status, "symbolic" in found.message) == ("passed", False)


def test_a_mistake_in_a_callback_or_a_law_is_an_error_of_that_law():
    @jl.law
    def forgets_to_yield(case):
        return jl.holds(True, "")

    known = [jl.Known("runs", "why", when=lambda x: x[0] > 0)]
    report = jl.check(raises_on_empty, VECTORS, laws=["runs", forgets_to_yield], known=known, examples=1)
    assert statuses(report) == {"runs": "error", "forgets_to_yield": "error"}
    assert "IndexError" in report.results[0].message
    assert "yield jl.equal" in report.results[1].message


@pytest.mark.parametrize("nothing", [(), {}, (None, None), {"a": []}])
def test_a_container_that_holds_nothing_is_not_compared(nothing):
    def off_when_traced(x):
        return x + is_traced(x)

    hidden = jl.check(off_when_traced, FILLED, reference=double, observe=lambda y: nothing, laws=["reference", "jit"])
    assert (statuses(hidden), hidden.ok) == ({"reference": "skipped", "jit": "skipped"}, False)
    assert "observe=" in hidden.results[0].message
    assert only("reference", lambda x: nothing, FILLED, reference=lambda x: nothing).status == "skipped"
    assert only("reference", lambda x: nothing, FILLED, reference=double).status == "failed"


def test_a_result_without_arrays_is_still_compared():
    assert only("reference", lambda x: ["one"], FILLED, reference=lambda x: ["one"]).status == "passed"
