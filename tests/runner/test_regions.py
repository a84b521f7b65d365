"""Where a fault lives, and what becomes of a pinned input."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxlaws as jl
from tests.support import only

WIDE = jl.arrays("n", min_value=-100, max_value=100, min_side=1)
SPREAD = np.linspace(-3.3, 4.1, 60, dtype="float32")


def wrong_at_a_tie(x):
    return jnp.where(x == 1.5, 2.25, x * x)


@pytest.mark.parametrize(
    ("law", "f", "inputs", "region"),
    [
        ("grad", lambda x: jnp.where(x > 0, jnp.sqrt(x), 0), WIDE, "ordinary"),
        ("jit", lambda x: x if x.sum() > 0 else -x, jl.arrays("n"), "ordinary"),
        ("grad", wrong_at_a_tie, WIDE, "boundary"),
        ("grad", lambda x: jnp.sqrt(x * x) ** 3, WIDE, "boundary"),
        ("runs", jnp.max, jl.arrays("n"), "boundary"),
        ("finite", lambda x: jnp.log(1 + jnp.exp(x)), WIDE, "extreme"),
        ("finite", lambda x: jnp.log(1 + jnp.exp(x)), jl.arrays("n", min_value=90, max_value=99), "ordinary"),
        ("finite", lambda x: x**5 / x**5, jl.arrays("2", min_value=1e-10, max_value=1), "extreme"),
        ("grad", jnp.sin, WIDE, None),
    ],
)
def test_regions(law, f, inputs, region):
    assert only(law, f, inputs).region == region


def test_a_gradient_that_is_wrong_at_a_tie_names_the_comparison():
    found = only("grad", wrong_at_a_tie, WIDE)
    assert (found.cause, found.location) == ("eq", f"{__file__}:{wrong_at_a_tie.__code__.co_firstlineno + 1}")


def test_a_tie_is_not_blamed_for_a_gradient_that_is_wrong_everywhere():
    assert only("grad", lambda x: jnp.where(x == 0, 0, jax.lax.stop_gradient(x)), WIDE).cause == ""


def test_a_pinned_input_is_shrunk_unless_it_alone_is_asked_for():
    def check(**options):
        return only("reference", jnp.abs, pinned=[jl.arguments(SPREAD)], reference=lambda x: x, **options).message

    assert "float32[2]" in check() and "float32[60]" in check(examples=0)


def test_a_pinned_input_gets_the_boundary_search():
    def check(f, **options):
        return only("grad", f, pinned=[jl.arguments(SPREAD)], **options).status

    assert (check(wrong_at_a_tie), check(wrong_at_a_tie, examples=0)) == ("failed", "passed")
    assert check(lambda x: jnp.where(x == 1.5, 3 * x - 2.25, x * x)) == "passed"


def test_an_input_that_only_the_search_made_is_not_held_against_a_function_that_has_no_value_there():
    def refuses_a_tie(x):
        if not isinstance(x, jax.core.Tracer) and (x == 1.5).any():
            raise ValueError
        return jnp.where(x > 1.5, 1, -1) / x

    report = jl.check(refuses_a_tie, pinned=[jl.arguments(SPREAD)], laws=["runs", "finite"], strict=True)
    assert (report.ok, report.results[0].compared) == (True, 1)
