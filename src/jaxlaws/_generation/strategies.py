"""The public strategies. Under a bare `@given` Hypothesis makes every choice; in a check, a plan does."""

import math
import numbers
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import assume
from hypothesis import strategies as st
from numpy.typing import DTypeLike

from .._arrays.pytrees import Tree, is_array, is_key, keys_like, on_device
from .._compat import compat
from .._errors import UsageError
from . import shapes
from .call import Marked, Role
from .elements import PATTERNS, Elements, elements, limits
from .pool import CURRENT_RECORD, LONG
from .structuring import check_structure, give_structure

T = TypeVar("T")
MAX_ENTRIES = 10**7
_CHOSEN_ENTRIES = 16  # Hypothesis picks this many entries itself; NumPy fills the rest from a drawn seed
_SHARED_SIZES: st.SearchStrategy[dict[str, int]] = st.shared(st.builds(dict), key="jaxlaws sizes")
_SEEDS = st.integers(0, 2**32 - 1)


def arrays(
    shape: str,
    dtype: DTypeLike | Sequence[DTypeLike] = "float32",
    *,
    min_value: float | None = None,
    max_value: float | None = None,
    min_magnitude: float | None = None,
    min_side: int = 0,
    max_side: int | None = None,
    allow_nan: bool = False,
    allow_infinity: bool = False,
    structure: str | None = None,
) -> st.SearchStrategy[np.ndarray]:
    """NumPy arrays of a shape written as in jaxtyping. A name has one size across all arguments of an example.

    Args:
        shape: Axes separated by spaces, such as "", "3 n", "n n+1" or "*batch c".
        dtype: One dtype, or several to draw from.
        min_value: The lowest value, for real and imaginary parts alike. Without it, integers take their whole range,
            and floats have everyday magnitudes: up to 1e6, or 32 in float16.
        max_value: The highest value, likewise.
        min_magnitude: The smallest magnitude besides zero. It is 1e-10 unless a bound is smaller. None is subnormal.
        min_side: The least size of each named axis.
        max_side: The greatest size of each named axis.
        allow_nan: Whether NaN is drawn.
        allow_infinity: Whether infinity is drawn: at the open ends or, if there is none, with each sign of the range.
        structure: What holds of each matrix or row: "symmetric", "lower", "upper", "invertible", "positive-definite",
            "orthogonal", "sorted", "distinct", "increasing", "simplex" or "unit".

    Example:
        >>> matrices, vectors = jl.arrays("2 n", max_side=3), jl.arrays("n", min_value=0, max_value=1)
        >>> jl.check(jnp.matmul, matrices, vectors, laws=["runs"], examples=1).ok
        True
    """
    axes = shapes.parse(shape)
    dtypes = [_dtype(each) for each in (dtype if isinstance(dtype, list | tuple) else [dtype])]
    if not dtypes:
        raise UsageError("dtype= is empty. Give one dtype or several.")
    _check_sides("min_side", min_side, "max_side", max_side)
    _check_bounds(dtypes, min_value=min_value, max_value=max_value, min_magnitude=min_magnitude)
    if min_magnitude is not None and min_magnitude <= 0:
        raise UsageError(f"min_magnitude={min_magnitude} is not positive.")
    domains = [elements(d, min_value, max_value, min_magnitude, allow_nan, allow_infinity) for d in dtypes]
    nonfinite = [value for domain in domains for value in domain.nonfinite]
    if allow_nan and not any(map(math.isnan, nonfinite)):
        raise UsageError("allow_nan=True needs a float or complex dtype.")
    if allow_infinity and not any(map(math.isinf, nonfinite)):
        raise UsageError("allow_infinity=True needs a float or complex dtype, and room for values besides zero.")
    _check_entries(math.prod(shapes.evaluate(axis.size, lambda _: min_side) for axis in axes if axis.size), shape)
    if structure is not None:
        check_structure(structure, shape, domains)
        domains = [replace(domain, structure=structure) for domain in domains]
    if structure in ("simplex", "unit"):  # which no empty row is
        min_side = max(min_side, 1)
    return _arrays(axes, domains, min_side, max_side)


def sizes(name: str, *, min_value: int = 0, max_value: int | None = None) -> st.SearchStrategy[int]:
    """The size that `name` has in this example's shapes, to build other arguments from.

    Args:
        name: The name of an axis.
        min_value: The least size. It holds for every array with that axis.
        max_value: The greatest size, likewise.

    Example:
        >>> length = jl.sizes("n", max_value=2)
        >>> jl.check(lambda x, n: x.reshape(n, 1), jl.arrays("n"), length, laws=["runs"], examples=1).ok
        True
    """
    if not (isinstance(name, str) and name.isidentifier()):
        raise UsageError(f"name={name!r} is not the name of one axis.")
    _check_sides("min_value", min_value, "max_value", max_value)
    return _drawn(lambda draw: _size(draw, name, min_value, max_value, 1))


