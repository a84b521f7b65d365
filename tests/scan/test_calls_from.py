"""`jaxlaws scan --calls-from`, as a user runs it."""

import shlex

import pytest

from tests.support import jaxlaws, pytest_run, python, subjects, write

pytestmark = pytest.mark.xdist_group("calls from")

LIBRARY = """
import enum, functools, threading
from typing import Literal
import jax, jax.numpy as jnp, numpy as np

class Side(enum.Enum):
    LOW, HIGH = 1, 2

def slopes(knots, values):
    return jnp.diff(values) / jnp.diff(knots)

def root(x, side: "Side" = Side.LOW, kind: Literal["a", "b"] = "a"):
    return jnp.where(x > 0, jnp.sqrt(x), 0) if side is Side.HIGH else x * len(kind)

def noisy(tree, key, f):
    return {name: f(x) + jax.random.normal(key, x.shape) for name, x in tree.items()}

def describe(x):
    return f"{float(x.mean()):.2f}"

def documented(parts):
    '''
    >>> documented([jnp.array([1.0, -2.0])])
    '''
    return parts[0] if parts[0].sum() > 0 else -parts[0]

class Layer:
    def __init__(self, weights):
        self.weights, self.lock = weights, threading.Lock()

    def gated(self, x):
        return jnp.where(x * self.weights < 0, 0, (x * self.weights) ** 1.5)

    @functools.partial(jax.jit, static_argnums=0)
    def compiled(self, x):
        return x * self.weights

    def scaled(self, x):
        return Layer(self.weights * x)

    def never(self, x):
        return x
"""
TESTS = """
import os, time, unittest
import jax, jax.numpy as jnp, numpy as np
from lib import Layer, describe, noisy, root, slopes

X = jnp.array([0.5, -1.5, 2.0])

def test_crashes():
    os._exit(3)

def test_fails():
    assert False, "on purpose"

def test_under_jit():
    jax.jit(slopes)(jnp.array([0.0, 1, 3]), X)

def test_the_users_own_devices():
    assert jax.device_count() == 1

class Others(unittest.TestCase):
    def test_functions(self):
        root(X), describe(X), noisy({"a": X, "b": X}, jax.random.PRNGKey(0), lambda x: -x)

    def test_methods(self):
        layer = Layer(jnp.array([1.0, 2, 0.5]))
        layer.gated(X), layer.compiled(X), layer.scaled(X)
"""
PROJECT = {"lib.py": LIBRARY, "tests/test_lib.py": TESTS, "tests/test_broken.py": "import nonesuch"}
OPTIONS = "--laws=jit,grad,keys,cache", "--profile=quick"
OWN_DEVICES = {"XLA_FLAGS": ""}


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    folder = write(
        tmp_path_factory.mktemp("recorded"), PROJECT | {"pytest.ini": "[pytest]\naddopts=-x -n2 --junitxml=j.xml"}
    )
    outputs = "--json=all.json", "--write-tests=test_written.py"
    run = jaxlaws("scan", "lib", "--calls-from=tests", *OPTIONS, *outputs, cwd=folder, **OWN_DEVICES)
    files = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    return folder, run, {each["name"].removeprefix("lib."): each for each in subjects(folder / "all.json")}, files


def findings(subject):
    return {each["law"]: each for each in subject["results"] if each["status"] in ("failed", "error", "warned")}


def test_only_defects_are_accused(scanned):
    found = {name: list(findings(each)) for name, each in scanned[2].items() if each["domain"]}
    wrong = {"root": ["grad"], "noisy": ["keys"], "documented": ["jit"], "Layer.gated": ["grad"]}
    assert found == wrong | {"slopes": [], "Layer.compiled": [], "Layer.scaled": []}
    assert all(scanned[2][name]["ok"] for name in found.keys() - wrong.keys())


def test_each_subject_has_the_source_of_its_domain_or_a_reason(scanned):
    found = {name: each["domain"] or each["results"][0]["message"] for name, each in scanned[2].items()}
    assert "recorded calls in tests" in found["slopes"] and "structure='increasing'" in found["slopes"]
    assert "in docstrings" in found["documented"]
    assert "host code" in found["describe"] and "no recorded call" in found["Layer.never"]


def test_a_finding_names_the_option_that_it_needs(scanned):
    found = findings(scanned[2]["root"])["grad"]
    assert (found["options"], found["region"]) == (["side=Side.HIGH"], "ordinary")


