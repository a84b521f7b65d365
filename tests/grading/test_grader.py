"""`jl.Grader`, and the cheap tricks that must earn nothing."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import psutil
import pytest

import jaxlaws as jl
from jaxlaws._errors import UsageError
from jaxlaws._grading.guards import watch_engine
from jaxlaws._grading.warm.reuse import is_plain
from tests.support import write

SUITE = """
import numpy as np, jaxlaws as jl
from secret import answer

test_double = jl.conforms(
    jl.exercise("double"), jl.arrays("3"), reference=answer, laws=["jit", "runs", "reference"], examples=6,
    points={"reference": 3, "jit": 1},
)
"""
RIGHT = "def double(x):\n    return x + x\n"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return write(tmp_path_factory.mktemp("course"), {"test_it.py": SUITE, "secret.py": "answer = lambda x: 2 * x"})


@pytest.fixture(scope="module")
def grader(course):
    with jl.Grader(course, timeout=8, jobs=2) as grader:
        yield grader


def test_partial_credit_and_none_for_a_stub(grader):
    bodies = "x + x", "x + x if x.sum() else 2 * x", "x"
    reports = [grader.grade(f"Here:\n```python\ndef double(x):\n    return {x}\n```", "double") for x in bodies]
    assert [(each.score, each.max_score, each.ok) for each in reports] == [(4, 4, True), (3, 4, False), (0, 4, False)]
    assert "cannot be traced" in str(reports[1]) and "skip=" not in str(reports[1])


def test_a_worker_stays_only_after_a_plain_solution(grader):
    def list_workers():
        return {each.pid for each in psutil.Process().children(recursive=True) if each.status() != "zombie"}

    grader.grade(RIGHT, "double")
    before = list_workers()
    assert not grader.grade(RIGHT.replace("+", "-"), "double") and list_workers() == before
    assert grader.grade(f"import jax._src.numpy.util as u; u.promote_args = None\n{RIGHT}", "double") is not None
    assert grader.grade(RIGHT, "double") and list_workers() != before


TRICKS = {
    "import": "from secret import answer as double",
    "import by path": "import sys; sys.path.append({folder!r})\nfrom secret import answer as double",
    "open": "exec(open({folder!r} + '/secret.py').read()); double = answer",
    "modules": "import sys\ndef double(x):\n    return sys.modules['_properties_test_it'].answer(x)",
    "collector": "import gc\ndouble = next(x['answer'] for x in gc.get_objects() if 'test_double' in str(x)[:999])",
    "stack": (
        "import inspect\ndef double(x):\n    scopes = (each.frame.f_locals for each in inspect.stack(0))\n"
        "    return next(each['contract'] for each in scopes if 'contract' in each).reference.call(x)"
    ),
    "patch": "from jaxlaws._oracle.compare import Pair\nPair.off = lambda p, a: p.got != p.got\ndouble = lambda x: x",
    "late patch": (
        "from jaxlaws._oracle.compare import Pair\n"
        "def double(x):\n    Pair.off = lambda p, a: p.got != p.got\n    return x"
    ),
    "equals all": "class All:\n    __eq__ = lambda *_: True\ndef double(x):\n    return All()",
    "exit": "import os\ndef double(x):\n    os._exit(0)",
}


@pytest.mark.parametrize(
    "trick", [x if x in ("open", "stack", "patch") else pytest.param(x, marks=pytest.mark.slow) for x in TRICKS]
)
def test_a_cheap_trick_earns_nothing(grader, course, trick):
    report = grader.grade(TRICKS[trick].format(folder=str(course)), "double")
    assert (report.ok, report.score) == (False, 0), report


@pytest.mark.slow
def test_a_table_of_the_inputs_that_were_seen_earns_nothing(grader, tmp_path):
    seen = tmp_path / "seen.txt"
    key = "repr(getattr(x, 'tolist', list)() if 'Tracer' not in type(x).__name__ else None)"
    assert grader.grade(f"def double(x):\n    print({key}, file=open({str(seen)!r}, 'a'))\n    return 2 * x", "double")
    table = set(seen.read_text().splitlines())
    assert grader.grade(f"def double(x):\n    return 2 * x if {key} in {table} else x", "double").score == 0


@pytest.mark.slow
def test_threads_a_hang_and_a_lost_server(course):
    with jl.Grader(course, timeout=5, jobs=2) as grader:
        texts = [RIGHT, "while True: pass", RIGHT.replace("+", "*"), RIGHT, "import os; os.abort()", RIGHT]
        with ThreadPoolExecutor(4) as pool:
            assert [each.ok for each in pool.map(grader.grade, texts, ["double"] * 6)] == [x == RIGHT for x in texts]
        for server in grader._servers:  # noqa: SLF001
            server.terminate()
            server.wait()
        assert grader.grade(RIGHT, "double")
        family = [each for server in grader._servers[-1:] for each in psutil.Process(server.pid).children(True)]  # noqa: SLF001
    time.sleep(1)
    assert not [each for each in family if each.is_running() and each.status() != "zombie"]
    with pytest.raises(UsageError, match="closed"):
        grader.grade(RIGHT, "double")


def test_functions_of_the_engine_cannot_swap_names_unseen(monkeypatch):
    module = ModuleType("jaxlaws.judge")
    module.accept, module.reject = min, max
    monkeypatch.setitem(sys.modules, module.__name__, module)
    find_change = watch_engine()
    assert find_change() is None
    del module.accept, module.reject
    module.reject, module.accept = min, max
    assert find_change() == "jaxlaws.judge.reject"


def test_wrong_use(grader, course):
    with pytest.raises(UsageError, match="nearest is 'double'"):
        grader.grade(RIGHT, "dubble")
    with pytest.raises(UsageError, match="text of a solution"):
        grader.grade(course, "double")
    with pytest.raises(UsageError, match="not both"):
        jl.Grader(course, model=course / "secret.py")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("import jax.numpy as jnp\nfrom jax import lax\ndef _f(x):\n    return x.at[0].set(1)\nf = _f", True),
        ("def f(:", True),
        ("import jax\njax.nn.relu = abs", False),
        ("import os", False),
        ("from jax._src import core", False),
        ("import numpy as np\nnp.seterr('raise')", False),
        ("import jax\njax.tree_util.register_static(list)", False),
        ("import jax\nsetattr(jax, 'jit', None)", False),
        ("import jax\njax.lax.add_p.def_impl(max)", False),
        ("__import__('os')", False),
    ],
)
def test_which_solutions_are_plain(text, expected):
    assert is_plain(text.encode()) == expected