def pooled(values: Sequence[T]) -> st.SearchStrategy[T]:
    """Like `sampled_from`, for values that each cost a compile: a check tries every one, on few shapes.

    Args:
        values: The values to choose from.

    Example:
        >>> jl.check(jnp.flip, jl.arrays("1 3"), jl.pooled([0, 1]), laws=["runs"], examples=1).ok
        True
    """
    options = list(values)
    if not options:
        raise UsageError("values is empty.")
    return _drawn(lambda draw: options[_option(draw, len(options))])


def static(strategy: object) -> Tree:
    """An argument that is fixed at trace time. A NumPy array in it is passed as it is.

    Args:
        strategy: A strategy or a constant.

    Example:
        >>> mask = jl.static(np.array([True, False, True]))
        >>> jl.check(lambda x, mask: x[mask], jl.arrays("3"), mask, laws=["jit"], examples=1).ok
        True
    """
    return _marked(strategy, "static")


def nondiff(strategy: object) -> Tree:
    """An argument that is traced but not differentiated, such as the targets of a loss.

    Args:
        strategy: A strategy or a constant.

    Example:
        >>> def loss(x, target):
        ...     return x * jax.lax.stop_gradient(target)
        >>> jl.check(loss, jl.arrays(""), jl.nondiff(jl.arrays("")), laws=["grad"], examples=1).ok
        True
    """
    return _marked(strategy, "nondiff")


def keys() -> st.SearchStrategy[jax.Array]:
    """Typed PRNG keys.

    Example:
        >>> jl.check(jax.random.bits, jl.keys(), laws=["runs"], examples=1).ok
        True
    """
    return _SEEDS.map(lambda seed: jax.random.key(np.uint32(seed)))


def like(example: Tree, **options: Any) -> st.SearchStrategy[Tree]:
    """Pytrees with the example's structure, shapes, dtypes and weak types.

    Args:
        example: A pytree of arrays or of `jax.ShapeDtypeStruct`. Keys are drawn afresh, and other leaves are kept.
        **options: Those of `arrays`, such as `min_value`. In a tree that has floats, they apply to those alone.

    Example:
        >>> parameters = jl.like({"scale": jnp.ones(3)}, min_value=0, max_value=2)
        >>> jl.check(lambda p: 2 * p["scale"], parameters, laws=["runs"], examples=1).ok
        True
    """
    leaves, treedef = jax.tree.flatten(example)
    has_floats = any(map(_is_float, leaves))
    parts = [_like(leaf, options if _is_float(leaf) or not has_floats else {}) for leaf in leaves]
    return st.tuples(*parts).map(lambda drawn: jax.tree.unflatten(treedef, drawn))


def _is_float(leaf: Tree) -> bool:
    return hasattr(leaf, "shape") and jnp.issubdtype(leaf.dtype, jnp.inexact)


def _like(leaf: Tree, options: dict[str, Any]) -> st.SearchStrategy[Tree]:
    if is_key(leaf):
        bits = _like(jax.random.key_data(leaf), {})
        return bits.map(lambda data: keys_like(leaf, data))
    if is_array(leaf) or isinstance(leaf, jax.ShapeDtypeStruct):
        dtype = jax.dtypes.canonicalize_dtype(leaf.dtype)
        drawn = arrays(" ".join(map(str, leaf.shape)), dtype, **({} if dtype.kind == "b" else options))
        return drawn.map(lambda x: compat.weaken(on_device(x))) if getattr(leaf, "weak_type", False) else drawn
    return st.just(leaf)


def _marked(strategy: object, role: Role) -> Marked | st.SearchStrategy[Tree]:
    if not isinstance(strategy, st.SearchStrategy):
        return Marked(strategy, role)
    return strategy.map(lambda value: Marked(value, role) if CURRENT_RECORD.get() else value)


@st.composite
def _drawn(draw: st.DrawFn, make: Callable[[st.DrawFn], T]) -> T:
    return make(draw)


