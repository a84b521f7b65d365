"""Every primitive of `lax` has been classified, and its boundaries are where the search is told that they are."""

import re

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.core import Primitive

from jaxlaws._boundaries import sides
from jaxlaws._boundaries.branches import find_branches
from jaxlaws._jaxpr import primitives, walker

pytestmark = pytest.mark.fast

# These round each entry once or a few times, and have neither a boundary nor a tail.
SMOOTH = "asinh atan atanpi cos cospi fma fmuladd polynomial sin sinpi"
# These control the program, or compute nothing.
OTHERS = "after_all axis_index cond create_token dce_sink infeed outfeed platform_index tie"
# These occur only inside a shard_map or a pmap, which are run whole.
COLLECTIVE = re.compile(
    r"all_gather|all_to_all|reduced|reduce_scatter|^p(broadcast|gather|max|min|permute|recv|send|sum|xor)"
)


def test_no_primitive_of_lax_is_unclassified():
    """A new one goes into the sets of primitives.py and the rules of sides.py, or else into a list above."""
    known = {*SMOOTH.split(), *OTHERS.split(), *sides.RULES, *walker.CALLS}
    known = known.union(*(each for each in vars(primitives).values() if isinstance(each, frozenset)))
    names = {each.name for home in (lax, lax.linalg) for each in vars(home).values() if isinstance(each, Primitive)}
    assert len(names) > 100
    assert [name for name in names - known if not (primitives.is_random(name) or COLLECTIVE.search(name))] == []


def test_whatever_compares_has_a_boundary():
    assert set(sides.RULES) >= primitives.COMPARING | primitives.ORDERING


def of_lax(name):
    def call(*operands):
        if not hasattr(lax, name):
            pytest.skip(f"this JAX has no lax.{name}")
        return getattr(lax, name)(*operands)

    return call


def beside(x):
    return jnp.stack([np.float32(1.5), x])


TABLE = jnp.arange(4.0)
BOUNDARIES = {
    **{name: (of_lax(name), 0) for name in ("log2", "bessel_i0e", "bessel_i1e", "cbrt", "lgamma")},
    **{name: (of_lax(name), -1) for name in ("log2p1", "log1p", "asinpi", "digamma")},
    **{name: (of_lax(name), 1) for name in ("acospi", "atanh", "erf_inv")},
    "tan": (lax.tan, np.pi / 2),
    "tanpi": (of_lax("tanpi"), 0.5),
    "atan2": (lambda x: lax.atan2(1.0, x), 0),
    "igamma": (lambda x: lax.igamma(2.0, x), 0),
    "polygamma": (lambda x: lax.polygamma(1.0, x), -1),
    "zeta": (lambda x: lax.zeta(x, 2.0), 1),
    "betainc": (lambda x: lax.betainc(2.0, 2.0, x), 1),
    "nextafter": (lambda x: lax.nextafter(x, 3.0), 3),
    "clamp": (lambda x: lax.clamp(0.0, x, 3.0), 3),
    "searchsorted": (lambda x: jnp.searchsorted(TABLE, x), 2),
    "max": (lambda x: beside(x).max(), 1.5),
    "argmin": (lambda x: beside(x).argmin(), 1.5),
    "cummax": (lambda x: lax.cummax(beside(x)), 1.5),
    "sort": (lambda x: lax.sort(beside(x)), 1.5),
    "top_k": (lambda x: lax.top_k(beside(x), 1), 1.5),
    "pooling": (lambda x: lax.reduce_window(beside(x), -np.inf, lax.max, (2,), (1,), "VALID"), 1.5),
    "scatter-max": (lambda x: TABLE.at[2].max(x), 2),
}
INDEXED = {
    "gather": lambda i: TABLE[jnp.stack([i, i])],
    "scatter": lambda i: TABLE.at[i].set(0),
    "scatter-add of a window": lambda i: jnp.ones((4, 9)).at[i].add(1),
    "dynamic_slice": lambda i: lax.dynamic_slice(jnp.ones(5, bool), [i], [2]),
    "shift": lambda i: lax.shift_left(1, i + 29),
}


@pytest.mark.parametrize("name", BOUNDARIES)
def test_the_side_changes_at_the_boundary_and_not_beside_it(name):
    f, boundary = BOUNDARIES[name]
    found = find_branches(f, [np.float32(boundary)])
    further, before, after = (found.sides([np.float32(boundary + step)]).tolist() for step in (-0.02, -0.01, 0.01))
    assert further == before != after


@pytest.mark.parametrize("name", INDEXED)
def test_the_side_changes_at_the_last_index(name):
    found = find_branches(INDEXED[name], [np.int32(0)])
    one, two, last, beyond = (found.sides([np.int32(i)]).tolist() for i in (1, 2, 3, 4))
    assert one == two != last != beyond
