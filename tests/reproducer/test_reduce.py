"""`jaxlaws reduce`. Each script that it writes is run, and has to fail by its own assertion."""

import contextvars
import re
import sys

import pytest

from jaxlaws._commands.reduce import Reduce, Reduced
from jaxlaws._commands.reduce_worker import reduce_script
from jaxlaws._errors import UsageError
from tests.support import jaxlaws, python, worker_here, write

HEAD = "import jax, jax.numpy as jnp, numpy as np, jaxlaws as jl\nfrom jax import lax\n"


@pytest.fixture
def reduce(tmp_path, monkeypatch):
    def reduce(source, law, options="", x="[0.5, 0]"):
        check = f"jl.check(f, pinned=[jl.arguments(np.float32({x}))], examples=0, laws=['{law}'], {options})"
        write(tmp_path, {"finding.py": f"{HEAD}{source}\n{check}\n"})
        monkeypatch.setattr(sys, "argv", [])
        monkeypatch.setattr(sys, "path", sys.path[:])
        events = []
        job = Reduce(str(tmp_path / "finding.py"))
        contextvars.copy_context().run(reduce_script, job, worker_here(tmp_path, events.append))
        (found,) = (each for each in events if isinstance(each, Reduced))
        assert "jaxlaws" not in found.script
        with pytest.raises(AssertionError):
            exec(found.script, {})
        return found

    return reduce


def test_one_turn_of_a_loop_is_enough(reduce):
    source = """
def f(x):
    def step(carry, k):
        return jnp.tanh(carry) + jnp.sqrt((x - k) ** 4), carry
    return lax.scan(step, x, jnp.float32([3, 2, 0]))[0].sum()
"""
    found = reduce(source, "grad")
    assert re.findall("scan|tanh|sqrt", found.script) == ["sqrt"]
    assert "No single call" in found.summary and "finding.py:6" in found.summary


@pytest.mark.slow
def test_a_custom_rule_is_written_out(reduce):
    source = """
@jax.custom_vjp
def wave(x):
    return jnp.sin(x)
wave.defvjp(lambda x: (wave(x), x), lambda x, g: (2 * g * jnp.cos(x),))
f = lambda x: jnp.exp(lax.cond(x[0] > 0, wave, jnp.tan, x + 1))
"""
    script = reduce(source, "grad").script
    assert "defvjp" in script and not re.search(r"exp\(|tan|switch", script)


def test_the_call_that_raises(reduce):
    found = reduce("from jax.numpy import argmax\nf = lambda x: argmax(jnp.sin(x)[2:], axis=0)", "runs")
    assert "jnp.argmax(x, axis=0)" in found.script and "One call of jax.numpy.argmax" in found.summary


def test_a_call_that_raises_is_written_with_the_function_that_it_was_given(reduce):
    found = reduce("f = lambda x: lax.associative_scan(jnp.add, jnp.sin(x), axis=3)", "runs")
    assert "lax.associative_scan(jnp.add, x, axis=3)" in found.script


def test_a_tie_between_arguments(reduce):
    source = """
@jax.custom_jvp
def larger(a, b):
    return jnp.maximum(a, b)
larger.defjvps(lambda t, y, a, b: t * (a > b), lambda t, y, a, b: t * (b > a))
f = larger
"""
    assert "x + t * (x == 1.0), y + t * (y == 1.0)" in reduce(source, "grad", x="[1]), np.float32([1]").script


def test_wrong_values_are_traced_to_the_call_that_differs_from_its_namesake(reduce):
    source = "f = lambda x: jnp.take(x * 2, np.array([-1]), mode='clip') + 1"
    source += "\nright = lambda x: np.take(x * 2, [-1], mode='wrap') + 1"
    assert "No single call" in reduce(source, "reference", "reference=right").summary  # NumPy's clips alike
    source = "f = lambda x: jnp.cos(jnp.polymul(x, x)).sum()\nright = lambda x: np.cos(np.polymul(x, x)).sum()"
    assert "One call of jax.numpy.polymul" in reduce(source, "reference", "reference=right", "[0, 0.5]").summary


@pytest.mark.parametrize(
    ("source", "law", "left"),
    [
        ("f = lambda x: jnp.tanh(jnp.log(jnp.exp(x * 400)) / 400) + jnp.log(jnp.exp(x * 400))", "finite", "exp"),
        ("f = lambda x: jnp.tanh(x.astype('float16')) + 1", "dtype", "float16"),
        ("f = lambda x: jnp.where(x == 0, 0, x * x) + jnp.tanh(x)", "grad2", "where"),
        (
            "g = jax.custom_jvp(jnp.sin)\ng.defjvp(lambda p, t: (g(p[0]), t[0]))\nf = lambda x: g(jnp.tanh(x)) * 2",
            "grad",
            "defjvp",
        ),
    ],
)
def test_other_laws(reduce, source, law, left):
    script = reduce(source, law).script
    assert left in script and "tanh" not in script


@pytest.mark.parametrize(
    ("source", "law", "words"),
    [
        ("f = jnp.sin", "grad", "No check in"),
        ("f = lambda x: x + float(x[0])", "jit", "cannot be traced"),
        ("f = lambda x: x.gone", "runs", "No eager call of a JAX function"),
        ("seen = []\nf = lambda x: seen.append(1) or x + len(seen)", "purity", "Only a function that breaks"),
        ("1 / 0", "grad", "ended before any check"),
    ],
)
def test_what_cannot_be_reduced_is_named(reduce, source, law, words):
    with pytest.raises(UsageError, match=words):
        reduce(source, law)


@pytest.mark.slow
def test_the_command(tmp_path):
    test = "test_f = jl.conforms(lambda x: jnp.sqrt(jnp.sin(x) ** 4), jl.arrays('2'), laws=['grad'])"
    write(tmp_path, {"test_it.py": HEAD + test})
    assert "Wrote small.py" in jaxlaws("reduce", "test_it.py", "--out", "small.py", cwd=tmp_path).stdout
    assert "AssertionError" in python("small.py", cwd=tmp_path).stderr
    assert jaxlaws("reduce", "test_it.py", "--out", "test_it.py", cwd=tmp_path).returncode == 2
