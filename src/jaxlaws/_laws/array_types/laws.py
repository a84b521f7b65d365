"""The catalogue of laws for an array type: one per operation and per transformation."""

import functools
from collections.abc import Iterator, Sequence

import jax
from jax.tree_util import PyTreeDef

from ..._arrays.pytrees import is_same
from ..._core.case import Case, example_of
from ..._core.law import Law, Statement, first_paragraph
from ..._core.observation import HELD, Observation, failed, holds, skipped
from ..._errors import UsageError, attempt, require_known
from ..._numerics import thresholds
from ..._oracle.compare import align, within_tolerance
from . import transforms
from .adapter import ArrayType, Operation, is_declared
from .judging import ANY, judge_error, judge_result, operands_of, plain_type, quaxify
from .operands import PAIRS, Combine, Draw, Operand, pairs, pairs_and_scalars, select_operands, singles, typed_pairs
from .operations import VARIANTS, Variant

# Each pair of operands costs every operation a compile, so only those that types most often have rules for get all.
ALL = tuple(PAIRS)
FEW, SOME, MOST = ALL[:2], ALL[:6], ALL[:11]
_CORE = ("add", "subtract", "multiply", "integer_pow", "astype", "broadcast_to", "squeeze", "slice", "dynamic_slice")
_ASKS = "The result has the values, shape and dtype of plain arrays and the adapter's metadata, or the type refuses."


def make_catalogue(adapter: ArrayType) -> dict[str, Law]:
    if isinstance(missing := attempt(quaxify, abs), ImportError):
        raise UsageError(f"Checking an array type needs Quax ({missing}). Install jaxlaws with its quax extra.")

    def law(name: str, statement: Statement, combine: Combine, uses: Sequence[str], sentence: str = "") -> Law:
        sentence = sentence or first_paragraph(getattr(statement, "func", statement))
        select = select_operands(adapter, combine, uses)
        return Law(name, sentence, statement, select=select, required=name in adapter.requires)

    laws = [law("aval", aval, singles, ALL), law("pytree", pytree, singles, ALL)]
    one = select_operands(adapter, singles, ALL[:3])  # `answers` looks at every draw, and shows one value
    laws.append(Law("answers", first_paragraph(answers), answers, select=lambda cases: (one(cases) or cases)[:1]))
    for name in dict.fromkeys(variant.name for variant in VARIANTS):
        variants = [variant for variant in VARIANTS if variant.name == name]
        laws.append(law(name, functools.partial(_operation, variants), _combiner(variants), _uses(variants[0]), _ASKS))
    for name in transforms.INSIDE:
        uses = ("square", "cube") if name in ("scan.input", "vmap.inside") else ("square",)
        laws.append(law(name, functools.partial(transforms.inside, name), pairs, uses))
    for statement in transforms.jit_outside, transforms.vmap_outside, transforms.grad_outside:
        laws.append(law(statement.__name__.replace("_", "."), statement, pairs, ["square"]))
    laws.append(law("cache", transforms.cache, _differing, ["square"]))
    require_known("law", adapter.requires, [each.name for each in laws])
    return {each.name: each for each in laws}


def _uses(variant: Variant) -> Sequence[str]:
    if variant.family == "contract":
        return ALL
    if variant.name in _CORE:
        return MOST
    if variant.family == "join":
        return SOME
    return ALL[:4] if variant.family in ("rearrange", "reduce") else FEW


def _combiner(variants: Sequence[Variant]) -> Combine:
    by_count = {1: singles, 2: pairs_and_scalars}
    counts = sorted({variant.count for variant in variants})
    return lambda draw: (operands for count in counts for operands in by_count[count](draw))


def _differing(draw: Draw) -> Iterator[tuple[Operand, ...]]:
    combinations = list(typed_pairs(*draw.forms))
    return iter([(x, y) for x, y in combinations if x.form != y.form] or combinations)


