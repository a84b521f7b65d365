"""Bijections, modules, and leaks across a batch or from the future."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxlaws as jl
from jaxlaws._reports import storage
from jaxlaws._reports.views.page import render_reports
from tests.support import cases_of, findings, only, python

POINTS, SCALE = jl.arrays("2 3", min_value=-2, max_value=2), jl.arrays("", min_value=1.5, max_value=3)
ROWS = jl.arrays("b 3", min_value=-3, max_value=3, min_side=2, max_side=6)


def bijection(sum_axes, error=0.0, back=lambda y, scale: jnp.log(y / scale), sign=-1):
    class Scaled:
        def __init__(self, scale):
            self.scale = scale

        def forward_and_log_det(self, x):
            return self.scale * jnp.exp(x), (x + jnp.log(self.scale)).sum(sum_axes) + error

        def inverse_and_log_det(self, y):
            return back(y, self.scale), sign * jnp.log(y).sum(sum_axes) - error

    return jl.Bijection(Scaled)


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        *((bijection(axes), {}) for axes in ((), -1, None)),
        *((bijection(axes, error=0.003), {"log_det": "failed"}) for axes in ((), -1, None)),
        (bijection((), sign=1), {"log_det": "failed"}),
        (bijection((), back=lambda y, scale: jnp.log(y) / scale), {"inverse": "failed"}),
    ],
)
def test_a_bijection(subject, expected):
    report = jl.check(subject, POINTS, SCALE, laws=["inverse", "log_det"], examples=3)
    assert findings(report) == expected and all(each.compared for each in report.results), report


def test_a_kink_is_no_wrong_determinant():
    class Leaky:
        def forward_and_log_det(self, x):
            return jnp.maximum(x, x / 4), jnp.where(x >= 0, 0, -np.log(4))

    assert only("log_det", jl.Bijection(Leaky), POINTS, examples=8).status == "passed"


class Gain(eqx.Module):
    gain: jax.Array
    is_safe: bool = eqx.field(static=True)

    def __call__(self, x):
        positive = jnp.where(self.gain > 0, self.gain, 1) if self.is_safe else self.gain
        return x * jnp.where(self.gain > 0, jnp.sqrt(positive), 0)


@pytest.mark.parametrize(("is_safe", "status"), [(True, "passed"), (False, "failed")])
def test_the_gradient_by_a_parameter_is_checked(is_safe, status):
    found = only("grad", Gain(jnp.array([2.0, -1, 3]), is_safe), ROWS, examples=5)
    assert (found.status, "module['gain'][1]" in found.message) == (status, not is_safe), found.message


def test_a_law_sees_the_module_itself_and_a_reproducer_builds_it():
    module = Gain(jnp.array([2.0, -1, 3]), False)
    assert cases_of(module, ROWS, examples=1)[0].subject is module
    assert "grad failed" in python("-c", only("grad", module, ROWS, examples=2).reproducer).stderr


def test_a_reference_of_a_module_gets_the_inputs_alone():
    assert (
        only("reference", Gain(jnp.full(3, 4.0), True), ROWS, reference=lambda x: 2 * x, examples=5).status == "passed"
    )


def test_an_nnx_module_with_state_and_a_stream_is_left_as_it_was():
    nnx = pytest.importorskip("flax.nnx")
    rngs = nnx.Rngs(0)
    model = nnx.Sequential(nnx.BatchNorm(3, rngs=rngs), nnx.Dropout(0.5, rngs=rngs))
    report = jl.check(model, jl.arrays("4 3", min_value=-3, max_value=3), laws=["jit", "purity", "keys"], examples=3)
    assert findings(report) == {} and all(each.compared for each in report.results), report
    assert not model.layers[0].mean[...].any()


@pytest.mark.parametrize(
    ("law", "f", "status"),
    [
        (jl.independent(0), lambda w, x: jax.nn.softmax(x @ w), "passed"),
        (jl.independent(0), lambda w, x: jnp.exp(x - x.max()) / jnp.exp(x - x.max()).sum(1, keepdims=True), "passed"),
        (jl.independent(0), lambda w, x: x @ w + 1e-3 * x.mean(), "failed"),
        (jl.independent(0), lambda w, x: jnp.where(x == x.max(), 0, x), "failed"),
        (jl.causal(0), lambda w, x: jnp.cumsum(x @ w, 0), "passed"),
        (jl.causal(0), lambda w, x: jnp.roll(x, -1, 0), "failed"),
        (jl.independent(0), lambda w, x: x.sum(), "skipped"),
    ],
)
def test_leaks(law, f, status):
    assert only(law, f, jl.arrays("3 3", min_value=-1, max_value=1), ROWS, examples=12).status == status


def test_a_leak_is_pictured_on_the_page_and_stored():
    report = jl.check(
        lambda x: x + jnp.roll(x, -1), jl.arrays("3", min_value=1, max_value=9), laws=[jl.causal(0)], examples=5
    )
    assert report.results[0].picture.rows == ((1, 2, 0), (0, 1, 2), (1, 0, 1))
    assert render_reports([storage.report_of(storage.as_json(report))]).count('class="mark-2"') == 2
