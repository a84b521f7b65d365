"""`uses` and `avoids`."""

import zlib
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from types import FrameType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..._arrays.pytrees import Array, Tree, box, is_array, is_inexact, is_key, keys_like
from ..._compat.compat import with_value
from ..._core.case import Case
from ..._core.law import Law, law
from ..._core.observation import HELD, Findings, failed, skipped
from ..._errors import attempt, is_users
from ..._jaxpr.origins import USERS, owner
from ..._numerics.entries import is_far, largest, real_or_complex
from ..._oracle.compare import align
from ..._subjects.watch import Watched, profiled
from .operators import conversion_spies, noting_operators
from .spying import call_watched, check_names, name_law, spies_for

# A nudge that passes the solution's own checks, one that survives rounding, and one that moves an argmax.
NUDGES = 2.0**-18, 2.0**-10, 1.0
MIN_SHARE = 1e-3  # of a nudge that must reach the result
_NUDGE: ContextVar[float] = ContextVar("jaxlaws nudge", default=0)


def uses(*names: str) -> Law:
    """The law that the result is computed by one of these functions, such as "jax.vmap".

    What the function returns is nudged, and the result must follow. docs/writing-exercises.md has the limits.

    Args:
        *names: Dotted names of functions. Any one of them will do.

    Example:
        >>> x = jl.arrays("3", min_value=1, max_value=2)
        >>> jl.check(lambda x: jnp.cumsum(x), x, laws=[jl.uses("jax.numpy.cumsum")], examples=2).ok
        True
    """
    check_names(names, "uses")
    spies, wanted = spies_for(names, _nudge), " or ".join(names)

    def statement(case: Case) -> Findings:
        watched = case.watched(spies)
        if not any(np.size(leaf) for leaf in jax.tree.leaves(box(case.result))):
            return
        watched.notes.clear()
        if any(_follows(watched, member) for member in case.batch):  # on some values, right code only copies
            yield HELD
        elif watched.notes:
            fate = "what it gives is dropped, only compared, or a copy of its input"
            yield failed(f"{watched.notes[0]} is called, but the result does not come from it: {fate}")
        elif not watched.is_reloaded and _was_made_earlier(case, names):
            yield skipped(f"{wanted} was applied before it could be watched; grade the file to judge that")
        else:
            yield failed(f"{wanted} is not called")

    made = law(needs=["runs"], sizes=["small", "even", "long"], per_shape=1)(statement)
    return name_law(made, "uses", names, f"Compute the result with {wanted}.")


def _nudge(watched: Watched, name: str, result: Tree, given: Sequence[Tree]) -> Tree:
    watched.notes.append(name)
    if not (nudge := _NUDGE.get()):
        return result
    inputs = jax.tree.leaves(given)
    cells = (cell for f in inputs for cell in getattr(f, "__closure__", None) or ())
    inputs += jax.tree.leaves([attempt(getattr, cell, "cell_contents") for cell in cells])
    return jax.tree.map(partial(_nudge_leaf, nudge, [x for x in inputs if is_array(x) and not is_key(x)]), result)


def _nudge_leaf(nudge: float, inputs: Sequence[Array], leaf: Tree) -> Tree:
    if not is_array(leaf):
        return leaf
    if is_key(leaf):
        return keys_like(leaf, jax.random.key_data(leaf) + np.uint32(nudge))
    way = np.random.default_rng(zlib.crc32(repr(nudge).encode())).uniform(0.5, 1.5, leaf.shape)
    xp: Any = jnp if any(isinstance(x, jax.core.Tracer) for x in (leaf, *inputs)) else np
    values = xp.asarray(leaf)
    if is_inexact(leaf):
        scale = abs(values) + (values == 0) + (abs(values).max(initial=0) if nudge >= 1 else 0)
        moved = values + (nudge * way).astype(leaf.dtype) * scale
    else:
        moved = values ^ (way * nudge >= 1) if leaf.dtype == bool else values + (way * nudge + 0.5).astype(leaf.dtype)
    for other in (x for x in inputs if x.size == leaf.size):
        moved = xp.where((xp.ravel(xp.asarray(other)) == values.ravel()).all(), values, moved)
    return jnp.asarray(moved, leaf.dtype) if isinstance(leaf, jax.Array) else moved.astype(leaf.dtype)


