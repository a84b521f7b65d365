"""A class as it really arrives: zips from Canvas and Moodle, Gradescope's folders, samples, and a notebook."""

import csv
import io
import json
import re
import subprocess
import sys
import zipfile

import jax.numpy as jnp
import pytest

import jaxlaws as jl
from tests.support import ROOT, findings, jaxlaws, python, subjects, write
from tests.workers import clock

PAGE = (ROOT / "docs/course.md").read_text(encoding="utf-8")
EXERCISE_PAGE = (ROOT / "docs/writing-exercises.md").read_text(encoding="utf-8")
COURSE = {"course/test_row_norms.py": re.findall(r"```py\n(.*?)```", EXERCISE_PAGE, re.S)[0]}
RIGHT = "import jax, jax.numpy as jnp\ndef row_norms(x):\n    return jax.vmap(jnp.linalg.norm)(x)\n"
NO_VMAP = "import jax.numpy as jnp\ndef row_norms(x):\n    return jnp.linalg.norm(x, axis=1)\n"
WRONG = RIGHT.replace("(x)\n", "(x) + 1\n")
RAISES = RIGHT.replace("(x)\n", "(x) + y\n")
WITH_HELPER = "import jax\nfrom helper import norm\nrow_norms = jax.vmap(norm)\n"
HELPER = "from jax.numpy.linalg import norm\n"
IDENTITY = {
    "course/test_f.py": """
        import jaxlaws as jl
        x = jl.arrays("", min_value=0, max_value=1)
        test_f = jl.conforms(jl.exercise("f"), x, reference=lambda x: x, laws=["runs", "reference"], points=10)
    """
}


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def grade(folder, *arguments):
    return jaxlaws("grade", *arguments, "--suite", folder / "course", "--profile=quick", cwd=folder)


def lines_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))


def test_canvas(tmp_path):
    uploads = {
        "adamsann_11_100_work.py": WRONG,
        "adamsann_11_250_work-1.py": RIGHT,
        "adamsann_11_251_work-2.py": 'def row_norms(x):\n    "Your code here."\n    pass\n',
        "brönteémile_LATE_12_101_my_work.py": WITH_HELPER,
        "brönteémile_LATE_12_102_helper-2.py": HELPER,
        "chenli_13_99_first.py": RIGHT,
        "chenli_13_103_second.py": NO_VMAP,
        "chenli_14_104_code.zip": zipped({"hw/work.py": WRONG}),
        "dialloawa_15_105_essay.pdf": b"%PDF",
        "evansbo_16_106_work.py": RAISES,
    }
    write(tmp_path, COURSE | {"class.zip": zipped(uploads)})
    run = grade(
        tmp_path, "class.zip", "--by=canvas", "--csv=m.csv", "--json=m.json", "--feedback=notes", "--html=m.html"
    )
    lines = lines_of(tmp_path / "m.csv")
    marks = {"adamsann": 10, "brönteémile": 10, "chenli (13)": 6, "chenli (14)": 4, "dialloawa": 0, "evansbo": 0}
    assert {each["student"]: int(each["score"]) for each in lines} == marks, run.stdout
    assert {each["max_score"] for each in lines} == {"10"}
    assert "essay.pdf" in lines[4]["reason"]
    assert {each["student"]: each["score"] for each in subjects(tmp_path / "m.json")} == marks
    assert [each["student_id"] for each in lines] == ["11", "12", "13", "14", "15", "16"]
    assert "adamsann_11_100_work.py: no mark rests on it" in run.stdout
    assert "6 of 10" in (tmp_path / "m.html").read_text(encoding="utf-8")
    note = (tmp_path / "notes/evansbo.txt").read_text(encoding="utf-8")
    assert ("0 of 10 points" in note, "line 3" in note, "/" in note) == (True, True, False), note


