"""The comparator, at its edges."""

from collections import namedtuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given

import jaxlaws as jl
from jaxlaws._core.traits import narrowest
from jaxlaws._numerics.entries import distance
from jaxlaws._oracle.compare import Misaligned, Pair, align, within, within_tolerance

pytestmark = pytest.mark.fast

INF, NAN, TOP = np.inf, np.nan, float(np.finfo("f4").max)


def pair(got, expected, dtype="f4", wide=None):
    return Pair("", np.array(got, dtype), np.array(expected, wide))


@pytest.mark.parametrize(
    ("compared", "allowed", "off"),
    [
        (pair([1, 1, 1], [1.5, 0.5, 1.75]), 0.5, [0, 0, 1]),
        (pair([NAN, NAN, 1, INF], [NAN, 1, NAN, NAN]), 9, [0, 1, 1, 1]),
        (pair([INF, INF, -INF, 1, INF], [INF, -INF, -INF, INF, 1]), 0, [0, 1, 0, 1, 1]),
        (pair([1, INF], [INF, 1]), INF, [1, 0]),
        (pair([INF, -INF, INF, INF, NAN], [1e39, -1e39, -1e39, TOP, 1e39]), 0, [0, 0, 1, 0, 1]),
        (pair([INF, INF], [TOP * 0.99, TOP * 0.9]), TOP / 50, [0, 1]),
        (pair([1j, 1j, NAN, INF, NAN, 1], [1j, -1j, INF, NAN, 1, NAN], "c8", "c16"), 0, [0, 1, 0, 0, 1, 1]),
        (pair([1, 1], [1, 1 + 1j], "f4", "c16"), 0, [0, 1]),
        (pair([2**62, 5], [2**62 + 1, 5], "i8"), 0, [1, 0]),
        (pair([4, 3], [5, 5], "i4"), 1, [0, 1]),
        (pair([1, 1], [1.0, 1.5], "i4"), 0, [0, 1]),
        (pair([1], [INF], "i4"), 0, [1]),
        (pair([INF], [100_000], "f2"), 0, [0]),
    ],
)
def test_which_entries_are_off(compared, allowed, off):
    assert Pair("", compared.got, compared.expected).off(allowed).tolist() == list(map(bool, off))


def test_the_narrowest_float_sets_the_precision():
    single, half, mixed = (
        narrowest(map(np.dtype, names)) for names in (["c8", "f8", "i1"], ["f2"], ["f2", jnp.bfloat16])
    )
    assert (single.eps, single.tiny, single.multiple) == (2.0**-23, 2.0**-126, 16)
    assert (half.eps, half.multiple, mixed.eps, mixed.tiny) == (2.0**-10, 2, 2.0**-7, 2.0**-14)
    assert narrowest([]).eps == 2.0**-52


def test_rounding_is_relative_to_the_entry_and_the_largest_in_range():
    single = narrowest([np.float32])
    allowed = pair([0] * 5, [1, -3, 0, INF, 1e39]).rounding(single)
    assert (allowed / 2.0**-19).tolist() == [4, 6, 3, 3, 3]
    assert pair([0], [0.0]).rounding(single).tolist() == [2.0**-126]
    assert pair([0], [TOP]).size.tolist() == [TOP]
    assert pair([7], [7], "i4").rounding(single).tolist() == [0]


def test_only_a_narrower_integer_wraps_around():
    wraps = [
        pair([-56], [200], "i1"),
        pair([-55], [200], "i1"),
        pair([1], [2], "?"),
        pair([3], [3], "i8"),
        pair([3], [3]),
    ]
    assert [each.wraps_around for each in wraps] == [True, False, False, False, False]


@pytest.mark.parametrize(
    ("compared", "allowed", "words"),
    [
        (pair(1, 0.1), 0, "got 1, expected 0.1"),
        (pair(1, 1 / 3), 0.25, "got 1, expected 0.33333334 (allowance 0.25)"),
        (pair([1], [2.5], "i4"), 0, "got [1], expected [2.5] at index [0]"),
        (pair([1], [1j]), 0, "got [1], expected [1j] at index [0]"),
        (
            pair([1, 2, 3], [1, 5, 6.0]),
            [9, 1, 2],
            "got [1, 2, 3], expected [1, 5, 6]; at index [1] got 2, expected 5 (allowance 1)",
        ),
    ],
)
def test_the_words(compared, allowed, words):
    assert within([compared], [np.array(allowed)]).message == words


def test_a_tolerance_is_relative_and_absolute_and_zero_is_exact_after_rounding():
    assert within_tolerance([pair([0.25, 4], [0, 3.0])], 0.25).status == "passed"
    assert within_tolerance([pair([0.26], [0.0])], 0.25).status == "failed"
    assert within_tolerance([pair([4.1], [3.0])], 0.25).status == "failed"
    assert within_tolerance([pair([0.1], [0.1])], 0).status == "passed"
    assert within_tolerance([pair([1], [1.5], "i4")], 0).status == "failed"
    assert within_tolerance([pair([1], [1 + 1j])], 0).status == "failed"


def test_distance_ignores_what_is_not_finite():
    assert distance(np.array([1, INF, NAN, 3j]), np.array([-2, 1, 1, 4])).tolist() == [3, 0, 0, 5]


class Layer(eqx.Module):
    weight: float
    name: str = eqx.field(static=True, default="a")


Point = namedtuple("Point", "x y")


@pytest.mark.parametrize(
    ("got", "expected", "paths"),
    [
        (Point(1, {"a": 2.0}), [1, {"a": 2}], ["[0]", "[1]['a']"]),
        (np.ones((1, 2)), [[1, 1]], [""]),
        ([1, 1], [1, 1], ["[0]", "[1]"]),
        (Layer(1.0), Layer(2.0), [".weight"]),
        ((None, "text"), (None, "text"), []),
        (jax.random.key(0), np.zeros(2), [""]),
        (1.0, np.array(2**70), [""]),
    ],
)
def test_what_aligns(got, expected, paths):
    assert [each.path for each in align(got, expected)] == paths


@pytest.mark.parametrize(
    ("got", "expected"),
    [
        (np.ones(1), np.ones(())),
        (np.ones(2), (1, 1)),
        (np.ones((2, 1)), [np.ones(1), np.ones(1)]),
        ((1,), (1, 2)),
        ({"a": 1}, {"b": 1}),
        ({0: 1}, [1]),
        (Layer(1.0), Layer(1.0, "b")),
        ("one", "other"),
        (None, 0),
        (0, None),
        (None, ()),
    ],
)
def test_what_does_not(got, expected):
    with pytest.raises(Misaligned, match=r"^at \[0\]: got .* expected "):
        align([got], [expected])


def test_an_object_that_hides_its_arrays_is_called_no_pytree():
    with pytest.raises(Misaligned, match="A KeyError is no pytree"):
        align(KeyError(), KeyError())
    with pytest.raises(Misaligned, match=r"expected distance$"):
        align(pair, distance)


@given(jl.arrays("n", ["float32", "bfloat16", "complex64", "int32"], max_side=8, allow_nan=True, allow_infinity=True))
def test_every_array_equals_itself(x):
    assert within_tolerance(align(x, x), 0).status == "passed"
