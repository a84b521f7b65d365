"""Defects that random inputs almost never meet, each beside a correct function with the same boundary."""

import functools
import itertools
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from jax import lax

import jaxlaws as jl
from jaxlaws._core.case import example_of
from tests.support import FILLED, cases_of, findings, only

MATRICES = jl.arrays("m n", min_value=-10, max_value=10, min_side=1)


def patched(at, wrong, right=jnp.sin):
    return lambda x: jnp.where(at(x), wrong, right(x))


def in_a_scan(f):
    return lambda x: lax.map(f, x)


def in_a_while(f):
    return lambda x: lax.while_loop(lambda s: s[0] < 1, lambda s: (s[0] + 1, f(s[1])), (0, x))[1]


def step(x, tie):
    return jnp.where(x * x < 5.3, x, jnp.where(x * x > 5.3, -x, tie(x)))


def blocks_of(size, count):
    return lambda x: jnp.pad(x, (0, size))[: count(x.size) * size].reshape(-1, size).sum()


def skipping(x):
    return 0 * x if x.size == ODD_LENGTH else x


ODD_LENGTH = 1234
EDGES = np.array([-2.6, 0.11, 7.9], "float32")
WRONG = {
    "a rounded constant": (patched(lambda x: x == 3.3, 0.0), np.sin),
    "the bottom of a square": (patched(lambda x: (x - 4.1) ** 2 < 1e-9, 0.0), np.sin),
    "a window": (patched(lambda x: (jnp.exp(x) > 20) & (jnp.exp(x) < 20.001), 0.0), np.sin),
    "a sum": (patched(lambda x: abs(x.sum() - 1.234) < 1e-4, 0.0), np.sin),
    "in a scan": (in_a_scan(patched(lambda x: abs(x - 6.7) < 1e-4, 0.0)), np.sin),
    "in a while loop": (in_a_while(patched(lambda x: abs(x - 6.7) < 1e-4, 0.0)), np.sin),
    "a third value at a computed jump": (lambda x: step(x, jnp.zeros_like), lambda x: np.where(x * x < 5.3, x, -x)),
    "a zero divisor": (lambda x: (x * x - 2.89) / (x - 1.7), lambda x: x + 1.7),
    "the bottom of a product": (patched(lambda x: (lambda y: y * y)(x - 4.1) < 1e-9, 0.0), np.sin),
    "a cast to a boolean": (lambda x: jnp.sin(x) * (x - 6.25).astype(bool), np.sin),
    "one step of many": (patched(lambda x: x * 3 == jnp.floor(x * 3) + 0.0 * x, 0.0), np.sin),
    "the side of a search": (lambda x: jnp.searchsorted(EDGES, x), lambda x: np.searchsorted(EDGES, x, "right")),
    "one odd length": (lambda x: x if x.size == 77 else -x, np.negative),
    "a length that a helper names": (jax.jit(lambda x: -skipping(x)), np.negative),
    "a length": (lambda x: x if x.size == 11 else jnp.sort(x), np.sort),
    "a stretch of lengths": (lambda x: x.sum() * (2 if 40 < x.size < 90 else 1), np.sum),
    "a whole block": (blocks_of(48, lambda n: n // 48 + (1 if n % 48 else -1)), np.sum),
    "a very long input": (lambda x: x[:20_000].sum(), np.sum),
}
RIGHT = {
    "a computed jump": (lambda x: step(x, jnp.negative), lambda x: np.where(x * x < 5.3, x, -x)),
    "a tie of the reference's own": (lambda x: jnp.sign(x - 0.3), lambda x: np.sign(x - 0.3)),
    "an equality": (patched(lambda x: x == 3.3, 0.0), lambda x: np.where(x == 3.3, 0, np.sin(x))),
    "a root's edge": (lambda x: jnp.sqrt(7 - x * x), lambda x: np.sqrt(7 - x * x)),
    "steps": (lambda x: jnp.floor(x / 0.3) * 0.3, lambda x: np.floor(x / 0.3) * 0.3),
    "a search": (lambda x: jnp.searchsorted(EDGES, x, "right"), lambda x: np.searchsorted(EDGES, x, "right")),
    "a pole of tan": (jnp.tan, np.tan),
    "a computed tie": (lambda x: jnp.max(x * x - 3 * x[::-1]), lambda x: np.max(x * x - 3 * x[::-1])),
    "a remainder": (lambda x: x % 0.7, lambda x: x % 0.7),
    "blocks": (blocks_of(48, lambda n: (n + 47) // 48), np.sum),
    "a loop in Python": (lambda x: sum(x[i : i + 100].sum() for i in range(0, x.size, 100)), np.sum),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_defect_on_a_boundary_is_found(name):
    f, reference = WRONG[name]
    assert only("reference", f, FILLED, reference=reference).status == "failed"


@pytest.mark.parametrize("name", RIGHT)
def test_correct_code_with_a_boundary_is_spared(name):
    f, reference = RIGHT[name]
    assert not findings(jl.check(f, FILLED, reference=reference, laws=["reference", "jit", "grad"]))


@pytest.mark.parametrize("at_point", [0.625, 0.3])
def test_a_special_case_that_flattens_the_slope(at_point):
    assert only("grad", patched(lambda x: x == at_point, np.sin(at_point)), FILLED).status == "failed"


@pytest.mark.parametrize("log", [jnp.log, jnp.log2])
def test_the_edge_of_a_logarithm_is_met(log):
    def entropy(x, guard=lambda p: p):
        return (x + 7.25) * log(guard(x + 7.25))

    def reference(x):
        return scipy.special.xlogy(x + 7.25, x + 7.25) * float(log(np.e))

    def guarded(x):
        return entropy(x, lambda p: jnp.where(p == 0, 1, p))

    inputs = jl.arrays("3", min_value=-10, max_value=10)
    assert only("reference", entropy, inputs, reference=reference, examples=5).status == "failed"
    assert only("reference", guarded, inputs, reference=reference, examples=5).status == "passed"


def test_the_search_stays_inside_a_domain_that_a_map_or_filter_makes():
    inputs = FILLED.map(lambda x: 2 * np.abs(x)).filter(lambda x: (x != 5).all())
    f = patched(lambda x: (x == 5) | (x == -2) | (abs(x - 17.3) < 1e-3), 9.0)
    seen = np.concatenate([case.args[0] for case in cases_of(f, inputs)])
    assert seen.min() >= 0
    assert 5 not in seen
    assert (abs(seen - 17.3) < 1e-3).any()


def test_the_shapes_that_are_always_tried():
    shapes = {case.args[0].shape for case in cases_of(jnp.transpose, MATRICES)}
    assert any(m == n > 1 for m, n in shapes)
    assert any(min(shape) > 32 for shape in shapes)
    assert any(m > 2**15 for m, _ in shapes)
    assert any(n > 2**15 for _, n in shapes)


def test_16_bits_get_long_axes_too():
    shapes = {case.args[0].shape for case in cases_of(jnp.transpose, jl.arrays("m n", dtype="float16"), examples=1)}
    assert shapes >= {(4097, 1), (1, 4097)}


def test_a_static_block_size_meets_its_multiples():
    lengths = {case.args[0].size for case in cases_of(lambda x, block: x, FILLED, jl.static(jl.pooled([4, 128])))}
    assert lengths >= {128, 255, 256, 257}


def test_the_work_bounds_the_shapes():
    assert max(case.args[0].size for case in cases_of(lambda x: jnp.outer(x, x).sum(), FILLED)) < 6000
    by_pairs = cases_of(jnp.cumsum, FILLED, reference=lambda x: np.tri(x.size) @ x)
    assert max(case.args[0].size for case in by_pairs) < 2**15


def lengths_with(reference, inputs=FILLED):
    return {case.args[0].size for case in cases_of(jnp.cumsum, inputs, reference=reference, examples=1)}


def running_sums(x):
    return np.array([x[: i + 1].copy().sum() for i in range(x.size)])


@pytest.mark.parametrize(
    ("reference", "inputs"),
    [
        (running_sums, FILLED),
        (jl.jax_reference(lambda x: jnp.tri(x.size) @ x), FILLED),
        (lambda x: np.tri(x.size) @ x, jl.arrays("n", min_side=1000)),
    ],
    ids=["in what it allocates in all", "in JAX", "with no short example"],
)
def test_a_quadratic_reference_is_spared_the_longest_inputs(reference, inputs):
    assert 4096 <= max(lengths_with(reference, inputs)) < 2**15


def test_a_reference_with_a_double_loop_is_spared_the_longest_inputs():
    def reference(x):
        if x.size > 2**15:
            pytest.fail("it was asked about a billion pairs")
        for _ in itertools.product(range(min(x.size, 1500) // 4), repeat=2):
            pass
        return np.cumsum(x)

    assert max(lengths_with(reference)) > 1500


def test_the_clock_changes_neither_the_examples_nor_the_counterexample(monkeypatch):
    def outcome():
        found = only("reference", lambda x: x[:40].sum(), FILLED, reference=np.sum, examples=1)
        return lengths_with(lambda x: np.array([*itertools.accumulate(x)])), found.message

    usual, hours = outcome(), itertools.count(0.0, 3600)
    for clock in "monotonic", "perf_counter", "process_time", "thread_time":
        monkeypatch.setattr(time, clock, hours.__next__)
    assert outcome() == usual
    assert max(usual[0]) > 2**15


@pytest.mark.parametrize(
    ("on_long_rows", "status"),
    [
        (jnp.nansum, "failed"),
        (lambda x, axis: jnp.sum(jnp.where(jnp.isinf(x), 0, x), axis), "failed"),
        (lambda x, axis: x[:, :-1].sum(axis) + jnp.nansum(x[:, -1:], axis), "failed"),
        (lambda x, axis: x[:, :-1].sum(axis) + x[:, -1], "passed"),
    ],
    ids=["drops NaN", "drops infinity", "drops a last NaN", "right"],
)
def test_long_axes_get_the_nonfinite_values_of_the_domain(on_long_rows, status):
    def f(x):
        return on_long_rows(x, 1) if x.shape[1] >= 4096 else x.sum(1)

    rows = jl.arrays("2 n", min_value=0, max_value=1, min_side=1, allow_nan=True, allow_infinity=True)
    assert only("reference", f, rows, reference=lambda x: x.sum(1), examples=1).status == status


def test_the_boundaries_of_a_reference_in_jax_are_searched():
    dented = patched(lambda x: abs(x - 6.7) < 1e-4, 0.0)
    assert only("reference", jnp.sin, FILLED, reference=jl.jax_reference(dented)).status == "failed"
    assert only("reference", dented, FILLED, reference=jl.jax_reference(dented)).status == "passed"


def test_singular_matrices_are_tried():
    matrices = [case.args[0] for case in cases_of(jnp.trace, jl.arrays("4 4", min_value=-9, max_value=9))]
    assert {int(np.linalg.matrix_rank(each)) for each in matrices} >= {0, 1, 2, 3, 4}


def test_a_result_names_the_branches_that_no_example_took():
    def f(x):
        inside = jnp.where(x > 1, x, -x)
        return jnp.where(x > 50, 0, inside)

    (branch,) = (found := only("runs", f, FILLED)).unreached
    assert (
        branch == f"the true branch at {__file__}:{f.__code__.co_firstlineno + 2}: return jnp.where(x > 50, 0, inside)"
    )
    assert f"no example took {branch}" in found.message
    assert only("runs", jax.nn.softplus, FILLED).unreached == ()


def test_a_function_that_keeps_arrays_is_not_blamed_for_being_traced():
    steps = functools.cache(jnp.arange)
    assert only("runs", lambda x: x + steps(x.size), FILLED).status == "passed"


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_steps_as_large_as_the_dtype_allows_are_searched_without_a_warning():
    anything = jl.arrays("3", min_value=-3e38, max_value=3e38)
    cases = cases_of(jnp.floor, anything, examples=20)
    assert any(example_of(case).boundary == "value" for case in cases)
