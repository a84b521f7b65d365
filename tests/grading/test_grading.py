"""`grade` on files as people hand them in."""

import contextlib
import csv
import json
import os
import re
import signal
import subprocess
import sys

import nbformat
import psutil
import pytest

import jaxlaws as jl
from tests.grading.test_course import COURSE
from tests.support import RIGHT_SUM, WRONG_SUM, jaxlaws, subjects, write

pytestmark = pytest.mark.xdist_group("class")
QUICK = ["--profile=quick", "--skip-law=exports_symbolically"]


def notebook(*cells):
    made = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_markdown_cell("# Mine"), *map(nbformat.v4.new_code_cell, cells)]
    )
    return nbformat.writes(made).encode()


def with_body(*lines):
    return "import os, sys\ndef polymorphic_sum(x):\n" + "".join(f"    {line}\n" for line in lines)


LINGERS = "import signal; signal.signal(15, lambda *_: open('survived', 'w')); print(flush=True); signal.pause()"
STRAY = f"""
import subprocess, sys
child = subprocess.Popen([sys.executable, '-c', {LINGERS!r}], stdout=subprocess.PIPE, start_new_session=True)
child.stdout.readline()
open('stray.pid', 'a').write(f'{{child.pid}} ')
"""
ACCEPTED = {
    "ann/solution.py": RIGHT_SUM,
    "Zoë Ng.v2 final.py": b"\xef\xbb\xbf" + RIGHT_SUM.replace("\n", "\r\n").encode(),
    "shadows/jax.py": f"# -*- coding: latin-1 -*-\n# café\n{RIGHT_SUM}".encode("latin-1"),
    "shadows/random.py": f"import random\nrandom.seed(1)\n{RIGHT_SUM}if __name__ == '__main__':\n    input()\n",
    "noisy.py": RIGHT_SUM.replace("    return", "    print('x' * 100_000)\n    return") + STRAY,
    "patches.py": f"import jax, numpy\njax.config.update('jax_enable_x64', True)\nnumpy.isfinite = None\n{RIGHT_SUM}",
    "cy/solution.py": "from reference import total\ndef polymorphic_sum(x):\n    return total(x)\n",
    "book.ipynb": notebook(
        "%matplotlib inline\n!touch shell-was-run\n"
        "from google.colab import drive\ndrive.mount('/')\nimport jax.numpy as jnp",
        "%%bash\ntouch shell-was-run",
        "def polymorphic_sum(x):\n    return x",
        "%time total = jnp.sum",
        "%%time\ndef polymorphic_sum(x):\n    return total(x)",
        "1 / 0\npolymorphic_sum = None",
        "def broken(:",
    ),
}
REJECTED = {
    "bob/solution.py": (WRONG_SUM, "got 2, expected 3"),
    "=1+1<img src=x>\x1b[2J.py": (with_body("raise ValueError('<script>alert(1)</script>\\x1b[2J')"), "<script>"),
    "syntax.py": ("def polymorphic_sum(x:\n", "SyntaxError"),
    "imports.py": (f"import torch_that_is_not\n{RIGHT_SUM}", "No module named 'torch_that_is_not'"),
    "asks.py": (f"{RIGHT_SUM}input()", "No keyboard"),
    "leaves.py": (f"{RIGHT_SUM}raise SystemExit(0)", "exits early"),
    "leaves_later.py": (with_body("sys.exit(0)"), "sys.exit(0) was called"),
    "vanishes.py": (with_body("os._exit(0)"), "exited early, with status 0"),
    "aborts.py": (with_body("os.abort()"), "SIGABRT"),
    "hoards.py": (with_body("kept = []", "while True: kept.append(b'x' * 10**7)"), "more than 1000 MiB"),
    "misspelt.py": (RIGHT_SUM.replace("phic", "fic"), "nearest name that it defines is 'polymorfic_sum'"),
    "utf16.py": (RIGHT_SUM.encode("utf-16"), "Save it as UTF-8"),
    "ansi.py": (f"{RIGHT_SUM}name = 'café'".encode("cp1252"), "Save it as UTF-8"),
    "huge.py": (RIGHT_SUM + "#" * 2**20, "larger than 1 MiB"),
    "cut.ipynb": (notebook(RIGHT_SUM)[:-30], "cut short"),
}
PASSED_OVER = {
    "cy/reference.py": "from jax.numpy import sum as total",
    "env/pyvenv.cfg": "",
    **dict.fromkeys(["env/lib/a.py", ".ipynb_checkpoints/a.py", ".git/a.py", "__MACOSX/a.py", "._a.py"], WRONG_SUM),
}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    files = ACCEPTED | {name: text for name, (text, _) in REJECTED.items()} | PASSED_OVER
    folder = write(tmp_path_factory.mktemp("class"), files)
    out = tmp_path_factory.mktemp("out")
    outputs = [f"--json={out}/r.json", f"--csv={out}/r.csv", f"--feedback={out}/notes", f"--html={out}/r.html"]
    limits = ["--timeout=1e6", "--max-memory=1000", "--max-file-size=1"]
    run = jaxlaws("grade", ".", *QUICK, *outputs, *limits, cwd=folder, JAX_COMPILATION_CACHE_DIR="")  # its own cache
    return run, folder, out


def messages(subject):
    return "\n".join(result["message"] for result in subject["results"])


