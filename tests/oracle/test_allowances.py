"""For each allowance: the error that it must not let through, beside a correct function that it must spare."""

from dataclasses import replace
from functools import partial

import jax.numpy as jnp
import jax.scipy.special
import numpy as np
import optax
import pytest
import scipy.special
from jax import lax

import jaxlaws as jl
from jaxlaws._core.case import example_of
from jaxlaws._core.observation import HELD
from jaxlaws._oracle.derivatives import Autodiff
from jaxlaws._oracle.point import Point
from jaxlaws._oracle.slopes import judge_against_differences
from tests.specimens.functions import is_traced, with_batching, with_pullback, with_slope
from tests.support import at, cases_of, findings, only, statuses


def with_values(forward_value):
    made = jax.custom_vjp(jnp.sin)
    made.defvjp(lambda x: (forward_value(x), x), lambda x, weights: (weights * jnp.cos(x),))
    return made


def with_jvp_value(value):
    made = jax.custom_jvp(lambda x: jnp.sin(x))
    made.defjvp(lambda xs, ts: (value(xs[0]), ts[0] * jnp.cos(xs[0])))
    return made


def narrow_rule(factor, dtype):
    return with_pullback(jnp.sin, lambda weights, x: (factor * weights * jnp.cos(x.astype(dtype).astype(x.dtype)),))


def softplus_with(slope):
    return with_slope(lambda x: jnp.logaddexp(x, 0), lambda x, t: t * slope(x))


def tiny_sine(factor):
    return with_slope(lambda x: 1e-9 * jnp.sin(x), lambda x, t: factor * 1e-9 * jnp.cos(x) * t)


@pytest.mark.parametrize(
    ("f", "x", "status"),
    [
        (with_values(lambda x: jnp.sin(x) + 1e-4), [1], "failed"),
        (with_values(lambda x: jnp.cos(x - np.pi / 2)), [1], "passed"),
        (with_jvp_value(lambda x: jnp.sin(x) * 1.001), [1], "failed"),
        (with_jvp_value(lambda x: (jnp.sin(x) + 1e4 * x) - 1e4 * x), [1], "warned"),
        (narrow_rule(1.05, "bfloat16"), [0.3, 1], "failed"),
        (narrow_rule(1.01, "float16"), [0.3, 1], "failed"),
        (narrow_rule(1, "bfloat16"), [0.3, 1.57], "passed"),
        (softplus_with(jnp.zeros_like), [-20], "failed"),
        (softplus_with(jnp.zeros_like), [-45], "warned"),
        (softplus_with(jax.nn.sigmoid), [-45], "passed"),
        (softplus_with(lambda x: 1 - jax.nn.sigmoid(-x)), [-45], "warned"),
        (tiny_sine(-1), [1], "failed"),
        (tiny_sine(1), [1], "passed"),
        (lambda x: jnp.log(1 + jnp.exp(x)), [-45], "passed"),
        (lambda x: jnp.where(x == 0.3, np.sin(0.3), jnp.sin(x)), [0.3], "failed"),
        (jnp.unwrap, [-2.664635, 0.4769577], "warned"),
        (lambda x: jnp.round(x, 8), [1234.5, 0.25], "passed"),
        (lambda x: x - jnp.remainder(x, 1e-9), [1234.5], "passed"),
        (lambda x: jnp.round(x) + lax.stop_gradient(x), [1234.25], "failed"),
    ],
)
def test_gradients(f, x, status):
    found = at("grad", f, x)
    assert found.status == status, found.message


SINGULAR = [[0, 0, 0], [1, 0, 0], [0, 7.581974, 7]]
ROOT = float(np.sqrt(np.float32(6.9)))
NESTINGS = [lambda f: f, jax.checkpoint, lambda f: lambda x: lax.cond(x[0] > -1, f, f, x)]


def jump(x, at_a_tie=None):
    square = x * x
    return jnp.where(square < 6.9, x, -x if at_a_tie is None else jnp.where(square < 6.900003, at_a_tie, -x))


