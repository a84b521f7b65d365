"""How the runner orders laws, counts examples and words a result."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import event

import jaxlaws as jl
from jaxlaws._core.observation import Observation
from tests.support import FILLED, VECTORS, at, only, result

ONE = [jl.arguments(np.ones(2, "float32"))]


def law(name, holds=True, **options):
    def statement(case):
        yield jl.holds(holds(case) if callable(holds) else holds, f"{name} does not hold")

    statement.__name__ = name
    return jl.law(**options)(statement)


def checked(*laws, f=jnp.copy, pinned=ONE, **options):
    return jl.check(f, pinned=pinned, laws=list(laws), **options)


def test_a_chain_of_needs_names_its_root():
    report = checked(law("a", False), law("b", needs=["a"]), law("c", needs=["b"]))
    assert [each.blocked_by for each in report.results] == [None, "a", "a"]


@pytest.mark.parametrize(
    ("known", "blocker"),
    [
        ([jl.Known("a", "always")], "a"),
        ([jl.Known("a", "long ones", when=lambda x: x.size > 1), jl.Known("other", "always")], None),
    ],
)
def test_a_known_limitation_blocks_only_if_it_covers_everything(known, blocker):
    laws = law("a", lambda case: case.args[0].size < 2), law("other", False), law("b", needs=["a"])
    report = checked(*laws, pinned=[*ONE, jl.arguments(np.ones(1, "float32"))], known=known)
    assert (result(report, "a").status, result(report, "b").blocked_by) == ("known", blocker)


def test_a_stale_limitation_warns_in_its_own_law_and_blocks_nothing():
    report = checked(law("a"), law("b", needs=["a"]), known=[jl.Known("a", "no longer")])
    assert (result(report, "a").status, result(report, "b").blocked_by) == ("warned", None)


def test_a_failure_is_left_to_an_earlier_law_only_where_that_one_fails():
    short, long = (jl.arguments(np.ones(n, "float32")) for n in (1, 2))
    first = law("a", lambda case: case.args[0].size > 1)
    assert result(checked(first, law("b", False, after=["a"]), pinned=[short]), "b").blocked_by == "a"
    assert result(checked(first, law("b", False, after=["a"]), pinned=[short, long]), "b").status == "failed"
    known = checked(first, law("b", False, after=["a"]), pinned=[short], known=[jl.Known("a", "short")])
    assert (result(known, "b").status, result(known, "b").blocked_by) == ("skipped", None)


def test_a_skipped_law_gives_its_reason_and_still_answers_for_exceptions():
    report = checked("runs", "jit", f=lambda x: 1 / 0, skip={"runs": "it raises on purpose"})
    assert result(report, "runs").message == "it raises on purpose"
    assert result(report, "jit").status == "skipped"
    assert result(checked("runs", "jit", f=lambda x: 1 / 0), "jit").status == "skipped"


def test_a_problem_with_the_examples_is_reported_once():
    def erring(strategy=VECTORS, **options):
        report = jl.check(jnp.copy, strategy, laws=["runs", "dtype", "reference"], **options)
        return [each.law for each in report.results if each.status == "error"]

    assert erring(reference=lambda x: x.nothing) == ["reference"]
    assert erring(VECTORS.map(lambda x: x.nothing)) == ["runs"]
    assert erring(VECTORS.map(lambda x: x.nothing), skip={"runs": "-"}) == ["dtype"]


def test_one_law_speaks_of_the_branches_not_taken():
    def speaking(**options):
        laws = ["cache", "runs", "reference", "jit"]
        report = jl.check(
            lambda x: jnp.where(x > 50, 0, x), jl.arrays("2", max_value=1), laws=laws, examples=3, **options
        )
        return [each.law for each in report.results if each.unreached]

    assert speaking(reference=np.copy) == ["reference"]
    assert speaking(reference=np.copy, skip={"reference": "-"}) == ["runs"]
    assert speaking(skip={"runs": "-"}) == ["jit"]


def test_results_of_nan_and_of_nothing_together_compare_nothing():
    def compared(*sizes_and_values):
        pinned = [jl.arguments(np.full(n, value, "float32")) for n, value in sizes_and_values]
        return result(checked("jit", f=jnp.sqrt, pinned=pinned, examples=0), "jit")

    found = compared((0, 0), (2, -1), (2, -2))
    assert (found.status, found.message.startswith("2 examples gave only NaN")) == ("skipped", True)
    assert compared((0, 0), (2, -1), (2, 1)).compared == 2


def test_a_finding_counts_although_the_rest_was_nan():
    pinned = [jl.arguments(np.full(2, -1, "float32")), jl.arguments(np.zeros(0, "float32"))]
    found = result(checked("jit", f=lambda x: jnp.sqrt(x) if x.size else np.asarray(x), pinned=pinned), "jit")
    assert (found.status, found.compared) == ("failed", 1)


def test_a_broken_spy_is_named_by_what_it_raised():
    @jl.law
    def spied(case):
        yield jl.holds(case.watched({"jax.numpy.sin": lambda *given: 1 / 0})(*case.args) is not None, "")

    assert "it raised ZeroDivisionError" in at(spied, lambda x: jnp.sin(x), [1]).message


def test_only_a_refusal_makes_a_law_refused():
    def ending(*seen):
        return at(jl.law(lambda case: iter(seen)), jnp.copy, [1]).status

    assert (ending(Observation(jl.Status.REFUSED)), ending(jl.skipped(""))) == ("refused", "skipped")


def test_shrinking_stays_with_the_claim_that_failed():
    @jl.law
    def two_claims(case):
        size = case.args[0].size
        yield jl.holds(size != 2, "size")
        yield jl.holds(size < 2, "size")

    assert "float32[3]" in only(two_claims, jnp.copy, FILLED).message


def test_an_assert_in_a_law_speaks_for_itself():
    @jl.law
    def asserts(case):
        raise AssertionError("too short")
        yield

    assert at(asserts, jnp.copy, [1]).reason == "too short"


def test_events_are_counted_with_their_payload():
    @jl.law
    def counts(case):
        event("plain"), event("size", case.args[0].size)
        yield jl.holds(True, "")

    assert at(counts, jnp.copy, [1]).message == "plain: 1 examples\nsize: 1: 1 examples"


def test_inputs_that_the_reference_refuses_are_mentioned_where_they_matter():
    report = jl.check(jnp.max, VECTORS, reference=np.max, laws=["reference", "purity"], examples=10)
    assert ["refuses were left out" in each.message for each in report.results] == [True, False]
    assert not only("reference", jnp.max, FILLED, reference=np.max, examples=10).message
