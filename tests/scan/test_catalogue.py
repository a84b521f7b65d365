"""The catalogue's entries, and the rules that widen them. Each planted defect lies outside its entry's own domain."""

import ast
import itertools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxlaws._generation.notation import parse_domain
from jaxlaws._jaxpr.turns import count_turns
from jaxlaws._scan import planning, worker
from jaxlaws._scan.catalogue import loading
from jaxlaws._scan.catalogue.option_values import list_option_changes
from jaxlaws._scan.catalogue.pairs import cover_pairs
from jaxlaws._scan.jobs import Scan
from tests.support import worker_here


@pytest.fixture
def scan(tmp_path, monkeypatch):
    """The result of one law on `f`, held to the entry of this name in jax.numpy."""

    def scan(name, f, law="reference", **entry):
        modules = {"lib": SimpleNamespace(**{name: f}), "jax.numpy": jnp}
        monkeypatch.setattr(planning, "load_module", modules.get)
        if entry:
            monkeypatch.setattr(planning, "entries_under", lambda like: {name: loading.Entry(**entry)})
        job = Scan("lib", like="jax.numpy", laws=(law,), names=(name,))
        return worker.check_subject(job, worker_here(tmp_path), name).results[0]

    return scan


def test_every_entry_can_be_drawn_and_written_and_gives_its_reasons():
    assert len(loading.load_entries()) >= 750
    for name, entry in loading.load_entries().items():
        assert entry.domain.specs and (entry.reference or entry.follows), name
        assert entry.why or not (entry.observe or entry.tolerance or entry.leave_out), name
        assert all(each.documented for each in entry.differences), name
        ast.parse(f"f({', '.join([entry.write_function(name), *entry.write_options(()).values()])})")


def negate(where, wrong):
    return jax.jit(lambda x: jnp.where(where(x), wrong, jnp.negative(x)).astype(x.dtype))


@pytest.mark.parametrize(
    ("f", "status"),
    [
        (jnp.negative, "passed"),
        (negate(lambda x: x == jnp.inf, jnp.nan), "failed"),
        (negate(jnp.isnan, 0), "failed"),
        (negate(lambda x: abs(x) > 1e37, jnp.inf), "failed"),
        (lambda x: jnp.negative(x).conj(), "failed"),
        (lambda x: jnp.negative(x) * (x.dtype != "uint8"), "failed"),
        (lambda x: jnp.negative(x) * (x.ndim < 2), "failed"),
    ],
    ids=["right", "infinity", "NaN", "huge", "complex", "unsigned", "matrix"],
)
def test_inputs_are_widened(scan, f, status):
    assert scan("negative", f).status == status


SHORT = {"args": ["float32[3 2] -9..9"], "leave_out": ["ranks", "integers", "unsigned", "booleans", "complex"]}


def test_a_fault_that_needs_two_options_is_found_and_names_both(scan):
    def argmax(a, axis=None, keepdims=None):
        return jnp.argmax(a, axis, keepdims=keepdims) + (axis == 0 and bool(keepdims))

    found = scan("argmax", argmax, reference="np.argmax", **SHORT)
    assert (found.status, found.options) == ("failed", ("axis=0", "keepdims=True"))


@pytest.mark.parametrize(
    ("error", "status"),
    [(ValueError("axis is not supported"), "passed"), (NotImplementedError(), "passed"), (IndexError(), "failed")],
)
def test_a_function_may_decline_an_option_but_not_stumble_over_it(scan, error, status):
    def flip(m, axis=None):
        if axis == 1:
            raise error
        return jnp.flip(m, axis)

    assert scan("flip", flip, "runs", reference="np.flip", **SHORT).status == status


@pytest.mark.parametrize(
    ("f", "reference", "status"),
    [
        (lambda x: jnp.log(abs(x)), "np.log", "passed"),  # where the reference has no answer, any will do
        (lambda x: jnp.where(x == 0, 0, jnp.log(x)), "np.log", "failed"),  # but a pole is an answer
        (lambda x: x * x / x, "lambda x: x * x / x", "passed"),  # the reference overflows in float32 too
        (lambda x: x * x / x, "lambda x: x.astype(float) * x / x", "failed"),
        (lambda x: -1000.0 * (x > 100), "lambda x: np.where(x > 100, -np.inf, 0)", "passed"),  # as an underflow gives
        (lambda x: -700.0 * (x > 100), "lambda x: np.where(x > 100, -np.inf, 0)", "failed"),
        (lambda x: x * 3.0, "lambda x: x * 3", "passed"),  # NumPy's bytes wrap around
        (lambda x: x * 3.0 + (x.dtype == "uint8"), "lambda x: x * 3", "failed"),
    ],
)
def test_the_reference_says_how_far_the_domain_goes(scan, f, reference, status):
    entry = {"args": ["float32[3] 1..100"], "reference": reference, "leave_out": ["complex", "ranks", "booleans"]}
    assert scan("own", jax.jit(f), **entry).status == status


def test_an_endless_loop_is_a_finding(scan):
    def floor(x):
        return jax.lax.while_loop(lambda y: (y != jnp.floor(x)).any(), lambda y: jnp.floor(x), x)

    found = scan("floor", floor, "runs", reference="np.floor", **SHORT)
    assert (found.status, "a loop has not ended" in found.message, "nan" in found.message) == ("failed", True, True)


def test_the_turns_of_nested_and_batched_loops_are_counted():
    def count_to(n):
        return jax.lax.while_loop(lambda i: i < n, lambda i: i + 1, 0)

    assert count_turns(jax.vmap(count_to), 100, jnp.array([2, 7])) == 7
    assert count_turns(lambda n: jax.lax.while_loop(lambda i: i < n, lambda i: i + count_to(n - 3), 0), 100, 5) == 9
    assert count_turns(count_to, 100, 1000) == 100


def test_every_valid_pair_is_covered_in_few_rows():
    def is_valid(row):
        return row[:2] != (1, 2) and (row[2] != 2 or row[3] == 1)

    counts = 3, 4, 3, 2, 3
    rows, every = list(cover_pairs(counts, is_valid)), list(filter(is_valid, itertools.product(*map(range, counts))))

    def pairs(rows):
        return {(a, b) for row in rows for a, b in itertools.combinations(enumerate(row), 2) if a[1] or b[1]}

    assert pairs(rows) == pairs(every) and all(map(is_valid, rows)) and len(rows) < len(every) / 5


def test_the_values_of_an_option_come_from_its_name_its_type_and_its_docstring():
    def f(x, ddof=0, mode: str = "a", width: int = 3, out=None):
        """Smooth it.

        Args:
            mode: ``"a"`` or
                ``"b"``.
            width: As in ``f(x, width=12)``, and not ``"c"``.
        """

    changes = list_option_changes(f, parse_domain(["float32[n]"]), is_wrapped=False)
    found = {name: [each.label.partition("=")[2] for each in own] for name, own in changes.items()}
    assert found == {"ddof": ["1"], "mode": ["'b'"], "width": ["12", "0", "1", "-1", "2", "7"]}


def test_a_written_out_reference():
    resized = loading.evaluate("resized", jax)
    assert resized(np.array([0.0, 4]), (4,), "linear").tolist() == [0, 1, 3, 4]
    assert resized(np.array([0.0, 4]), (4,), "nearest").tolist() == [0, 0, 4, 4]
