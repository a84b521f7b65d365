"""Wider inputs than an entry's own, by rule: other dtypes, ranks and values. The reference says which are valid."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..._core.traits import Traits
from ..._generation.domain import ArraySpec, Bounds, Domain, Spec

MODERATE, LARGE, INTEGERS = 100, 1e6, 300  # 2**300 is beyond float32, and so is 2**-300
LARGE_IN_A_LOOP = 1e4
SMALLEST = 1e-35  # a constant factor would make a smaller one subnormal, and XLA takes those for zero
LONG_AXES = (
    4100,
    33_000,
)  # the compiler has other kernels from about 4,096 entries, and shares longer axes among threads
MIXED = "int32 beside a float"
_FLOAT32 = np.finfo(np.float32)
_LESS_STRUCTURE = {"invertible": None, "positive-definite": "symmetric", "distinct": None}


@dataclass(frozen=True)
class Change:
    """One way to alter a domain. `kind` is the name by which an entry leaves it out, and `label` is for people.

    Without `is_promised`, the function's signature does not offer it, and so the function may raise.
    """

    kind: str
    label: str
    apply: Callable[[Domain], Domain]
    is_promised: bool = True


def list_arrays(domain: Domain) -> list[ArraySpec]:
    return [spec for spec in domain.specs if isinstance(spec, ArraySpec)]


def is_float(spec: Spec) -> bool:
    return isinstance(spec, ArraySpec) and np.dtype(spec.dtypes[0]).kind in "fc"


def _is_integer(spec: Spec) -> bool:
    return isinstance(spec, ArraySpec) and np.dtype(spec.dtypes[0]).kind in "iu"


def _change_specs(
    domain: Domain, where: Callable[[Spec], bool], change: Callable[[Any], Spec], place: int | None = None
) -> Domain:
    """All that `where` picks, or only the one at this place."""
    specs = (change(x) if where(x) and place in (None, i) else x for i, x in enumerate(domain.specs))
    return replace(domain, specs=tuple(specs))


def _with_options(spec: ArraySpec, **options: object) -> ArraySpec:
    """None takes one away."""
    merged = dict(spec.options) | options
    return replace(spec, options=tuple((name, x) for name, x in merged.items() if x is not None))


def list_dtype_changes(domain: Domain) -> Iterator[Change]:
    """The floats change together, and the second of two alone. Integers are mostly indices, so they change apart."""
    kinds = {"complex64": "complex", "int32": "integers", "uint8": "unsigned", "uint32": "unsigned"}
    kinds |= {"int8": "integers", "bool": "booleans", "float32": "floats"}
    has_floats = any(map(is_float, domain.specs))
    is_mask = not has_floats and not any(map(_is_integer, domain.specs))
    for dtype, kind in kinds.items():
        where = (lambda spec: isinstance(spec, ArraySpec)) if is_mask else is_float if has_floats else _is_integer
        yield Change(kind, dtype, partial(_change_specs, where=where, change=partial(_as_dtype, dtype)))
    if len(places := [i for i, spec in enumerate(domain.specs) if is_float(spec)]) == 2:
        change = partial(_change_specs, where=is_float, change=partial(_as_dtype, "int32"), place=places[1])
        yield Change("integers", MIXED, change)
    if has_floats and any(map(_is_integer, domain.specs)):
        for dtype in "uint8", "uint32", "int8":
            change = partial(_change_specs, where=_is_integer, change=partial(_as_dtype, dtype))
            yield Change(kinds[dtype], f"{dtype} for its integers", change)


def _as_dtype(dtype: str, spec: ArraySpec) -> ArraySpec:
    """A narrow integer that may take any value gets its whole range, where sums and differences overflow."""
    kind, (low, high) = np.dtype(dtype).kind, spec.bounds
    if kind in "fc":
        return replace(spec, dtypes=(dtype,), bounds=(low, high) if spec.bounds != (None, None) else (-10, 10))
    spec = _with_options(replace(spec, dtypes=(dtype,)), allow_nan=None, allow_infinity=None)
    if kind == "b" or (np.dtype(dtype).itemsize == 1 and (low is None or low <= -10)):
        return replace(spec, bounds=(None, None))
    limits = np.iinfo(dtype)
    low, high = -MODERATE if low is None else low, MODERATE if high is None else high
    return replace(spec, bounds=(max(math.ceil(low), limits.min), min(math.floor(high), limits.max)))


def list_rank_changes(domain: Domain) -> Iterator[Change]:
    """A leading axis for the first array, or for all that have its shape; and no axis at all."""

    def reshape(given: Domain, make: Callable[[str], str], place: int | None = None) -> Domain:
        first = list_arrays(given)[0].shape
        return _change_specs(
            given, lambda x: getattr(x, "shape", None) == first, lambda x: replace(x, shape=make(x.shape)), place
        )

    if arrays := list_arrays(domain):
        yield Change("ranks", "a further axis", partial(reshape, make="b {}".format))
        if sum(each.shape == arrays[0].shape for each in arrays) > 1:
            yield Change("ranks", "broadcasting", partial(reshape, make="b {}".format, place=0))
        if arrays[0].shape == "n" and "structure" not in dict(arrays[0].options):
            yield Change("ranks", "scalars", partial(reshape, make=lambda shape: ""), is_promised=False)


def allow_empty(domain: Domain) -> Domain:
    return domain.map(lambda x: _with_options(x, min_side=None) if isinstance(x, ArraySpec) else x)


def make_degenerate(domain: Domain) -> Domain:
    """Matrices that may be singular, and entries that may be equal."""

    def loosen(spec: ArraySpec) -> ArraySpec:
        if (structure := dict(spec.options).get("structure")) not in _LESS_STRUCTURE:
            return spec
        bounds = (-3, 3) if spec.bounds == (None, None) else spec.bounds
        return _with_options(replace(spec, bounds=bounds), structure=_LESS_STRUCTURE[structure])

    return _change_specs(domain, is_float, loosen)


def list_nonfinite_changes(place: int | None = None) -> Iterator[Change]:
    """Each apart from the other, since one NaN hides what an infinity does."""
    for label, option in ("NaN", "allow_nan"), ("infinity", "allow_infinity"):
        allow = partial(_allow, option)
        yield Change("nonfinite", label, partial(_change_specs, where=_is_free, change=allow, place=place))


def _allow(option: str, spec: ArraySpec) -> ArraySpec:
    return _with_options(spec, **{option: True})


def _is_free(spec: Spec) -> bool:
    return is_float(spec) and "structure" not in dict(getattr(spec, "options", ()))


def takes_nonfinite(traits: Traits) -> bool:
    """In a product of matrices or a transform, what an infinity spoils depends on the algorithm."""
    return not (traits.decomposes or traits.transforms or traits.multiplies_matrices)


def list_value_changes(domain: Domain, traits: Traits) -> Iterator[Change]:
    """One argument at a time, so that the others stay valid. Then NaN and infinity in all of them."""
    places = [i for i, spec in enumerate(domain.specs) if _is_free(spec)]
    for place in places:
        for kind, top, smallest in _list_ranges(traits):
            widen = partial(_with_bounds, (-top, top), smallest)
            yield Change(kind, _LABELS[kind], partial(_change_specs, where=_is_free, change=widen, place=place))
    for place in (i for i, spec in enumerate(domain.specs) if _is_integer(spec)):
        widen = partial(_with_bounds, (-INTEGERS, INTEGERS), None)
        where = lambda spec: getattr(spec, "dtypes", None) == ("int32",)  # noqa: E731
        yield Change("signs", _LABELS["signs"], partial(_change_specs, where=where, change=widen, place=place))
    if takes_nonfinite(traits):
        for each in [*places, None] if len(places) > 1 else places:
            yield from list_nonfinite_changes(each)
    yield Change("degenerate", _LABELS["degenerate"], make_degenerate)


def _list_ranges(traits: Traits) -> Iterator[tuple[str, float, float | None]]:
    """Each kind, with its largest and smallest magnitude. A loop may take as many turns as its argument is large."""
    yield "signs", MODERATE, None
    yield "large", LARGE_IN_A_LOOP if traits.has_while_loop else LARGE, None
    if takes_nonfinite(traits) and not traits.has_while_loop:
        yield "range", float(_FLOAT32.max), SMALLEST


_LABELS = {
    "signs": "both signs",
    "large": "large values",
    "range": "the whole float range",
    "degenerate": "degenerate values",
}


def _with_bounds(bounds: Bounds, smallest: float | None, spec: ArraySpec) -> ArraySpec:
    """Bounds that are wider already stay."""
    (low, high), (new_low, new_high) = spec.bounds, bounds
    assert new_low is not None and new_high is not None
    if smallest is None and (low is None or low <= new_low) and (high is None or high >= new_high):
        return spec
    return _with_options(replace(spec, bounds=bounds), min_magnitude=smallest)
