"""The laws beyond the default ones: for each, what it rejects beside what it accepts."""

import itertools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from jax import lax, random

import jaxlaws as jl
from jaxlaws._jax import compat
from tests.specimens.functions import with_slope
from tests.support import at, findings, only, python, statuses

SCALE = jl.arrays("", min_value=0.5, max_value=5)
THREE = jl.arrays("3", min_value=-4, max_value=4)


def test_the_default_stays_the_eleven():
    def names(**options):
        return list(statuses(jl.check(jnp.sin, pinned=[jl.arguments(np.ones(1, "float32"))], **options)))

    assert len(names()) == 11
    assert names(laws="all") == [*names(), "grad2", "keys", "finite", "backend"]


def with_series(series):
    return lambda x: jnp.where(abs(x) < 1e-4, series(x), jnp.sin(x) / jnp.where(abs(x) < 1e-4, 1, x))


@pytest.mark.parametrize(
    ("f", "x", "status"),
    [
        (with_slope(jnp.sin, lambda x, t: t * lax.stop_gradient(jnp.cos(x))), [1, 2], "failed"),
        (with_slope(jnp.sin, lambda x, t: t * jnp.cos(x)), [1, 2], "passed"),
        (with_series(jnp.ones_like), [0], "failed"),
        (with_series(lambda x: 1 - x * x / 6), [0], "passed"),
        (lambda x: jnp.exp(jnp.log(x)), [1.2e-8, 1e-8], "warned"),
        (lambda x: jnp.maximum(x, 0) ** 2, [0, 1e-6, 1], "passed"),
        (
            lambda x: jax.nn.softmax(with_slope(jnp.exp, lambda x, t: t * lax.stop_gradient(jnp.exp(x)))(x)),
            [0, 1],
            "failed",
        ),
    ],
)
def test_second_derivatives(f, x, status):
    found = at("grad2", f, x)
    assert found.status == status, found.message


def noise(key, x):
    return x + random.uniform(key, x.shape)


