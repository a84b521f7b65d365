"""`dtype`: a result is as wide as its inputs, however the function is called."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._call import boxed, is_array, is_key
from .._case import Case
from .._compare import Misaligned, align
from .._law import HELD, Observation, failed, holds, skip_line, stated, warned
from .choosing import size_of
from .tracing import jit

_KINDS = {"booleans": jnp.bool_, "integers": jnp.integer, "floats": jnp.floating, "complex": jnp.complexfloating}


@stated(select=jit.select)
def dtype(case: Case) -> Iterator[Observation]:
    """The result is neither wider nor narrower than the inputs, and has the same dtypes however it is computed."""
    program, eager = case._program, _dtypes(case._result)
    expected = iter(_reference_dtypes(case) or ())
    for (path, got), leaf in zip(eager.items(), jax.tree.leaves(case._result), strict=True):
        wanted = next(expected, None)
        if is_array(leaf):  # a Python number has no width
            yield _width(case, f"the result{path}", got, wanted)
    if program.trace_error is None:
        abstract = program.kept("eval_shape", lambda: jax.eval_shape(program.jitted, *case._call.arrays))
        for way, result in ("from eval_shape", abstract), ("under jit", program.compiled(case._call.arrays)):
            for path, got in _dtypes(result).items():
                yield holds(eager.get(path, got) == got, f"the result{path} is {eager.get(path)} eagerly, {got} {way}")


def _dtypes(result: Any) -> dict[str, Any]:
    """By the path to each leaf, as JAX would take it."""
    return {
        jax.tree_util.keystr(path): jax.dtypes.canonicalize_dtype(
            leaf.dtype if hasattr(leaf, "dtype") else type(leaf), allow_extended_dtype=True
        )
        for path, leaf in jax.tree_util.tree_leaves_with_path(result)
    }


def _reference_dtypes(case: Case) -> list[np.dtype[Any]] | None:
    """Leaf by leaf. A Python number says nothing of a dtype."""
    if case._bench.reference is None or case._bench.observe:
        return None
    if not all(is_array(leaf) and not is_key(leaf) for leaf in jax.tree.leaves(case.expected)):
        return None
    try:
        return [pair.expected.dtype for pair in align(case._result, boxed(case.expected))]
    except Misaligned:
        return None


def _kind(dtype: Any) -> str:
    return next((name for name, kind in _KINDS.items() if jnp.issubdtype(dtype, kind)), str(dtype))


def _width(case: Case, what: str, got: Any, wanted: np.dtype[Any] | None) -> Observation:
    if wanted is not None and _kind(got) != _kind(wanted) and size_of(case) != "empty":
        return warned(f"{what} holds {_kind(got)} ({got}), but the reference gives {_kind(wanted)}")
    natural = _natural(case, got, wanted)
    if not natural or got in natural or (got == wanted and got.itemsize < 8) or _is_asked_for(case, got):
        return HELD
    source = max(natural, key=lambda each: each.itemsize)
    if got.itemsize <= source.itemsize:
        return failed(f"{what} is {got}, narrowed from {source}\n{skip_line('dtype')}")
    if _promotes(case, source, got):
        return failed(f"{what} is {got}: {source} was silently promoted. Use a Python scalar, or cast the constant.")
    return warned(f"{what} is {got}, widened from {source} by a cast")


def _natural(case: Case, got: Any, wanted: np.dtype[Any] | None) -> set[np.dtype[Any]]:
    """The dtypes of `got`'s kind that these inputs lead one to expect. Empty where they suggest none."""
    given = {array.dtype for array in case._call.arrays if not is_key(array)}
    floats = {jnp.finfo(each).dtype for each in given if jnp.issubdtype(each, jnp.inexact)}
    if _kind(got) == "integers":  # indices and sums have JAX's default width, so only the reference can tell
        keeps_width = wanted is not None and wanted in given and wanted.itemsize < 8 and not floats
        return {*given, jnp.result_type(*given)} if keeps_width else set()
    if not floats or _kind(got) not in ("floats", "complex"):
        return set()
    floats.add(jnp.result_type(*floats))
    return floats if _kind(got) == "floats" else {np.result_type(f"f{each.itemsize}", "c8") for each in floats}


def _is_asked_for(case: Case, got: Any) -> bool:
    named = [leaf for leaf in case._call.leaves if isinstance(leaf, str | type | np.dtype)]
    return any(str(got) == getattr(leaf, "__name__", str(leaf)) for leaf in named)


def _promotes(case: Case, source: Any, got: Any) -> bool:
    """Whether JAX's strict mode objects to a promotion between these two dtypes."""
    try:
        with jax.numpy_dtype_promotion("strict"):
            jax.eval_shape(lambda *arrays: case._program.apply(*arrays), *case._call.arrays)
    except Exception as error:
        return f"'{source}'" in str(error) and f"'{got}'" in str(error)
    return False
