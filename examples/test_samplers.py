"""JAX's samplers against SciPy's distributions."""

import numpy as np
from jax import random
from scipy import stats

import jaxlaws as jl
from examples.known import known


def follows(sampler, distribution, *ranges, **options):
    parameters = [jl.arrays("", min_value=low, max_value=high) for low, high in ranges]
    return jl.conforms(sampler, jl.keys(), *parameters, laws=[jl.follows(distribution), "keys"], strict=True, **options)


test_normal = follows(random.normal, stats.norm)
test_uniform = follows(
    lambda key, a: random.uniform(key, minval=a, maxval=a + 2), lambda a: stats.uniform(a, 2), (-9, 9)
)
test_gumbel = follows(random.gumbel, stats.gumbel_r)
test_cauchy = follows(random.cauchy, stats.cauchy)
test_gamma = follows(random.gamma, stats.gamma, (0.1, 50))
test_beta = follows(random.beta, stats.beta, (0.3, 9), (0.3, 9))
test_t = follows(random.t, stats.t, (1, 30))
test_poisson = follows(random.poisson, stats.poisson, (0.1, 100))
test_bernoulli = follows(random.bernoulli, stats.bernoulli, (0, 1))
test_geometric = follows(random.geometric, stats.geom, (0.01, 0.99))

test_truncated_normal = follows(
    random.truncated_normal,
    stats.truncnorm,
    (-2, 6),
    (9, 9),
    pinned=[jl.arguments(random.key(0), np.float32(6), np.float32(9))],
    known=known("follows", reason="erf saturates, so a far tail collapses", when=lambda key, lower, upper: lower > 3),
)
test_randint = follows(
    lambda key: random.randint(key, (), 0, 100, "uint8"),
    stats.randint(0, 100),
    known=known("follows", reason="in 8 bits the range is reduced with a bias", before="0.7.2"),
)
