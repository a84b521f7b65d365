"""The laws for Quax types accept a right type, reject wrong ones, and find the defects of released ones."""

import re

import jax
import numpy as np
import pytest
from hypothesis import strategies as st

import jaxlaws as jl
from examples import quax_types
from jaxlaws._laws.array_types.laws import make_catalogue
from tests.reproducer.test_reproducers import assert_repeated
from tests.specimens import array_types as specimens
from tests.specimens.array_types import adapter
from tests.support import findings, jaxlaws, only, statuses

LAWS = list(make_catalogue(adapter(specimens.Boxed)))
LOOPS = ["while_loop", "fori_loop", "scan.carry"]  # Quax takes the leaf of a carry that materialises for its value
HAVE_THEIR_OWN_SPECIMEN = {"answers", "cache", "pytree", "positive", "vmap.outside"}


@pytest.mark.xdist_group("types")
def test_a_right_type_passes():
    known = [jl.Known(law, "Quax's own", when=lambda x, y: not isinstance(x, jax.Array)) for law in LOOPS]
    report = jl.check(adapter(specimens.Boxed), known=known)
    assert statuses(report) == dict.fromkeys(LAWS, "passed") | dict.fromkeys(findings(report), "known")
    assert findings(report).keys() <= set(LOOPS)
    assert len(LAWS) >= 100


@pytest.mark.xdist_group("types")
def test_wrong_values_fail_every_operation_and_transformation():
    assert findings(jl.check(adapter(specimens.Garbled))) == dict.fromkeys(
        set(LAWS) - HAVE_THEIR_OWN_SPECIMEN, "failed"
    )


@pytest.mark.parametrize(
    ("law", "wrong", "words"),
    [
        ("aval", adapter(specimens.Misshapen), "aval() has the shape"),
        ("positive", adapter(specimens.Misshapen), "expected the shape"),
        ("pytree", adapter(specimens.Untagged, "b"), "'a')"),
        ("answers", adapter(specimens.Stubborn, refuses=[NotImplementedError]), "every operation was refused"),
        ("sin", adapter(specimens.Stubborn), "raised NotImplementedError"),
        ("sin", adapter(specimens.Stubborn, refuses=[(NotImplementedError, "other words")]), "list it in refuses="),
        ("sin", adapter(specimens.Stubborn, refuses=[NotImplementedError], requires=["sin"]), "requires it"),
        ("sin", adapter(specimens.Boxed, metadata=lambda operation, x: x), "expected the metadata 'a'"),
        ("add", specimens.tagged, "expected a refusal (ValueError: the tags differ)"),
        ("jit.outside", adapter(specimens.WrongWhenTraced), "under jit"),
        ("vmap.outside", adapter(specimens.WrongWhenTraced), "under vmap"),
        ("grad.outside", adapter(specimens.Frozen), "the derivative of x + y by x.half"),
        ("cache", adapter(specimens.Forgetful, [specimens.Blind("a"), specimens.Blind("b")]), "after the first"),
    ],
)
def test_a_wrong_type(law, wrong, words):
    found = only(law, wrong)
    assert found.status == "failed"
    assert words in found.message
    if "requires" not in words:  # that is a verdict on all examples together
        with pytest.raises(AssertionError, match=re.escape(found.message.splitlines()[0])):
            exec(found.reproducer, {})


def test_a_refusal_is_told_from_an_answer():
    report = jl.check(quax_types.unitful, laws=["add", "sin", "floor"], known=[])
    assert statuses(report) == {"add": "passed", "sin": "refused", "floor": "skipped"}
    assert "refused for Unitful and Unitful: ValueError" in report.results[0].message


def test_what_a_type_does_by_design_is_not_accused():
    assert "x._w is frozen" in only("grad.outside", quax_types.lora).message
    assert only("vmap.outside", quax_types.zero).status == "passed"
    assert only("aval", quax_types.named).status == "passed"


def test_values_may_be_a_strategy():
    drawn = jl.ArrayType(
        lambda array: st.builds(specimens.Garbled, st.just(jax.device_put(array))), view=lambda x: x.half
    )
    assert only("negative", drawn).status == "failed"
    assert "should give a list" in only("aval", jl.ArrayType(np.asarray, view=abs)).message


@pytest.mark.slow
def test_the_defects_of_quax_examples_are_found_and_their_reproducers_run(tmp_path):
    cases = {"scan.carry": "zero", "fori_loop": "unitful", "add": "sparse", "matmul": "lora"}
    found = [only(law, getattr(quax_types, name), known=[]) for law, name in cases.items()]
    for each, words in zip(found, ["(2, 3, 3)", "the metadata", "at index [1, 0]", "Ambiguous"], strict=True):
        assert words in each.message
    assert_repeated(found, tmp_path)


def test_the_command_takes_an_adapter():
    others = [f"--skip-law={law}" for law in LAWS if law not in ("add", "fori_loop")]
    run = jaxlaws("check", "examples/quax_types.py:unitful", *others)
    assert run.returncode == 0
    assert re.search(r"fori_loop known.*: Quax's scan does not notice", run.stdout)
