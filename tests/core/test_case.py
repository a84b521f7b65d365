"""A user's law can do what a built-in one does, with public names alone."""

import jax
import numpy as np
import pytest

import jaxlaws as jl
from tests.specimens import functions as specimens
from tests.support import FILLED, VECTORS, only, result

pytestmark = pytest.mark.fast


@jl.law(sizes=["small"], after=["jit"])
def maps(case):
    if case.trace_error:
        raise case.trace_error
    mapped = case.once("mapped", lambda: jax.jit(jax.vmap(case.apply)))
    rows = mapped(*map(np.stack, zip(*(member.arrays for member in case.batch), strict=True)))
    yield jl.equal(np.asarray(rows)[0], case.result)


@pytest.mark.parametrize(("f", "status"), [(specimens.double, "passed"), (specimens.wrong_batch, "failed")])
def test_vmap_written_by_a_user(f, status):
    assert only(maps, f, FILLED).status == only("vmap", f, FILLED).status == status


def test_it_leaves_a_failure_to_an_earlier_law():
    assert result(jl.check(specimens.reads_a_value, FILLED, laws=["jit", maps], examples=5), "maps").blocked_by == "jit"


def test_it_builds_once_for_each_shape_and_can_warn():
    built = []

    @jl.law(sizes=["small", "empty"])
    def costly(case):
        case.once("key", lambda: built.append(case.args[0].size))
        negated = case.with_arrays([-np.asarray(x) for x in case.arrays])
        yield jl.equal(case.jitted(*negated.arrays), -case.result)
        yield jl.warned("mine") if case.error is None else jl.skipped("")

    found = only(costly, specimens.double, VECTORS)
    assert (found.status, found.compared > 2, [size > 0 for size in built]) == ("warned", True, [False, True])


@pytest.mark.parametrize("options", [{"sizes": ["smal"]}, {"after": "jit"}, {"size": ["small"]}])
def test_a_bad_option_is_refused(options):
    with pytest.raises((ValueError, TypeError), match=r"nearest is|takes a list"):
        jl.law(**options)
