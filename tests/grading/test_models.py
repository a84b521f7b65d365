"""Exercises from a model solution, their audit, and the gradebooks that platforms import."""

import csv
import io

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxlaws as jl
from jaxlaws._core.subject import Exercise
from jaxlaws._grading import gradebooks
from jaxlaws._grading.audit.variants import list_variants
from jaxlaws._reports.report import Report, Result, Status, ungraded
from jaxlaws._runner.contracts import make_contract
from jaxlaws._runner.run import Run
from jaxlaws._subjects.subject import BoundSubject
from tests.support import findings, jaxlaws, only, subjects, write

HEAD = "import jax, jax.numpy as jnp\n"


def grade(f, *strategies, **options):
    return Run(make_contract(Exercise("f"), strategies, {"examples": 12} | options), BoundSubject("f", "", f)).report()


def test_no_solution_is_blamed_for_what_the_model_does_too():
    def model(x):
        return jnp.sqrt(x**4)  # whose gradient is NaN at 0

    options = {"reference": jl.jax_reference(model, is_model=True), "laws": ["reference", "grad"]}
    x = jl.arrays("2", min_value=-3, max_value=3)
    assert findings(grade(lambda x: jnp.sqrt(x**2 * x**2), x, **options)) == {}
    assert findings(grade(lambda x: x * jax.lax.stop_gradient(x), x, **options)) == {"grad": "failed"}
    plain = options | {"reference": jl.jax_reference(model)}
    assert findings(grade(lambda x: jnp.sqrt(x**2 * x**2), x, **plain))["grad"] == "failed"


@pytest.mark.parametrize(
    ("decay", "strict", "expected"),
    [(0.9999, False, {}), (0.9999, True, {"reference": "warned"}), (0.999999, False, {"reference": "warned"})],
)
def test_a_small_instability_is_no_warning_to_a_student(decay, strict, expected):
    def correct(m, t):
        return m / (1 - decay ** t.astype(m.dtype))

    given = jl.arrays("2", min_value=1, max_value=2), jl.arrays("", "int32", min_value=1, max_value=3)
    assert findings(grade(correct, *given, reference=correct, laws=["reference"], strict=strict)) == expected


def minibatch(key, x, y):
    rows = jax.random.permutation(key, len(x))[:2]
    return x[rows], y[rows]


def by_sorting(key, x, y):
    rows = jnp.argsort(jax.random.uniform(key, (len(x),)))[-2:]
    return x[rows], y[rows]


def with_replacement(key, x, y):
    rows = jax.random.randint(key, (2,), 0, len(x))
    return x[rows], y[rows]


def unpaired(key, x, y):
    return minibatch(key, x, y)[0], by_sorting(jax.random.fold_in(key, 1), x, y)[1]


@pytest.mark.parametrize(
    ("f", "status"),
    [
        (by_sorting, "passed"),
        (with_replacement, "failed"),
        (unpaired, "failed"),
        (lambda k, x, y: (x[:2], y[:2]), "failed"),
    ],
)
def test_a_sampler_needs_the_models_distribution_and_not_its_draws(f, status):
    law = jl.follows(jl.jax_reference(minibatch))
    pin = jl.arguments(jax.random.key(0), *(np.random.default_rng(0).normal(size=x).astype("f4") for x in [(9, 2), 9]))
    assert only(law, f, pinned=[pin], examples=0).status == status


@pytest.mark.parametrize(
    ("model", "right", "wrong"),
    [
        (lambda k: jax.random.split(k)[0], lambda k: jax.random.fold_in(k, 1), lambda k: jax.random.key(0)),
        (
            lambda k: jax.random.randint(k, (2,), 0, 5, "uint32"),
            lambda k: jax.random.randint(k, (2,), 0, 5, "uint32")[::-1],
            lambda k: jax.random.randint(k, (2,), 0, 4, "uint32"),
        ),
        (
            lambda k: (jax.random.split(k)[0], jax.random.normal(jax.random.split(k)[1])),
            lambda k: (jax.random.split(k)[1], jax.random.normal(jax.random.split(k)[0])),
            lambda k: (jax.random.split(k)[1], 1.1 * jax.random.normal(jax.random.split(k)[0])),
        ),
    ],
)
def test_a_result_that_is_a_key_or_looks_like_one_is_compared(model, right, wrong):
    law, pins = jl.follows(jl.jax_reference(model)), [jl.arguments(jax.random.key(0))]
    assert [only(law, f, pinned=pins, examples=0).status for f in (right, wrong)] == ["passed", "failed"]


