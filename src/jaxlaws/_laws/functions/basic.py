"""The laws that need no tracing: `runs`, `reference` and `purity`."""

from dataclasses import replace
from functools import partial

import jax
import numpy as np
from hypothesis import assume
from hypothesis.errors import UnsatisfiedAssumption

from ..._errors import attempted
from ..._jax import compat, words
from ..._jax.arrays import Tree, is_array, is_inexact, is_same
from ..._judging.settling import unsettled
from ..._judging.values import against_reference
from ..._model.case import Case, example_of
from ..._model.choosing import first_of_each_shape, size_of
from ..._model.law import declares, law
from ..._model.observation import HELD, Findings, equal, failed, raised


@declares(answers_for="exceptions", aim=unsettled, reads_reference=False)
@law
def runs(case: Case) -> Findings:
    """The function raises nothing on any input in its domain, empty ones included."""
    assume(not isinstance(case.error, UnsatisfiedAssumption))
    yield HELD if case.error is None else raised(case.error)


@declares(answers_for="values", aim=unsettled, waits=True)
@law
def reference(case: Case) -> Findings:
    """The result has the structure, shape and values of the reference's answer."""
    yield against_reference(example_of(case))


@declares(reads_reference=False)
@law(per_shape=4)
def purity(case: Case) -> Findings:
    """A call leaves its inputs as they were, keeps no tracer, and gives the same answer whatever was called before."""
    yield from _leaves_no_mark(case)
    example = example_of(case)  # the search collects garbage, which is slow, so it is not made for every shape
    key = "leak", example.call.variant, size_of(example) in ("empty", "one")
    if case.trace_error is None and (leak := example.bench.kept(key, lambda: _leak(case))):
        yield failed(leak)


def _leak(case: Case) -> str:
    returned = []

    def traced(*arrays: jax.Array) -> None:
        case.apply(*arrays)
        returned.append(True)

    try:
        with jax.checking_leaks():
            jax.eval_shape(traced, *case.arrays)
    except Exception as error:
        if returned or compat.is_leak(error):  # JAX can stumble while it names the holder
            holder = f" under the name {name}" if (name := compat.leak_holder(error)) else ""
            return f"a tracer outlives the call{holder}; return values rather than store them"
    return ""


def _leaves_no_mark(case: Case) -> Findings:
    first, args, kwargs, other = case.result, case.args, case.kwargs, case.other
    held, structure = jax.tree.flatten((args, kwargs))
    if other.error is None:
        other.apply(*other.arrays)
    again = jax.block_until_ready(case.f(*args, **kwargs))
    after, structure_after = jax.tree.flatten((args, kwargs))
    if any(isinstance(leaf, jax.Array) and leaf.is_deleted() for leaf in held):
        yield failed("the call deleted its input; do not donate or delete it")
    elif str(structure_after) != str(structure):
        yield failed(f"the call changed the structure of its input, to {words.value(args)}")
    else:
        names = case.once("names", lambda: example_of(case).call.names(example_of(case).bench.subject.f))
        for name, now, before in zip(names, after, jax.tree.leaves((case.args, case.kwargs)), strict=True):
            if is_array(before):
                yield equal(now, before, f"the input {name} after the call", tolerance=0)
            elif not is_same(now, before):
                yield failed(f"the call changed its input {name}, from {words.value(before)} to {words.value(now)}")
        yield equal(again, first, "a second call with the same input", tolerance=0)
        yield from _sees_new_contents(case, args, kwargs)


def _sees_new_contents(case: Case, args: tuple[Tree, ...], kwargs: dict[str, Tree]) -> Findings:
    """A NumPy array can change between two calls and stay the same object."""
    changing = [
        x for x in jax.tree.leaves((args, kwargs)) if isinstance(x, np.ndarray) and x.size and x.flags.writeable
    ]
    for array in changing:
        array[...] = np.flip(array) / 2 if is_inexact(array) else np.flip(array).copy()
    args_copy, kwargs_copy = jax.tree.map(lambda x: x.copy() if isinstance(x, np.ndarray) else x, (args, kwargs))
    if changing and not isinstance(expected := attempted(partial(case.f, *args_copy, **kwargs_copy)), Exception):
        yield equal(
            case.f(*args, **kwargs), expected, "a call with the same NumPy array, changed in place", tolerance=0
        )


purity_without_tracing = replace(
    purity,
    statement=_leaves_no_mark,
    select=first_of_each_shape(2),
    sentence="A call leaves its inputs as they were, and gives the same answer whatever was called before.",
    waits=True,
    reads_reference=True,
)
