"""`dtype`: a result is as wide as its inputs, however the function is called."""

import sys
from dataclasses import replace
from functools import partial
from types import FrameType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..._arrays.pytrees import Tree, box, is_array, is_inexact, is_key, paths_of
from ..._compat import compat
from ..._core.case import Case, example_of
from ..._core.example import Example, per_signature
from ..._core.law import declares, law
from ..._core.observation import HELD, Findings, Observation, advise, failed, holds, skip_line, warned
from ..._core.selection import select_cheap_boundaries, size_of
from ..._diagnosis.causes import blame_conversion
from ..._errors import attempt, is_users
from ..._oracle.compare import Misaligned, align
from ..._subjects.watch import profiled
from .tracing import jit

_KINDS: dict[str, Any]
_KINDS = {"booleans": jnp.bool_, "integers": jnp.integer, "floats": jnp.floating, "complex": jnp.complexfloating}
_HELPERS_OF_JAX = {"numpy", "jaxlib", "ml_dtypes", "opt_einsum", *sys.stdlib_module_names} - {"__main__"}


@declares(select=jit.select, boundary=select_cheap_boundaries, composes=True)
@law
def dtype(case: Case) -> Findings:
    """The result is neither wider nor narrower than the inputs, and has the same dtypes however it is computed."""
    example = example_of(case)
    eager = _dtypes(example.result)
    expected = iter(_reference_dtypes(example) or ())
    for number, ((path, got), leaf) in enumerate(zip(eager.items(), jax.tree.leaves(example.result), strict=True)):
        wanted = next(expected, None)
        if is_array(leaf):  # a Python number has no width
            yield _judge_width(example, f"the result{path}", got, wanted, number)
    if case.trace_error is None:
        abstract = case.once("eval_shape", lambda: jax.eval_shape(case.jitted, *example.call.arrays))
        for way, result in ("from eval_shape", abstract), ("under jit", example.program.compiled(example.call.arrays)):
            for path, got in _dtypes(result).items():
                yield holds(eager.get(path, got) == got, f"the result{path} is {eager.get(path)} eagerly, {got} {way}")


def _dtypes(result: Tree) -> dict[str, Any]:
    """By the path to each leaf, as JAX would take it."""
    given = (leaf.dtype if hasattr(leaf, "dtype") else type(leaf) for leaf in jax.tree.leaves(result))
    dtypes = (jax.dtypes.canonicalize_dtype(each, allow_extended_dtype=True) for each in given)
    return dict(zip(paths_of(result), dtypes, strict=True))


def _reference_dtypes(example: Example) -> list[np.dtype] | None:
    """Leaf by leaf. A Python number says nothing of a dtype."""
    if example.context.reference is None or example.context.observe:
        return None
    if not all(is_array(leaf) and not is_key(leaf) for leaf in jax.tree.leaves(example.expected)):
        return None
    try:
        return [pair.expected.dtype for pair in align(example.result, box(example.expected))]
    except Misaligned:
        return None


def _kind(dtype: np.dtype) -> str:
    return next((name for name, kind in _KINDS.items() if jnp.issubdtype(dtype, kind)), str(dtype))


def _judge_width(example: Example, what: str, got: np.dtype, wanted: np.dtype | None, leaf: int) -> Observation:
    if wanted is not None and _kind(got) != _kind(wanted) and size_of(example) != "empty":
        return warned(f"{what} holds {_kind(got)} ({got}), but the reference gives {_kind(wanted)}")
    natural = _natural(example, got, wanted)
    if not natural or got in natural or (got == wanted and got.itemsize < 8) or _is_asked_for(example, got):
        return HELD
    source = max(natural, key=lambda each: each.itemsize)
    if got.itemsize <= source.itemsize:
        seen = advise(failed(f"{what} is {got}, narrowed from {source}"), skip_line("dtype"))
    elif _promotes(example, source, got):
        seen = failed(f"{what} is {got}: {source} was silently promoted. Use a Python scalar, or cast the constant.")
    else:
        seen = warned(f"{what} is {got}, widened from {source} by a cast")
    return replace(seen, clue=partial(blame_conversion, example.program.apply, example.call.arrays, leaf, source))


@per_signature
def _natural(example: Example, got: np.dtype, wanted: np.dtype | None) -> set[np.dtype]:
    """The dtypes of `got`'s kind that these inputs lead one to expect. Empty where they suggest none."""
    arrays = [array for array in example.call.arrays if not is_key(array)]
    strong = [array for array in arrays if is_inexact(array) and not getattr(array, "weak_type", False)]
    given = {array.dtype for array in arrays if not (strong and getattr(array, "weak_type", False))}
    floats = {jnp.finfo(each).dtype for each in given if jnp.issubdtype(each, jnp.inexact)}
    if _kind(got) == "integers":  # indices and sums have JAX's default width, so only the reference can tell
        keeps_width = wanted is not None and wanted in given and wanted.itemsize < 8 and not floats
        return {*given, jnp.result_type(*given)} if keeps_width else set()
    if not floats or _kind(got) not in ("floats", "complex"):
        return set()
    floats.add(jnp.result_type(*floats))
    return floats if _kind(got) == "floats" else {np.result_type(f"f{each.itemsize}", "c8") for each in floats}


def _is_asked_for(example: Example, got: np.dtype) -> bool:
    """Whether the dtype is an argument, or some function outside JAX on the way gets it, or its object holds it."""
    return any(_names(leaf, got) for leaf in example.call.leaves) or _is_handed_on(example, got)


@per_signature
def _is_handed_on(example: Example, got: np.dtype) -> bool:
    found: list[str] = []

    def on_call(frame: FrameType, event: str, argument: object) -> None:
        if event == "call" and is_users(frame) and not _is_plumbing(frame):
            held = getattr(frame.f_locals.get("self"), "__dict__", {})
            found.extend(name for name, value in {**held, **frame.f_locals}.items() if _names(value, got))

    with profiled(on_call):
        attempt(example.program.eager, example.call.arrays)
    return bool(found)


def _is_plumbing(frame: FrameType) -> bool:
    """JAX hands dtypes to NumPy and to the standard library all the time."""
    return frame.f_globals.get("__name__", "").partition(".")[0] in _HELPERS_OF_JAX


def _names(value: object, dtype: np.dtype) -> bool:
    return isinstance(value, str | type | np.dtype) and str(dtype) == getattr(value, "__name__", str(value))


def _promotes(example: Example, source: np.dtype, got: np.dtype) -> bool:
    """Whether JAX's strict mode objects to a promotion between these two dtypes."""
    try:
        with jax.numpy_dtype_promotion("strict"):
            jax.eval_shape(lambda *arrays: example.program.apply(*arrays), *example.call.arrays)
    except Exception as error:
        return compat.refuses_promotion(error, source, got)
    return False
