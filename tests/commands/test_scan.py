"""`jaxlaws scan`, on a small library and on the catalogue."""

import ast
import re

import jax
import jax.numpy as jnp
import pytest

from jaxlaws._generation.notation import parse
from jaxlaws._scan import catalogue
from jaxlaws._scan.guessing import guessed
from jaxlaws._scan.roles import NoGuess
from tests.support import jaxlaws, pytest_run, subjects, write

LIBRARY = """
import os
import jax, jax.numpy as jnp
from jax.numpy import sin

def _root(x):
    return jnp.sqrt(x * x)

def cube(x):
    return _root(x) ** 3

def fifth(x):
    return _root(x) ** 5

def pairs(x):
    return x.reshape(-1, 2).sum(1)

def logarithm(x):
    return jnp.log(x)

def frozen(x):
    return x * jax.lax.stop_gradient(x)

def branches(x):
    return x if x.sum() > 0 else -x

def crashes(x):
    return x if isinstance(x, jax.core.Tracer) else os._exit(3)

def greet(name):
    return name
"""
TWINS = "import numpy as np\nlogarithm = np.log2\n"
OPTIONS = "--laws=runs,reference,jit,grad", "--profile=quick", "--reference=twins.py"


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("scan"), {"lib.py": LIBRARY, "twins.py": TWINS})
    return folder, jaxlaws(
        "scan", "lib.py", *OPTIONS, "--json=all.json", "--html=all.html", "--write-tests=test_lib.py", cwd=folder
    )


pytestmark = pytest.mark.xdist_group("scan")


def test_every_function_is_listed_and_only_defects_are_accused(scanned):
    folder, run = scanned
    found = {each["name"]: each for each in subjects(folder / "all.json")}
    failing = {
        name: [r["law"] for r in each["results"] if r["status"] in ("failed", "error")] for name, each in found.items()
    }
    laws = {"cube": "grad", "fifth": "grad", "logarithm": "reference", "branches": "jit", "crashes": "runs"}
    spared = {f"lib.{name}": [] for name in ("pairs", "frozen", "greet")}
    assert failing == {f"lib.{name}": [law] for name, law in laws.items()} | spared
    assert (run.returncode, found["lib.pairs"]["ok"], found["lib.greet"]["domain"]) == (1, True, "")
    assert "min_value=0.1" in found["lib.logarithm"]["domain"]
    assert "`name` seems to be no array" in run.stdout


def test_the_outputs_hold_no_path_of_this_machine(scanned):
    assert [name for name in ("all.json", "all.html") if str(scanned[0]) in (scanned[0] / name).read_text()] == []


def test_one_root_reads_as_one(scanned):
    assert re.search(r"<summary><b>\w+ at \S*lib.py:7</b>: lib.cube, lib.fifth<", (scanned[0] / "all.html").read_text())


def test_the_written_tests_run_as_they_stand(scanned):
    run = pytest_run("test_lib.py", "-k", "pairs or logarithm", "--hypothesis-seed=0", cwd=scanned[0])
    assert "1 failed, 6 passed, 1 skipped" in run.stdout, run.stdout
    assert "is there already" in jaxlaws("scan", "lib.py", "--write-tests=test_lib.py", cwd=scanned[0]).stderr


def test_a_baseline(scanned, tmp_path):
    changed = LIBRARY.replace("_root(x) ** 3", "x**3").replace("x.reshape(-1, 2).sum(1)", "x * float(x[0])")
    write(tmp_path, {"lib.py": changed, "twins.py": TWINS})

    def since(*names):
        only = (f"--only={name}" for name in names)
        return jaxlaws("scan", "lib.py", *OPTIONS, *only, "--baseline", scanned[0] / "all.json", cwd=tmp_path)

    old, new = since("cube", "branches"), since("pairs")
    assert (old.returncode, "Mended: lib.cube (grad)\n" in old.stdout) == (0, True)
    assert (new.returncode, "New since the baseline: lib.pairs (jit)" in new.stdout) == (1, True)


def test_another_implementation_in_shares(tmp_path):
    write(tmp_path, {"mine.py": "from jax.numpy import sin, cos as sinh"})
    for share in "12":
        options = "--like=jax.numpy", "--only=sin*", f"--share={share}/2", "--laws=reference", f"--json={share}.json"
        jaxlaws("scan", "mine.py", *options, cwd=tmp_path)
    assert jaxlaws("report", "1.json", "2.json", "--json=both.json", cwd=tmp_path).returncode == 1
    found = {each["name"]: each["results"][0]["status"] for each in subjects(tmp_path / "both.json")}
    assert found == {"mine.sin": "passed", "mine.sinc": "skipped", "mine.sinh": "failed"}


def test_every_entry_of_the_catalogue_can_be_drawn_and_gives_its_reasons():
    assert len(catalogue.entries()) >= 450
    for name, entry in catalogue.entries().items():
        assert any(parse(entry.args)), name
        assert entry.why or not (entry.observe or entry.tolerance), name
        ast.parse(f"f({', '.join(entry.arguments(name))})")


@pytest.mark.parametrize(
    ("f", "texts"),
    [
        (lambda a, v: jnp.linalg.inv(a) @ v[:, None], ["float32[n n]", "float32[n]"]),
        (
            lambda table, ids, *, axis: jnp.take(table, ids, axis),
            ["float32[n]", "int32[n] 0..1 min_side=2", "axis=static"],
        ),
        (lambda rng, x, limit: x + jax.random.normal(rng) * (1 if limit > 0 else 2), ["key", "float32[n]", "static"]),
        (lambda u: u.reshape(4, 2), ["float32[8]"]),
    ],
)
def test_guesses(f, texts):
    found = guessed(f, None).texts()
    assert all(map(str.startswith, found, texts)), found


def test_no_guess():
    with pytest.raises(NoGuess, match="no guess"):
        guessed(lambda tree: tree["w"], None)
