"""`jaxlaws check`."""

import re

import numpy as np
import pytest

from jaxlaws._errors import UsageError
from jaxlaws._generation.notation import parse_domain
from tests.support import jaxlaws, only, python, subjects, write
from tests.workers import clock

MINE = """
    import jax.numpy as jnp, jaxlaws as jl

    def hangs(x):
        if x == -128:
            HANG
        return x

    def wrong(x):
        return jnp.abs(x)

    test_wrong = jl.conforms(wrong, jl.arrays(""), reference=lambda x: x, laws=["reference"])
"""


def test_a_module_with_bounds_and_a_reference(tmp_path):
    arguments = ["--arg", "float32[3] 0..9", "--reference", "numpy:sqrt", "--profile", "quick", "--skip-law", "export"]
    run = jaxlaws("check", "jax.numpy:sqrt", *arguments, "--json", tmp_path / "r.json")
    assert (run.returncode, run.stdout[:8], "waived by --skip-law" in run.stdout) == (0, "sqrt: ok", True)
    assert subjects(tmp_path / "r.json")[0]["source"] == "jax.numpy"


def test_a_contract_in_a_file(tmp_path):
    run = jaxlaws("check", "mine.py:test_wrong", cwd=write(tmp_path, {"mine.py": MINE}))
    assert run.returncode == 1
    assert re.search(r"reference failed.*: got 1, expected -1", run.stdout)


def test_a_hang_ends_and_names_its_input(tmp_path):
    write(tmp_path, {"mine.py": MINE.replace("HANG", clock.HANG)})
    run = python(clock.__file__, "check", "mine.py:hangs", "--arg", "int8[]", "--timeout", 5, cwd=tmp_path)
    assert run.returncode == 1
    assert "runs failed (ordinary): timed out after 5 s" in run.stdout
    assert "input: x = int8[] -128" in run.stdout


@pytest.mark.parametrize(
    ("target", "words"),
    [("jax.nn:softmx", "The nearest is 'softmax'"), ("jax.nn", "is not MODULE:NAME"), (r"C:\x.py:f", "no such file")],
)
def test_a_wrong_name_is_a_usage_error(target, words):
    run = jaxlaws("check", target, "--arg", "float32[n]")
    assert run.returncode == 2
    assert words in run.stderr


def test_the_notation():
    seen = []
    args, kwargs = parse_domain(
        ["nondiff float16|int8[2 n] 1..3 min_side=2 max_side=2", "key", "axis=static None, (0, 1)"]
    ).strategies()
    only("runs", lambda x, key, axis: seen.append((np.asarray(x), axis)), *args, kwargs=kwargs)
    assert {(x.dtype.name, x.shape, axis) for x, axis in seen} == {
        (dtype, (2, 2), axis) for dtype in ("float16", "int8") for axis in (None, (0, 1))
    }
    assert (min(x.min() for x, _ in seen), max(x.max() for x, _ in seen)) == (1, 3)


@pytest.mark.parametrize(
    ("text", "words"),
    [("float32", "write an array as"), ("float32[n] nan", "'allow_nan'"), ("int8[n] a..b", "a is not a Python")],
)
def test_bad_notation(text, words):
    with pytest.raises(UsageError, match=words):
        parse_domain([text])
