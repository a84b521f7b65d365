"""Which examples a law is given."""

import numpy as np
import pytest
from hypothesis import strategies as st

import jaxlaws as jl
from jaxlaws._core.case import example_of
from jaxlaws._core.selection import covering, size_of
from jaxlaws._laws.functions.tracing import jit
from tests.specimens.functions import double
from tests.support import FILLED, VECTORS, cases_of

pytestmark = pytest.mark.fast


def examples_of(f, *strategies, **options):
    return list(map(example_of, cases_of(f, *strategies, **options)))


def test_which_examples_a_costly_law_takes():
    pinned = [jl.arguments(np.zeros(201, "f4"), 0)]
    seen = examples_of(lambda x, n: x, VECTORS, jl.pooled(range(4)), pinned=pinned)
    sizes = {len(example.call.leaves[0]): size_of(example) for example in seen}
    assert [sizes[n] for n in (0, 1, 8, 201)] == ["empty", "one", "even", "long"]
    chosen = covering("small", "empty", variants=3, each=2)(seen)
    assert [size_of(example) for example in chosen] == ["long", "empty", *["small"] * 6]
    assert len({example.call.leaves[1] for example in chosen[2:]}) == 3
    assert {
        example.call.leaves[1]
        for example in covering("even", variants=9, where=lambda c: c.call.leaves[1] > 1)(seen)[1:]
    } == {2, 3}


def test_no_compile_is_spent_on_a_variant_that_was_shown():
    seen = examples_of(double, FILLED)
    assert len({example.call.leaves[0].shape for example in seen}) > 3
    assert len({example.call.leaves[0].shape for example in covering("small", variants=3)(seen)}) == 1


@pytest.mark.parametrize(("lengths", "compiled"), [([2, 3], 2), ([2, 3, 5], 1)])
def test_jit_takes_one_signature_more_than_it_needs_if_that_is_all_of_them(lengths, compiled):
    seen = examples_of(double, st.sampled_from(lengths).map(lambda n: np.ones(n, "float32")))
    assert len({example.call.leaves[0].shape for example in jit.select(seen)}) == compiled
