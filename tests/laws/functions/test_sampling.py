"""`follows`: samplers that it rejects, beside those that it accepts."""

import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from jax import random

import jaxlaws as jl
from tests.support import only

SCALE = jl.arrays("", min_value=0.5, max_value=5)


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


def sampled(distribution, sampler):
    return only(jl.follows(distribution), sampler, jl.keys(), examples=1)


UNIFORM, DICE, AROUND_1000 = scipy.stats.uniform(1, 2), scipy.stats.randint(1, 7), scipy.stats.randint(1000, 1010)
NEAR_THE_RULE = {
    "each end is a rounding off": (
        "",
        UNIFORM,
        lambda key: jnp.clip(random.uniform(key) * 2.0001 + 0.99995, 0.999999, 3.000001),
    ),
    "a few lie below": ("outside the support, 1 to 3", UNIFORM, lambda key: random.uniform(key) * 2.001 + 0.999),
    "a few lie above": ("outside the support", UNIFORM, lambda key: random.uniform(key) * 2.001 + 1),
    "some are NaN": (
        "such as nan",
        UNIFORM,
        lambda key: jnp.where((u := random.uniform(key)) < 1e-3, np.nan, 2 * u + 1),
    ),
    "a location rounds the samples": (
        "",
        scipy.stats.expon(-100, 100),
        lambda key: 100 * random.exponential(key) - 100,
    ),
    "16 bits round the samples": ("", UNIFORM, lambda key: (2 * random.uniform(key) + 1).astype("bfloat16")),
    "counts as floats": ("", DICE, lambda key: random.randint(key, (), 1, 7).astype(float)),
    "counts that 16 bits round": ("", AROUND_1000, lambda key: random.randint(key, (), 1000, 1010).astype("bfloat16")),
    "counts as floats, one of them rare": (
        "up to",
        DICE,
        lambda key: jnp.minimum(random.randint(key, (), 1, 7), 5) * 1.0,
    ),
    "halves": ("outside the support", DICE, lambda key: jnp.minimum(random.randint(key, (), 1, 7) + 0.5, 6)),
    "counts from a quarter": ("", scipy.stats.poisson(3, loc=0.25), lambda key: random.poisson(key, 3) + 0.25),
    "all at the low end": ("100.000% of 262,144 samples are up to 1,", DICE, lambda key: random.randint(key, (), 1, 2)),
}


@pytest.mark.parametrize("name", NEAR_THE_RULE)
def test_near_the_rule(name):
    words, distribution, sampler = NEAR_THE_RULE[name]
    found = sampled(distribution, sampler)
    assert (found.status, words in found.message) == ("failed" if words else "passed", True), found.message


def test_the_key_may_come_later_and_the_others_by_keyword():
    law = jl.follows(lambda loc, scale: scipy.stats.norm(loc, scale))
    f = lambda loc, key, scale: loc + scale * random.normal(key)  # noqa: E731
    assert only(law, f, SCALE, jl.keys(), kwargs={"scale": SCALE}, examples=2).status == "passed"


def test_a_distribution_without_quantiles_compares_nothing():
    found = sampled(scipy.stats.norm(0, -1), random.normal)
    assert (found.status, "no quantiles" in found.message) == ("skipped", True)
