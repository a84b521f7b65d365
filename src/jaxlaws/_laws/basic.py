"""The laws that need no tracing: `runs`, `reference` and `purity`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import jax

from .. import _words
from .._call import boxed, is_array, is_same
from .._case import Case
from .._errors import with_user_frames
from .._law import HELD, Equation, Observation, equal, failed, law
from .._verdict import against_reference
from .choosing import size_of


@law
def runs(case: Case) -> Iterator[Observation]:
    """The function raises nothing on any input in its domain, empty ones included."""
    error = case._outcome[1]
    yield HELD if error is None else failed(f"raised {with_user_frames(error)}")


@law
def reference(case: Case) -> Iterator[Observation]:
    """The result has the structure, shape and values of the reference's answer."""
    yield against_reference(case)


@law(per_shape=4)
def purity(case: Case) -> Iterator[Observation | Equation]:
    """A call leaves its inputs as they were, keeps no tracer, and gives the same answer whatever was called before."""
    yield from _leaves_no_mark(case)
    key = "leak", case._call.variant, size_of(case) in ("empty", "one")  # the search collects garbage, which is slow
    if case._program.trace_error is None and (leak := case._bench.kept(key, lambda: _leak(case))):
        yield failed(leak)


def _leak(case: Case) -> str:
    returned = []

    def traced(*arrays: Any) -> None:
        case._program.apply(*arrays)
        returned.append(True)

    try:
        with jax.checking_leaks():
            jax.eval_shape(traced, *case._call.arrays)
    except Exception as error:
        if returned or "Leaked" in str(error):  # JAX can stumble while it names the holder
            return f"a tracer outlives the call{_holder(str(error))}; return values rather than store them"
    return ""


def _holder(error: str) -> str:
    """The name nearest to the tracer. JAX follows one referrer, of any, so its chain strays from there on."""
    for link in re.findall(r"> is referred to by (.+)", error):
        if name := re.search(r"(?:\.|\['|closed-over variable )(\w+)(?:'])?$", link):
            return f" under the name {name[1]}"
        if re.match(r"<function |.* (in vars|at keys) ", link):
            break
    return ""


def _leaves_no_mark(case: Case) -> Iterator[Observation | Equation]:
    first = case._result
    args, kwargs = case._fresh()
    held, structure = jax.tree.flatten((args, kwargs))
    _ = case.other._outcome[1] or case.other._program.eager(case.other._call.arrays)
    again = boxed(case.f(*args, **kwargs))
    after, structure_after = jax.tree.flatten((args, kwargs))
    if any(isinstance(leaf, jax.Array) and leaf.is_deleted() for leaf in held):
        yield failed("the call deleted its input; do not donate or delete it")
    elif str(structure_after) != str(structure):
        yield failed(f"the call changed the structure of its input, to {_words.value(args)}")
    else:
        for now, before in zip(after, case._call.leaves, strict=True):
            if is_array(before):
                yield equal(now, before, "the input after the call", tolerance=0)
            elif not is_same(now, before):
                yield failed(f"the call changed its input, from {_words.value(before)} to {_words.value(now)}")
        yield equal(again, first, "a second call with the same input", tolerance=0)


purity_without_tracing = replace(
    purity,
    statement=_leaves_no_mark,
    select=law(per_shape=2)(_leaves_no_mark).select,
    sentence="A call leaves its inputs as they were, and gives the same answer whatever was called before.",
)
