"""`follows`: samplers that it rejects, beside those that it accepts."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from jax import lax, random

import jaxlaws as jl
from jaxlaws._laws.functions import sampling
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


def test_a_narrow_branch_is_searched():
    def found(inside):
        def f(key, scale):
            return jnp.where((scale > 2) & (scale < 2.01), inside, 1) * scale * random.uniform(key)

        return only(jl.follows(lambda scale: scipy.stats.uniform(0, scale)), f, jl.keys(), SCALE, examples=2).status

    assert (found(0.5), found(1.0)) == ("failed", "passed")


NORMAL, LOGISTIC = scipy.stats.norm(), scipy.stats.logistic()


def logit(u):
    return jnp.log(u) - jnp.log1p(-u)


def box_muller(key, of_uniform):
    u, v = random.uniform(key, (2,))
    return jnp.sqrt(-2 * jnp.log(of_uniform(u))) * jnp.cos(2 * np.pi * v)


def rounded_up_by_counting(key):
    wait = -jnp.log1p(-random.uniform(key))
    return lax.while_loop(lambda count: count < wait, lambda count: count + 1, 0.0)


RARE = {
    "clipped": ("tail is cut off", NORMAL, lambda key: jnp.clip(random.normal(key), -4.2, 4.2)),
    "truncated below": ("is below -3.99", NORMAL, lambda key: random.truncated_normal(key, -4.0, 9.0)),
    "capped counts": ("is above 12", scipy.stats.poisson(3), lambda key: jnp.minimum(random.poisson(key, 3), 12)),
    "the log of zero": ("such as -inf", LOGISTIC, lambda key: logit(random.uniform(key))),
    "the log of all but zero": ("", LOGISTIC, lambda key: logit(random.uniform(key, minval=2.0**-24))),
    "one of two numbers is zero": ("inf", NORMAL, lambda key: box_muller(key, lambda u: u)),
    "neither is": ("", NORMAL, lambda key: box_muller(key, lambda u: 1 - u)),
    "a loop on a sample": (
        "",
        scipy.stats.geom(1 - np.exp(-1)),
        lambda key: jnp.maximum(rounded_up_by_counting(key), 1),
    ),
    "the distribution overflows too": ("", scipy.stats.pareto(0.05), lambda key: random.pareto(key, 0.05)),
    "one entry of many": ("at index [1]", NORMAL, lambda key: random.normal(key, (12,)).at[1].multiply(1.1)),
}


@pytest.mark.parametrize("name", RARE)
def test_what_is_rare(name):
    words, distribution, sampler = RARE[name]
    found = sampled(distribution, sampler)
    assert (found.status, words in found.message) == ("failed" if words else "passed", True), found.message
    if "inf" in words:
        key = eval(re.search("comes from (.*)", found.message)[1], {"jax": jax, "jnp": jnp})
        assert np.isinf(sampler(key))


def test_extreme_bits_that_no_key_gives_are_no_finding(monkeypatch):
    def share(key):
        waits = random.exponential(key, (2,))
        return waits[0] / waits.sum()  # 0/0 once in 2**46 draws

    monkeypatch.setattr(sampling, "MAX_BATCHES_FOR_A_KEY", 3)
    found = sampled(scipy.stats.uniform(), share)
    assert (found.status, "no key was found" in found.message) == ("passed", True), found.message
