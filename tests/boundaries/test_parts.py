"""The search for boundaries and for shapes, on made-up programs."""

import numpy as np
import pytest
from jax import lax

from jaxlaws._boundaries.bisection import BoundaryBisector
from jaxlaws._boundaries.branches import Condition, find_branches
from jaxlaws._boundaries.size_search import LADDER, MAX_EQUATIONS, SizeSurvey, choose_sizes
from jaxlaws._generation.elements import elements
from jaxlaws._generation.pool import DrawnArray
from jaxlaws._jaxpr.outline import Outline

DOMAIN = elements(np.dtype("float32"), -100, 100, None, False, False)


def bisected(sides, starts, budget=2000, copies=1):
    """The inputs that were found, and how often the program ran. It has `copies` equal boundaries."""
    calls = []

    def counted(inputs):
        calls.append(1)
        return np.tile(np.ravel(sides(*inputs)).astype("float32"), copies)

    starts = [[np.array(x, "float32") for x in each] for each in starts]
    bisector = BoundaryBisector([DrawnArray(x, (None,) * x.ndim, DOMAIN) for x in starts[0]], counted, budget)
    bisector.known += map(bisector.locate, starts)
    size = bisector.known[0].sides.size // copies
    found = bisector.search([Condition("boundary", slice(i * size, (i + 1) * size)) for i in range(copies)])
    return [inputs for boundary in found for inputs in boundary], len(calls)


def around(value):
    value = np.float32(value)
    return np.nextafter(value, -np.inf, dtype="float32"), value, np.nextafter(value, np.inf, dtype="float32")


EDGES = np.array([-7.3, 0.011, 41.7], "float32")
STARTS = [[[-90, 80, -70]], [[60, -50, 99]]]


def test_all_entries_reach_their_own_boundaries_at_once():
    found, _ = bisected(lambda x: np.sign(x - EDGES), STARTS)
    for wanted in around(EDGES):
        assert any(np.array_equal(x, wanted) for (x,) in found)


def test_a_tiny_boundary_is_met_to_the_last_bit():
    found, _ = bisected(lambda x: np.sign(x - np.float32(3e-7)), [[[-9]], [[5]]])
    assert {x[0] for (x,) in found} == set(around(3e-7))


def test_a_scalar_argument_stays_while_the_entries_move():
    found, _ = bisected(lambda x, c: np.sign(x - EDGES), [[*each, 1] for each in STARTS])
    assert any(np.array_equal(x, EDGES) for x, _ in found)


def test_a_boundary_of_the_whole_input_is_met_from_both_sides():
    found, _ = bisected(lambda x: x.sum() > 3.3, STARTS)
    sums = np.array([x.sum() for (x,) in found])
    assert np.abs(sums - 3.3).max() < 1e-4
    assert set(sums > 3.3) == {False, True}


def test_a_boundary_between_neighbouring_entries():
    found, _ = bisected(lambda x: np.sign(x + np.roll(x, 1) - 3), [[[-90, 20, -70]], [[60, 50, 99]]])
    assert found
    assert all(np.abs(x + np.roll(x, 1) - 3).min() < 1e-4 for (x,) in found)


def test_several_of_many_steps_are_met():
    found, _ = bisected(np.floor, [[[x]] for x in np.linspace(-90.5, 90.5, 12)])
    assert len({int(np.round(x[0])) for (x,) in found}) > 2
    assert all(abs(x[0] - np.round(x[0])) < 1e-4 for (x,) in found)


def test_the_last_pair_is_of_the_smallest_inputs():
    starts = [[[x]] for x in (-90.5, -70.5, 50.5, 80.5, 1.5, 2.5, 60.5, -60.5)]
    found, _ = bisected(lambda x: np.floor(x) % 2 if 0 < x[0] < 3 else x > 0, starts)
    assert found[-1][0] == pytest.approx(2)


def test_the_budget_bounds_the_calls_and_an_equal_boundary_costs_nothing():
    sides = lambda x: np.sign(x - EDGES)  # noqa: E731
    assert bisected(sides, STARTS, budget=20)[1] == 20
    assert bisected(sides, STARTS, copies=3)[1] == bisected(sides, STARTS)[1] < 300


def sides_of(f, *inputs):
    branches = find_branches(f, [np.asarray(x) for x in inputs[0]])
    return [tuple(branches.sides([np.asarray(x) for x in each])) for each in inputs], branches.conditions