@pytest.mark.parametrize(
    ("f", "reference", "x", "status"),
    [
        # One huge input excuses no small result.
        (lambda x: jnp.log(x) + 1, np.log, [1e38], "failed"),
        (jnp.log, np.log, [1e38], "passed"),
        (lambda x: 2 / x, lambda x: 1 / x, [1e20], "failed"),
        (lambda x: 1.01e-20 * x, lambda x: 1e-20 * x, [1], "failed"),
        (lambda x: 1 / x, lambda x: 1 / x, [1e20], "passed"),
        # A reference that loses its own digits accuses nobody.
        (lambda x: x * jax.scipy.special.erfc(x), lambda x: x * (1 - scipy.special.erf(x)), [5.5], "passed"),
        # An exact comparison excuses nothing, and a computed one only the other side's value.
        (lambda x: jnp.where(x >= 0.5, jnp.exp(x), 0), lambda x: np.where(x > 0.5, np.exp(x), 0), [0.5], "failed"),
        (lambda x: jnp.floor(x + 0.5), np.round, [2.5], "failed"),
        (lambda x: jnp.where(x > 0.1, jnp.exp(x), 0), lambda x: np.where(x > 0.1, np.exp(x), 0), [0.1], "passed"),
        (jump, lambda x: np.where(x * x < 6.9, x, -x), [ROOT, np.nextafter(np.float32(ROOT), 0)], "passed"),
        (partial(jump, at_a_tie=0), lambda x: np.where(x * x < 6.9, x, -x), [ROOT + 2e-7], "failed"),
        (lambda x: jnp.floor(x / 0.7).sum(), lambda x: np.floor(x / 0.7).sum(), np.arange(30) * 0.7, "passed"),
        (lambda x: jnp.histogram2d(x, x, 10)[0], lambda x: np.histogram2d(x, x, 10)[0], [0], "passed"),
        (lambda x: jnp.histogram(x, 10)[0] * 2, lambda x: np.histogram(x, 10)[0], [0], "failed"),
        # At a pole any large value will do, and no small one.
        (lambda x: jax.scipy.special.gammaln(x + 0.3), lambda x: scipy.special.gammaln(x + 0.3), [-0.3], "passed"),
        (lambda x: jnp.log(1 + jnp.exp(x)), lambda x: np.log(1 + np.exp(x)), [100], "failed"),
        (jnp.linalg.cond, np.linalg.cond, SINGULAR, "passed"),
        (lambda a: 1 / jnp.linalg.cond(a), np.linalg.cond, np.eye(3) * [1, 2, 3], "failed"),
        (lambda x: jnp.where(x == 1, jnp.nan, jnp.floor(x * 1)), np.floor, [1], "failed"),
    ],
)
def test_values(f, reference, x, status):
    found = at("reference", f, x, reference=reference)
    assert found.status == status, found.message


@pytest.mark.parametrize("nest", NESTINGS)
def test_a_verdict_does_not_depend_on_what_the_code_is_wrapped_in(nest):
    def verdict(f):
        return at("reference", nest(f), [0.5], reference=lambda x: np.where(x > 0.5, x, 0)).status

    assert (verdict(lambda x: jnp.where(x >= 0.5, x, 0)), verdict(lambda x: jnp.where(x > 0.5, x, 0))) == (
        "failed",
        "passed",
    )


@pytest.mark.parametrize(("error", "status"), [(6e-8, "passed"), (3e-6, "failed")])
def test_jit_may_round_where_the_eager_run_happens_to_be_exact(error, status):
    assert (
        at("jit", lambda x: 1 - x / jnp.sqrt(x * x) + error * is_traced(x) * (x.dtype == "float32"), [0.427]).status
        == status
    )


def test_jit_is_held_to_an_exact_tie_too():
    assert at("jit", lambda x: jnp.exp(x) * (x >= 1 if is_traced(x) else x > 1), [1]).status == "failed"


@pytest.mark.parametrize("shape", ["4", "n"])
def test_nan_against_nan_compares_nothing(shape):
    report = jl.check(lambda x: x * jnp.nan, jl.arrays(shape), examples=10)
    assert (report.ok, findings(report)) == (False, {"finite": "warned"})
    assert "passed" not in statuses(report).values()
    assert "examples gave only NaN" in report.results[3].not_judged[-1]


def test_nan_is_an_answer_where_a_reference_or_a_law_says_so():
    negative = jl.arrays("2", min_value=-9, max_value=-1)
    assert only("reference", jnp.log, negative, reference=np.log, examples=5).compared == 5
    assert only(jl.law(lambda case: [jl.holds(np.isnan(case.result).all(), "")]), jnp.log, negative).status == "passed"
    found = only(
        "jit", jnp.log, pinned=[jl.arguments(np.array([value], "float32")) for value in (-1, -2, 1)], examples=0
    )
    assert (found.compared, found.message) == (1, "2 examples gave only NaN, which compares nothing")


def test_an_argument_without_a_derivative_is_skipped_and_the_others_are_checked():
    def betainc(a, x):
        return jax.scipy.special.betainc(a, 2.0, x)

    right, wrong = (at("grad", f, [2], [0.5]) for f in (betainc, lambda a, x: betainc(a, x) + lax.stop_gradient(x)))
    assert (right.status, wrong.status) == ("passed", "failed")
    assert right.not_judged[0].startswith("the derivative by a is not offered")


def test_a_gradient_is_given_as_jax_grad_gives_it_and_by_the_path_to_its_leaf():
    def loss(params):
        return params["kernel"].sum() + tripled(params["offset"]).sum()

    tripled = with_pullback(lambda x: 3 * x, lambda weights, x: (4 * weights,))
    message = only("grad", loss, jl.like({"kernel": np.zeros(2), "offset": np.zeros(1)})).message
    assert "the derivative of result by params['offset'][0]: got 4, expected 3 " in message


