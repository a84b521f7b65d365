"""Each law for distributions rejects a specimen, and accepts its right twin."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from jax.scipy.special import gammaln, ndtr, ndtri

import jaxlaws as jl
from tests.support import only, python

SCALE = jl.arrays("", min_value=0.5, max_value=3)
FEW = {"examples": 1}


class Normal:
    """Spelled as NumPyro spells it."""

    event_shape = ()

    def __init__(self, scale):
        self.scale, self.batch_shape = scale, jnp.shape(scale)

    def sample(self, key, sample_shape=()):
        return self.scale * jax.random.normal(key, sample_shape + self.batch_shape)

    def log_prob(self, x):
        return -((x / self.scale) ** 2) / 2 - jnp.log(self.scale * np.sqrt(2 * np.pi))

    def cdf(self, x):
        return ndtr(x / self.scale)

    def icdf(self, q):
        return self.scale * ndtri(q)

    def entropy(self):
        return jnp.log(self.scale * np.sqrt(2 * np.pi * np.e))

    mean = property(lambda self: 0 * self.scale)
    variance = property(lambda self: self.scale**2)


class Pareto:
    """Spelled as Distrax spells it. Its log_prob is finite outside the support, and its variance is infinite."""

    def __init__(self, scale):
        self.scale = scale

    def sample(self, *, seed, sample_shape=()):
        return self.scale * jnp.exp(jax.random.exponential(seed, sample_shape) / 1.5)

    def log_prob(self, x):
        return jnp.log(1.5) + 1.5 * jnp.log(self.scale) - 2.5 * jnp.log(x)

    def mean(self):
        return 3 * self.scale

    def variance(self):
        return jnp.inf * self.scale


class Geometric:
    def __init__(self, scale):
        self.stay = jnp.exp(-1 / scale)

    def sample(self, key, shape):
        return jnp.floor(jax.random.exponential(key, shape) / -jnp.log(self.stay)).astype(int)

    def log_prob(self, k):
        return jnp.where(k < 0, -jnp.inf, jnp.log1p(-self.stay) + k * jnp.log(self.stay))

    def cdf(self, k):
        return 1 - self.stay ** (k + 1)

    def quantile(self, q):
        return jnp.ceil(jnp.log1p(-q) / jnp.log(self.stay)) - 1


class Simplex:
    """Uniform on a triangle, whatever its parameter."""

    def __init__(self, scale):
        self.scale = scale

    def sample(self, key, shape):
        u, v = jax.random.uniform(key, (2, *shape), minval=1e-7)
        total = jnp.sqrt(u)
        return jnp.stack([total * v, total * (1 - v), 1 - total], -1)

    def log_prob(self, x):
        return jnp.full(x.shape[:-1], gammaln(3.0))

    mean = property(lambda self: jnp.full(3, 1 / 3))


def changed(cls, **parts):
    return type(f"Wrong{cls.__name__}", (cls,), parts)


def shifted(cls, by):
    return changed(cls, log_prob=lambda self, x: cls.log_prob(self, x) + by)


SPECIMENS = {
    "a total 0.3% too large": ("normalised", Normal, shifted(Normal, 0.003)),
    "a discrete total": ("normalised", Geometric, shifted(Geometric, 0.003)),
    "a total where no support is declared": ("normalised", Pareto, shifted(Pareto, -0.01)),
    "a total on a simplex": ("normalised", Simplex, shifted(Simplex, 0.15)),
    "wide samples": ("samples", Normal, changed(Normal, sample=lambda s, k, n=(): 1.05 * Normal.sample(s, k, n))),
    "clipped samples": (
        "samples",
        Normal,
        changed(Normal, sample=lambda s, k, n=(): Normal.sample(s, k, n).clip(max=2.5 * s.scale)),
    ),
    "a tilted density": ("samples", Simplex, changed(Simplex, log_prob=lambda s, x: jnp.log(6 * x[..., 0]))),
    "a cdf that is 1% wide": ("cdf", Normal, changed(Normal, cdf=lambda s, x: ndtr(x / s.scale / 1.01))),
    "a cdf that leaves its point out": ("cdf", Geometric, changed(Geometric, cdf=lambda s, k: 1 - s.stay**k)),
    "a quantile that is 1% wide": ("quantile", Normal, changed(Normal, icdf=lambda s, q: 1.01 * Normal.icdf(s, q))),
    "a quantile one too high": (
        "quantile",
        Geometric,
        changed(Geometric, quantile=lambda s, q: Geometric.quantile(s, q) + 1),
    ),
    "a variance 0.3% off": ("moments", Normal, changed(Normal, variance=property(lambda s: 1.003 * s.scale**2))),
    "a mean that is said not to exist": (
        "moments",
        Normal,
        changed(Normal, mean=property(lambda s: jnp.nan * s.scale)),
    ),
    "a mean on a simplex": ("moments", Simplex, changed(Simplex, mean=jnp.array([0.35, 0.32, 0.33]))),
    "an entropy in bits": ("entropy", Normal, changed(Normal, entropy=lambda s: Normal.entropy(s) / np.log(2))),
    "a scale shared by a batch": (
        "batch",
        Normal,
        changed(Normal, log_prob=lambda s, x: Normal(s.scale.mean()).log_prob(x)),
    ),
    "a NaN gradient": (
        "grad",
        Normal,
        changed(Normal, cdf=lambda s, x: jnp.where(x > 99, jnp.sqrt(x - 99), Normal.cdf(s, x))),
    ),
    "a key used twice": (
        "keys",
        Normal,
        changed(Normal, sample=lambda s, k, n=(): Normal.sample(s, k, n) * jax.random.rademacher(k, n)),
    ),
}


@pytest.mark.parametrize("name", SPECIMENS)
def test_a_law_tells_a_specimen_from_its_twin(name):
    law, right, wrong = SPECIMENS[name]
    found = [
        only(law, jl.Distribution(each), pinned=[jl.arguments(np.float32(2))], examples=0)
        if law != "batch"
        else only(law, jl.Distribution(each), SCALE, examples=3)
        for each in (right, wrong)
    ]
    assert [each.status for each in found] == ["passed", "failed"], [each.message for each in found]


def test_a_right_distribution_passes_every_law_that_applies():
    report = jl.check(jl.Distribution(Normal), SCALE, examples=3)
    assert {each.law for each in report.results if each.status != "passed"} == {"backend"}, report


def test_a_variance_that_diverges_may_not_be_finite():
    class Cauchy:
        sample = staticmethod(jax.random.cauchy)
        log_prob = staticmethod(jax.scipy.stats.cauchy.logpdf)
        mean, variance = jnp.nan, jnp.inf

    found = [only("moments", jl.Distribution(each), **FEW) for each in (Cauchy, changed(Cauchy, mean=0.0))]
    assert (found[0].status, "diverges" in found[1].message) == ("passed", True)


def test_a_part_that_is_lacking_is_skipped_by_name():
    found = only("entropy", jl.Distribution(Pareto), SCALE, **FEW)
    assert (found.status, found.message) == ("skipped", "it has no `entropy`")


def test_the_members_of_a_batch_are_drawn_apart():
    one_draw = changed(Normal, sample=lambda s, k, n=(): s.scale * jax.random.normal(k, (*n, 1)))
    scales = jl.arrays("2", min_value=0.5, max_value=3)
    assert [only("samples", jl.Distribution(each), scales, **FEW).status for each in (Normal, one_draw)] == [
        "passed",
        "failed",
    ]


def test_a_finding_has_a_picture_and_a_reproducer():
    found = only("samples", jl.Distribution(Wide), SCALE, **FEW)
    observed, expected = found.picture.rows
    assert max(observed) < 0.8 * max(expected)
    assert "samples failed" in python("-c", found.reproducer).stderr


class Wide(Normal):
    def sample(self, key, sample_shape=()):
        return 2 * super().sample(key, sample_shape)


def correlated(key, rho=0.5):
    a, b = jax.random.normal(key, (2,))
    return jnp.stack([a, rho * a + np.sqrt(1 - rho**2) * b])


@pytest.mark.parametrize(
    ("f", "distribution", "status"),
    [
        (correlated, scipy.stats.multivariate_normal(cov=[[1, 0.5], [0.5, 1]]), "passed"),
        (correlated, scipy.stats.multivariate_normal(cov=[[1, 0.42], [0.42, 1]]), "failed"),
        (lambda key: correlated(key, 0), scipy.stats.norm(), "passed"),
        (lambda key: correlated(key, 0.05), scipy.stats.norm(), "failed"),
    ],
)
def test_follows_sees_dependence(f, distribution, status):
    assert only(jl.follows(distribution), f, jl.keys(), **FEW).status == status


def test_labels_need_have_no_mean():
    class Coin:
        sample = staticmethod(lambda key, shape: jax.random.randint(key, shape, 0, 2))
        log_prob = staticmethod(lambda k: jnp.where((k == 0) | (k == 1), np.log(0.5), -jnp.inf))

    found = [only("moments", jl.Distribution(changed(Coin, mean=mean))).status for mean in (jnp.nan, 0.5, 0.51)]
    assert found == ["skipped", "passed", "failed"]


def test_a_batch_that_was_not_compared_is_said_to_be():
    found = only("batch", jl.Distribution(Pareto), SCALE, **FEW)
    assert (found.status, "no batch was compared" in found.message) == ("passed", True)


def test_a_distribution_of_trees_is_not_judged():
    class Pair(Normal):
        def sample(self, key, sample_shape=()):
            return super().sample(key, sample_shape), jnp.zeros((*sample_shape, 3))

    found = only("normalised", jl.Distribution(Pair), SCALE, **FEW)
    assert (found.status, "trees" in found.message) == ("skipped", True)


def test_a_batch_whose_shape_is_held_apart_from_its_parameters_is_not_sliced():
    class Held(Normal):
        def __init__(self, scale):
            self.scale, self.batch_shape = scale, (3,)

        def sample(self, key, sample_shape=()):
            return self.scale * jax.random.normal(key, sample_shape + jnp.shape(self.scale))

        def log_prob(self, x):
            return super().log_prob(x) + jnp.zeros(3)

    assert only("batch", jl.Distribution(Held), jl.arrays("3", min_value=0.5, max_value=3), **FEW).status == "passed"
