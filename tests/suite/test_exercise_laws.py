"""Each law of each exercise rejects a specimen, alone, and says why. impl/ and a few odd styles are accepted."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import pytest

from jaxlaws._runner.as_tests import contracts_of
from jaxlaws._runner.run import Run
from jaxlaws._subjects.loading import Source
from properties import (
    test_count_jaxpr_eqns,
    test_device_put_then_double,
    test_jit_with_named_static,
    test_polymorphic_sum,
)
from tests.specimens.functions import double
from tests.support import at, findings, result, statuses

MODULES = test_jit_with_named_static, test_polymorphic_sum, test_count_jaxpr_eqns, test_device_put_then_double
CONTRACTS = {c.target.name: c for module in MODULES for x in vars(module).values() for c in contracts_of(x).values()}
TILE, SUM, COUNT, DOUBLE = CONTRACTS
PRELUDE = """\
import jax, jax.numpy as jnp, numpy as np
from jax import jit
tile = jit(lambda x, n: jnp.tile(x, n), static_argnames="n")
trace = lambda x: jax.make_jaxpr(lambda x: jnp.sum(x**2 + jnp.exp(x)))(x)
def deleting(result, x):
    result.block_until_ready()
    if isinstance(x, jax.Array) and result is not x: x.delete()
    return result
def insisting(got, expected):
    if not np.array_equal(got, expected): raise ValueError("a bug")
    return got
put_and_double = jit(lambda x: jax.device_put(x) * 2)
def checked(got, expected):
    np.testing.assert_array_equal(got, expected)
    return got
