"""The bridge's contract can fail, law by law, and the bridge says what it lacks."""

import re

import jax
import jax.numpy as jnp
import pytest
import quax
from jax import lax

from jaxlaws.hijax import HIJAX_FLOOR, HiValue, register_rules
from jaxlaws.hijax.units import Quantity, UnitError, attach
from tests.support import RIGHT_SUM, ROOT, jaxlaws, pytest_run, python, subjects, write

SPECIMEN = (ROOT / "tests/specimens/bridge.py").read_text()
IN_THE_SPEC = """reexports one_leaf plain_aval refuses_to_materialise wraps_hi_results wraps_once leaves_plain_results
    every_mix counts_operands forwards_parameters refuses_several_results""".split()  # noqa: SIM905
BEYOND_IT = {"registers_all_or_nothing", "cond_respects_types", "while_loop_respects_types", "scan_respects_types"}


def by_status(faults, folder, *options):
    write(folder, {f"{fault}.py": SPECIMEN.replace("FAULT = None", f"FAULT = {fault!r}") for fault in faults})
    impls = [f"--impl={folder / fault}.py" for fault in faults]
    pytest_run("properties/quax_bridge/test_bridge.py", *impls, f"--jaxlaws-json={folder}/report.json", *options)
    return {
        re.search(r"(\w+)\.py", subject["source"])[1]: {
            status: {result["law"] for result in subject["results"] if result["status"] == status}
            for status in ("failed", "warned", "error")
        }
        for subject in subjects(folder / "report.json")
    }


def test_each_broken_bridge_fails_its_law_and_what_goes_beyond_the_spec_only_warns(tmp_path):
    found = by_status([*IN_THE_SPEC, "nothing"], tmp_path)
    assert found.pop("nothing") == {"failed": set(), "warned": BEYOND_IT, "error": set()}
    assert {fault: each["failed"] | each["error"] for fault, each in found.items()} == {f: {f} for f in IN_THE_SPEC}


def test_a_bridge_that_meddles_with_other_types_is_warned(tmp_path):
    law = "spares_other_types"
    assert by_status([law], tmp_path, "-k", f"py-{law}")[law]["warned"] == {law}


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({lax.add: abs}, "is not a primitive"),
        ({lax.add_p: 3}, "not a function"),
        ({lax.add_p: lambda *operands: 0}, "positional operands"),
        ([lax.add_p], "should be a dict"),
    ],
)
def test_a_bad_entry_is_named(rules, words):
    with pytest.raises(TypeError, match=words):
        register_rules(Quantity, rules)


def test_only_a_hijax_value_is_wrapped_and_only_once():
    leaf = attach(1.0, "m")
    assert HiValue(HiValue(leaf)).leaf is leaf
    with pytest.raises(TypeError, match="wraps a hijax value"):
        HiValue(jnp.ones(2))
    with pytest.raises(UnitError, match="cannot give s to a value in m"):
        Quantity(leaf, "s")


def test_a_primitive_without_a_rule_is_a_value_error():
    with pytest.raises(ValueError, match="HiValue has no rule for this operation"):
        quax.quaxify(jnp.sin)(HiValue(attach(1.0, "m")))


def test_the_oldest_release_is_a_string():
    assert HIJAX_FLOOR == "0.10.2"


def test_a_subclass_that_would_wrap_a_tracer_again_is_not_asked_to():
    class Careless(HiValue):
        def __init__(self, array):
            self.leaf = attach(array, "m")

    register_rules(Careless, {lax.neg_p: lambda leaf: leaf})
    assert jax.typeof(jax.jit(quax.quaxify(lax.neg))(Careless(1.0)).leaf).shape == ()


def test_a_scan_runs_backwards_and_may_be_empty():
    def sums(q):
        return lax.scan(lambda total, x: (total + x,) * 2, q.sum(), q, reverse=True)[1]

    assert quax.quaxify(sums)(Quantity([1, 2], "m")).value.tolist() == [6, 5]
    assert quax.quaxify(sums)(Quantity([], "m")).shape == (0,)


def test_an_import_error_names_what_is_missing():
    program = """
import sys, jax._src.hijax as private, jax.experimental.hijax as public
sys.modules["quax"] = None
for step in range(2):
    try:
        import jaxlaws.hijax
    except ImportError as error:
        print(error)
    vars(private).pop("MappingSpec", None), vars(public).pop("MappingSpec", None)
"""
    first, second = python("-c", program).stdout.splitlines()
    assert "needs Quax" in first
    assert "cannot find MappingSpec in jax.experimental.hijax. It needs JAX 0.10.2 or later" in second


def test_without_quax_its_properties_skip_and_grading_works(tmp_path):
    write(tmp_path, {"site/quax.py": "raise ImportError('not here')", "mine.py": RIGHT_SUM})
    run = pytest_run("properties/quax_bridge", PYTHONPATH=str(tmp_path / "site"))
    assert "2 skipped" in run.stdout
    assert "needs Quax (not here)" in run.stdout
    write(tmp_path, {"site/quax.py": "import os; os.abort()"})
    assert jaxlaws("grade", tmp_path / "mine.py", PYTHONPATH=str(tmp_path / "site")).returncode == 0


@pytest.mark.parametrize("is_careless", [False, True])
def test_a_result_goes_through_the_subclasses_own_checks(is_careless):
    made = []

    class Metres(HiValue):
        def __init__(self, leaf):
            made.append(leaf)
            self.leaf = attach(leaf, "m") if is_careless or isinstance(leaf, float) else leaf

        def __check_init__(self):
            if dict(jax.typeof(self.leaf).units) != {"m": 1}:
                raise ValueError("not metres")

    register_rules(Metres, {lax.neg_p: lambda leaf: leaf, lax.abs_p: lambda leaf: attach(1.0, "s")})
    quax.quaxify(lax.neg)(Metres(1.0))
    assert len(made) == 2
    with pytest.raises(ValueError, match="not metres"):
        quax.quaxify(lax.abs)(Metres(1.0))
