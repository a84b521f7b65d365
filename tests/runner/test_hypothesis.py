"""It stays Hypothesis: its filters, assumptions, notes, events and settings work."""

import hypothesis
import numpy as np
import pytest
from hypothesis import assume, event, given, note
from hypothesis import strategies as st

import jaxlaws as jl
from tests.support import VECTORS, cases_of, only, python, write

pytestmark = pytest.mark.fast


@pytest.mark.parametrize("wanted", [lambda x: x.size == 10, lambda x: x.size % 2 == 0 and x.sum() > 0])
def test_a_filter_gets_its_examples_on_few_shapes(wanted):
    seen = [np.asarray(case.args[0]) for case in cases_of(abs, jl.arrays("n", max_side=20).filter(wanted))]
    assert (len(seen) >= 100, all(map(wanted, seen))) == (True, True)
    assert len({x.shape for x in seen}) <= 12


def test_assume_note_and_event_in_a_law():
    @jl.law
    def is_short(case):
        assume(size := case.args[0].size)
        note(f"it has {size} entries")
        event("odd" if size % 2 else "even")
        yield jl.holds(size < case.args[1], "too long")

    passed = only(is_short, max, VECTORS, st.just(10**6), examples=20)
    assert (passed.compared, "assume() left out" in passed.message, "odd: " in passed.message) == (19, True, True)
    assert "\nit has 2 entries" in only(is_short, max, VECTORS, st.just(2)).message


def test_assume_in_the_function_and_in_the_reference():
    def first(x):
        assume(x.size)
        return x[0]

    assert only("runs", first, VECTORS, examples=20).compared >= 19
    assert only("reference", lambda x: x[0], VECTORS, reference=first, examples=20).compared >= 19


@pytest.mark.filterwarnings("error::hypothesis.errors.HypothesisDeprecationWarning")
def test_a_function_may_make_notes_at_its_boundaries_too():
    def bent(x):
        assume(x.size)
        note("called")
        event("called")
        return x * (1 + (x > 0.37))

    report = jl.check(bent, VECTORS, laws=["runs", "jit"], examples=20)
    assert [(each.status, "raises" in each.message) for each in report.results] == [("passed", False)] * 2


@hypothesis.settings(max_examples=2, deadline=None, database=None)
@given(st.integers(1, 3))
def test_check_inside_given_keeps_its_own_count(k):
    assert only("runs", lambda x: k * x, jl.arrays("2")).compared == 100


@pytest.mark.parametrize(
    ("shapes", "relation"),
    [
        (["out in", "in"], lambda a, b: a[1] == b[0]),
        (["n", "n**2"], lambda a, b: a[0] ** 2 == b[0] < 2000),
        (["dim heads", "dim//heads dim%heads"], lambda a, b: divmod(*a) == b),
        (["?n", "rows=n min(n,2)"], lambda a, b: b == (a[0], min(a[0], 2))),
        (["_b 3", "*#batch 3"], lambda a, b: a[1] == b[-1] == 3),
    ],
)
def test_shapes_as_jaxtyping_takes_them(shapes, relation):
    seen = cases_of(max, *map(jl.arrays, shapes), examples=20)
    assert seen
    assert all(relation(*(x.shape for x in case.args)) for case in seen)


def test_shrinking_stays_on_its_fault():
    def two_faults(x):
        if not x.any():
            raise KeyError
        return x[:2].reshape(x.shape)

    inputs = jl.arrays("n", min_side=3)
    found = only("runs", two_faults, inputs, examples=1)
    assert found.message.startswith("raised TypeError")


def test_the_inputs_do_not_depend_on_constants_in_loaded_source(tmp_path):
    program = """
import jaxlaws as jl, helper
from hypothesis import strategies as st
seen = []
law = jl.law(lambda case: [jl.holds(not seen.append(case.args), "")])
jl.check(seen.append, st.integers(), st.floats(), laws=[law])
print(seen)
"""
    texts = "pass", "NUMBERS = [123456, 987654, 3.14159, 55555, 77.25]"
    runs = [python("-c", program, cwd=write(tmp_path / str(i), {"helper.py": text})) for i, text in enumerate(texts)]
    assert runs[0].stdout == runs[1].stdout != ""


def test_a_function_that_would_draw_for_itself_is_refused():
    found = only("runs", lambda x, data: x + data.draw(st.integers(0, 3)), VECTORS, st.data())
    assert (found.status, "st.data() cannot be an argument" in found.message) == ("error", True)