@st.composite
def _arrays(
    draw: st.DrawFn, axes: tuple[shapes.Axis, ...], domains: list[Elements], low: int, high: int | None
) -> np.ndarray:
    domain = domains[_option(draw, len(domains))]
    sides = _sides(draw, axes, low, high)
    shape = tuple(size for _, size in sides)
    assume(min(shape, default=0) >= 0)
    if record := CURRENT_RECORD.get():
        _check_entries(math.prod(shape), shape)
        if jax.dtypes.canonicalize_dtype(domain.dtype) != domain.dtype:
            raise UsageError(f"dtype={domain.dtype} needs 64-bit mode, or JAX would narrow it. Set JAX_ENABLE_X64=1.")
        return record.array(shape, tuple(name for name, _ in sides), domain)
    assume(math.prod(shape) <= MAX_ENTRIES)
    chosen = [draw(domain.strategy()) for _ in range(min(math.prod(shape), _CHOSEN_ENTRIES))]
    values = domain.fit(np.array(chosen, domain.dtype if domain.is_whole else None))
    if rest := math.prod(shape) - len(chosen):
        pattern, seed = draw(st.integers(0, len(PATTERNS) - 1)), draw(_SEEDS)
        values = np.concatenate([values, domain.fill((rest,), pattern, np.random.default_rng(seed))])
    return give_structure(domain, values.reshape(shape))


def _sides(draw: st.DrawFn, axes: tuple[shapes.Axis, ...], low: int, high: int | None) -> list[tuple[str | None, int]]:
    """Each axis's name, if its size is just that name's, and its size."""
    record, repeats = CURRENT_RECORD.get(), sum((Counter(axis.degrees) for axis in axes), Counter[str]())

    def size_of(name: str) -> int:
        return _size(draw, name, low, high, max(repeats[name], 1))

    sides: list[tuple[str | None, int]] = []
    for axis in axes:
        name = axis.name
        if axis.size is None:
            name = record.new_name() if record else f"_{len(draw(_SHARED_SIZES))}"
        if axis.variadic:
            rank = record.rank() if record else _size(draw, f"*{name}", 0, 2, 1)
            sides += [(f"{name}_{i}", size_of(f"{name}_{i}")) for i in range(rank)]
        elif axis.broadcasts and _option(draw, 2):
            sides.append((None, 1))
        else:
            sides.append((name, size_of(name) if name else shapes.evaluate(axis.size, size_of)))  # type: ignore[arg-type]
    return sides


def _size(draw: st.DrawFn, name: str, low: int, high: int | None, repeats: int) -> int:
    if record := CURRENT_RECORD.get():
        return record.size(name, low, high, repeats)
    known = draw(_SHARED_SIZES)
    if name not in known:
        longest = high if high is not None else low + int(LONG ** (1 / repeats))
        reach = draw(st.sampled_from([4, 8, 16, longest]))
        known[name] = draw(st.integers(low, min(low + reach, longest)))
    assume(known[name] >= low and (high is None or known[name] <= high))
    return known[name]


def _option(draw: st.DrawFn, count: int) -> int:
    if count == 1:
        return 0
    return record.option(count) if (record := CURRENT_RECORD.get()) else draw(st.integers(0, count - 1))


def _dtype(given: Any) -> np.dtype:
    try:
        dtype = np.dtype(given)
    except TypeError:
        dtype = None
    if given is None or dtype is None or not (jnp.issubdtype(dtype, jnp.number) or dtype.kind == "b"):
        raise UsageError(f'dtype={given!r} is not a JAX dtype such as "float32", "bfloat16", "int32" or "bool".')
    return dtype


def _check_sides(low_name: str, low: int, high_name: str, high: int | None) -> None:
    for name, side in (low_name, low), (high_name, low if high is None else high):
        if not isinstance(side, numbers.Integral) or not 0 <= int(side) <= MAX_ENTRIES:
            raise UsageError(f"{name}={side!r} is not a whole number from 0 to {MAX_ENTRIES:,}.")
    if high is not None and low > high:
        raise UsageError(f"{low_name}={low} is above {high_name}={high}.")


def _check_bounds(dtypes: list[np.dtype], **bounds: float | None) -> None:
    for name, bound in bounds.items():
        if bound is None:
            continue
        if not isinstance(bound, numbers.Real) or math.isnan(bound):
            raise UsageError(f"{name}={bound!r} is not a real number.")
        if math.isfinite(bound) and not any(low <= float(bound) <= float(high) for low, high in map(limits, dtypes)):
            raise UsageError(f"{name}={bound} is outside the range of {' and '.join(map(str, dtypes))}.")


def _check_entries(count: int, shape: str | tuple[int, ...]) -> None:
    if count > MAX_ENTRIES:
        raise UsageError(f"shape={shape!r} has {count:,} entries. The limit is {MAX_ENTRIES:,}.")
