"""A domain from calls that are known to be valid: their static values, and arrays like theirs."""

import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np
from hypothesis import strategies as st
from jax.extend.core import ClosedJaxpr

from .._arrays.pytrees import Array, Function, box, is_inexact, is_key, may_be_raw_keys
from .._errors import attempt
from .._jaxpr import walker
from .._jaxpr.outline import outline_of
from .call import Call
from .domain import ArraySpec, KeySpec
from .pool import Edits
from .search import Sample, Search
from .value_specs import find_mask_spec, find_value_spec

MIN_SIDES, MAX_SIDE = (2, 4, 8, 16), 64  # the least size is the first of these that works
NAMES = "nmk" + string.ascii_lowercase[:10]
Axis = tuple[int, int]  # the position of an array, and one of its axes
Specs = tuple[ArraySpec | KeySpec | None, ...]


@dataclass(frozen=True)
class CallDomain:
    """Calls like `call`, with a spec for each of its arrays. One without a spec is kept as it is.

    `sizes` are those that `call` gives the named axes, and `min_side` is the least that each may have.
    """

    call: Call
    specs: Specs
    sizes: Mapping[str, int]
    min_side: int

    def strategy(self) -> st.SearchStrategy[Call]:
        pairs = zip(self.specs, self.call.arrays, strict=True)
        return st.tuples(*(spec.strategy() if spec else st.just(x) for spec, x in pairs)).map(self.call.with_arrays)

    @property
    def structures(self) -> dict[int, str]:
        options = (dict(spec.options) if isinstance(spec, ArraySpec) else {} for spec in self.specs)
        return {place: each["structure"] for place, each in enumerate(options) if "structure" in each}

    def draw_own_call(self, seed: int) -> Sample | None:
        """`call` as if it had been drawn, so that it can be shrunk and moved to a boundary."""
        specs = tuple(spec if isinstance(spec, ArraySpec) else None for spec in self.specs)
        search = Search(
            replace(self, specs=specs).strategy(), seed, 1, sizes=self.sizes, has_one_shape=True, is_guess=True
        )
        if not any(specs) or isinstance(drawn := attempt(search.examples), Exception):
            return None
        first = drawn[0]
        values = [np.asarray(x) for spec, x in zip(specs, self.call.arrays, strict=True) if spec]
        return search.replay(first, replace(first.record.plan, edits=Edits(self.sizes, {}, dict(enumerate(values)))))


def generalise(
    f: Function, call: Call, others: Sequence[Call], *, widens: bool, constants: Sequence[int] = (), grows: bool = False
) -> CallDomain:
    """The domain around `call`, by what it shares with `others`, whose arrays have the same ranks and dtypes.

    `constants` are whole numbers that `f` is given besides those of the call. With `widens`, the values may lie
    somewhat outside the range that was seen. With `grows`, an axis that is shorter than another's least size varies
    too, from that size up, although the domain then lacks the call itself.
    """
    calls, program = [call, *others], trace(f, call)
    equations = () if isinstance(program, Exception) else walker.equations(program)
    operations = {each.primitive.name for each in equations} or {"gather", "lu"}  # an unread one may do anything

    def find_spec(place: int) -> ArraySpec | KeySpec | None:
        values = [each.arrays[place] for each in calls]
        is_mask = is_inexact(values[0]) and place not in call.differentiable
        return (is_mask and find_mask_spec(values, operations)) or find_value_spec(values, operations, widens=widens)

    specs = tuple(map(find_spec, range(len(call.arrays))))
    fixed = {1, *constants, *(abs(x) for x in call.leaves if type(x) is int)}
    groups = [axes for axes in _group_axes(calls) if _may_vary(call, specs, axes, fixed)][: len(NAMES)]

    def is_same_program(axes: Sequence[Axis], side: int) -> bool:
        return _skeleton(trace(f, _resize(call, axes, side))) == _skeleton(program)

    least = [_find_min_side(call, specs, axes, is_same_program) for axes in groups]
    min_side = max(filter(None, least), default=MIN_SIDES[0])
    free = [axes for axes, side in zip(groups, least, strict=True) if side]
    free = [axes for axes in free if _side(call, axes[0]) >= min_side or (grows and is_same_program(axes, min_side))]
    sizes = {name: max(_side(call, axes[0]), min_side) for name, axes in zip(NAMES, free, strict=False)}
    names = {axis: name for name, axes in zip(NAMES, free, strict=False) for axis in axes}
    sides = ("min_side", min_side), ("max_side", max([MAX_SIDE, *sizes.values()]))

    def with_shape(place: int, spec: ArraySpec) -> ArraySpec:
        shape = [names.get((place, axis), str(side)) for axis, side in enumerate(call.arrays[place].shape)]
        options = (*spec.options, *sides) if sizes.keys() & shape else spec.options
        return replace(spec, shape=" ".join(shape), options=options)

    shaped = tuple(with_shape(i, spec) if isinstance(spec, ArraySpec) else spec for i, spec in enumerate(specs))
    return CallDomain(call, tuple(spec if _can_draw(spec) else None for spec in shaped), sizes, min_side)


