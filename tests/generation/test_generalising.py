"""A domain from valid calls keeps what they share, and still varies."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxlaws as jl
from jaxlaws._generation.call import Call
from jaxlaws._generation.generalising import generalise
from jaxlaws._generation.search import Search


def floats(*values):
    return np.array(values, "float32")


def draw(f, *calls):
    first, *others = (Call.of(jl.arguments(*args)) for args in calls)
    domain = generalise(f, first, others, widens=True)
    return [each.call.arrays for each in Search(domain.strategy(), seed=0, count=40).examples()]


@pytest.mark.parametrize(
    ("f", "x", "holds"),
    [
        (jnp.log, floats(0.2, 3, 0.7), lambda x: (x > 0).all()),
        (jnp.sqrt, floats(-2, -3, -0.7), lambda x: (x < 0).all()),
        (jnp.arccosh, floats(1.5, 3, 2), lambda x: (x > 1).all()),
        (jnp.arctanh, floats(-0.9, 0.3, 0.1), lambda x: (abs(x) < 1).all()),
        (jnp.log, floats([0.2, 0.3, 0.5], [0.6, 0.3, 0.1]), lambda x: (x > 0).all() and (x.sum(-1) == 1).all()),
        (jnp.sin, floats(0.6, -0.8), lambda x: np.isclose(np.linalg.norm(x), 1)),
        (jnp.diff, floats(0, 1, 2.5, 4), lambda x: np.diff(x).min() > np.abs(x).max() / (40 * len(x))),
        (jnp.linalg.cholesky, floats([4, 1], [1, 3]), lambda x: (x == x.T).all() and np.linalg.eigvalsh(x)[0] > 0),
        (jnp.sin, floats([4, 0], [1, -3]), lambda x: not np.triu(x, 1).any()),
    ],
)
def test_what_the_values_share_is_kept(f, x, holds):
    drawn = [each for (each,) in draw(f, [x])]
    assert all(map(holds, drawn))
    assert len({each.tobytes() for each in drawn}) > 10


def test_what_one_call_lacks_is_not_kept():
    drawn = draw(jnp.diff, [floats(1, 2, 3)], [floats(2, -1, 5)])
    assert any((np.diff(x) <= 0).any() and (x < 0).any() for (x,) in drawn)


def test_order_is_no_part_of_the_domain_of_a_program_that_treats_entries_alike():
    assert any((np.diff(x) <= 0).any() for (x,) in draw(jnp.max, [floats(1, 2, 3)]))


def test_sizes_go_together_and_vary():
    shapes = {(a.shape, v.shape) for a, v in draw(jnp.matmul, [floats([1, 2, -3], [0, 4, 1]), floats(1, -2, 4)])}
    assert len(shapes) > 3 and all(a[1:] == v for a, v in shapes)


def test_an_index_stays_inside_its_axis():
    drawn = draw(lambda table, ids: table[ids], [floats(5, -1, 2, 7, 3, 1), np.array([4, 0, 4], "int32")])
    assert all(ids.max() < len(table) for table, ids in drawn) and len({len(table) for table, _ in drawn}) > 1


def test_a_size_that_the_program_depends_on_does_not_shrink():
    """JAX would clamp the index, and raise nothing."""
    assert min(len(x) for (x,) in draw(lambda x: x[0] * x[4], [floats(1, -2, 3, 0, 1)])) == 5


def test_a_size_that_a_static_number_names_is_kept():
    assert {x.shape[1] for (x,) in draw(lambda x, classes: x / classes, [floats([1, -2, 3], [0, 1, 1]), 3])} == {3}


def test_a_permutation_is_kept_as_it_is():
    order = np.array([2, 0, 1], "int32")
    assert all((each == order).all() for _, each in draw(lambda x, i: x[i], [floats(3, -1, 2), order]))


def test_an_axis_that_is_shorter_than_anothers_least_size_can_grow():
    call = Call.of(jl.arguments(floats([1, 5, 2], [3, -1, 4]), np.int32([2, 0])))

    def shape(**options):
        return (
            generalise(lambda x, i: jnp.take_along_axis(x, i[:, None], 1), call, [], widens=True, **options)
            .specs[0]
            .shape
        )

    assert (shape(), shape(grows=True)) == ("2 n", "n m")
