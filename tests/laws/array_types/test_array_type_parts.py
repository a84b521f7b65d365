"""Each claim of the laws for array types, on pinned values of a type that is wrong in that alone. Model-labelled."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import quax
from jax import lax

import jaxlaws as jl
from jaxlaws._core.case import example_of
from jaxlaws._laws.array_types.judging import ANY
from jaxlaws._laws.array_types.laws import make_catalogue
from jaxlaws._laws.array_types.operands import draw_operands
from jaxlaws._laws.array_types.transforms import _cached_ways, _metadata_of
from tests.specimens.array_types import Blind, Boxed, Misshapen, Stubborn, adapter
from tests.specimens.functions import double, is_traced, with_slope
from tests.support import cases_of, only

REFUSES = {"refuses": [NotImplementedError]}
TRANSFORMATIONS = ["jit.inside", "jit.outside", "vmap.outside", "grad.outside", "cache"]


def pinned(law, *operands, **options):
    return only(law, adapter(Boxed, **options), pinned=[jl.arguments(*operands)], examples=0)


def holding(values, kind=Boxed, tag="a", dtype="float32"):
    return kind(jnp.asarray(values, dtype) / 2, tag)


def giving(change):
    """A type that materialises as `change` of its values."""

    class Changed(Boxed):
        def materialise(self):
            return change(2 * self.half)

    return Changed


class Lookalike(Boxed):
    def aval(self):
        return jax.ShapeDtypeStruct(self.half.shape, self.half.dtype)


class SaysFloat16(Boxed):
    def aval(self):
        return jax.core.ShapedArray(self.half.shape, "float16")


class Scaled(Boxed):
    """Has a leaf that is no array."""

    scale: float = 1.0


def unflattening(rebuild):
    class Rebuilt:
        def __init__(self, half, tag):
            self.half, self.tag = half, tag

        aval = Boxed.aval

    jax.tree_util.register_pytree_node(Rebuilt, lambda x: ([x.half], None), lambda _, leaves: rebuild(*leaves))
    return Rebuilt


class Converts(Boxed):
    """In a remainder, the right operand is rounded into the left one's form. The tag says by how much."""


@quax.register(lax.rem_p)
def _(x: Converts, y: Converts):
    factor = max(x.tag[0], y.tag[0]) if x.tag != y.tag and y.dtype == "float32" else 1
    return lax.rem(2 * x.half, 2 * y.half * factor)


class OnlyAdds(Stubborn):
    pass


@quax.register(lax.add_p)
def _(x: OnlyAdds, y: OnlyAdds):
    return OnlyAdds(x.half + y.half, x.tag)


class Incomparable(Blind):
    """As an array in a static field is."""

    __hash__ = Blind.__hash__

    def __eq__(self, other):
        return self is other or 1 / 0


def never_traced(x):
    return 1 / 0 if is_traced(x) else x


X = [[1, 2], [3, 4]]
PINNED = [
    ("aval", [holding(X, Lookalike)], {}, "failed", "expected a plain ShapedArray"),
    ("aval", [holding(X, Stubborn)], {}, "failed", "materialise() raised NotImplementedError"),
    ("aval", [holding(X, giving(lambda x: x.astype("float16")))], {}, "failed", "materialise() gives float16[2,2]"),
    ("aval", [holding(X, giving(lambda x: x * 1.001))], {}, "failed", "asks: `aval()` has the shape"),
    ("pytree", [holding(X, unflattening(lambda half: 1 / 0))], {}, "failed", "unflattening raised ZeroDivisionError"),
    ("pytree", [holding(X, unflattening(Boxed))], {}, "failed", "the structure became"),
    ("pytree", [holding(X)], {}, "passed", ""),
    ("answers", [holding(X)], {}, "passed", ""),
    ("answers", [holding(X, Stubborn)], REFUSES, "failed", "every operation was refused"),
    ("positive", [holding([1], Misshapen)], {}, "failed", "of shape (1,), expected the shape (1, 1)"),
    ("sin", [holding(X)], {"metadata": lambda operation, x: x, "materialises": True}, "passed", ""),
    ("sin", [holding(X)], {"metadata": lambda operation, x: NotImplemented}, "skipped", "has no meaning"),
    ("add", [holding(X)], {}, "skipped", ""),
    ("less", [holding([1], giving(lambda x: x + 5)), holding([3])], {}, "failed", "got [False], expected [True]"),
    ("remainder", [holding([3]), holding([3], giving(lambda x: x + 3e-7))], {}, "failed", "got [3], expected [0]"),
    # Rounding is measured against the operands, up to 16 times the result.
    ("add", [holding([100], giving(lambda x: x + 2e-4)), jnp.float32([-90])], {}, "passed", ""),
    ("add", [holding([100], giving(lambda x: x + 1e-3)), jnp.float32([-90])], {}, "failed", ""),
    # Infinity is right only where the dtype overflows.
    ("exp", [holding([12], dtype="float16")], {}, "passed", ""),
    ("exp", [holding([1], giving(lambda x: x + 20), dtype="float16")], {}, "failed", "got [inf]"),
    # A refusal stays one under a transformation, and a step that crashes by itself is left to its own law.
    *((law, [holding(X, Stubborn)] * 2, REFUSES, "refused", "NotImplementedError") for law in TRANSFORMATIONS),
    *((law, [holding(X, Stubborn)] * 2, {}, "skipped", "") for law in TRANSFORMATIONS),
    *((law, [holding(X), holding(X)], {}, "passed", "") for law in [*TRANSFORMATIONS, "grad.inside"]),
    ("grad.outside", [holding([30000.1]), holding([70000.3])], {}, "passed", ""),
    ("cache", [holding(X, OnlyAdds, Blind(tag)) for tag in "ab"], REFUSES, "failed", "x + x in jit outside quaxify"),
    ("cache", [holding(X, tag=Incomparable(tag)) for tag in "ab"], {}, "failed", "after the first: raised"),
    ("while_loop", [jnp.float32(X), holding(X)], {}, "passed", ""),
    *((law, [holding(X, giving(never_traced))] * 2, {}, "failed", "ZeroDivisionError") for law in TRANSFORMATIONS[1:4]),
    *((law, [holding(X, Scaled)] * 2, {}, "skipped", "its leaves are no arrays") for law in TRANSFORMATIONS[2:4]),
    ("grad.outside", [holding(X, giving(lax.stop_gradient)), holding(X)], {}, "passed", "x.half is frozen"),
    ("grad.outside", [holding(X, giving(lax.stop_gradient))] * 2, {}, "failed", "by x.half: got 0"),
    (
        "grad.outside",
        [holding(X, giving(with_slope(lambda x: x, lambda x, t: 1.02 * t))), holding(X)],
        {},
        "failed",
        "x + y by x.half: got 0.44625, expected 0.4375",
    ),
]


