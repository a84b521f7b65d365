"""Each exemption spares a right function, the result records it, and docs/rule.md lists it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

import jaxlaws as jl
from jaxlaws._core.example import Reference
from jaxlaws._oracle import answers, budget, eager_error, restating, slopes, undefined, values
from tests.oracle.test_solvers import by_its_test, solver
from tests.specimens.functions import is_traced
from tests.support import ROOT, at

LISTS = (
    budget.ROUNDING_EXEMPTIONS,
    undefined.UNDEFINED_EXEMPTIONS,
    values.SINGULARITY_EXEMPTIONS,
    values.REFERENCE_EXEMPTIONS,
    eager_error.EAGER_EXEMPTIONS,
    restating.EQUATION_EXEMPTIONS,
    slopes.SLOPE_EXEMPTIONS,
)


def same(formula, x):
    """One formula, in JAX and as the reference."""
    return "reference", lambda x: formula(jnp, x), x, lambda x: formula(np, x)


def widened(f, reference, x):
    return "reference", f, x, Reference(reference, sets_domain=True)


def two_ways(eager, traced, x):
    return "jit", lambda x: traced(x) if is_traced(x) else eager(x), x, None


def sum_in_order(x):
    return jax.lax.scan(lambda total, each: (total + each, None), 0 * x[0], x)[0]


def shift_by_fft(x):
    return jnp.fft.ifft(jnp.fft.fft(x) * np.exp(-2j * np.pi * np.arange(len(x)) / len(x))).real


TIE = 3  # for which the law draws opposite weights


def differences_both_ways(x, absolute=jnp.abs):
    return absolute(x - x[::-1])


ALMOST_SINGULAR = np.array([[1, 0, 0], [0, 3, 1], [0, 1, 1 / 3]])  # in float32 its determinant is 3e-8
NAN_ROW = np.array([[np.nan] * 3, [0, np.inf, -np.inf], [0, -np.inf, np.inf]])


def with_zero_pivot(f, spoilt):
    """Gives `spoilt` for that matrix alone, as an elimination does that happens to round its pivot to zero."""
    return lambda x: jnp.where(x[2, 2] == np.float32(1 / 3), spoilt, f(x))


EXAMPLES = {
    "long_sum": ("reference", sum_in_order, [0.1] * 1000, np.sum),
    "underflow": same(lambda xp, x: xp.exp(-x) * x, [88]),
    "conditioning": same(lambda xp, x: xp.sin(1.1 * x), [1234.5]),
    "accidental_nan": ("reference", lambda x: 0 * x.sum(), [1, -1], lambda x: 0 / (x[0] + x[1])),
    "pole": same(lambda xp, x: xp.linalg.cond(x), [[0, 0, 0], [1, 0, 0], [0, 7.581974, 7]]),
    "logarithmic_pole": (
        "reference",
        lambda x: jax.lax.lgamma(x + 0.3),
        [-0.3],
        lambda x: scipy.special.gammaln(x + 0.3),
    ),
    "zero_pivot": ("reference", with_zero_pivot(jnp.linalg.inv, NAN_ROW), ALMOST_SINGULAR, np.linalg.inv),
    "zero_between_signs": same(lambda xp, x: xp.sign(x[0] * x[1] - 1), [3, 1 / 3]),
    "jump": same(lambda xp, x: xp.floor(x / 0.7), np.arange(30) * 0.7),
    "many_jumps": same(lambda xp, x: xp.floor(x / 0.7).sum(), np.arange(30) * 0.7),
    "lossy_reference": ("reference", jax.lax.erfc, [5.5], lambda x: 1 - scipy.special.erf(x)),
    "rounded_constant": same(lambda xp, x: x > 0.1, [0.1]),
    "as_for_floats": widened(lambda x: shift_by_fft(x)[:3], lambda x: np.roll(x, 1)[:3] + 0.0, [0, 0, 0, 0, 0, 10, 0]),
    "reference_tie": same(lambda xp, x: xp.heaviside(x - 0.3, 0.5), [0.3]),
    "undefined": widened(lambda x: jnp.log(abs(x)), np.log, [-1, 1]),
    "independent_of_nan": widened(jnp.zeros_like, lambda x: 0 * x, [np.nan]),
    "beyond_the_dtype": widened(lambda x: x * x / x, lambda x: x * x / x, [1e30]),
    "log_of_an_underflow": widened(jnp.negative, lambda x: np.log(np.exp(-x.astype(float))), [1000]),
    "promoted": widened(lambda x: 3.0 * x, lambda x: 3 * x, np.uint8([100])),
    "edge_of_range": two_ways(lambda x: jnp.sqrt(x - 1), lambda x: jnp.sqrt(x - 1.0000001), [1]),
    "own_error": two_ways(lambda x: 1 - jnp.cos(x), lambda x: 2 * jnp.sin(x / 2) ** 2, [0.003]),
    "rounding_noise": two_ways(
        lambda x: 1 - x / jnp.abs(x), lambda x: 1 - x * jax.lax.rsqrt(x * x), np.arange(1, 20) / 7
    ),
    "uncertain_slope": ("grad", jax.nn.relu, [0], None),
    "another_step": ("grad", lambda x: jnp.abs(x + 1e9) - 1e9, [0], None),
    "cancelling_kinks": ("grad", differences_both_ways, [TIE, TIE], None),
    "not_linear": ("grad", jnp.median, [1, 1, 1], None),
    "noisy_derivative": ("grad", jnp.corrcoef, [[1, 2], [1e-3, 1e-3 + 1e-9]], None),
    "steep": ("grad", lambda x: jnp.stack([jnp.sign(x), jnp.abs(x) * jnp.sign(x)]), [0], None),
    "fine_steps": ("grad", lambda x: jnp.round(x, 12), [1234.5], None),
    "solver": ("grad", solver(by_its_test, 1e-3, 1), [0, 0.1, -0.6], None),
    "nearby_kink": ("grad", lambda x: jnp.maximum(x + 1, 1.1), [0.10000007], None),
    "kink_of_reference": ("grad", jax.nn.relu, [0], jl.jax_reference(lambda x: jnp.maximum(x, 0))),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_it_spares_its_example(name):
    law, f, x, reference = EXAMPLES[name]
    found = at(law, f, x, reference=reference, dtype="uint8" if name in ("promoted", "as_for_floats") else "float32")
    assert found.status != "failed" and found.exemptions.get(name) == 1, (found.message, found.exemptions)


def test_an_example_that_needs_no_exemption_records_none():
    assert at("reference", jnp.sin, [1], reference=np.sin).exemptions == {}


@pytest.mark.fast
def test_every_exemption_has_an_example_and_a_line_in_the_docs():
    rule = (ROOT / "docs/rule.md").read_text(encoding="utf-8")
    assert {name for each in LISTS for name in each} <= EXAMPLES.keys()
    assert [name for name in EXAMPLES if f"| `{name}` |" not in rule] == []


def test_integers_that_are_promoted_to_float32_are_run_in_float64_too():
    def lose(x):
        return (x + 1e8) - 1e8

    assert at("reference", lose, [1], dtype="int32", reference=lose).status == "warned"
    assert at("reference", lambda x: x + 0.5, [1], dtype="int32", reference=lose).status == "failed"


def test_a_dtype_that_an_object_holds_was_asked_for():
    class Cast:
        def __init__(self, dtype):
            self.dtype = dtype

        def __call__(self, x):
            return x.astype(self.dtype or "float16")

    assert [at("dtype", Cast(each), [1]).status for each in ("float16", None)] == ["passed", "failed"]


def log_det(xp, x):
    return xp.linalg.slogdet(x)[1]


@pytest.mark.parametrize("law", ["reference", "finite"])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e3])
@pytest.mark.parametrize(("away", "is_spared"), [(0, True), (1e-5, True), (4e-4, False)])
def test_a_log_determinant_may_be_infinite_only_within_rounding_of_a_singular_matrix(law, scale, away, is_spared):
    def f(x):
        return jnp.log(abs(jnp.exp(log_det(jnp, x / scale)) + 1e6 - 1e6)) + 3 * np.log(scale).item()

    x = scale * (ALMOST_SINGULAR + away * np.diag([0, 0.5, 0]))
    assert f(jnp.float32(x)) == -np.inf
    assert (at(law, f, x, reference=lambda x: log_det(np, x)).status != "failed") == is_spared


@pytest.mark.parametrize(
    ("formula", "spoilt", "x"),
    [
        (lambda xp, x: xp.linalg.inv(x), np.nan, ALMOST_SINGULAR + np.diag([0, 0.01, 0])),
        (lambda xp, x: xp.prod(xp.linalg.svd(x, compute_uv=False)) * 1e9, np.inf, ALMOST_SINGULAR),  # no pole
        (log_det, np.nan, ALMOST_SINGULAR),
        (lambda xp, x: xp.linalg.slogdet(x)[0], 0, ALMOST_SINGULAR + np.diag([0, 1e-4, 0])),
    ],
)
def test_a_zero_pivot_excuses_nothing_else(formula, spoilt, x):
    f = with_zero_pivot(lambda x: formula(jnp, x), spoilt)
    assert at("reference", f, x, reference=lambda x: formula(np, x)).status == "failed"


def test_a_sign_of_exact_operands_may_not_be_zero():
    def blunt(x):
        return jnp.sign(x[0] - x[1]) * (abs(x[0] - x[1]) > 1e-6)

    assert at("reference", blunt, [1 + 2.0**-23, 1], reference=lambda x: np.sign(x[0] - x[1])).status == "failed"


@pytest.mark.parametrize("seed", [1, 3])
def test_slogdet_holds_on_any_square_matrix(seed):
    matrices = jl.arrays("4 4", min_value=-5, max_value=5)
    laws = ["reference", "finite"]
    jl.check(jnp.linalg.slogdet, matrices, reference=np.linalg.slogdet, laws=laws, seed=seed).assert_ok()


def test_kinks_that_cancel_spare_no_slope_beyond_their_sides():
    steep = jax.custom_vjp(jnp.abs)
    steep.defvjp(lambda x: (jnp.abs(x), x), lambda x, g: (jnp.where(x == 0, 3, jnp.sign(x)) * g,))
    assert at("grad", lambda x: differences_both_ways(x, steep), [TIE, TIE]).status == "failed"


@pytest.mark.parametrize("is_wrong", [lambda x: True, lambda x: x.dtype == "uint8"])
def test_integers_get_no_more_than_floats_do(is_wrong):
    _, f, x, reference = EXAMPLES["as_for_floats"]
    assert (
        at("reference", lambda x: f(x) + 1e-3 * is_wrong(x), x, reference=reference, dtype="uint8").status == "failed"
    )


@pytest.mark.parametrize(
    ("x", "reference", "error", "status"),
    [
        (744.6, lambda x: np.log(np.exp(-x)), 0, "passed"),  # the smallest subnormal number
        (800, np.negative, 1.3, "passed"),
        (800, np.negative, 1.5, "failed"),
        (1e5, np.negative, 1e3, "failed"),
        (1000, lambda x: np.log(np.exp(-x)), 300, "failed"),  # float64 could hold the exponential of that
    ],
)
def test_the_log_of_an_underflow_keeps_the_digits_that_the_reference_has(x, reference, error, status):
    found = at("reference", lambda x: error - x, [x], reference=Reference(reference, sets_domain=True))
    assert found.status == status


@pytest.mark.parametrize(
    ("x", "error", "status"), [(3, 0, "passed"), (3, 15, "passed"), (3, 17, "failed"), (3.5, 0.01, "failed")]
)
def test_a_program_too_long_for_rounding_runs_is_spared_only_at_a_jump(x, error, status, monkeypatch):
    monkeypatch.setattr(answers, "MAX_WIDENED_EQUATIONS", 0)
    reference = Reference(lambda x: np.floor(x / 0.75), sets_domain=True)
    found = at("reference", lambda x: jnp.floor(x / 0.75) + error, [x], reference=reference)
    assert found.status == status
