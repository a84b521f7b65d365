"""Whose fault an exception under a spy is."""

import pytest

import jaxlaws as jl
from tests.specimens import functions as specimens
from tests.support import at

pytestmark = pytest.mark.fast


def forbids(watched, real, x):
    raise AssertionError("do not use sin")


@pytest.mark.parametrize(
    ("spy", "status"),
    [
        (lambda watched, real, x: watched.notse, "error"),
        (lambda watched, real: real(), "error"),
        (lambda watched, real, x: None, "failed"),
        (forbids, "failed"),
        (lambda watched, real, x: real(x), "passed"),
    ],
)
def test_a_bug_in_a_spy_is_an_error_and_not_the_solutions_failure(spy, status):
    @jl.law
    def spies(case):
        yield jl.equal(case.watched({"jax.numpy.sin": spy})(*case.args), case.result)

    assert at(spies, specimens.twice_the_sine, [1]).status == status
