"""`jaxlaws scan`, on a small library and on the catalogue."""

import re
import threading
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import jax
import jax.numpy as jnp
import pytest

from jaxlaws._compat.compiles import find_running_compile
from jaxlaws._core.example import BrokenReference
from jaxlaws._errors import UsageError
from jaxlaws._generation.notation import parse_domain
from jaxlaws._generation.search import Search
from jaxlaws._laws import FOR_FUNCTIONS
from jaxlaws._scan import planning, worker
from jaxlaws._scan.guessing import guess_domain, list_narrowings
from jaxlaws._scan.jobs import Scan
from jaxlaws._scan.roles import NoGuess
from tests.support import jaxlaws, pytest_run, subjects, worker_here, write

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
REFERENCES = "import numpy as np\nlogarithm = np.log2\n"
WIDE = "-100..100 min_side=1"
OPTIONS = "--laws=runs,reference,jit,grad", "--profile=quick", "--reference=references.py"


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("scan"), {"lib.py": LIBRARY, "references.py": REFERENCES})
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
    texts = {name: (scanned[0] / name).read_text().replace("<wbr>", "") for name in ("all.json", "all.html")}
    assert [name for name, text in texts.items() if str(scanned[0]) in text] == []


def test_one_root_reads_as_one(scanned):
    page = (scanned[0] / "all.html").read_text().replace("<wbr>", "")
    assert re.search(r"<b>\w+ at \S*lib.py:7</b>\n.*grad failed: .*\n.*>in lib.cube, lib.fifth<", page)


def test_the_written_tests_run_as_they_stand(scanned):
    run = pytest_run("test_lib.py", "-k", "pairs or logarithm", "--hypothesis-seed=0", cwd=scanned[0])
    assert "1 failed, 6 passed, 1 skipped" in run.stdout, run.stdout
    assert "is there already" in jaxlaws("scan", "lib.py", "--write-tests=test_lib.py", cwd=scanned[0]).stderr


def test_a_baseline(scanned, tmp_path):
    changed = LIBRARY.replace("_root(x) ** 3", "x**3").replace("x.reshape(-1, 2).sum(1)", "x * float(x[0])")
    write(tmp_path, {"lib.py": changed, "references.py": REFERENCES})

    def since(*names):
        only = (f"--only={name}" for name in names)
        return jaxlaws("scan", "lib.py", *OPTIONS, *only, "--baseline", scanned[0] / "all.json", cwd=tmp_path)

    old, new = since("cube", "branches"), since("pairs")
    assert (old.returncode, "Mended: lib.cube (grad)\n" in old.stdout) == (0, True)
    assert (new.returncode, "New since the baseline: lib.pairs (jit" in new.stdout) == (1, True)


@pytest.mark.slow
def test_another_implementation_in_shares(tmp_path):
    write(tmp_path, {"mine.py": "from jax.numpy import sin, cos as sinh"})
    for share in "12":
        options = "--like=jax.numpy", "--only=sin*", f"--share={share}/2", "--laws=reference", f"--json={share}.json"
        jaxlaws("scan", "mine.py", *options, cwd=tmp_path)
    assert jaxlaws("report", "1.json", "2.json", "--json=both.json", cwd=tmp_path).returncode == 1
    found = {each["name"]: each["results"][0]["status"] for each in subjects(tmp_path / "both.json")}
    assert found == {"mine.sin": "passed", "mine.sinc": "skipped", "mine.sinh": "failed"}


@pytest.mark.parametrize(
    ("f", "texts"),
    [
        (lambda a, v: jnp.linalg.inv(a) @ v[:, None], [f"float32[n n] {WIDE}", f"float32[n] {WIDE}"]),
        (
            lambda table, ids, *, axis: jnp.take(table, ids, axis),
            ["float32[n] -100..100 min_side=2", "int32[n] 0..1 min_side=2", "axis=static -1, 0"],
        ),
        (
            lambda rng, x, limit: x + jax.random.normal(rng) * (1 if limit > 0 else 2),
            ["key", f"float32[n] {WIDE}", "static 2, 3"],
        ),
        (lambda u: u.reshape(4, 2), ["float32[8] -100..100"]),
    ],
)
def test_guesses(f, texts):
    assert list_narrowings(guess_domain(f, None))[0] == parse_domain(texts)