def _follows(watched: Watched, case: Case) -> bool:
    """Two nudges must give two further results. A comparison with the nudged value would give one at most."""

    def result(nudge: float) -> Tree:
        with with_value(_NUDGE, nudge):
            return attempt(call_watched, watched, case)

    plain = result(0)
    for nudge in NUDGES if watched.notes else ():
        once = result(nudge)
        if _differs(plain, once, nudge):
            twice = result(2 * nudge)
            is_coarse = not any(map(is_inexact, jax.tree.leaves(plain)))
            if is_coarse or (_differs(plain, twice, nudge) and _differs(once, twice, nudge)):
                return True
    return False


def _differs(one: Tree, other: Tree, nudge: float) -> bool:
    has_raised = isinstance(one, Exception) or isinstance(other, Exception)
    if has_raised or isinstance(pairs := attempt(align, one, other), Exception):
        return False
    for pair in pairs:
        least = MIN_SHARE * nudge * largest(pair.size) if is_inexact(pair.got) else 0
        if is_far(real_or_complex(pair.got), real_or_complex(pair.expected), least).any():
            return True
    return False


def _was_made_earlier(case: Case, names: Sequence[str]) -> bool:
    """Whether the call goes through a function that one of these has returned, or its private form such as `_vmap`."""
    inner, seen = tuple(f"{name.rpartition('.')[2]}.<locals>" for name in names), set()
    note_names = profiled(lambda frame, event, _: None if is_users(frame) else seen.add(frame.f_code.co_qualname))
    with jax.disable_jit(), note_names:
        attempt(case.apply, *case.arrays)
    return any(name.lstrip("_").startswith(inner) for name in seen)


def avoids(*names: str) -> Law:
    """The law that none of these functions is called, under any alias, as an array's method or as an operator.

    Args:
        *names: Dotted names of functions, such as "jax.numpy.matmul".

    Example:
        >>> jl.check(lambda x: x @ x, jl.arrays("3"), laws=[jl.avoids("jax.numpy.matmul")], examples=2).ok
        False
    """
    check_names(names, "avoids")
    spies = conversion_spies(names) | spies_for(names, _note)

    def statement(case: Case) -> Findings:
        watched = case.watched(spies)
        watched.notes.clear()
        with noting_operators(names, watched.notes), profiled(partial(_note_methods, names, watched.notes)):
            call_watched(watched, case)
        yield failed(f"{watched.notes[0]} is called") if watched.notes else HELD

    made = replace(law(needs=["runs"], per_shape=1)(statement), waits_for_values=True)
    return name_law(made, "avoids", names, f"Do without {' and '.join(names)}.")


def _note(watched: Watched, name: str, result: Tree, given: Sequence[Tree]) -> Tree:
    watched.notes.append(name)
    return result


def _note_methods(names: Sequence[str], notes: list[str], frame: FrameType, event: str, argument: Any) -> None:
    """`x.cumsum()` is `cumsum(x)`, and `x.T` is `transpose(x)`."""
    if event == "c_call" and isinstance(getattr(argument, "__self__", None), np.ndarray):
        method, caller = f"numpy.{argument.__name__}", frame
    elif event == "call" and frame.f_code.co_filename.endswith("array_methods.py"):
        method, caller = f"jax.numpy.{frame.f_code.co_name.lstrip('_').removesuffix('_property')}", frame
        while caller.f_code.co_filename == frame.f_code.co_filename and caller.f_back:
            caller = caller.f_back
    else:
        return
    if method in names and owner(caller.f_code.co_filename) == USERS:
        notes.append(method)