"""
SPECIMENS = [
    (TILE, "runs", "tile(x, int(n)) + 0 * x[0]", "IndexError"),
    (TILE, "result_type", "np.asarray(tile(x, int(n)))", "numpy.ndarray"),
    (TILE, "reference", "jnp.repeat(x, int(n))", "got [5, 5, 6, 6], expected [5, 6, 5, 6]"),
    (TILE, "purity", "deleting(tile(x, int(n)), x)", "deleted its input"),
    (TILE, "tiles_in_named_static_jit", "tile(x, np.int64(n))", "(int64), expected the int 2"),
    (
        TILE,
        "reuses_compilation",
        "jit(lambda x, n: jnp.tile(x, n), static_argnames='n')(x, int(n))",
        "new function object",
    ),
    (TILE, "tiles_in_named_static_jit", "jax.vmap(lambda x: jnp.tile(x, int(n)))(x[None])[0]", "outside any jitted"),
    (SUM, "runs", "jnp.cumsum(x)[-1]", "input: x = float32[0] []"),
    (SUM, "result_type", "jnp.sum(x, keepdims=True)", "got the shape (1,), expected ()"),
    (SUM, "reference", "jnp.sum(x[:100])", "input: x = float32[101]"),
    (SUM, "purity", "deleting(jnp.sum(x), x)", "deleted its input"),
    (SUM, "exports_symbolically", "jnp.sum(x) if isinstance(x.shape[0], int) else jnp.float32(7)", "export gives 7"),
    (COUNT, "runs", "trace(x).equations", "AttributeError"),
    (COUNT, "result_type", "jnp.int32(len(trace(x).eqns))", "got the dtype int32"),
    (COUNT, "reference", "jnp.float32(len(trace(x).eqns) + 1)", "got 5, expected 4"),
    (COUNT, "purity", "deleting(jnp.float32(len(trace(x).eqns)), x)", "deleted its input"),
    (COUNT, "traces_the_expression", "jnp.float32(len(trace(x[:1]).eqns))", "traced on float32[1]"),
    (COUNT, "traces_the_expression", "jnp.float32(4)", "nothing was traced"),
    (
        COUNT,
        "traces_the_expression",
        "jnp.float32(len(jax.make_jaxpr(lambda x: jnp.sum(x**3 + jnp.exp(x)))(x).eqns))",
        "integer_pow(x, 3)",
    ),
    (COUNT, "follows_the_trace", "jnp.float32({4: 4}[len(trace(x).eqns)])", "it raised KeyError"),
    (COUNT, "follows_the_trace", "jnp.float32(len({e.primitive for e in trace(x).eqns}))", "given a longer trace"),
    (DOUBLE, "runs", "jax.device_put(x.block_until_ready()) * 2", "input: x = NumPy float32"),
    (DOUBLE, "result_type", "np.asarray(jax.device_put(x) * 2)", "numpy.ndarray"),
    (DOUBLE, "reference", "jax.device_put(x) * 4 / 2", "inf"),
    (DOUBLE, "purity", "deleting(jax.device_put(x) * 2, x)", "deleted its input"),
    (DOUBLE, "doubles_the_placed_array", "jax.device_put(x + x)", "jax.device_put was called"),
    (DOUBLE, "doubles_the_placed_array", "jax.device_put(2.0) * x", "called on something other than x"),
    (DOUBLE, "keeps_commitment", "jax.device_put(np.asarray(x)) * 2", "uncommitted on device 0, expected"),
    (
        DOUBLE,
        "keeps_devices",
        "jax.device_put(jax.device_put(x) * 2, jax.devices()[0] if jax.device_put(x).committed else None)",
        "committed to device 0, expected",
    ),
]


def graded(exercise, text, folder):
    path = folder / "solution.py"
    path.write_text(text)
    source, contract = Source.of(str(path)), CONTRACTS[exercise]
    return Run(contract, contract.target.subject(source.load())).report()


def solution(exercise, body):
    return f"{PRELUDE}def {exercise}(x, n=None):\n    return {body}\n"


@pytest.mark.parametrize(("exercise", "law", "body", "words"), SPECIMENS, ids=[f"{s[0]}-{s[1]}" for s in SPECIMENS])
def test_a_specimen_breaks_one_law(exercise, law, body, words, tmp_path):
    report = graded(exercise, solution(exercise, body), tmp_path)
    assert findings(report) == {law: "warned" if law == "exports_symbolically" else "failed"}
    assert words in result(report, law).message
    assert "asks: " in result(report, law).message


@pytest.mark.parametrize(
    ("exercise", "body"),
    [
        (TILE, "insisting(tile(x, int(n)), np.tile(x, int(n)))"),
        (SUM, "jnp.sum(x)"),
        (COUNT, "jit(lambda a, b: a * b)(jnp.float32(1), len(trace(x).eqns))"),
        (DOUBLE, "insisting(put_and_double(x), jnp.asarray(x) * 2)"),
        (DOUBLE, "jit(lambda two, x: jax.device_put(two) * jax.device_put(x))(2.0, x)"),
    ],
)
def test_every_law_judges_and_accepts_a_right_solution(exercise, body, tmp_path):
    assert set(statuses(graded(exercise, solution(exercise, body), tmp_path)).values()) == {"passed"}


@pytest.mark.parametrize(
    ("exercise", "law", "body", "words"),
    [
        (SUM, "exports_symbolically", "jnp.sum(x[: len(x)])", "cannot be exported"),
        (SUM, "exports_symbolically", "jnp.sum(x) if isinstance(x.shape[0], int) else jnp.ones(2)", "cannot be called"),
        (COUNT, "follows_the_trace", "jnp.float32(checked(len(trace(x).eqns), 4))", "its own assertion"),
    ],
)
def test_a_law_that_cannot_judge_says_why_and_accuses_nobody(exercise, law, body, words, tmp_path):
    report = graded(exercise, solution(exercise, body), tmp_path)
    assert report.ok
    assert statuses(report)[law] == "skipped"
    assert words in result(report, law).message


@pytest.mark.parametrize(
    ("exercise", "law", "got", "expected"),
    [
        (TILE, "tiles_in_named_static_jit", "tile(x, int(n))", "np.tile(x, int(n))"),
        (DOUBLE, "doubles_the_placed_array", "put_and_double(x)", "jnp.asarray(x) * 2"),
    ],
)
def test_a_pass_says_what_a_solutions_own_check_kept_from_being_judged(exercise, law, got, expected, tmp_path):
    found = result(graded(exercise, solution(exercise, f"insisting({got}, {expected})"), tmp_path), law)
    assert (found.status, "was not judged" in found.message) == ("passed", True)


def test_one_device_cannot_show_that_devices_are_kept(monkeypatch):
    monkeypatch.setattr(jax, "device_count", lambda: 1)
    found = at(replace(test_device_put_then_double.keeps_devices, needs=()), double, [1])
    assert (found.status, "needs several devices" in found.message) == ("skipped", True)


def test_every_law_has_a_specimen():
    assert {s[:2] for s in SPECIMENS} == {(name, law.name) for name, c in CONTRACTS.items() for law in c.laws}


def test_a_failure_shows_the_users_frames_and_blocks_later_laws(tmp_path):
    report = graded(SUM, solution(SUM, "jnp.cumsum(x)[-1]"), tmp_path)
    assert result(report, "runs").message.count('File "') == 1
    assert "return jnp.cumsum(x)[-1]" in result(report, "runs").message
    assert {r.message for r in report.results[1:]} == {"cannot be judged until `runs` holds"}


def test_a_remembered_answer_is_named_as_such(tmp_path):
    text = "import jax.numpy as jnp\nseen = {}\ndef polymorphic_sum(x): return seen.setdefault(len(x), jnp.sum(x))"
    assert "depends on earlier calls" in result(graded(SUM, text, tmp_path), "reference").message


def test_jax_is_put_back_after_spies_patches_and_settings(tmp_path):
    before = jax.jit, jnp.tile, jax.device_put, jnp.sum, dict(jax.config.values)
    meddling = "jnp.sum = jax.device_put = None\njax.config.update('jax_enable_x64', True)\n"
    assert graded(TILE, solution(TILE, "tile(x, int(n))") + meddling, tmp_path).ok
    assert (jax.jit, jnp.tile, jax.device_put, jnp.sum, dict(jax.config.values)) == before
