"""`uses`, `avoids` and `no_python_loop`, on solutions in many styles."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import vmap as mapped

import jaxlaws as jl
from tests.support import findings, only, write

SUITE = """
import numpy as np, jaxlaws as jl
rows = jl.arrays("n 3", min_value=-9, max_value=9, min_side=1)
laws = ["runs", "reference", jl.uses("jax.vmap"), jl.avoids("jax.numpy.sum", "numpy.sum"), jl.no_python_loop()]
test_it = jl.conforms(jl.exercise("f"), rows, reference=lambda x: (x * x).sum(1), laws=laws, examples=12)
"""
HEAD = "import functools, jax, jax.numpy as jnp, numpy as np\n"
HEAD += "dot = lambda r: r @ r\nplain = lambda x: (x * x) @ np.ones(3, 'f')\n"
SOLUTIONS = {
    "alias": ("", "from jax import vmap as each\nf = lambda x: each(fun=dot)(r=x)"),
    "decorated": ("", "@jax.jit\n@functools.partial(jax.vmap, in_axes=0)\ndef f(r): return r @ r"),
    "helper": ("", "from tools import f"),
    "pytree": ("", "f = lambda x: jax.vmap(lambda r: {'a': (r @ r, r)})(x)['a'][0]"),
    "mean": ("", "f = lambda x: jax.vmap(lambda r: 3 * jnp.mean(r * r))(x)"),
    "checks_itself": (
        "",
        "def f(x):\n y = jax.vmap(dot)(x)\n assert y.shape == jnp.sum(x, 1).shape\n"
        " return jnp.where(jnp.allclose(y, plain(x), 1e-4), y, jnp.nan)\nf(jnp.ones((2, 3)))",
    ),
    "recursion": ("", "f = lambda x: jax.vmap(dot)(x) + 0 * jax.lax.associative_scan(jnp.maximum, x[:, 0])"),
    "absent": ("uses_vmap", "f = plain"),
    "dropped": ("uses_vmap", "f = lambda x: (jax.vmap(dot)(x), plain(x))[1]"),
    "times_zero": ("uses_vmap", "f = lambda x: 0 * jax.vmap(dot)(x) + plain(x)"),
    "compared": ("uses_vmap", "f = lambda x: jnp.where(jnp.allclose(jax.vmap(dot)(x), plain(x)), plain(x), 0)"),
    "copies": ("uses_vmap", "f = jax.jit(lambda x: jax.vmap(lambda v: v * 1)(plain(x)))"),
    "indexes": ("uses_vmap", "def f(x):\n y = plain(x)\n return jax.vmap(lambda i: y[i])(jnp.arange(len(x)))"),
    "only_short": ("uses_vmap", "f = lambda x: jax.vmap(dot)(x) if len(x) < 50 else plain(x)"),
    "sums": ("avoids_sum", "from jax.numpy import sum as total\nf = jax.jit(jax.vmap(lambda r: total(r * r)))"),
    "method": ("avoids_sum", "f = jax.vmap(lambda r: (r * r).sum())"),
    "loops": (
        "no_python_loop",
        "f = lambda x: jnp.concatenate([jax.vmap(dot)(x[i : i + 64]) for i in range(0, len(x), 64)])",
    ),
    "on_the_host": ("no_python_loop", "f = lambda x: jax.vmap(dot)(np.asarray(x))"),
}


def test_each_solution_fails_its_own_law_alone(tmp_path):
    files = {f"in/{name}.py": HEAD + text for name, (_, text) in SOLUTIONS.items()}
    write(tmp_path, files | {"course/test_f.py": SUITE, "in/tools.py": HEAD + "f = jax.vmap(dot)"})
    reports = jl.grade(tmp_path / "in", suite=tmp_path / "course")
    found = {Path(report.source).stem: " ".join(findings(report)) for report in reports}
    assert found == {"tools": ""} | {name: law for name, (law, _) in SOLUTIONS.items()}


EARLIER = jax.vmap(jnp.sin)


@pytest.mark.parametrize(
    ("f", "status"),
    [
        (lambda x: mapped(jnp.sin)(x), "passed"),
        (lambda x: jax.vmap(jnp.sin)(x).argmax(), "passed"),
        (jnp.sin, "failed"),
        (EARLIER, "skipped"),
    ],
)
def test_a_function_that_cannot_be_loaded_again(f, status):
    assert only(jl.uses("jax.vmap"), f, jl.arrays("8", min_value=-3, max_value=3), examples=5).status == status


def test_a_name_that_is_no_function():
    with pytest.raises(ValueError, match="nearest is 'scan'"):
        jl.uses("jax.lax.scann")


SQUARE = jl.arrays("3 3", min_value=1, max_value=2)


def added_in_place(x):
    total = np.array(x)
    total += 1
    return total


@pytest.mark.parametrize(
    ("name", "wrong", "right"),
    [
        ("jax.numpy.matmul", lambda x: x @ x, lambda x: jnp.einsum("ij,jk", x, x)),
        ("jax.numpy.matmul", jax.vmap(lambda row: np.ones(3, "f") @ row), lambda x: jnp.linalg.matrix_power(x, 2)),
        ("jax.numpy.power", jax.jit(lambda x: x**2), lambda x: x * x * 2**3),
        ("jax.numpy.add", lambda x: sum(x), lambda x: jnp.var(x) * (len(x) + 1)),
        ("jax.numpy.negative", lambda x: -x, lambda x: -1 * x),
        ("jax.numpy.greater", lambda x: x > 1, jax.nn.relu),
        ("jax.numpy.take", lambda x: x[jnp.argsort(x[0])], lambda x: x[0] * x[1:]),
        ("jax.numpy.transpose", lambda x: x.T, lambda x: jnp.einsum("ij->ji", x)),
        ("numpy.matmul", lambda x: np.exp(np.asarray(x)) @ np.ones(3), lambda x: jnp.asarray(np.asarray(x)) @ x),
        ("numpy.add", added_in_place, lambda x: np.asarray(x).mean() * np.var(np.array(x))),
    ],
)
def test_an_operator_is_the_function_that_it_stands_for(name, wrong, right):
    before = dict(vars(jax.core.Tracer)), dict(vars(type(jnp.ones(1))))
    assert [only(jl.avoids(name), f, SQUARE, examples=1).status for f in (wrong, right)] == ["failed", "passed"]
    assert before == (dict(vars(jax.core.Tracer)), dict(vars(type(jnp.ones(1)))))


def by_rows(x):
    return jnp.stack([row.sum() for row in x])


def by_halves(x):
    while len(x) > 1:
        x = x[: len(x) // 2] + x[-(len(x) // 2) :]
    return x


def padded(x):
    return (jnp.pad(x, ((0, -len(x) % 4), (0, 0))) if len(x) % 4 else x).reshape(-1, 4, 3).sum(1)


def of_four_rows(x):
    assert len(x) == 4
    return by_rows(x[:, :1].reshape(4))


@pytest.mark.parametrize(
    ("f", "shape", "most", "status"),
    [
        (by_rows, "n 3", 2, "failed"),
        (jax.jit(lambda x: sum(x)), "n", 3, "failed"),
        (by_halves, "n", 4, "failed"),
        (by_rows, "4 3", 4, "failed"),
        (lambda x: by_rows(x.T), "n 3", 4, "passed"),
        (padded, "n 3", 5, "passed"),
        (jnp.linalg.det, "n n", 4, "passed"),
        (lambda x: jax.lax.associative_scan(jnp.add, x), "n", 4, "passed"),
        (of_four_rows, "4 4", 4, "skipped"),
    ],
)
def test_a_short_loop(f, shape, most, status):
    arrays = jl.arrays(shape, min_value=1, max_value=2, min_side=1, max_side=most)
    found = only(jl.no_python_loop(), f, arrays, examples=8)
    assert found.status == status, found.message
