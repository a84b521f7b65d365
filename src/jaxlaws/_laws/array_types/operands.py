"""Draws values of a type in all its forms, and combines them into operands beside plain arrays."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st

from ..._arrays import formatting
from ..._arrays.pytrees import is_array
from ..._core.case import Case
from ..._core.example import Example
from ..._core.selection import Selection
from ..._errors import UsageError, show
from ..._generation.call import Arguments, Call, StandIn
from ..._generation.strategies import arrays, pooled
from .adapter import ArrayType

DRAWN_FORMS = 3  # where the adapter gives a strategy and not a list

# The shapes and dtypes of two operands. With equal sides, mixed-up axes give wrong values and no error.
PAIRS = {
    "square": ("3 3", "3 3", "float32", "float32"),
    "float16": ("3 3", "3 3", "float16", "float16"),
    "vector": ("3", "3", "float32", "float32"),
    "row": ("1 2", "2 2", "float32", "float32"),
    "lower rank": ("2 2", "2", "float32", "float32"),
    "scalar": ("", "2 2", "float32", "float32"),
    "bfloat16": ("3 3", "3 3", "bfloat16", "bfloat16"),
    "mixed": ("3 3", "3 3", "float16", "float32"),
    "empty": ("0 2", "0 2", "float32", "float32"),
    "cube": ("2 2 2", "2 2 2", "float32", "float32"),
    "batch": ("2 2 2", "2 2", "float32", "float32"),
    "oblong": ("2 3", "3 2", "float32", "float32"),
    "batch and vector": ("2 2 2", "2", "float32", "float32"),
    "two batches": ("2 2 2 2", "2 2 2", "float32", "float32"),
    "two batches and vector": ("2 2 2 2", "2", "float32", "float32"),
}


def is_typed(value: object) -> bool:
    return not (is_array(value) or isinstance(value, int | float | complex))


@dataclass(frozen=True, eq=False, repr=False)
class Operand(StandIn):
    """A value of the type, a plain array or a scalar. `form` says where it is in `adapter.values(source)`."""

    value: Any
    adapter: ArrayType
    source: np.ndarray | None = None
    form: int | None = None

    @cached_property
    def viewed(self) -> tuple[np.ndarray, object]:
        """Its values in NumPy, and its metadata."""
        seen = self.adapter.view(self.value) if is_typed(self.value) else self.value
        values, metadata = seen if isinstance(seen, tuple) else (seen, None)
        if np.asarray(values).dtype == object:
            raise UsageError(f"view gave {show(seen)}. It should give an array, or a pair of an array and metadata.")
        return np.asarray(values), metadata

    @cached_property
    def aval(self) -> jax.core.ShapedArray:
        if is_typed(self.value):
            return self.value.aval()
        return jax.core.ShapedArray(np.shape(self.value), jnp.result_type(self.value))

    def to_source(self, write: Callable[[object], str]) -> str:
        if self.form is None:
            return write(self.value)
        return f"{write(self.adapter)}.values({write(self.source)})[{self.form}]"

    def __repr__(self) -> str:
        if not is_typed(self.value):
            return formatting.value(self.value)
        values, metadata = self.viewed
        parts = [f"{formatting.array_type(self.aval)} {formatting.values(values)}"]
        if self.form is not None:
            parts.append(f"form {self.form}")
        if metadata is not None:
            parts.append(repr(metadata))
        return f"{type(self.value).__name__}({', '.join(parts)})"


@dataclass(frozen=True, eq=False)
class Draw:
    """Two plain arrays, and the type's forms of each."""

    use: str
    plain: tuple[Operand, Operand]
    forms: tuple[list[Operand], list[Operand]]