def test_moodle(tmp_path):
    uploads = {
        "Zoe\u0308 Ng_21_assignsubmission_file_/work.py": WITH_HELPER,
        "Zoe\u0308 Ng_21_assignsubmission_file_/helper.py": HELPER,
        "Ian O'Neil_22_assignsubmission_file/all.zip": zipped({"inner.zip": zipped({"work.py": NO_VMAP})}),
        "Kim Park_23_assignsubmission_file/work.pdf": b"%PDF",
        "Lou Reyes_24_assignsubmission_file/work.py": "def row_norms(:",
        "Max Sato_25_assignsubmission_file/work.zip": b"cut short",
        "../outside.py": RIGHT,
    }
    run = grade(write(tmp_path, COURSE | {"class.zip": zipped(uploads)}), "class.zip", "--by=folder", "--csv=m.csv")
    marks = {each["student"]: (each["score"], each["max_score"]) for each in lines_of(tmp_path / "m.csv")}
    scores = {"Zoë Ng": "10", "Ian O'Neil": "6", "Kim Park": "0", "Lou Reyes": "0", "Max Sato": "0"}
    assert marks == {name: (score, "10") for name, score in scores.items()}, run.stdout
    assert "../outside.py: it would lie outside" in run.stdout
    assert "work.zip (this zip is not unpacked" in run.stdout


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (lambda: b"no zip", "no zip file"),
        (lambda: zipped(dict.fromkeys(map(str, range(20_001)), "")), "the limit is 20,000"),
    ],
)
def test_a_zip_that_is_refused(data, words, tmp_path):
    run = grade(write(tmp_path, COURSE | {"class.zip": data()}), "class.zip")
    assert (run.returncode, words in run.stderr) == (2, True)


def test_the_recipe_for_gradescope(tmp_path):
    script = re.findall(r"```sh\n(#!.*?)```", PAGE, re.S)[1].replace("/autograder", str(tmp_path))
    files = {f"source/{name}": text for name, text in COURSE.items()} | {"source/run_autograder": script}
    write(tmp_path, files | {"submission/work.py": NO_VMAP, "results/.keep": ""})
    (tmp_path / "venv").symlink_to(sys.prefix)
    assert subprocess.run(["bash", tmp_path / "source/run_autograder"], capture_output=True).returncode == 0
    results = json.loads((tmp_path / "results/results.json").read_text())
    (test,) = results["tests"]
    assert (results["score"], test["name"], test["max_score"], test["status"]) == (6, "row_norms", 10, "failed")
    assert "jax.vmap is not called" in test["output"]


def test_five_hangs_leave_time_for_the_rest_within_gradescopes_ten_minutes(tmp_path):
    suite = (
        "import jaxlaws as jl\ntests = [jl.conforms(jl.exercise(f), jl.arrays(''), laws=['runs']) for f in 'abcdef']"
    )
    work = f"def a(x): {clock.HANG}\nb = c = d = e = a\nf = abs\n"
    write(tmp_path, {"course/test_six.py": suite, "work.py": work})
    options = "--suite=course", "--gradescope=results.json", "--profile=quick"
    run = python(clock.__file__, "grade", "work.py", *options, cwd=tmp_path)
    tests = json.loads((tmp_path / "results.json").read_text())["tests"]
    assert [(each["score"], "timed out" in each["output"]) for each in tests] == [*[(0, True)] * 5, (1, False)]
    assert float(run.stderr.rpartition("seconds: ")[2]) < 540  # on the stopped clock


