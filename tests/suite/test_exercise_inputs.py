"""strategies/ under a bare @given, and under the runner."""

import jax
import numpy as np
import pytest
from hypothesis import find, settings
from hypothesis import strategies as st

import jaxlaws as jl
from strategies import dtypes, lengths, placements, repeat_counts, vectors
from tests.support import python

SEARCH = settings(max_examples=2000, derandomize=True, database=None)


@pytest.mark.parametrize(
    ("strategy", "condition", "smallest"),
    [
        (lengths(), lambda n: True, 0),
        (lengths(), lambda n: n > 3000, 3001),
        (repeat_counts(), lambda n: isinstance(n, float), 0.0),
        (repeat_counts(), lambda n: n > 40, 41.0),
        (dtypes().map(str), lambda name: "16" in name, "float16"),
        (placements().map(lambda p: (p.kind, p.device)), lambda p: p[1] > 2, ("committed", 3)),
        (vectors().map(np.ndarray.tolist), lambda x: len(x) > 0 and min(x) <= -3, [-3.0]),
        (vectors().map(np.ndarray.tolist), lambda x: len(x) > len(set(x)), [0.0, 0.0]),
    ],
)
def test_strategies_reach_far_and_shrink(strategy, condition, smallest):
    assert find(strategy, condition, settings=SEARCH) == smallest


def drawn(*strategies, seed):
    seen = []
    assert jl.check(lambda *args: seen.append(args), *strategies, laws=["runs"], seed=seed).ok
    return seen


@pytest.mark.parametrize("seed", range(3))
def test_the_runner_always_tries_the_edges(seed):
    calls = drawn(vectors(dtypes()), repeat_counts(), seed=seed)
    assert {len(x) for x, _ in calls} >= {0, 1, 5000}
    assert {n for _, n in calls} >= {0.0, 1.0, 3000.0}
    assert {(len(x) == 0, n == 0) for x, n in calls} == {(a, b) for a in (True, False) for b in (True, False)}
    assert len({x.dtype for x, n in calls if len(x) and n}) == 11 + 4 * jax.config.read("jax_enable_x64")
    assert len(set(drawn(placements(), seed=seed))) == 3 + jax.device_count()
    magnitudes = np.abs(np.concatenate([x for (x,) in drawn(vectors(), seed=seed)]))
    assert magnitudes.max() == np.finfo("float32").max
    assert np.finfo("float32").tiny <= magnitudes[magnitudes > 0].min() < 1e-35


def test_another_seed_tries_other_lengths():
    assert len({frozenset(len(x) for (x,) in drawn(jl.arrays("n"), seed=seed)) for seed in range(3)}) == 3


def test_a_length_is_shared_within_an_example():
    assert all(len(x) == n for x, n in drawn(vectors(), st.just(0).flatmap(lambda _: lengths()), seed=0))


def test_the_references_never_import_jax():
    assert python("-c", "import reference, sys; sys.exit('jax' in sys.modules)").returncode == 0
