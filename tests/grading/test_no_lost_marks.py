"""Right solutions are not failed by the way they are loaded, and no finished mark is lost."""

import os
import signal
import subprocess
import sys

import jax
import pytest

from tests.grading.test_grading import QUICK, messages, notebook
from tests.support import RIGHT_SUM, ROOT, jaxlaws, subjects, write

DOUBLE = "import jax\ndef device_put_then_double(x):\n    return 2 * jax.device_put(x)\n"
TILE = "import jax, jax.numpy as jnp\ntile = jax.jit(lambda x, n: jnp.tile(x, n), static_argnames='n')\n"
TILES = "def jit_with_named_static(x, n):\n    return tile(x, int(n))\n"
DEVICES = "jax.config.update('jax_num_cpu_devices', 8)" if "jax_num_cpu_devices" in jax.config.values else ""
RIGHT = {
    "once.py": f"import jax, os\n{DEVICES}\nos.mkdir('results')\n{DOUBLE}",
    "on_the_path.py": f"from course import tile\n{TILES}",
    "itself.py": f"{RIGHT_SUM}import jaxlaws\njaxlaws.grade(__file__).assert_ok()\n",
    "modern.ipynb": notebook(
        "from __future__ import annotations",
        "import asyncio, IPython, os\nawait asyncio.sleep(0)\nos.mkdir('plots')\n"
        "IPython.get_ipython().magic('load_ext autoreload')\n" + DOUBLE.replace("(x):", "(x: Vector):"),
    ),
    "writes.ipynb": notebook(f"%%writefile mine.py\n{TILE}", f"%%writefile -a mine.py\n{TILES}"),
}
WRONG = {
    "caps.py": (TILE + TILES.replace("int(n)", "min(int(n), 4096)"), "expected (70001,)"),
    "remembers.py": (
        "kept = {}\n" + DOUBLE.replace("jax.device_put(x)", "kept.setdefault(id(x), (x, jax.device_put(x.copy())))[1]"),
        "in place",
    ),
    "copies.py": (f"import sys\nsys.path.append({str(ROOT / 'impl')!r})\nfrom summing import *", "own answers"),
    "peeks.py": (f"from reference import exact_sum\n{RIGHT_SUM}", "No module named 'reference'"),
    "writes_wrongly.ipynb": (notebook("%%writefile mine.py\n" + RIGHT_SUM.replace("(x)\n", "(x[1:])\n")), "got 2"),
}


@pytest.mark.slow
def test_odd_solutions_and_odd_folders(tmp_path):
    files = RIGHT | {name: text for name, (text, _) in WRONG.items()} | {"late.py.txt": DOUBLE, ".hidden/a.py": DOUBLE}
    folder, library = (
        write(tmp_path / "class", files),
        write(tmp_path / "lib", {"course.py": f"import os\nos.mkdir('made')\n{TILE}"}),
    )
    (folder / "linked").symlink_to(write(tmp_path / "elsewhere", {"far.py": RIGHT_SUM}))
    (folder / "loop").symlink_to(folder)
    (marks := tmp_path / "marks.csv").touch(0o640)
    run = jaxlaws(
        "grade",
        ".",
        *QUICK,
        "--json=../r.json",
        f"--csv={marks}",
        cwd=folder,
        PYTHONPATH=os.pathsep.join([str(library), str(ROOT / "src")]),
    )
    found = {subject["source"]: subject for subject in subjects(tmp_path / "r.json")}
    assert {name: each["ok"] for name, each in found.items()} == dict.fromkeys(
        [*RIGHT, "linked/far.py"], True
    ) | dict.fromkeys(WRONG, False)
    for name, (_, cause) in WRONG.items():
        assert (cause in messages(found[name]), cause in marks.read_text()) == (True, True)
    assert all(f"\n  {name}: " in run.stdout for name in ("late.py.txt", ".hidden", "loop"))
    assert marks.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("broken", [{"JAX_PLATFORMS": "nonesuch"}, {"XLA_FLAGS": "--xla_nonesuch"}])
def test_a_broken_installation_stops_the_run(broken, tmp_path):
    (long := tmp_path / ("t" * 120)).mkdir()
    run = jaxlaws(
        "grade", "a.py", "--csv=marks.csv", cwd=write(tmp_path, {"a.py": RIGHT_SUM}), TMPDIR=str(long), **broken
    )
    assert (run.returncode, "nonesuch" in run.stderr, (tmp_path / "marks.csv").exists()) == (2, True, False)


def test_signals_and_a_closed_pipe_lose_neither_the_new_marks_nor_the_earlier_ones(tmp_path):
    write(tmp_path, {"in/a.py": RIGHT_SUM, "in/b.py": "while True: pass", "marks.csv": "last week"})
    command = [sys.executable, "-m", "jaxlaws", "grade", "in", "--jobs=1", "--csv=marks.csv", *QUICK]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
        run.stdout.readline(), run.stdout.close()
        for each in signal.SIGSTOP, signal.SIGHUP, signal.SIGTERM, signal.SIGINT, signal.SIGCONT:  # all at once
            run.send_signal(each)
    assert run.returncode == 130
    assert "polymorphic_sum,yes" in (tmp_path / "marks.csv").read_text()
    assert (tmp_path / "marks.earlier.csv").read_text() == "last week"
