"""The laws beyond the default ones: for each, what it rejects beside what it accepts."""

import itertools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, random

import jaxlaws as jl
from jaxlaws._compat import compat
from tests.specimens.functions import with_slope
from tests.support import at, findings, only, python, statuses

THREE = jl.arrays("3", min_value=-4, max_value=4)


def test_the_default_is_every_law():
    def names(**options):
        return list(statuses(jl.check(jnp.sin, pinned=[jl.arguments(np.ones(1, "float32"))], **options)))

    assert names() == names(laws="all") and len(names()) == 15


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


def test_a_wrong_second_derivative_says_of_what():
    frozen = with_slope(jnp.sin, lambda x, t: t * lax.stop_gradient(jnp.cos(x)))
    assert "is that of the result\n" in at("grad2", frozen, 1).message
    found = at("grad2", lambda a, b: a + frozen(b), [1, 2], [1, 2])
    assert "gradient['b']" in found.message and "sum of the result times [1, -0.5]" in found.message


@pytest.mark.parametrize(("tolerance", "status"), [(0.01, "failed"), (1, "passed")])
def test_a_tolerance_reaches_the_curvature(tolerance, status):
    assert at("grad2", with_series(lambda x: 1 + x * x), [0], tolerance=tolerance).status == status


def test_the_curvature_of_a_complex_result_is_left_to_the_gradient():
    assert at("grad2", lambda x: jnp.exp(1j * x), [0.3, 2]).status == "passed"


def test_a_stated_reference_has_the_last_word_on_curvature():
    flat = with_series(jnp.ones_like)
    assert at("grad2", flat, [0], reference=jl.jax_reference(flat)).status == "passed"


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
    "that sampler twice": ("consumed twice", lambda key, x: random.poisson(key, abs(x)) + random.poisson(key, 2.0)),
    "a Jacobian": ("", lambda key, x: jax.jacfwd(lambda x: x * noise(key, x))(x)),
}


@pytest.mark.parametrize("name", KEYS)
def test_keys(name):
    words, f = KEYS[name]
    found = only("keys", f, jl.keys(), THREE, examples=4)
    assert (found.status, words in found.message) == ("failed" if words else "passed", True), found.message
    assert not words or found.location.startswith(__file__)


def split_and_folded(key, x):
    one, other = random.split(key)
    return noise(one, noise(random.fold_in(other, 1), x))


def mapped_cond(if_positive, otherwise, in_axes=0):
    def member(key, v):
        return lax.cond(v > 0, if_positive, otherwise, key, v)

    return lambda key, x: jax.vmap(jax.jit(member), (in_axes, 0))(key if in_axes is None else random.split(key, 3), x)


def drawn_from_after_a_mapped_cond(key, x):
    def member(key, v):
        return noise(*lax.cond(v > 0, lambda: (key, v), lambda: (key, noise(key, v))))

    return jax.vmap(member)(random.split(key, 3), x)


@pytest.mark.parametrize("key", [random.key(3), random.PRNGKey(3)], ids=["typed", "raw"])
@pytest.mark.parametrize(
    ("f", "status"),
    [
        (mapped_cond(noise, lambda key, v: -noise(key, v)), "passed"),
        (mapped_cond(split_and_folded, lambda key, v: -split_and_folded(key, v)), "passed"),
        (mapped_cond(noise, lambda key, v: v, in_axes=None), "passed"),  # one member alone draws
        (mapped_cond(lambda key, v: v, noise, in_axes=None), "failed"),
        (mapped_cond(lambda key, v: noise(key, noise(key, v)), noise), "failed"),
        (lambda key, x: noise(random.fold_in(key, 0), mapped_cond(noise, noise)(random.fold_in(key, 1), x)), "passed"),
        (drawn_from_after_a_mapped_cond, "failed"),
        (lambda key, x: noise(key, noise(jnp.where(x[0] < 0, key, key), x)), "failed"),
    ],
)
def test_a_mapped_cond_consumes_keys_only_in_the_branch_that_a_member_takes(key, f, status):
    found = only("keys", f, pinned=[jl.arguments(key, np.array([1, -1, -2], "float32"))], examples=0)
    assert found.status == status, found.message


