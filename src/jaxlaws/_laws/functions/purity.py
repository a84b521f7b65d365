"""`purity`: a call leaves no mark."""

import contextlib
import gc
import inspect
import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import jax
import numpy as np

from ..._arrays import formatting
from ..._arrays.pytrees import Tree, is_array, is_inexact, is_same
from ..._compat import compat
from ..._core.case import Case, example_of
from ..._core.example import Example, per_group
from ..._core.law import declares, law
from ..._core.observation import Findings, Unjudged, advise, equal, failed
from ..._core.selection import first_of_each_shape, size_of
from ..._core.traits import narrowest
from ..._errors import attempt
from ..._jaxpr import primitives, walker
from ..._oracle.budget import largest_input, long_sum_factor
from ..._oracle.equations import judge

UPDATES_ITSELF = (
    "If that is a module that updates itself, as BatchNorm does, check the module itself: see docs/models.md."
)


@declares(reads_reference=False)
@law(per_shape=4)
def purity(case: Case) -> Findings:
    """A call leaves its inputs as they were, keeps no tracer, and gives the same answer whatever was called before."""
    if example_of(case).program.compiles_anew and case.once("purity", lambda: case) != case:
        raise Unjudged("it compiles on every eager call, so one example of each shape was tried")
    yield from _leaves_no_mark(case)
    if case.trace_error is None and (leak := _find_leak(example_of(case))):
        yield failed(leak)


@per_group(lambda example: (example.call.variant, size_of(example) in ("empty", "one")))
def _find_leak(example: Example) -> str:
    """JAX searches the whole heap. A leaked tracer is new, but the name that holds it is among the older objects."""
    with _hiding_older_objects():
        found = _describe_leak(Case(example))
    return found and (_describe_leak(Case(example)) or found)


@contextlib.contextmanager
def _hiding_older_objects() -> Iterator[None]:
    """From the garbage collector. A program that has frozen some itself keeps them so."""
    with contextlib.ExitStack() as stack:
        if not gc.get_freeze_count():
            gc.freeze()
            stack.callback(gc.unfreeze)
        yield


def _describe_leak(case: Case) -> str:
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
    modules = _modules(case.subject)
    again = jax.block_until_ready(case.f(*args, **kwargs))
    for name, leaves in _modules(case.subject).items():
        if not all(map(operator.is_, leaves, modules.get(name, leaves))):
            yield advise(failed(f"the call changed arrays that it keeps in `{name}`"), UPDATES_ITSELF)
    after, structure_after = jax.tree.flatten((args, kwargs))
    if any(isinstance(leaf, jax.Array) and leaf.is_deleted() for leaf in held):
        yield failed("the call deleted its input; do not donate or delete it")
    elif str(structure_after) != str(structure):
        yield failed(f"the call changed the structure of its input, to {formatting.value(args)}")
    else:
        names = case.once("names", lambda: example_of(case).call.names(case.subject))
        for name, now, before in zip(names, after, jax.tree.leaves((case.args, case.kwargs)), strict=True):
            if is_array(before):
                seen = judge(example_of(case), equal(now, before, f"the input {name} after the call", tolerance=0))
                is_in_a_module = seen.message and not name.isidentifier()
                yield advise(seen, UPDATES_ITSELF) if is_in_a_module else seen
            elif not is_same(now, before):
                change = f"from {formatting.value(before)} to {formatting.value(now)}"
                yield failed(f"the call changed its input {name}, {change}")
        yield equal(again, first, "a second call with the same input", tolerance=repeat_tolerance(case))
        yield from _sees_new_contents(case, args, kwargs)


def _sees_new_contents(case: Case, args: tuple[Tree, ...], kwargs: dict[str, Tree]) -> Findings:
    """A NumPy array can change between two calls and stay the same object."""
    leaves = jax.tree.leaves((args, kwargs))
    changing = [x for x in leaves if isinstance(x, np.ndarray) and x.size and x.flags.writeable]
    for array in changing:
        array[...] = np.flip(array) / 2 if is_inexact(array) else np.flip(array).copy()
    args_copy, kwargs_copy = jax.tree.map(lambda x: x.copy() if isinstance(x, np.ndarray) else x, (args, kwargs))
    if changing and not isinstance(expected := attempt(partial(case.f, *args_copy, **kwargs_copy)), Exception):
        what = "a call with the same NumPy array, changed in place"
        yield equal(case.f(*args, **kwargs), expected, what, tolerance=repeat_tolerance(case))


purity_without_tracing = replace(
    purity,
    statement=_leaves_no_mark,
    select=first_of_each_shape(2),
    sentence="A call leaves its inputs as they were, and gives the same answer whatever was called before.",
    waits=True,
    reads_reference=True,
)


def _modules(f: object) -> dict[str, list[Tree]]:
    """The leaves of each pytree with a class of its own that the function is, or refers to by name."""
    names = {"itself": getattr(f, "__self__", f)}
    if inspect.isfunction(f) and not isinstance(found := attempt(inspect.getclosurevars, f), Exception):
        names = {**found.globals, **found.nonlocals}
    trees = {name: x for name, x in names.items() if callable(x) and not isinstance(x, dict | list)}
    return {name: list(filter(is_array, jax.tree.leaves(tree))) for name, tree in trees.items()}


def repeat_tolerance(case: Case) -> float:
    """The tolerance between two calls. An accelerator adds up in whatever order its threads finish."""
    example = example_of(case)
    if not (compat.accelerator() and _accumulates(case)):
        return 0
    precision = narrowest(x.dtype for x in jax.tree.leaves((case.arrays, case.result)) if is_inexact(x))
    return precision.multiple * precision.eps * long_sum_factor(example, precision) * largest_input(example)


def _accumulates(case: Case) -> bool:
    if case.traits.accumulates:
        return True
    return case.traits.rounds and any(e.primitive.name in primitives.FOLDING for e in walker.equations(case.jaxpr))
