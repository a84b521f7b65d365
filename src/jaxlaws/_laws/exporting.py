"""`export`: the exported function gives what the original does, at one shape and at all."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax import export as jax_export

from .._case import Case
from .._errors import attempted, summary
from .._law import Equation, Observation, by_signature, equal, skipped, stated
from .basic import purity
from .choosing import covering, size_of
from .tracing import jit, untraceable


@stated(select=covering("small", "one", "even", variants=2, each=8), after=[purity, jit])
def export(case: Case) -> Iterator[Observation | Equation]:
    """The exported function gives what the original does, with concrete and with symbolic shapes."""
    yield from untraceable(case)
    concrete = tuple(", ".join(map(str, array.shape)) for array in case._call.arrays)
    symbolic = _symbolic_shapes(case)
    if symbolic and symbolic != concrete:
        yield _through(case, symbolic, f"the symbolic shapes {' '.join(f'({shape})' for shape in symbolic)}")
        if size_of(case) in ("one", "even") and not case._is_pinned:
            return  # one concrete export is enough, and each costs a compile
    yield _through(case, concrete, "concrete shapes")


def _through(case: Case, shapes: tuple[str, ...], how: str) -> Observation | Equation:
    """Only wrong values fail: correct code may use `len(x)` or a callback, and JAX exports neither."""
    exported = case._bench.kept(("export", case._call.variant, shapes), lambda: attempted(_exported, case, shapes))
    leaves = exported if isinstance(exported, Exception) else attempted(exported, *case._call.arrays)
    if isinstance(leaves, Exception):
        return skipped(f"JAX refuses to export it with {how}: {summary(leaves)}")
    structure: Any = jax.tree.structure(case._result)
    got = structure.unflatten(leaves) if len(leaves) == structure.num_leaves else leaves
    return equal(got, case._result, f"exported with {how}")


def _exported(case: Case, shapes: Sequence[str]) -> Callable[..., Any]:
    scope, apply = jax_export.SymbolicScope(), case._program.apply
    specs = [
        jax.ShapeDtypeStruct(jax_export.symbolic_shape(shape, scope=scope), array.dtype)
        for shape, array in zip(shapes, case._call.arrays, strict=True)
    ]
    return jax.jit(jax_export.export(jax.jit(lambda *arrays: jax.tree.leaves(apply(*arrays))))(*specs).call)


def _symbolic_shapes(case: Case) -> tuple[str, ...] | None:
    """Axes whose size varies between examples get a symbol, and those that vary together share it.

    A symbol stands for 1 or more, so empty examples take no part.
    """
    if size_of(case) == "empty":
        return None
    family = case._program.kept("family", lambda: _family(case))
    case._used += family[1:]
    sides = np.array([[side for array in each._call.arrays for side in array.shape] for each in family], int)
    symbols: dict[bytes, str] = {}

    def axis(sizes: np.ndarray) -> str:
        if (sizes == sizes[0]).all():
            return str(sizes[0])
        symbol = symbols.setdefault((sizes - sizes.min()).tobytes(), f"d{len(symbols)}")
        return symbol if sizes.min() == 1 else f"{symbol} + {sizes.min() - 1}"

    axes = iter(map(axis, sides.T))
    return tuple(", ".join(next(axes) for _ in array.shape) for array in case._call.arrays)


def _family(case: Case) -> list[Case]:
    """This example, and one of each other shape that one export could serve."""

    def kind(each: Case) -> Any:
        return each._call.variant, [array.ndim for array in each._call.arrays]

    kin = [each for each in case._bench.cases if kind(each) == kind(case) and size_of(each) != "empty"]
    return [group[0] for group in by_signature([case, *kin])]
