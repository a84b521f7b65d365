"""`keys` under derivatives, on keys that are handed back or ignored, and on everyday code that it must spare."""

from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, random

import jaxlaws as jl
from tests.support import only, result

KEY, ROWS = random.key(7), np.arange(6, dtype="float32").reshape(3, 2)
OTHER_LAWS = "runs reference dtype jit vmap grad purity cache placement sharding export finite backend".split()  # noqa: SIM905


def by_name(f, *arguments):
    return only("keys", f, pinned=[jl.arguments(*(arguments or (KEY, ROWS)))])


def by_default(f, *arguments):
    pinned = [jl.arguments(*(arguments or (KEY, ROWS)))]
    return result(jl.check(f, pinned=pinned, skip=dict.fromkeys(OTHER_LAWS, "not at issue")), "keys")


def loss(key, x):
    return (x * x * random.normal(key, x.shape)).sum()


def with_one_key(transform):
    return lambda key, x: transform(partial(loss, key))(x)


def total(f):
    return lambda x: jax.vmap(f)(x).sum()


@jax.custom_vjp
def masked(key, x):
    return x * random.bernoulli(key, shape=x.shape)


masked.defvjp(lambda key, x: (masked(key, x), key), lambda key, g: (None, masked(key, g)))


def carried(key, x):
    def step(key, row):
        key, used = random.split(key)
        return key, loss(used, row)

    return lax.scan(step, key, x)


def folded_after_a_split(key, x):
    return jax.vmap(lambda i, row: loss(random.fold_in(random.split(key)[0], i), row))(jnp.arange(3), x)


def under_two_vmaps(inner):
    return lambda key, x: jax.vmap(inner)(random.split(key, 3), x)


SHARED = {
    "grad of vmap": with_one_key(lambda f: jax.grad(total(f))),
    "vmap of grad": with_one_key(lambda f: jax.vmap(jax.grad(f))),
    "vmap of a jitted grad": with_one_key(lambda f: jax.vmap(jax.jit(jax.value_and_grad(f)))),
    "vmap of a checkpoint's grad": with_one_key(lambda f: jax.vmap(jax.grad(jax.checkpoint(f)))),
    "vmap of jacfwd": with_one_key(lambda f: jax.vmap(jax.jacfwd(f))),
    "hessian of vmap": with_one_key(lambda f: jax.hessian(total(f))),
    "the inner of two vmaps": under_two_vmaps(lambda key, row: jax.vmap(partial(loss, key))(row)),
}
RIGHT = {
    "jacrev": with_one_key(jax.jacrev),
    "hessian of a checkpoint": with_one_key(lambda f: jax.hessian(jax.checkpoint(f))),
    "a checkpoint draws again": with_one_key(lambda f: jax.grad(jax.checkpoint(f))),
    "a backward pass draws again": lambda key, x: jax.grad(lambda x: masked(key, x).sum())(x),
    "a value and its gradient": lambda key, x: (loss(key, x), jax.grad(loss, 1)(key, x)),
    "a key for each gradient": under_two_vmaps(jax.grad(loss, 1)),
    "a key for each Jacobian": under_two_vmaps(jax.jacfwd(loss, 1)),
    "a mapped scan of checkpoints": under_two_vmaps(jax.jit(jax.checkpoint(carried))),
    "both of two vmaps": under_two_vmaps(lambda key, row: jax.vmap(loss)(random.split(key), row)),
    "a carried key": carried,
    "a sampler that is inlined": lambda key, x: random.binomial(key, 10, x / 9),
    "a table from the key that is given too": lambda key, x: loss(key, x) + loss(KEY, x),
    "a shared split": folded_after_a_split,
    "a clone under vmap": lambda key, x: jax.vmap(lambda row: carried(random.clone(key), row)[1])(x),
    "a clone in a loop": lambda key, x: lax.map(lambda row: loss(random.clone(key), row), x),
}


@pytest.mark.parametrize("name", SHARED)
def test_one_key_for_a_batch(name):
    found = by_name(SHARED[name])
    assert (found.status, "every member" in found.message) == ("failed", True), found.message