def draw_operands(adapter: ArrayType) -> st.SearchStrategy[Arguments]:
    """Quarters from -4 to 4: exact in every dtype, so that ties are common and rounding hides nothing."""

    @st.composite
    def one(draw: st.DrawFn) -> Arguments:
        use, (*shapes, first, second) = draw(pooled(list(PAIRS.items())))
        whole = [draw(arrays(shape, "int8", min_value=-16, max_value=16)) for shape in shapes]
        if min(whole[0].size, whole[1].size) > 2:  # a tie and a zero are never left to chance
            whole[1].flat[0], whole[0].flat[2] = whole[0].flat[0], 0
        a, b = (np.asarray(x / 4, dtype) for x, dtype in zip(whole, (first, second), strict=True))
        plain = Operand(jax.device_put(a), adapter), Operand(jax.device_put(b), adapter)
        return Arguments((Draw(use, plain, (forms(draw, a), forms(draw, b))),))

    def forms(draw: st.DrawFn, array: np.ndarray) -> list[Operand]:
        made = adapter.values(array.copy())
        is_drawn = isinstance(made, st.SearchStrategy)
        made = [draw(made) for _ in range(DRAWN_FORMS)] if is_drawn else made
        if not isinstance(made, list | tuple) or not all(hasattr(value, "aval") and is_typed(value) for value in made):
            raise UsageError(f"values gave {show(made)}. It should give a list of Quax values, or a strategy of one.")
        return [Operand(value, adapter, array, None if is_drawn else form) for form, value in enumerate(made)]

    return one()


def wrap_pinned(adapter: ArrayType, pin: Arguments) -> Arguments:
    """Pinned values of the type become leaves, so that no law is given one that was flattened on its way."""
    return Arguments(tuple(Operand(x, adapter) if is_typed(x) else x for x in (*pin.args, *pin.kwargs.values())))


Combinations = Iterator[tuple[Operand, ...]]
Combine = Callable[[Draw], Combinations]


def singles(draw: Draw) -> Combinations:
    yield from ((x,) for x in draw.forms[0])


def pairs(draw: Draw, *, every: bool = False) -> Combinations:
    """The type on the left, on the right, and on both sides in equal and in differing forms."""
    (a, b), (xs, ys) = draw.plain, draw.forms
    if draw.use in ("float16", "bfloat16", "mixed"):  # forms matter less than dtypes here
        xs, ys = xs[:1] + xs[1:][-1:], ys[:1] + ys[1:][-1:]
    one_way = [*((x, b) for x in xs), *((a, y) for y in ys), *typed_pairs(xs, ys, every=every)]
    yield from one_way
    if a.aval.shape != b.aval.shape:
        yield from (pair[::-1] for pair in one_way)


def typed_pairs(xs: Sequence[Operand], ys: Sequence[Operand], *, every: bool = False) -> Combinations:
    """Each form with itself and the next, or with every form: km by m can be wrong where m by km is right."""
    for i, x in enumerate(xs if ys else ()):
        yield from ((x, y) for j, y in enumerate(ys) if every or j in (i % len(ys), (i + 1) % len(ys)))


def pairs_and_scalars(draw: Draw) -> Combinations:
    yield from pairs(draw, every=draw.use == "square")
    for x in draw.forms[0] if draw.use == "square" else ():
        yield from ((x, Operand(2.0, x.adapter)), (Operand(2.0, x.adapter), x))


def select_operands(adapter: ArrayType, combine: Combine, uses: Sequence[str]) -> Selection:
    """One example for each set of operands: the pinned ones, then from small to large."""

    def select(examples: Sequence[Example]) -> list[Example]:
        pinned = [tuple(Operand(x, adapter) for x in Case(example).args) for example in examples if example.is_pinned]
        drawn = [example.call.leaves[0] for example in examples if not example.is_pinned]
        each = max(len(drawn) // len(PAIRS), 1)
        chosen = [draw for use in uses for draw in [draw for draw in drawn if draw.use == use][:each]]
        combinations = [operands for draw in chosen for operands in combine(draw)]
        combinations.sort(key=lambda operands: sum(x.aval.size or 4 for x in operands))
        return [Example(examples[0].context, Call.of(Arguments(each))) for each in [*pinned, *combinations]]

    return select