def test_samples(tmp_path):
    fenced = f"Sure:\n```python\n{RIGHT}```\nUse it so:\n```python\nrow_norms(data)\n```"
    records = [{"completion": fenced}, {"solution": RIGHT}, {"completion": f" {WRONG}"}, {"completion": None}]
    cut = '{"task_id": "row_norms", "comp'
    text = "\n".join([*(json.dumps({"task_id": "course/row_norms"} | each) for each in records), cut, ""])
    run = grade(write(tmp_path, COURSE | {"s.jsonl": text}), "s.jsonl", "--k=1,2,9", "--json=r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert [each["ok"] for each in report["subjects"]] == [True, True, False, False, False]
    assert report["pass_at_k"] == {"1": pytest.approx(0.4), "2": pytest.approx(0.7)}
    assert "line 5 is not JSON" in run.stdout
    assert "reference failed" in run.stdout
    assert "[2/2]" in run.stderr


def test_samples_that_are_missing_or_name_no_task(tmp_path):
    samples = json.dumps({"task_id": "polymorphic_sum"}) + "\n{"
    run = jaxlaws(
        "grade", "s.jsonl", "--k=1", "--require=all", "--json=r.json", cwd=write(tmp_path, {"s.jsonl": samples})
    )
    assert "pass@1: not known: s.jsonl:2 names no task" in run.stdout
    assert "there is no sample of count_jaxpr_eqns" in run.stdout
    assert "pass_at_k" not in json.loads((tmp_path / "r.json").read_text())


@pytest.mark.slow
def test_resume_notices_data(tmp_path):
    readers = {
        "opens": "float(open('sh' + 'ift').read())",
        "lists": "len(list(pathlib.Path('more').glob('*'))) - 1",
        "looks": "pathlib.Path('flag.h5').exists()",
        "same": "0",
    }
    files = {f"in/{name}.py": f"import pathlib\nc = {reader}\nf = lambda x: x + c" for name, reader in readers.items()}
    files |= {"in/shift": "0", "in/more/a": ""}
    options = "in", "--resume", "--json=in/r.json"
    assert grade(write(tmp_path, IDENTITY | files), *options).returncode == 0
    run = grade(write(tmp_path, {"in/shift": "1", "in/more/b": "", "in/flag.h5": ""}), *options)
    assert [each["source"] for each in subjects(tmp_path / "in/r.json") if each["ok"]] == ["in/same.py"]
    assert "1 of 4 are unchanged" in run.stderr


@pytest.mark.slow
def test_resume_grades_only_what_has_changed(tmp_path):
    counted = "open('loads.txt', 'a').write('x')\n" + RIGHT
    write(tmp_path, COURSE | {"a/work.py": counted, "b/work.py": WITH_HELPER, "b/helper.py": HELPER, "c/work.py": "1/"})

    def scores(*options):
        grade(tmp_path, "a", "b", "c", "--json=r.json", *options)
        return [(each["score"], each["max_score"]) for each in subjects(tmp_path / "r.json")]

    assert scores() == [(10, 10), (10, 10), (0, 10)]
    loads = (tmp_path / "a/loads.txt").read_text()
    write(tmp_path, {"b/helper.py": "norm = lambda row: row.max()"})
    assert scores("--resume") == [(10, 10), (4, 10), (0, 10)]
    assert (tmp_path / "a/loads.txt").read_text() == loads
    write(tmp_path, {name: text.replace(": 6", ": 16") for name, text in COURSE.items()})
    assert scores("--resume")[0] == (20, 20)


@pytest.mark.slow
def test_a_function_in_a_notebook(tmp_path):
    cells = [
        "import jax, jax.numpy as jnp, jaxlaws as jl\ndef row_norms(x): return x",
        "open('ran.txt', 'a').write('x')",
        "@jax.jit\ndef row_norms(x): return mapped(x)",
        "mapped = jnp.linalg.norm\nmapped = jax.vmap(mapped)",
        "print(jl.grade(row_norms, suite='course')._repr_html_())",
    ]
    program = f"import IPython\nfor cell in {cells!r}: IPython.InteractiveShell.instance().run_cell(cell, True)"
    run = python("-c", program, cwd=write(tmp_path, COURSE), IPYTHONDIR=str(tmp_path))
    assert "<b>row_norms: ok</b>, 10 of 10 points" in run.stdout, run.stdout
    assert (tmp_path / "ran.txt").read_text() == "x"


def test_a_local_function():
    scale = 2

    def polymorphic_sum(x):
        return scale * jnp.sum(x)

    (report,) = jl.grade(polymorphic_sum)
    assert (report.source, findings(report), report.score) == ("polymorphic_sum", {"reference": "failed"}, 2)