def rejection(key):
    def turn(state):
        kept, used = random.split(state[0])
        return kept, random.uniform(used)

    return lax.while_loop(lambda state: state[1] > 0.5, turn, (key, np.float32(1)))[1]


@pytest.mark.parametrize(
    ("f", "is_said"),
    [
        (lambda key: jax.vmap(rejection)(random.split(key)), True),
        (rejection, False),
        (lambda key: jax.vmap(random.poisson)(random.split(key), jnp.ones(2)), False),
    ],
)
def test_keys_that_are_not_followed_are_said_to_be(f, is_said):
    found = only("keys", f, jl.keys(), examples=2)
    assert (found.status, "keys are not followed" in found.message) == ("passed", is_said)


def test_a_raw_key_that_goes_unused():
    raw = jl.keys().map(random.key_data)
    assert only("keys", lambda key, x: noise(random.key(1), x), raw, THREE, examples=2).status == "failed"
    assert only("keys", noise, raw, THREE, examples=2).status == "passed"


def test_a_constant_key_is_fine_where_none_is_given_and_a_split_is_no_draw():
    assert only("keys", lambda x: noise(random.key(1), x), THREE, examples=2).status == "passed"
    assert only("keys", lambda key: random.key_data(random.split(key)), jl.keys(), examples=2).status == "passed"


@pytest.mark.parametrize(
    ("x", "reference", "status"),
    [([0], None, "warned"), ([0], np.log, "passed"), ([1], None, "passed"), ([np.inf], None, "skipped")],
)
def test_finite(x, reference, status):
    assert at("finite", jnp.log, x, reference=reference).status == status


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


@pytest.mark.parametrize(("tolerance", "status"), [(1e-4, "failed"), (1e-3, "passed")])
def test_an_inverse_with_a_tolerance(tolerance, status):
    assert at(jl.inverts(lambda y: y * 1.0005), jnp.copy, [100], tolerance=tolerance).status == status


def test_an_inverse_that_loses_digits_warns_and_one_that_is_lost_at_an_edge_passes():
    assert at(jl.inverts(lambda y: (y + 1e4) - 1e4), jnp.copy, [1e-3, 0.3]).status == "warned"
    assert at(jl.inverts(jnp.arctanh), jnp.tanh, [7.5, 9, 20]).status == "passed"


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


def test_a_module_that_updates_itself_is_pointed_to_the_docs():
    given = only("purity", lambda module, x: module(x), jl.like(Counter([np.zeros(2)])), THREE)
    module = Counter([np.zeros(2)])
    kept = only("purity", lambda x: module(x), THREE)
    assert all("check the module itself" in each.message for each in (given, kept))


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


@pytest.mark.parametrize("f", [jnp.argsort, lambda x: x[:0]])
def test_integers_and_empty_results_say_nothing_of_finiteness(f):
    assert at("finite", f, [1, 2]).status == "skipped"


def test_the_compiles_are_counted_in_words():
    def found(count):
        return only(
            "cache", lambda x: sum(jax.jit(lambda v: v + 1)(x) for _ in range(count)), THREE, examples=4
        ).message

    assert found(1).startswith("1 compilation in a call ") and found(2).startswith("2 compilations in a call ")


def by_callback(x):
    return jax.pure_callback(np.sin, jax.ShapeDtypeStruct(x.shape, x.dtype), x)


def halved_until_small(x):
    return lax.while_loop(lambda y: y[0] > 1, lambda y: y / 2, x)


@pytest.mark.parametrize(
    ("f", "words"), [(jnp.argsort, "there is no gradient"), (halved_until_small, "reverse mode gives no gradient: ")]
)
def test_grad2_says_why_it_has_nothing_to_differentiate(f, words):
    found = at("grad2", f, [3, 2])
    assert (found.status, found.message[: len(words)]) == ("skipped", words)


def test_grad_names_the_argument_that_has_no_derivative_and_judges_the_other():
    found = at("grad", lambda a, b: by_callback(a) * b, [1], [2])
    assert (found.status, "the derivative by a is not offered" in found.message) == ("passed", True)