def test_a_clamp_and_a_slice_have_a_side_for_each_stretch_and_edge():
    points = [[np.float32(x)] for x in (0, 1, 2, 3, 4)]
    assert len(set(sides_of(lambda x: lax.clamp(np.float32(1), x, np.float32(3)), *points)[0])) == 5
    starts = [[np.zeros(6, "float32"), np.int32(i)] for i in (-1, 0, 2, 4, 5)]
    for take in (
        lambda x, i: lax.dynamic_slice_p.bind(x, i, slice_sizes=(2,)),
        lambda x, i: lax.dynamic_update_slice_p.bind(x, x[:2], i),
    ):
        assert len(set(sides_of(take, *starts)[0])) == 5


def test_each_condition_has_its_own_place_and_kind():
    x = [np.ones(2, "float32")]
    _, conditions = sides_of(lambda x: (abs(x), x**2, x**-2, x.astype("float16"), x.astype(bool)), x)
    assert [(each.kind, each.place.start) for each in conditions] == [
        ("boundary", 0),
        ("square", 2),
        ("boundary", 4),
        ("boundary", 6),
    ]


def test_what_has_no_boundary_gets_no_condition():
    assert not sides_of(lambda x, z: (lax.sin(x), abs(z)), [np.ones(2, "float32"), np.ones(2, "complex64")])[1]


def test_the_authors_own_branches_are_read():
    _, conditions = sides_of(
        lambda b, x: (lax.select(b, x, -x), lax.cond(b, lax.sin, lax.cos, x)), [np.True_, np.float32(1)]
    )
    assert [(each.kind, each.ways) for each in conditions] == [("branch", 2)] * 2


def test_a_boundary_that_no_input_crosses_is_passed_over():
    assert bisected(lambda x: x > 1000, STARTS) == ([], 2)


def surveyed(outline, base=(3,), statics=(), budget=10_000, pooled=((1,), (3,), (8,))):
    """The targets, and the sizes that were traced."""
    traced = []
    survey = SizeSurvey(lambda sizes: traced.append(sizes) or (sizes, outline(*sizes)), base, budget)
    return choose_sizes(survey, [each for each in pooled if len(each) == len(base)], statics, 0), traced


def test_both_sides_of_a_change_are_found_to_the_entry():
    found, _ = surveyed(lambda n: Outline(n > 77))
    assert {(77,), (78,)} <= set(found.new)
    assert len(found.new) == 4


def test_a_change_along_the_first_of_two_names():
    found, traced = surveyed(lambda m, n: Outline(m > 77), base=(3, 5))
    assert {(77, 5), (78, 5)} <= set(found.new)
    assert {(12, 12), (12, 20), (3, 1024)} <= set(traced)
    assert (3, 17) not in traced


def test_one_program_needs_no_new_size():
    found, traced = surveyed(lambda n: Outline("same", constants=(n,)))
    assert (found.new, found.blocks) == ([], [])
    assert {(n,) for n in LADDER} <= set(traced)


def test_a_constant_that_the_size_chooses_is_a_program_of_its_own():
    assert (11,) in surveyed(lambda n: Outline("same", constants=(n == 11,)))[0].new


def test_a_program_for_each_size_gets_a_spread():
    assert len(surveyed(lambda n: Outline(n))[0].new) == 3


def test_a_block_that_the_program_makes():
    found, _ = surveyed(lambda n: Outline("same", sides=frozenset({n, 48} | ({7} if n == 11 else set()))))
    assert set(found.blocks) == {(48,), (95,), (96,), (97,)}
    assert set(surveyed(lambda n: Outline("same"), statics=[5])[0].blocks) == {(10,), (11,)}


def test_a_python_loop_is_not_traced_at_lengths_that_would_take_long():
    _, traced = surveyed(lambda n: Outline(n, equations=10 * n), budget=10**9)
    assert MAX_EQUATIONS < 10 * max(traced)[0] <= 4 * MAX_EQUATIONS


def test_a_program_that_grows_slowly_is_traced_at_any_length():
    _, traced = surveyed(lambda n: Outline("same", equations=100 + n.bit_length()))
    assert max(traced)[0] > 2**15


def test_a_size_with_too_much_work_is_not_run():
    found, _ = surveyed(lambda n: Outline(n > 500, work=1e8 * (n > 500)))
    assert max(found.new + found.usual) < (500,)


def test_a_program_that_the_pool_has_is_not_new():
    assert (4,) not in surveyed(lambda n: Outline(n in (1, 4)))[0].new


def test_the_budget_ends_the_ladder():
    _, traced = surveyed(lambda n: Outline("same", equations=95), budget=1000)
    assert len([each for each in traced if each[0] < 64]) == 10
