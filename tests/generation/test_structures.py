"""A structure holds as drawn, for the reference, while shrinking, at boundaries and along the moves of `grad`."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given

import jaxlaws as jl
from jaxlaws._generation.notation import parse_domain
from tests.specimens.functions import with_slope
from tests.support import cases_of, only

HAS = {
    "symmetric": lambda a: (a == a.T).all(),
    "positive-definite": lambda a: (a == a.T).all() and np.linalg.eigvalsh(a).min() > 0,
    "invertible": lambda a: np.linalg.cond(a) < 110,
    "orthogonal": lambda a: np.allclose(a @ a.T, np.eye(len(a)), atol=20 * np.finfo(a.dtype).eps),
    "lower": lambda a: not np.triu(a, 1).any(),
    "upper": lambda a: not np.tril(a, -1).any(),
    "sorted": lambda a: (np.diff(a) >= 0).all(),
    "increasing": lambda a: (np.diff(a) > 0).all(),
    "distinct": lambda a: all(len(set(row)) == len(row) for row in a),
    "simplex": lambda a: a.min() >= 0 and np.allclose(a.sum(-1), 1, 0, 1e-14),
    "unit": lambda a: np.allclose((a * a).sum(-1), 1, 0, 8 * np.finfo(a.dtype).eps),
}


@pytest.mark.parametrize("structure", HAS)
def test_it_holds_wherever_the_input_goes(structure):
    asked = []

    @jl.law
    def has_it(case):
        asked.append(np.asarray(case.args[0], float if structure == "simplex" else None))
        yield jl.holds(len(asked) < 28, "so that it is shrunk")

    def reference(a):
        asked.append(a.astype(float) if a.itemsize > 8 else a)
        return np.maximum(a, 0.3) + 1

    inputs = jl.arrays("n n", structure=structure, min_side=1, max_side=4)
    assert not jl.check(lambda a: jnp.maximum(a, 0.3), inputs, laws=[has_it], examples=20).ok
    assert not jl.check(lambda a: jnp.exp(jnp.tanh(a)), inputs, reference=reference, laws=["reference"], examples=5).ok
    assert all(map(HAS[structure], asked))


@given(jl.arrays("b n", structure="simplex", max_side=5, min_value=0.01))
def test_under_a_bare_given(p):
    assert (p.sum(-1) == 1).all()
    assert (p >= 0.01).all()


@pytest.mark.parametrize(("structure", "status"), [("lower", "passed"), (None, "failed")])
def test_a_gradient_is_judged_only_along_the_structure(structure, status):
    f = with_slope(jnp.sin, lambda a, t: jnp.tril(t * jnp.cos(a)))
    assert (
        only("grad", f, jl.arrays("3 3", min_value=-2, max_value=2, structure=structure), examples=5).status == status
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shape": "m n", "structure": "symmetric"}, "needs a square"),
        ({"shape": "n", "structure": "lower"}, "needs two axes"),
        ({"shape": "n", "structure": "unit", "dtype": "int32"}, "needs a float"),
        ({"shape": "n", "structure": "unit", "max_value": 0.5}, "does not fit"),
        ({"shape": "n", "structure": "simple"}, "nearest is 'simplex'"),
    ],
)
def test_what_cannot_be_drawn(options, words):
    with pytest.raises(ValueError, match=words):
        jl.arrays(**options)


def test_on_the_command_line():
    (inputs,), _ = parse_domain(["float32[3 3] structure=positive-definite"]).strategies()
    assert all(HAS["positive-definite"](np.asarray(case.args[0])) for case in cases_of(abs, inputs, examples=9))