@pytest.mark.parametrize("name", RIGHT)
def test_right_code(name):
    found = by_name(RIGHT[name])
    assert found.status == "passed", found.message


def test_an_inlined_sampler_twice():
    assert by_name(lambda key, x: [random.binomial(key, count, x / 9) for count in (5, 50)]).status == "failed"


def test_a_paired_shuffle_is_told_of_clone_and_a_clone_is_good_once():
    found = by_name(lambda key, x: (random.permutation(key, x), random.permutation(key, x[:, 0])))
    assert (found.status, "jax.random.clone" in found.message) == ("failed", True)
    assert by_name(lambda key, x: (random.permutation(random.clone(key), x), loss(key, x))).status == "passed"
    assert by_name(lambda key, x: loss(clone := random.clone(key), x) + loss(clone, x)).status == "failed"


@pytest.mark.parametrize(
    ("f", "key"),
    [
        (lambda key, x: (key, loss(key, x)), KEY),
        (lambda key, x: {"key": key, "loss": loss(random.split(key)[1], x)}, random.PRNGKey(7)),
    ],
)
def test_a_consumed_key_is_handed_back(f, key):
    found = by_name(f, key, ROWS)
    assert (found.status, "returns a key that it has" in found.message) == ("warned", True), found.message
    assert by_name(lambda key, x: (key, loss(random.fold_in(key, 1), x)), key, ROWS).status == "passed"


IGNORING = {
    "plainly": ("failed", lambda key, x: x[:2]),
    "a dropped draw": ("failed", jax.jit(lambda key, x: (loss(key, x), x)[1])),
    "handed back": ("failed", lambda key, x: (key, x)),
    "on the host": ("failed", lambda key, x: np.asarray(x)[:2]),
    "only advanced": ("warned", lambda key, x: (random.split(key)[0], x)),
    "dropout at rate 0": ("failed", lambda key, x: eqx.nn.Dropout(0.0)(x, key=key)),
}


@pytest.mark.parametrize("name", IGNORING)
def test_an_ignored_key_counts_only_where_the_law_is_asked_for(name):
    status, f = IGNORING[name]
    assert by_name(f).status == status
    assert by_default(f).status in ("passed", "skipped")


def test_a_key_that_only_some_examples_need_is_not_ignored():
    def f(key, x, is_training):
        return x * random.bernoulli(key, 1 - 1e-9, x.shape) if is_training else x

    pinned = [jl.arguments(KEY, ROWS, jl.static(flag)) for flag in (False, True)]
    assert only("keys", f, pinned=pinned).status == "passed"
    on_the_host = by_name(lambda key, x: x + np.random.default_rng(np.asarray(random.key_data(key))).random())
    assert on_the_host.status == "skipped"


def projected(row):
    return row @ random.normal(random.key(0), (2, 2))


def test_a_fixed_table_may_be_drawn_again_by_default():
    assert by_default(lambda x: jax.vmap(projected)(x) + projected(x), ROWS).status == "passed"
    assert by_default(lambda x: projected(x) + random.uniform(random.key(0)), ROWS).status == "failed"


def test_layers_that_split_a_key_and_draw_nothing():
    layers = eqx.nn.Sequential([eqx.nn.Linear(2, 2, key=KEY), eqx.nn.Dropout(inference=True)])
    assert by_default(lambda key, x: jax.vmap(lambda row: layers(layers(row, key=key), key=key))(x)).status == "skipped"


def test_equal_arguments_are_no_fault_of_the_function():
    def by_ids(key, ids):
        return jax.vmap(lambda i: random.normal(random.fold_in(key, i)))(ids)

    tied = np.array([4, 4, 5], "int32")
    assert by_name(lambda a, b: random.normal(a) + random.normal(b), KEY, KEY).status == "passed"
    assert by_name(by_ids, KEY, tied).status == "skipped"
    assert by_name(lambda key, ids: by_ids(key, ids) + by_ids(key, ids), KEY, tied).status == "failed"