@pytest.mark.parametrize(("law", "operands", "options", "status", "words"), PINNED)
def test_the_verdict(law, operands, options, status, words):
    found = pinned(law, *operands, **options)
    assert found.status == status, found.message
    assert words in found.message


def test_an_operand_pinned_by_keyword_is_kept():
    pin = jl.arguments(holding([1]), y=holding([3], giving(lambda x: x + 5)))
    assert "got [9], expected [4]" in only("add", adapter(Boxed), pinned=[pin], examples=0).message


def test_aval_has_the_dtype_that_was_drawn():
    assert "aval() has the dtype float16, expected" in only("aval", adapter(SaysFloat16)).message


@pytest.mark.parametrize(("factor", "status"), [(1 + 2**-23, "passed"), (1.001, "failed")])
def test_converting_one_form_into_another_may_cost_a_rounding(factor, status):
    assert only("remainder", adapter(Converts, [(1,), (factor,)]), examples=1).status == status


def test_a_constant_exponent_is_no_operand():
    asked = []

    def metadata(operation, *operands):
        asked.append((operation.family, operation.exponent, operands))

    for law, right in ("power", 2.0), ("power", holding([2])), ("add", 2.0):
        pinned(law, holding([1]), right, metadata=metadata)
    assert asked == [("power", 2, ("a",)), ("function", None, ("a", "a")), ("add", None, ("a", None))]


def test_operations_that_types_have_rules_for_see_more_shapes():
    laws, drawn = (
        make_catalogue(adapter(Boxed)),
        list(map(example_of, cases_of(lambda draw: 0, draw_operands(adapter(Boxed))))),
    )
    ranks = {
        name: {np.ndim(x.viewed[0]) for case in laws[name].select(drawn) for x in case.call.leaves}
        for name in ("sin", "sum", "concatenate", "add", "matmul")
    }
    assert ranks == {
        "sin": {2},
        "sum": {1, 2},
        "concatenate": {0, 1, 2},
        "add": {0, 1, 2, 3},
        "matmul": {0, 1, 2, 3, 4},
    }


def test_a_type_with_one_form_has_its_cache_checked_too():
    assert only("cache", adapter(Boxed), examples=1).status == "passed"


def test_each_cached_way_takes_one_step():
    assert {float(way(jnp.float32(3))) for way in _cached_ways(double).values()} == {6}


@pytest.mark.parametrize(("materialises", "of_a_plain_result"), [(True, ANY), (False, None)])
def test_nothing_is_claimed_of_a_result_that_was_materialised(materialises, of_a_plain_result):
    results = [holding(X), jnp.ones(1)]
    assert _metadata_of(adapter(Boxed, materialises=materialises), results) == ["a", of_a_plain_result]


def test_an_operation_meets_every_pair_of_forms_in_both_orders():
    tags = adapter(Boxed, ["a", "b", "c"])
    drawn = list(map(example_of, cases_of(lambda draw: 0, draw_operands(tags))))
    forms = {tuple(x.form for x in each.call.leaves) for each in make_catalogue(tags)["floor_divide"].select(drawn)}
    assert forms >= set(itertools.product(range(3), repeat=2))