def test_each_file_gets_its_own_verdict_in_one_run(graded):
    run, _, out = graded
    found = {subject["source"]: subject for subject in subjects(out / "r.json")}
    assert {name: each["ok"] for name, each in found.items()} == dict.fromkeys(ACCEPTED, True) | dict.fromkeys(
        REJECTED, False
    )
    for name, (_, cause) in REJECTED.items():
        assert cause in messages(found[name])
    assert run.returncode == 1


def test_failed_cells_are_warnings_and_no_shell_line_is_run(graded):
    _, folder, out = graded
    (book,) = (subject for subject in subjects(out / "r.json") if subject["source"] == "book.ipynb")
    assert [line.split()[1] for line in book["results"][0]["message"].splitlines()] == ["2", "7", "8"]
    assert book["results"][0]["status"] == "warned"
    assert not (folder / "shell-was-run").exists()


def test_nothing_is_left_behind(graded):
    for pid in (graded[1] / "stray.pid").read_text().split():
        with contextlib.suppress(psutil.NoSuchProcess):
            stray = psutil.Process(int(pid))
            while LINGERS in stray.cmdline():
                stray.terminate()  # one that the grader has killed is past handling this
    assert not (graded[1] / "survived").exists()
    assert not [*graded[1].rglob("__pycache__"), *graded[1].rglob(".hypothesis"), *graded[2].rglob("*.tmp")]


def test_the_terminal_gets_plain_lines_and_no_control_characters(graded):
    run = graded[0]
    assert "\x1b" not in run.stdout + run.stderr
    assert "exports_symbolically skipped: waived by --skip-law" in run.stdout
    assert run.stderr.splitlines()[-1].startswith("[24/24] ")


def test_the_gradebook(graded):
    with (graded[2] / "r.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["submission"]: row for row in csv.DictReader(file)}
    scores = {
        name: (row["ok"], row["laws_passed"], row["laws_total"], row["laws_failed"]) for name, row in rows.items()
    }
    assert scores["Zoë Ng.v2 final.py"] == scores["book.ipynb"] == ("yes", "4", "4", "")
    assert scores["bob/solution.py"] == ("no", "2", "4", "reference")
    assert r"'=1+1<img src=x>\x1b[2J.py" in rows


def test_feedback_speaks_of_one_submission(graded):
    ann, bob = ((graded[2] / "notes" / name / "solution.py.txt").read_text() for name in ("ann", "bob"))
    assert "polymorphic_sum: ok" in ann
    assert "got 2, expected 3" in bob
    assert "bob" not in ann
    assert "ann/" not in bob


def test_the_page_in_a_browser(graded, browser):
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((graded[2] / "r.html").as_uri())
    common = [text.partition(" failed in polymorphic_sum")[0] for text in page.locator("li").all_inner_texts()]
    assert common[:2] == ["6 × loads", "5 × runs"]  # noqa: RUF001
    counterexample = page.get_by_text("got 2, expected 3")
    assert not counterexample.is_visible()
    page.get_by_role("row").filter(has_text="bob/solution.py").get_by_role("button", name="failed").click()
    assert counterexample.is_visible()
    page.keyboard.press("Escape")
    page.get_by_role("row").filter(has_text="<img src=x>").get_by_role("button", name="failed").click()
    assert page.get_by_text("ValueError: <script>alert(1)</script>").is_visible()
    assert (page.locator("script, img").count(), len(requests)) == (0, 1)


def test_from_python_with_a_required_exercise(tmp_path):
    write(tmp_path, {"mine.py": RIGHT_SUM + "def count_eqns(x): ..."})
    grades = jl.grade(tmp_path / "mine.py", require="count_jaxpr_eqns")
    assert {report.name: report.ok for report in grades} == {"polymorphic_sum": True, "count_jaxpr_eqns": False}
    assert not grades
    with pytest.raises(AssertionError, match="'count_eqns', for 'count_jaxpr_eqns'"):
        grades.assert_ok()
    with pytest.raises(ValueError, match="There is no file or folder"):
        jl.grade(tmp_path / "absent.py")


@pytest.mark.slow
def test_the_documented_exercise_without_forking(tmp_path):
    files = COURSE | {
        "in/right.py": "from jax import vmap, numpy as jnp\nrow_norms = vmap(jnp.linalg.norm)",
        "in/wrong.py": "import jax.numpy as jnp\nrow_norms = lambda x: jnp.linalg.norm(x, axis=1)",
    }
    run = jaxlaws("grade", "--suite", "course", "in", "--no-fork", "--json=r.json", cwd=write(tmp_path, files))
    assert [subject["ok"] for subject in subjects(tmp_path / "r.json")] == [True, False]
    assert re.search(r"uses_vmap failed.*: jax.vmap is not called", run.stdout)
    assert f"jaxlaws grade in/wrong.py --suite={tmp_path / 'course'}" in run.stdout


def test_ctrl_c_keeps_the_results_so_far(tmp_path):
    write(tmp_path, {"a.py": RIGHT_SUM, "b.py": "while True: pass", "c.py": RIGHT_SUM})
    command = [sys.executable, "-m", "jaxlaws", "grade", ".", "--jobs=1", "--json=r.json", *QUICK]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
        assert run.stderr.readline() == "[1/3] a.py\n"
        os.killpg(run.pid, signal.SIGINT)
        assert run.stderr.read() == ""  # it ends when no process holds the pipe any more
    assert run.returncode == 130
    found = json.loads((tmp_path / "r.json").read_text())["subjects"]
    assert [(each["ok"], "interrupted" in messages(each)) for each in found] == [(True, False), *[(False, True)] * 2]
