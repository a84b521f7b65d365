"""`export`: the exported function gives what the original does, at one shape and at all."""

import jax
import numpy as np
from jax import export as jax_export
from jax.tree_util import PyTreeDef

from ..._arrays.pytrees import Function
from ..._core.case import Case, example_of
from ..._core.example import Example, by_signature, per_group, per_signature
from ..._core.law import declares, law
from ..._core.observation import Equation, Findings, Observation, equal, skipped
from ..._core.selection import size_of
from ..._errors import attempt, summary
from ..._jaxpr.outline import outline_of
from ..._jaxpr.unoptimised import jit_at_current_effort
from ..._oracle.shortcuts import spared
from .tracing import untraceable


@declares(starts_unoptimised=True, reads_reference=False)
@law(sizes=["small", "one", "even"], variants=2, per_shape=8, after=["purity", "jit"])
def export(case: Case) -> Findings:
    """The exported function gives what the original does, with concrete and with symbolic shapes."""
    yield from untraceable(case)
    example = example_of(case)
    concrete = tuple(", ".join(map(str, array.shape)) for array in example.call.arrays)
    symbolic = _symbolic_shapes(example)
    if symbolic and symbolic != concrete:
        note = spared(example, "one export was run for all its shapes")
        if note and _has_small_equivalent(example):
            yield note
            return
        how = f"the symbolic shapes {' '.join(f'({shape})' for shape in symbolic)}"
        found = _compare_export(example, symbolic, how)
        yield found
        if note and isinstance(found, Equation):
            yield note
            return
        if size_of(example) in ("one", "even") and not example.is_pinned:
            return  # one concrete export is enough, and each costs a compile
    yield _compare_export(example, concrete, "concrete shapes")


@per_signature
def _has_small_equivalent(example: Example) -> bool:
    """Whether a small shape has the same program, constants included."""

    def text(each: Example) -> object:
        outline = outline_of(each.program.jaxpr)
        return outline.skeleton, outline.constants

    small = (each for each in _family(example) if size_of(each) == "small" and not each.program.trace_error)
    return size_of(example) != "small" and text(example) in map(text, small)


def _compare_export(example: Example, shapes: tuple[str, ...], how: str) -> Observation | Equation:
    """Only wrong values fail: correct code may use `len(x)` or a callback, and JAX exports neither."""
    exported = _export(example, shapes)
    arrays = example.call.arrays
    leaves = exported if isinstance(exported, Exception) else attempt(_compile(example, exported), *arrays)
    if isinstance(leaves, Exception):
        return skipped(f"JAX refuses to export it with {how}: {summary(leaves)}")
    structure: PyTreeDef = jax.tree.structure(example.result)
    got = structure.unflatten(leaves) if len(leaves) == structure.num_leaves else leaves
    return equal(got, example.result, f"exported with {how}")


@per_signature
def _compile(example: Example, exported: Function) -> Function:
    return jit_at_current_effort(exported)


@per_group(lambda example: example.call.variant)
def _export(example: Example, shapes: tuple[str, ...]) -> Function | Exception:
    scope, apply = jax_export.SymbolicScope(), example.program.apply
    try:
        sides = [jax_export.symbolic_shape(shape, scope=scope) for shape in shapes]
        specs = [jax.ShapeDtypeStruct(side, x.dtype) for side, x in zip(sides, example.call.arrays, strict=True)]
        return jax_export.export(jax.jit(lambda *arrays: jax.tree.leaves(apply(*arrays))))(*specs).call
    except Exception as error:
        return error


def _symbolic_shapes(example: Example) -> tuple[str, ...] | None:
    """Axes whose size varies between examples get a symbol, and those that vary together share it.

    A symbol stands for 1 or more, so empty examples take no part.
    """
    if size_of(example) == "empty":
        return None
    family = _family(example)
    example.note_companions(family[1:])
    sides = np.array([[side for array in each.call.arrays for side in array.shape] for each in family], int)
    symbols: dict[bytes, str] = {}

    def axis(sizes: np.ndarray) -> str:
        if (sizes == sizes[0]).all():
            return str(sizes[0])
        symbol = symbols.setdefault((sizes - sizes.min()).tobytes(), f"d{len(symbols)}")
        return symbol if sizes.min() == 1 else f"{symbol} + {sizes.min() - 1}"

    axes = iter(map(axis, sides.T))
    return tuple(", ".join(next(axes) for _ in array.shape) for array in example.call.arrays)


@per_signature
def _family(example: Example) -> list[Example]:
    """This example, and one of each other shape that one export could serve."""

    def kind(each: Example) -> object:
        return each.call.variant, [array.ndim for array in each.call.arrays]

    alike = [each for each in example.context.examples if kind(each) == kind(example) and size_of(each) != "empty"]
    return [group[0] for group in by_signature([example, *alike])]