def test_a_broken_test_costs_no_other_and_the_project_gets_no_file(scanned):
    _, run, _, files = scanned
    assert "Recorded 7 tests, of which 3 did not pass" in run.stdout, run.stdout
    assert all(words in run.stdout for words in ("exited early", "on purpose", "No module named 'nonesuch'"))
    assert files == {*PROJECT, "pytest.ini", "all.json", "test_written.py"}


@pytest.mark.parametrize(("name", "law"), [("Layer.gated", "grad"), ("root", "grad"), ("noisy", "keys")])
def test_a_reproducer_runs_as_it_stands(name, law, scanned):
    folder, source = scanned[0], findings(scanned[2][name])[law]["reproducer"]
    assert source.startswith("jaxlaws scan") == (name == "Layer.gated")  # which holds a lock
    run = jaxlaws(*shlex.split(source)[1:], cwd=folder) if name == "Layer.gated" else python("-c", source, cwd=folder)
    assert run.returncode == 1 and f"{law} failed" in run.stdout + run.stderr


def test_the_written_tests_run_as_they_stand(scanned):
    run = pytest_run("test_written.py", "-o", "addopts=", "-k", "grad or keys", "-rf", cwd=scanned[0])
    failed = sorted(line.split()[1].partition("::")[2] for line in run.stdout.splitlines() if line.startswith("FAILED"))
    assert (len(failed), "noisy" in failed[0], "root" in failed[-1]) == (2, True, True), run.stdout


@pytest.mark.slow
def test_a_script_keeps_its_setting_and_its_calls_before_a_hang(tmp_path):
    script = """
        import os, time
        os.environ["JAX_ENABLE_X64"] = "1"
        import jax.numpy as jnp, lib
        lib.slopes(jnp.array([0.0, 1, 3]), jnp.ones(3))
        time.sleep(1000)
    """
    write(tmp_path, {"lib.py": LIBRARY, "train.py": script})
    options = "--calls-from=train.py", "--only=slopes", "--laws=jit", "--timeout=8", "--json=a.json"
    run = jaxlaws("scan", "lib.py", *options, cwd=tmp_path)
    assert (run.returncode, "timed out" in run.stdout) == (0, True), run.stdout + run.stderr
    assert "float64" in subjects(tmp_path / "a.json")[0]["domain"]


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("gone", "no such file or folder"),
        ("notes.txt", "neither a Python file"),
        ("tests", "No module named 'nonesuch'"),
    ],
)
def test_a_source_without_calls_is_refused_with_its_cause(path, words, tmp_path):
    write(tmp_path, {"lib.py": "def f(x): return x", "notes.txt": "", "tests/test_it.py": "import nonesuch"})
    run = jaxlaws("scan", "lib", "--calls-from", path, "--jobs=1", cwd=tmp_path)
    assert (run.returncode, words in run.stderr) == (2, True), run.stderr


@pytest.mark.slow
def test_distributions_and_bijections_are_recognised(tmp_path):
    library = """
        import jax, jax.numpy as jnp
        class Exponential:
            arg_constraints = {"rate": lambda x: x > 0}
            def __init__(self, rate): self.rate = rate
            def sample(self, key, shape): return jax.random.exponential(key, shape) / self.rate
            def log_prob(self, x): return jnp.where(x < 0, -jnp.inf, jnp.log(self.rate) - self.rate * x)
        class Unscaled(Exponential):
            arg_constraints = None
            def log_prob(self, x): return jnp.where(x < 0, -jnp.inf, -self.rate * x)
        class Stretch:
            def __init__(self, scale): self.scale = scale
            def forward_and_log_det(self, x): return self.scale * x, jnp.log(self.scale)
    """
    script = "import lib, jax.numpy as jnp\nx = jnp.ones(3)\nlib.Unscaled(2 * x[0]).log_prob(x)\n"
    write(tmp_path, {"lib.py": library, "use.py": script + "lib.Stretch(2 * x[0]).forward_and_log_det(x)"})
    jaxlaws(
        "scan",
        "lib",
        "--calls-from=use.py",
        "--laws=normalised,log_det",
        "--profile=quick",
        "--json=a.json",
        cwd=tmp_path,
    )
    found = {each["name"]: each["results"][0]["status"] for each in subjects(tmp_path / "a.json") if each["domain"]}
    assert found == {"lib.Exponential": "passed", "lib.Unscaled": "failed", "lib.Stretch": "failed"}