KEYS = {
    "twice": ("consumed twice", lambda key, x: noise(key, jax.jit(noise)(key, x))),
    "one fold twice": ("consumed twice", lambda key, x: sum(noise(random.fold_in(key, i // 2), x) for i in range(2))),
    "in a scan": ("earlier turn", lambda key, x: lax.map(lambda v: noise(key, v), x)),
    "in a vmap": ("every member", lambda key, x: jax.vmap(noise, (None, 0))(key, x)),
    "constant": ("goes unused", lambda key, x: noise(random.key(1), x)),
    "split": ("", lambda key, x: jax.vmap(noise)(random.split(key, 3), x)),
    "folded": ("", lambda key, x: sum(noise(random.fold_in(key, i), x) for i in range(2))),
    "one branch": ("", lambda key, x: lax.cond(x[0] > 0, noise, lambda key, x: -noise(key, x), key, x)),
    "cloned": ("", lambda key, x: noise(key, noise(random.clone(key), x))),
    "a sampler of two methods": ("", lambda key, x: random.poisson(key, abs(x))),
    "a Jacobian": ("", lambda key, x: jax.jacfwd(lambda x: x * noise(key, x))(x)),
}


@pytest.mark.parametrize("name", KEYS)
def test_keys(name):
    words, f = KEYS[name]
    found = only("keys", f, jl.keys(), THREE, examples=4)
    assert (found.status, words in found.message) == ("failed" if words else "passed", True), found.message
    assert not words or found.location.startswith(__file__)


@pytest.mark.parametrize(
    ("x", "reference", "status"),
    [([0], None, "warned"), ([0], np.log, "passed"), ([1], None, "passed"), ([np.inf], None, "skipped")],
)
def test_finite(x, reference, status):
    assert at("finite", jnp.log, x, reference=reference).status == status


@pytest.mark.parametrize(
    ("words", "sampler"),
    [
        ("", lambda key, scale: scale * random.normal(key, (2,))),
        ("", lambda key, scale: (scale * random.normal(key)).astype("bfloat16")),
        ("expected", lambda key, scale: 1.04 * scale * random.normal(key)),
        ("expected", lambda key, scale: scale * jnp.clip(random.normal(key), -3.2, 3.2)),
        ("at index [1]", lambda key, scale: random.normal(key, (2,)) * jnp.array([scale, 1])),
    ],
)
def test_a_continuous_sampler(words, sampler):
    found = only(jl.follows(lambda scale: scipy.stats.norm(0, scale)), sampler, jl.keys(), SCALE, examples=2)
    assert (found.status, words in found.message) == ("failed" if words else "passed", True), found.message


@pytest.mark.parametrize(
    ("words", "change"),
    [
        ("", lambda n: n),
        ("outside the support", lambda n: n + (n == 9)),
        ("expected 10.000%", lambda n: jnp.where(n == 5, 4, jnp.where(n == 3, 4, n))),
    ],
)
def test_a_discrete_sampler_and_its_reproducer(words, change):
    law = jl.follows(lambda: scipy.stats.randint(0, 10))
    found = only(law, lambda key: change(random.randint(key, (), 0, 10)), jl.keys(), examples=2)
    assert (found.status, words in found.message) == ("failed" if words else "passed", True), found.message
    if words:
        with pytest.raises(AssertionError, match=words):
            exec(found.reproducer, {})


@pytest.mark.parametrize(
    ("f", "g", "status"),
    [
        (jnp.tanh, jnp.arctanh, "passed"),
        (lambda x: (x + 5) * 2 - 10, lambda y: y / 2, "passed"),
        (jnp.exp, jnp.log, "passed"),
        (jnp.exp, lambda y: 1.0001 * jnp.log(y), "failed"),
        (jax.nn.relu, lambda y: y, "failed"),
        (jnp.exp, lambda y: y * jnp.nan, "failed"),
    ],
)
def test_inverses(f, g, status):
    found = only(jl.inverts(g), f, jl.arrays("3", min_value=-120, max_value=120), examples=30)
    assert found.status == status, found.message


def test_options_by_law_reach_that_law_alone():
    def f(x):
        return with_slope(jnp.sin, lambda x, t: 1.005 * t * jnp.cos(x))(x) + 1e-3, lax.stop_gradient(x.mean())

    def failing(**options):
        laws, reference = ["reference", "grad"], lambda x: (np.sin(x), x.mean())
        return set(findings(jl.check(f, THREE, reference=reference, laws=laws, examples=5, **options)))

    first = {"grad": lambda result: result[0]}
    assert failing(observe=first, tolerance={"grad": 1e-2}) == {"reference"}
    assert failing(observe=first, tolerance={"reference": 1e-2}) == {"grad"}
    assert failing(tolerance=1e-2) == {"grad"}
    with pytest.raises(ValueError, match="no law named 'grads'"):
        failing(tolerance={"grads": 1})


class Counter(eqx.Module):
    counts: list

    def __call__(self, x):
        self.counts[0] = self.counts[0] + 1
        return x


def test_a_module_that_updates_itself_is_pointed_to_the_recipe():
    given = only("purity", lambda module, x: module(x), jl.like(Counter([np.zeros(2)])), THREE)
    module = Counter([np.zeros(2)])
    kept = only("purity", lambda x: module(x), THREE)
    assert all("Modules that update themselves" in each.message for each in (given, kept))


@pytest.fixture
def accelerator(monkeypatch):
    """The first CPU device plays it."""
    monkeypatch.setattr(compat, "accelerator", lambda: jax.devices()[0])


def differs_by_device(x):
    return x * (1 + 1e-3 * (x.devices() == {jax.devices()[0]}))


def test_backend_is_skipped_on_a_cpu():
    assert only("backend", differs_by_device, THREE).status == "skipped"


def test_backend(accelerator):
    assert [only("backend", f, THREE).status for f in (differs_by_device, jnp.sin)] == ["failed", "passed"]


def test_products_get_all_their_digits_on_an_accelerator_alone(request):
    def tf32(x):
        is_exact = jax.config.jax_default_matmul_precision == "highest"
        return (x if is_exact else lax.reduce_precision(x, 8, 10)) @ x

    assert only("reference", tf32, THREE, reference=lambda x: x @ x).status == "failed"
    request.getfixturevalue("accelerator")
    assert only("reference", tf32, THREE, reference=lambda x: x @ x).status == "passed"


def test_sums_may_change_their_order_on_an_accelerator_alone(request):
    def scattered(drift):
        orders = itertools.cycle(itertools.permutations(range(3)))

        def f(x):
            order = np.array(next(orders))
            return jnp.zeros(1).at[np.zeros(3, int)].add(x[order]) + drift * order[2]

        return only("purity", f, jl.arrays("3", min_value=0.1, max_value=4), seed=1).status

    assert scattered(0) == "failed"
    request.getfixturevalue("accelerator")
    assert (scattered(0), scattered(0.01)) == ("passed", "failed")


def test_an_xdist_worker_reserves_no_memory():
    name = "XLA_PYTHON_CLIENT_PREALLOCATE"
    program = f"import os, jaxlaws; os.environ.pop({name!r}, 0); jaxlaws.Status; print(os.getenv({name!r}))"
    assert python("-c", program, PYTEST_XDIST_WORKER="gw0").stdout == "false\n"
    assert python("-c", program).stdout == "None\n"