def test_the_variants_of_a_model():
    text = 'def f(x: "é", k=2):\n    """Not 1."""\n    assert k > 0\n    return -abs(x).sum(axis=0) ** k  # é\n'
    variants = list_variants(text)
    changed = {line.strip() for each in variants for line in set(each.text.splitlines()) - set(text.splitlines())}
    bodies = ["abs(x).sum(axis=0) ** k", "-(abs(x).sum(axis=0) * k)", "-abs(x) ** k", "-abs(x).sum() ** k"]
    bodies += ["-abs(x).mean(axis=0) ** k", "-x.sum(axis=0) ** k", "-abs(x).sum(axis=1) ** k"]
    bodies += ["-abs(x).sum(axis=-1) ** k", "jax.lax.stop_gradient(-abs(x).sum(axis=0) ** k)"]
    heads = {'def f(x: "é", k=3):', 'def f(x: "é", k=1):', "import jax"}
    assert changed == {f"return {each}  # é" for each in bodies} | heads


def test_gradebooks_for_canvas_and_moodle():
    def of(student, number, report):
        return Report(**vars(report) | {"student": student, "student_id": number})

    reports = [
        of("Ng, A", "17", Report("f", "a.py", (Result("runs", Status.PASSED, 1),))),
        of("=cmd", "18", Report("f", "b.py", (Result("runs", Status.FAILED, 1, "raised <b>"),))),
        of("Later", "19", ungraded("f", "c.py", "the device is busy")),
    ]
    assert list(csv.reader(io.StringIO(gradebooks.for_canvas(reports, "Sheet 1")))) == [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Sheet 1"],
        ["Points Possible", "", "", "", "", "1"],
        ["Ng, A", "17", "", "", "", "1"],
        ["'=cmd", "18", "", "", "", "0"],
    ]
    rows = list(csv.DictReader(io.StringIO(gradebooks.for_moodle(reports, None))))
    assert [(x["Identifier"], x["Grade"]) for x in rows] == [("Participant 17", "1"), ("Participant 18", "0")]
    assert "raised &lt;b&gt;" in rows[1]["Feedback comments"]


def test_a_model_solution_is_enough(tmp_path):
    model = """
        def scaled(tree, by=0.5):
            return abs(tree["x"]) * by
        def name():
            return "no array"
        if __name__ == "__main__":
            scaled({"x": jnp.array([1.0, 2, 4])})
    """
    files = {"model.py": HEAD + model.replace("\n        ", "\n")}
    bodies = {"right": 'by * jnp.abs(tree["x"])', "signs": 'tree["x"] * by', "constant": 'abs(tree["x"]) / 2'}
    for number, (name, body) in enumerate(bodies.items(), 1):
        files[f"class/{name}_{number}_90{number}_a.py"] = f"{HEAD}def scaled(tree, by=0.5):\n    return {body}\n"
    options = "--model=model.py", "--write-tests=course/test_it.py", "--by=canvas", "--canvas=hw.csv", "--profile=quick"
    done = jaxlaws("grade", "class", *options, "--json=a.json", cwd=write(tmp_path, files))
    assert {each["student"]: each["ok"] for each in subjects(tmp_path / "a.json")} == {x: x == "right" for x in bodies}
    assert "inputs, from its examples" in done.stdout and "name is no exercise" in done.stdout
    assert "right,1,,,,1" in (tmp_path / "hw.csv").read_text()
    assert "jl.jax_reference(model.scaled, is_model=True)" in (tmp_path / "course/test_it.py").read_text()


@pytest.mark.slow
def test_a_model_that_breaks_a_law_is_said_to(tmp_path):
    write(tmp_path, {"model.py": HEAD + "def top(x):\n    return x / max(1.0, abs(x).max())\n"})
    done = jaxlaws("grade", "model.py", "--model=model.py", "--profile=quick", cwd=tmp_path)
    assert done.returncode == 0 and 0 < done.stdout.index("THE MODEL BREAKS `jit`") < done.stdout.index("verdict")


@pytest.mark.parametrize(("low", "status"), [(0, 1), pytest.param(-5, 0, marks=pytest.mark.slow)])
def test_an_audit(tmp_path, low, status):
    suite = f"""
        import jaxlaws as jl
        x = jl.arrays("2", min_value={low}, max_value=5)
        test_it = jl.conforms(jl.exercise("size"), x, reference=abs, laws=["runs", "reference"], examples=5)
    """
    write(tmp_path, {"course/test_it.py": suite, "model.py": "def size(x):\n    return +abs(x)\n"})
    done = jaxlaws("audit", "model.py", "--suite=course", "--jobs=1", cwd=tmp_path)
    assert done.returncode == status, done.stdout + done.stderr
    assert "1 could not be told from the model" in done.stdout
    assert ("+    return +x" in done.stdout and "input: x = float32[2]" in done.stdout) == bool(status)
