"""The rule that tells a defect from an instability and from rounding."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxlaws as jl
from tests.support import FILLED, VECTORS, only

pytestmark = pytest.mark.fast

UNIT = jl.arrays("n", min_value=-1, max_value=1)
WIDE = jl.arrays("n", min_value=-100, max_value=100, min_side=1)
ANY = jl.arrays("n", allow_nan=True, allow_infinity=True)


def same(x):
    return x


def softmax(x):
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum()


REFERENCE = {
    "a cancelling sum": (jnp.sum, np.sum, jl.arrays("n"), "passed"),
    "a long sum in 16 bits": (jnp.cumsum, np.cumsum, jl.arrays("n", "bfloat16", min_value=0, max_value=1), "passed"),
    "the variance of equal entries": (jnp.var, np.var, FILLED, "passed"),
    "a jump": (lambda x: jnp.floor(x / 3), lambda x: np.floor(x / 3), WIDE, "passed"),
    "an answer out of range": (jnp.exp, np.exp, jl.arrays("n"), "passed"),
    "NaN on both sides": (jnp.log, np.log, ANY, "passed"),
    "32-bit integers that wrap": (jnp.sum, np.sum, jl.arrays("n", "int32"), "warned"),
    "a list for a tuple": (lambda x: [x, {"a": x}], lambda x: (x, {"a": x}), VECTORS, "passed"),
    "lost digits": (lambda x: jnp.exp(x) - 1, np.expm1, UNIT, "warned"),
    "8-bit integers that wrap": (lambda x: x + x, lambda x: 2 * x.astype(int), jl.arrays("n", "int8"), "warned"),
    "one part in 100,000": (lambda x: x * 1.00001, same, UNIT, "failed"),
    "a tenth in bfloat16": (lambda x: x * 1.1, same, jl.arrays("n", "bfloat16"), "failed"),
    "small values lost": (lambda x: jnp.where(abs(x) < 1e-8, 0, x), same, UNIT, "failed"),
    "an overflow on the way": (lambda x: jnp.exp(x) / jnp.exp(x).sum(), softmax, WIDE, "failed"),
    "the other side of a tie": (lambda x: len(x) - 1 - jnp.argmax(x[::-1]), np.argmax, FILLED, "failed"),
    "a swallowed NaN": (lambda x: jnp.where(x > 0, x, 0), lambda x: np.maximum(x, 0), ANY, "failed"),
    "the wrong infinity": (lambda x: jnp.where(jnp.isinf(x), -x, x), same, ANY, "failed"),
    "an integer off by one": (lambda x: x | 1, same, jl.arrays("n", "int32", min_value=2**30), "failed"),
    "a shape that would broadcast": (lambda x: x[None], same, VECTORS, "failed"),
    "another structure": (lambda x: {"b": x}, lambda x: {"a": x}, VECTORS, "failed"),
    "a lost imaginary part": (jnp.real, same, jl.arrays("n", "complex64"), "failed"),
}


@pytest.mark.parametrize("name", REFERENCE)
def test_against_a_reference(name):
    f, reference, inputs, status = REFERENCE[name]
    assert only("reference", f, inputs, reference=reference).status == status


@pytest.mark.parametrize(
    ("f", "inputs"),
    [
        (lambda x: jnp.log(jnp.exp(x)), [UNIT]),
        (lambda a, b: a * a - b * b, [jl.arrays("n")] * 2),
        (jax.nn.gelu, [VECTORS]),
    ],
)
def test_a_transformed_result_may_round_otherwise_than_the_eager_one(f, inputs):
    assert only("jit", f, *inputs).status == "passed"


def test_a_failure_gives_the_smallest_input_and_where_it_is_off():
    found = only("reference", lambda x: jnp.where(x < 0, 3 * x, 2 * x), VECTORS, reference=lambda x: 2 * x)
    assert re.match(r"got \[-\S+\], expected \[-\S+\] at index \[0\] \(allowance \S+\)\n", found.message)
    assert re.search(r"\ninput: x = float32\[1\] \[-(0\.)?\d\]\n", found.message)


def test_a_tolerance_replaces_the_rule_and_zero_is_exact():
    assert only("reference", lambda x: x * 1.001, UNIT, reference=same, tolerance=1e-2).status == "passed"
    assert only("reference", lambda x: x * 1.1, UNIT, reference=same, tolerance=1e-2).status == "failed"
    assert only("reference", lambda x: jnp.nextafter(x, 2), UNIT, reference=same, tolerance=0).status == "failed"


def test_observe_is_applied_to_both_sides():
    assert only("reference", jnp.negative, UNIT, reference=same, observe=abs).status == "passed"
    assert only("reference", jnp.square, UNIT, reference=same, observe=abs).status == "failed"


def test_what_the_reference_refuses_is_outside_the_domain_and_counted():
    report = jl.check(jnp.max, VECTORS, reference=np.max, laws=["runs", "reference"])
    assert report.ok
    assert "1 inputs that the reference refuses were left out" in report.results[0].message


@pytest.mark.parametrize(
    ("reference", "words"),
    [(lambda x: nowhere, "The reference is broken: it raised NameError"), (lambda x: x[99999], "refused 100 of 100")],  # noqa: F821
)
def test_a_broken_reference_is_an_error(reference, words):
    report = jl.check(same, VECTORS, reference=reference, laws=["runs", "reference"])
    assert [str(each.status) for each in report.results] == ["skipped", "error"]
    assert words in report.results[1].message
    assert not report.ok