def trace(f: Function, call: Call) -> ClosedJaxpr | Exception:
    """The program of `f` for the shapes and static values of this call, or what tracing raises."""

    def apply(*arrays: Array) -> object:
        args, kwargs = call.filled(arrays)
        return box(f(*args, **kwargs))

    return attempt(jax.make_jaxpr(apply), *call.arrays)


def _skeleton(program: ClosedJaxpr | Exception) -> object:
    return type(program) if isinstance(program, Exception) else outline_of(program).skeleton


def _can_draw(spec: ArraySpec | KeySpec | None) -> bool:
    """`jl.arrays` refuses some, such as a float8 dtype or a structure on an empty range."""
    return spec is not None and not isinstance(attempt(spec.strategy), Exception)


def _side(call: Call, axis: Axis) -> int:
    return call.arrays[axis[0]].shape[axis[1]]


def _group_axes(calls: Sequence[Call]) -> list[list[Axis]]:
    """Axes go together if they have the same size in every call."""
    groups: dict[tuple[int, ...], list[Axis]] = {}
    for axis in ((place, each) for place, x in enumerate(calls[0].arrays) for each in range(x.ndim)):
        groups.setdefault(tuple(_side(call, axis) for call in calls), []).append(axis)
    return list(groups.values())


def _may_vary(call: Call, specs: Specs, axes: Sequence[Axis], fixed: set[int]) -> bool:
    """A size that equals a static number may be tied to it, as that of an axis of classes is to `num_classes`."""
    arrays = [call.arrays[place] for place, _ in axes]
    is_kept = any(specs[place] is None for place, _ in axes) or any(is_key(x) or may_be_raw_keys(x) for x in arrays)
    return not is_kept and _side(call, axes[0]) not in (0, *fixed)


def _find_min_side(
    call: Call, specs: Specs, axes: Sequence[Axis], is_same_program: Callable[[Sequence[Axis], int], bool]
) -> int | None:
    """None if these axes have to keep their size.

    It is not enough that another size traces, since JAX clamps an index that is out of bounds. The program must stay
    the same, and every integer among the arguments that may be an index into the axis must stay inside it.
    """
    side = _side(call, axes[0])
    if not is_same_program(axes, side + 1):
        return None
    tops = [spec.bounds[1] for spec in specs if isinstance(spec, ArraySpec) and "int" in spec.dtypes[0]]
    needed = max((int(top) + 1 for top in tops if top is not None and top <= side), default=0)
    return next((each for each in MIN_SIDES if needed <= each < side and is_same_program(axes, each)), side)


def _resize(call: Call, axes: Sequence[Axis], side: int) -> Call:
    def resized(place: int, x: Array) -> Array:
        shape = tuple(side if (place, axis) in axes else own for axis, own in enumerate(x.shape))
        return x if shape == x.shape else np.zeros(shape, x.dtype)

    return call.with_arrays([resized(place, x) for place, x in enumerate(call.arrays)])