def _operation(variants: Sequence[Variant], case: Case) -> Iterator[Observation]:
    for variant in variants:
        if variant.count != len(case.args) or plain_type(case, variant.f) is None:
            continue
        metadata = _metadata(variant, operands_of(case))
        if metadata is NotImplemented:
            yield skipped("the adapter says that this has no meaning for the type")
        elif isinstance(result := attempt(quaxify(variant.f), *case.args), Exception):
            yield judge_error(case, variant.text, result)
        else:
            yield judge_result(case, variant.text, result, variant.f, [metadata])


def _metadata(variant: Variant, operands: Sequence[Operand]) -> object:
    """What the adapter expects: metadata, an exception if the type should refuse, or NotImplemented."""
    adapter = operands[0].adapter
    if adapter.metadata is None:
        return ANY
    exponent = variant.exponent and variant.exponent(operands[0].aval.shape)
    operation = Operation(variant.name, variant.family, exponent, variant.subscripts)
    if variant.name == "power" and isinstance(operands[-1].value, float):  # the exponent is a constant
        operation, operands = Operation("power", "power", operands[-1].value), operands[:1]
    try:
        return adapter.metadata(operation, *(x.viewed[1] for x in operands))
    except Exception as error:
        if type(error) is ValueError or is_declared(adapter.refuses, error):
            return error
        raise


def aval(case: Case) -> Iterator[Observation]:
    """`aval()` has the shape of the values and the dtype that was drawn, and `materialise()` agrees or refuses."""
    (x,) = operands_of(case)
    values = x.viewed[0]
    yield holds(type(x.aval) is jax.core.ShapedArray, f"aval() is {x.aval!r}, expected a plain ShapedArray")
    yield holds(x.aval.shape == values.shape, f"aval() has the shape {x.aval.shape}, and the values {values.shape}")
    if x.source is not None:
        yield holds(x.aval.dtype == x.source.dtype, f"aval() has the dtype {x.aval.dtype}, expected {x.source.dtype}")
    if isinstance(array := attempt(x.value.materialise), Exception):
        yield judge_error(case, "materialise()", array)
        return
    yield holds((array.shape, array.dtype) == (x.aval.shape, x.aval.dtype), f"materialise() gives {jax.typeof(array)}")
    tolerance = thresholds.MATERIALISE_ROUNDINGS * float(jax.numpy.finfo(array.dtype).eps)
    yield within_tolerance(align(array, values), tolerance, "materialise(): ")


def pytree(case: Case) -> Iterator[Observation]:
    """Flattening and unflattening gives the same value, with the same structure."""
    (x,) = operands_of(case)
    leaves = jax.tree.leaves(x.value)
    structure: PyTreeDef = jax.tree.structure(x.value)
    if isinstance(value := attempt(jax.tree.unflatten, structure, leaves), Exception):
        yield judge_error(case, "unflattening", value)
        return
    again = Operand(value, x.adapter)
    yield holds(structure == jax.tree.structure(value), f"the structure became {jax.tree.structure(value)}")
    yield holds(all(map(is_same, again.viewed, x.viewed)) and again.aval == x.aval, f"got {again!r}")


def answers(case: Case) -> Iterator[Observation]:
    """The type computes something: it does not refuse every operation."""
    drawn = [each.call.leaves[0] for each in example_of(case).context.examples if not each.is_pinned]
    combinations = [x for draw in drawn if draw.use in ALL[:3] for x in (*singles(draw), *pairs_and_scalars(draw))]
    combinations = combinations if drawn else [tuple(operands_of(case))]
    for operands in combinations:
        for variant in (each for each in VARIANTS if each.count == len(operands)):
            result = attempt(quaxify(variant.f), *(x.value for x in operands))
            # `+x` and the like bind no primitive, and so hand back a value of any type.
            if not (isinstance(result, Exception) or any(result is x.value for x in operands)):
                yield HELD
                return
    no_values = "values gave nothing for shapes (3,) and (3, 3)"
    yield failed("every operation was refused or crashed" if combinations else no_values)