def test_a_dtype_that_the_caller_asked_for_is_not_silent():
    def update(dtype):
        adam = optax.adam(0.01, mu_dtype=dtype)
        return lambda p, g: adam.update(g, adam.init(p))

    assert at("dtype", update(jnp.float32), [1], [1], dtype="bfloat16").status == "passed"
    assert (
        at("dtype", lambda p, g: (update(None)(p, g), g * jnp.ones(1)), [1], [1], dtype="bfloat16").status != "passed"
    )


def test_a_dtype_is_asked_for_only_by_the_users_own_call():
    def halved(x, dtype):
        return x.astype(dtype)

    assert at("dtype", lambda x: halved(x, "float16"), [1]).status == "passed"
    assert at("dtype", lambda x: x.astype("float16"), [1]).status == "failed"
    assert at("dtype", lambda x: halved(x, "float32").astype("float16"), [1]).status == "failed"


@pytest.mark.parametrize(("other", "is_right"), [(np.ones(1, "float16"), False), (np.ones(1, "int32"), True)])
def test_a_weak_float_sets_the_width_only_where_no_other_float_does(other, is_right):
    found = only("dtype", lambda x, weak: weak + x.astype("float32"), pinned=[jl.arguments(other, jnp.asarray(1.0))])
    assert (found.status == "passed") == is_right, found.message


def test_a_finding_is_restated_for_the_one_entry_that_shows_it():
    swapped = with_pullback(lambda x: 1.0 * x, lambda weights, x: (weights[::-1],))
    message = at("grad", swapped, [1, 2]).message
    assert "the derivative of result[0] by " in message, message


def test_a_small_slope_is_held_to_a_tolerance_too():
    assert [at("grad", tiny_sine(-1), [1], tolerance=each).status for each in (1e-8, 1e-11)] == ["passed", "failed"]


def test_an_example_whose_differences_confirm_nothing_is_not_held_by_them():
    def held(f, x):
        example = example_of(cases_of(f, pinned=[jl.arguments(np.array(x, "float32"))])[0])
        native = Autodiff(example, example.program.apply, (0,))
        with np.errstate(all="ignore"):
            return HELD in judge_against_differences(Point(example, native, replace(native, is_wide=True)))

    assert (held(jnp.abs, [1]), held(jnp.abs, [0]), held(jnp.sqrt, [-1])) == (True, False, False)


CAUSAL = np.tri(2, dtype=bool)
OFFSET = [1e6, 1e6 + 4, 1e6, 1e6 + 4]


@pytest.mark.parametrize(
    ("f", "reference", "x", "status"),
    [
        # A mask is not the largest entry.
        (lambda x: jnp.where(CAUSAL, x / 63**0.5, -1e9), lambda x: np.where(CAUSAL, x / 8, -1e9), [1, 2], "failed"),
        (lambda x: x / 3 + -1e9 * ~CAUSAL, lambda x: x / 3 + -1e9 * ~CAUSAL, [1, 2], "passed"),
        # Conditioning excuses no error that float64 repeats.
        (lambda x: x[:-1] - x[1:], np.diff, [1e6, 1e6 + 1], "failed"),
        (lambda x: 1.3 * jnp.std(x), np.std, OFFSET, "failed"),
        (lambda x: (x * 1.1).sum() - 4.4e6, lambda x: (x * 1.1).sum() - 4.4e6, OFFSET, "passed"),
        (lambda x: (x.astype("float32") * 1.1).sum() - 4.4e6, lambda x: (x * 1.1).sum() - 4.4e6, OFFSET, "passed"),
        (lambda x: (x * np.float32(1.1)).sum() - 4.4e6, lambda x: (x * 1.1).sum() - 4.4e6, OFFSET, "passed"),
    ],
)
def test_an_allowance_for_rounding_hides_nothing_else(f, reference, x, status):
    found = at("reference", f, x, reference=reference)
    assert found.status == status, found.message


@pytest.mark.parametrize(("ddof", "status"), [(0, "passed"), (1, "failed")])
def test_a_noisy_eager_run_hides_no_wrong_batching_rule(ddof, status):
    variance = with_batching(lambda x: (x * x).mean() - x.mean() ** 2, lambda batched, x: x.var(1, ddof=ddof))
    assert at("vmap", variance, [1000.1, 1001.3, 1000.2, 1001.7]).status == status


@pytest.mark.parametrize(("stopped", "status"), [(0, "passed"), (0.05, "failed")])
def test_code_that_does_not_run_in_float64_is_still_differenced_in_it(stopped, status):
    def turn(total, x):
        return total + x * ((1 - stopped) * x + stopped * lax.stop_gradient(x)), None

    assert at("grad", lambda x: lax.scan(turn, jnp.float32(100), x)[0], [1, 2]).status == status


def test_curvature_is_not_judged_at_a_tie_whose_sides_agree():
    def routed(x):
        return x[jnp.abs(x).argmax()] ** 2

    assert at("grad2", routed, [0, 0, 0]).status == "passed"
