"""A scan repeats only what has changed."""

import json
import os
import textwrap

import pytest

from jaxlaws._reports.report import Report, Result, Status
from jaxlaws._scan.cache.fingerprints import do_take
from jaxlaws._scan.cache.results import Checked, ResultCache
from jaxlaws._scan.jobs import Fingerprint, Scan, TakeFingerprints
from jaxlaws._subjects import loading
from tests.support import jaxlaws, worker_here, write

LIBRARY = """
import dataclasses, pathlib, threading
import jax, jax.numpy as jnp, numpy as np

TABLE, LIMIT, LOCK = np.array([1.0, 2.0]), 1000, threading.Lock()
HERE = pathlib.Path(__file__).parent

def _helper(x):
    return x * 2

@jax.jit
def helped(x):
    return _helper(x)

def closed(x):
    return x * TABLE.sum()

def long_only(x):
    return x + 1 if x.size > LIMIT else x

def eager_only(x):
    return x if isinstance(x, jax.core.Tracer) else x + 3

@jax.custom_vjp
def ruled(x):
    return jnp.sin(x)

ruled.defvjp(lambda x: (jnp.sin(x), x), lambda x, g: (g * jnp.cos(x),))

@jax.custom_batching.custom_vmap
def _batched(x):
    return -x

_batched.def_vmap(lambda size, is_batched, x: (0 - x, True))

def mapped(x):
    return _batched(x)

@dataclasses.dataclass
class _Scale:
    factor: float

    @property
    def large(self):
        return self.factor * 5

SCALE = _Scale(1.5)

def scaled(x):
    return x * SCALE.large if x.size > 2000 else x

def reads(x):
    return x * float((HERE / "factor.txt").read_text())

def imports(x):
    import neighbour_of_cached
    return neighbour_of_cached.shift(x)

def locked(x):
    with LOCK:
        return x
"""
FILES = {
    "library.py": LIBRARY,
    "factor.txt": "6",
    "neighbour_of_cached.py": "def shift(x):\n    return x + 7 if x.size > 3000 else x\n\ndef other():\n    return 8\n",
}
NAMES = "helped", "closed", "long_only", "eager_only", "ruled", "mapped", "scaled", "reads", "imports"


def take(folder, old="", new=""):
    """The fingerprints of the library, loaded afresh with one change."""
    write(folder, {name: text.replace(old, new) for name, text in FILES.items()})
    source, events = str(folder / "library.py"), []
    with pytest.MonkeyPatch.context() as patch, loading._LASTING_SCOPES:  # noqa: SLF001
        patch.setattr("sys.dont_write_bytecode", True)
        do_take(TakeFingerprints(source, Scan(source), (*NAMES, "locked")), worker_here(folder, events.append))
    loading.load_module.cache_clear()
    return {each.subject: each for each in events if isinstance(each, Fingerprint)}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return (folder := tmp_path_factory.mktemp("library")), take(folder)


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("x * 2", "x * 4", ["helped"]),
        ("2.0]", "2.5]", ["closed"]),
        ("1000,", "999,", ["long_only"]),
        ("x + 3", "x + 4", ["eager_only"]),
        ("jnp.cos(x)", "jnp.tan(x)", ["ruled"]),
        ("0 - x", "1 - x", ["mapped"]),
        ("* 5", "* 4", ["scaled"]),
        ("(1.5)", "(2.5)", ["scaled"]),
        ("6", "9", ["reads"]),
        ("x + 7", "x + 9", ["imports"]),
        ("return 8", "return 9", []),
        ("TABLE, LIMIT", "# a remark\nTABLE, LIMIT", []),
    ],
)
def test_a_change_reaches_only_what_depends_on_it(first, old, new, changed):
    folder, before = first
    after = take(folder, old, new)
    assert [name for name in NAMES if before[name].content != after[name].content] == changed


def test_what_cannot_be_read_is_always_checked(first):
    assert list(first[1]) == list(NAMES)


def test_what_is_kept(tmp_path):
    (source := tmp_path / "f.py").touch()

    def is_kept(result, later_lines="1"):
        times = {str(source): 10**18}
        first, later = (Fingerprint("f", str(result.status), lines, times) for lines in ("1", later_lines))
        ResultCache(tmp_path, {"f": first}).save("f", Checked(Report("f", "f.py", (result,)), None))
        return ResultCache(tmp_path, {"f": later}).load("f") is not None

    passed, located = Result("jit", Status.PASSED), Result("jit", Status.FAILED, location="f.py:3")
    assert not is_kept(passed)  # the file was edited during the scan
    os.utime(source, ns=(0, 10**18))
    assert is_kept(passed, "2") and is_kept(located) and not is_kept(located, "2")
    assert not is_kept(Result("jit", Status.ERROR))


def test_a_second_scan_keeps_what_is_unchanged(tmp_path):
    library = textwrap.dedent("""
        import jax, jax.numpy as jnp

        def double(x):
            return 2 * x

        @jax.custom_jvp
        def sine(x):
            return jnp.sin(x)

        sine.defjvps(lambda t, y, x: t * jnp.cos(x))
    """)

    def scan(text, *options):
        write(tmp_path, {"lib.py": text})
        done = jaxlaws("scan", "lib.py", "--laws=grad", "--profile=quick", "--json=s.json", *options, cwd=tmp_path)
        return done, json.loads((tmp_path / "s.json").read_text())

    (one, before), (two, after) = scan(library), scan(library.replace("jnp.cos", "jnp.sin"))
    assert (one.returncode, two.returncode) == (0, 1) and "cached" not in before["environment"]
    assert after["environment"]["cached"] == ["lib.double"] and "lib.double: ok (cached)" in two.stdout
    assert after["subjects"][0] == before["subjects"][0]
    assert "cached" not in scan(library, "--no-cache", "--only=double")[1]["environment"]
