"""Each law for steps, with a specimen that breaks it."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxlaws as jl
from tests.specimens.functions import is_traced
from tests.support import only, statuses

CALLS = itertools.count()
THREE = jl.arrays("3", min_value=-4, max_value=4)


def start(x):
    return {"mean": x, "count": jnp.int32(1)}


def average(state, x):
    return {"mean": state["mean"] + (x - state["mean"]) / (state["count"] + 1), "count": state["count"] + 1}


def changed(**changes):
    return jl.Steps(start, lambda s, x: average(s, x) | {name: f(s, x) for name, f in changes.items()})


def in_place(state, x):
    state.update(average(state, x))
    return state


def in_place_later(state, x):
    after = average(state, x)
    if state["count"] == 7:
        state["mean"] = after["mean"]
    return after


def adds_to_numpy_later(state, x):
    if state[0] >= 2:
        state[0] += 1
    return state + 1


def with_a_hidden_count():
    calls = []
    return jl.Steps(lambda x: calls.clear() or x, lambda state, x: calls.append(1) or state + len(calls))


WRONG = [
    ("runs", jl.Steps(start, lambda s, x: average(s, x) if s["count"] < 4 else 1 / 0), "step 4 raised"),
    (
        "carry",
        changed(count=lambda s, x: s["count"] + 1.0),
        "step 1 turns state['count'] from int32[] into weak float32[]",
    ),
    ("carry", changed(last=lambda s, x: x), "step 1 changes the state's tree at state['last']"),
    ("cache", changed(count=lambda s, x: s["count"] + 1.0), "step 2 compiles again"),
    ("scan", changed(mean=lambda s, x: x + is_traced(x)), "['step 1']['mean']"),
    ("scan", changed(mean=lambda s, x: x * int(s["count"])), "under lax.scan it raised"),
    ("purity", changed(mean=lambda s, x: x + next(CALLS)), "a second call"),
    ("purity", jl.Steps(start, in_place), "changed state['count'] in place"),
    ("purity", jl.Steps(start, in_place_later), "step 7 changed state['mean'] in place"),
    ("purity", jl.Steps(lambda x: np.zeros(1, "float32"), adds_to_numpy_later), "step 3 changed state in place"),
    ("purity", with_a_hidden_count(), "taken again from the same state"),
    ("finite", changed(mean=lambda s, x: x / (s["count"] - 9)), "['step 9']['mean']"),
    ("reference", changed(count=lambda s, x: jnp.minimum(s["count"] + 1, 11)), "['step 11']['count']"),
]


@pytest.mark.parametrize(("law", "steps", "words"), WRONG)
def test_a_wrong_step(law, steps, words):
    found = only(law, steps, THREE, THREE, reference=jl.Steps(start, average), examples=3)
    assert (found.status, words in found.message) == ("warned" if law == "finite" else "failed", True), found.message


@pytest.mark.parametrize("step", [average, jax.jit(average, donate_argnums=0)])
def test_a_right_step(step):
    report = jl.check(jl.Steps(start, step), THREE, THREE, reference=jl.Steps(start, average), examples=6)
    assert statuses(report) == dict.fromkeys(
        ["runs", "carry", "cache", "scan", "purity", "finite", "reference"], "passed"
    ) | {"keys": "skipped"}


def test_a_key_that_the_state_never_advances():
    def steps(advance):
        return jl.Steps(
            lambda key: (key, 0.0), lambda s: (advance(s[0]), jax.random.uniform(jax.random.fold_in(s[0], 7))), 3
        )

    assert only("keys", steps(lambda key: key), jl.keys(), examples=2).status == "failed"
    assert only("keys", steps(lambda key: jax.random.fold_in(key, 1)), jl.keys(), examples=2).status == "passed"


def test_keys_that_earlier_states_hold_or_that_steps_are_given_twice_are_no_reuse():
    def step(state, given):
        kept, used = jax.random.split(state[0])
        return kept, jax.random.uniform(used) + jax.random.uniform(given)

    key = jax.random.key(0)
    steps, pinned = jl.Steps(lambda key: (key, 0.0), step, 2), [jl.arguments(key, (key,), (key,))]
    assert only("keys", steps, pinned=pinned).status == "passed"


def test_the_reproducer():
    found = only("carry", jl.Steps(lambda x: x, lambda s, x: s[1:]), THREE, THREE)
    with pytest.raises(AssertionError, match=r"step 1 turns state from float32\[3\] into float32\[2\]"):
        exec(found.reproducer, {})