def test_no_guess():
    with pytest.raises(NoGuess, match="no guess"):
        guess_domain(lambda tree: tree["w"], None)


def check_here(folder, monkeypatch, law):
    """The result of one law on `double`, from a worker's side that runs in this process."""
    modules = {"lib": SimpleNamespace(double=lambda x: 2 * x), "references": SimpleNamespace(double=lambda x: x.gone)}
    monkeypatch.setattr(planning, "load_module", modules.get)
    monkeypatch.setattr(worker, "load_module", modules.get)
    here = worker_here(folder)
    return worker.check_subject(Scan("lib", "references", laws=(law,), names=("double",)), here, "double").results[0]


@pytest.mark.parametrize(
    ("error", "status"), [(KeyError("ours"), "error"), (UsageError("unfit"), "skipped"), (BrokenReference(), "skipped")]
)
def test_our_crash_is_an_error_and_a_poor_guess_is_not(error, status, tmp_path, monkeypatch):
    monkeypatch.setitem(FOR_FUNCTIONS, "runs", replace(FOR_FUNCTIONS["runs"], statement=Mock(side_effect=error)))
    assert check_here(tmp_path, monkeypatch, "runs").status == status


def test_our_crash_while_inputs_are_drawn_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(Search, "examples", Mock(side_effect=KeyError("ours")))
    found = check_here(tmp_path, monkeypatch, "runs")
    assert (found.status, "KeyError: 'ours'" in found.message) == ("error", True)


def test_a_namesake_that_is_no_reference_is_left_out(tmp_path, monkeypatch):
    assert check_here(tmp_path, monkeypatch, "runs").status == "passed"


def test_options_are_varied_in_a_guess_and_written_as_tests(tmp_path):
    library = """
        import jax.numpy as jnp
        def scale(x, clips=False, overwrite=False):
            assert not overwrite
            return x / max(1.0, x.max()) if clips else x / 2
    """
    write(tmp_path, {"lib.py": library})
    jaxlaws("scan", "lib", "--laws=jit", "--profile=quick", "--json=a.json", "--write-tests=test_it.py", cwd=tmp_path)
    (subject,) = subjects(tmp_path / "a.json")
    assert (subject["results"][0]["options"], subject["domain"].splitlines()[-1]) == (
        ["clips=True"],
        "also with clips=True",
    )
    assert "1 failed, 1 passed" in pytest_run("test_it.py", cwd=tmp_path).stdout


@pytest.mark.slow
def test_only_a_function_that_is_stuck_is_accused_of_a_timeout(tmp_path):
    library = """
        import time, jax
        def _wait(x, seconds):
            if not isinstance(x, jax.core.Tracer):
                time.sleep(seconds)
            return x
        def slow(x):
            return _wait(x, 0.1)
        def stuck(x):
            return _wait(x, 1000)
    """
    jaxlaws("scan", "lib", "--laws=runs", "--timeout=4", "--json=a.json", cwd=write(tmp_path, {"lib.py": library}))
    found = [each["results"][0] for each in subjects(tmp_path / "a.json")]
    assert [(each["status"], "endless loop" in each["message"]) for each in found] == [
        ("skipped", False),
        ("failed", True),
    ]


def test_a_running_compile_is_seen():
    lowered = jax.jit(lambda x: jax.scipy.special.betainc(x, x, x)).lower(jnp.ones(3))
    thread, seen = threading.Thread(target=lowered.compile), []
    thread.start()
    while thread.is_alive():
        seen.append(find_running_compile(thread))
        thread.join(0.005)
    assert any(seen) and not find_running_compile(threading.current_thread())
