"""Each claim of the bridge's contract can fail: every specimen here is our bridge with one fault. Model-labelled."""

import functools
import types
from dataclasses import replace
from typing import Any

import equinox as eqx
import jax
import pytest
import quax
from jax import lax

from jaxlaws import hijax
from jaxlaws._runner.as_tests import contracts_of
from jaxlaws.hijax.units import attach, strip
from properties.quax_bridge import test_bridge as contract
from properties.quax_bridge.test_bridge import is_hi, units_of
from tests.specimens.functions import is_traced
from tests.support import at

LAWS = {law.name: law for law in contracts_of(contract.test_bridge)[""].laws}


def verdict(law, **changes):
    bridge = types.ModuleType("bridge")
    vars(bridge).update({name: getattr(hijax, name) for name in hijax.__all__}, **changes)
    return at(replace(LAWS[law], needs=(), advisory=False), lambda *x: bridge, [1, -2, 3])


def negated(x):
    return attach(-strip(x), units_of(x)) if is_hi(x) else ~x


def spoiling(where=lambda primitive, *operands: True, spoil=negated):
    """Its rules give a spoilt result for these primitives and operands."""

    def spoilt(primitive, function):
        @functools.wraps(function)
        def rule(*operands, **params):
            made = function(*operands, **params)
            return spoil(made) if where(primitive, *operands) else made

        return rule

    return {"register_rules": lambda cls, rules: hijax.register_rules(cls, {p: spoilt(p, f) for p, f in rules.items()})}


def only_in(primitive):
    return spoiling(lambda given, *_: given is primitive)


class NoArrayValue(eqx.Module):
    leaf: Any


class TwoLeaves(hijax.HiValue):
    extra: float

    def __init__(self, leaf):
        self.leaf, self.extra = leaf, 1.0


class ShowsItsType(hijax.HiValue):
    def aval(self):
        return jax.typeof(self.leaf)


class AlwaysFloat32(hijax.HiValue):
    def aval(self):
        return jax.core.ShapedArray(jax.typeof(self.leaf).shape, "float32")


class Materialises(hijax.HiValue):
    def materialise(self):
        return strip(self.leaf)


class IgnoresAnOverride(hijax.HiValue):
    @staticmethod
    def default(primitive, values, params):
        return primitive.bind(*(0 * x.materialise() for x in values), **params)


class NegatesATracer(hijax.HiValue):
    def __init__(self, leaf):
        self.leaf = negated(leaf) if is_traced(leaf) else leaf


def keeps_the_first_entry(cls, rules):
    for primitive, function in rules.items():
        hijax.register_rules(cls, {primitive: function})


BROKEN = [
    ("reexports", {"HIJAX_FLOOR": (0, 10, 1)}, "HIJAX_FLOOR is (0, 10, 1)"),
    ("reexports", {"MappingSpec": object}, "MappingSpec is <class 'object'>"),
    ("one_leaf", {"HiValue": NoArrayValue}, "no quax.ArrayValue"),
    ("one_leaf", {"HiValue": TwoLeaves}, "got the leaves"),
    ("plain_aval", {"HiValue": ShowsItsType}, "expected ShapedArray(float32[3])"),
    ("plain_aval", {"HiValue": AlwaysFloat32}, "expected ShapedArray(float16[3])"),
    ("refuses_to_materialise", {"HiValue": Materialises}, "an answer without a rule"),
    ("refuses_to_materialise", {"HiValue": IgnoresAnOverride}, "with an override"),
    ("wraps_hi_results", spoiling(spoil=strip), "expected the subclass"),
    ("wraps_hi_results", spoiling(spoil=lambda x: attach(strip(x), "m")), "expected {'m': 2}"),
    ("wraps_hi_results", spoiling(), "m * m: got [-1, -4, -9]"),
    ("wraps_once", spoiling(lambda _, x, y: is_traced(x)), "under jit: got [-1, -4, -9]"),
    ("wraps_once", {"HiValue": NegatesATracer}, "built under jit"),
    ("leaves_plain_results", spoiling(spoil=lambda x: attach(1.0 * x, "m")), "got a Measure"),
    ("leaves_plain_results", spoiling(), "got [True, False, True]"),
    ("every_mix", spoiling(lambda _, x, y: not is_hi(y)), "m * plain"),
    ("every_mix", spoiling(lambda _, x, y: not is_hi(x)), "plain * m"),
    ("counts_operands", only_in(lax.neg_p), "neg: got"),
    ("counts_operands", spoiling(lambda _, *xs: len(xs) == 3 and is_hi(xs[2])), "clamp, by operand 2"),
    ("forwards_parameters", only_in(lax.integer_pow_p), "integer_pow: got"),
    ("forwards_parameters", only_in(lax.reduce_sum_p), "reduce_sum: got"),
    ("forwards_parameters", only_in(lax.slice_p), "slice: got"),
    ("refuses_several_results", {"register_rules": lambda cls, rules: None}, "got None for sort_p"),
    ("registers_all_or_nothing", {"register_rules": lambda cls, rules: None}, "was accepted"),
    ("registers_all_or_nothing", {"register_rules": keeps_the_first_entry}, "was registered"),
    ("cond_respects_types", spoiling(), "cond: got"),
    ("cond_respects_types", spoiling(spoil=lambda x: attach(strip(x), "m")), "branches in m^2 and m were accepted"),
    ("while_loop_respects_types", spoiling(spoil=lambda x: attach(strip(x) / 2, units_of(x))), "a while_loop of"),
    ("scan_respects_types", spoiling(spoil=lambda x: attach(strip(x) / 2, units_of(x))), "a scan of"),
]


@pytest.mark.parametrize("law", LAWS)
def test_our_bridge_passes(law):
    assert verdict(law).status == "passed"


@pytest.mark.parametrize(("law", "changes", "words"), BROKEN)
def test_one_fault(law, changes, words):
    found = verdict(law, **changes)
    assert found.status == "failed", found.message
    assert words in found.message


def test_wrong_units_are_shown_as_they_are_written():
    found = verdict("wraps_hi_results", **spoiling(spoil=lambda x: attach(strip(x), {"kg": 2})))
    assert "got the units {'kg': 2}, expected {" in found.message


def test_a_rule_for_two_plain_operands_is_a_fault(monkeypatch):
    """Quax cannot take a rule back, so its effect is put on `quaxify`."""
    quaxify = quax.quaxify

    def wrapping(f):
        return lambda *xs: y if isinstance(y := quaxify(f)(*xs), quax.Value) else hijax.HiValue(attach(y, ""))

    monkeypatch.setattr(contract, "quax", types.SimpleNamespace(quaxify=wrapping))
    assert "plain * plain gave a HiValue" in verdict("every_mix").message
