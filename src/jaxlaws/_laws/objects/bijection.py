"""`jl.Bijection` and its laws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from ..._arrays.arguments import Named, NamesArguments, name_positional
from ..._arrays.pytrees import Array, Function, Tree, is_inexact, on_device, widen
from ..._compat import compat
from ..._core.case import Case, example_of
from ..._core.example import Example
from ..._core.law import declares, law
from ..._core.observation import HELD, Findings, Observation, Unjudged, failed, raised
from ..._core.selection import select_compiled_boundaries
from ..._core.subject import Adapter
from ..._errors import UsageError, attempt, show, summary
from ..._oracle.inverses import judge_round_trip
from ..._reports.report import Status
from . import spellings

TOLERANCE = 1e-4  # in float64, of a log-determinant or of a round trip
MAX_ENTRIES = 256
MIN_SINGULAR_VALUE = 1e-8  # below it the map has saturated, and not even float64 holds its slope
JITTER = 1e-5


@dataclass(frozen=True)
class Bijection(Adapter, NamesArguments):
    """A family of invertible maps. `jl.check` takes a strategy for the points, and then one for each parameter.

    Called with a point and parameters, it gives the image and the log-determinant.

    Attributes:
        make: A class or function that makes a bijection, as NumPyro, Distrax, TensorFlow Probability or FlowJAX
            spell it.

    Example:
        >>> class Exp:
        ...     def forward_and_log_det(self, x):
        ...         return jnp.exp(x), x
        >>> points = jl.arrays("3", min_value=-3, max_value=3)
        >>> jl.check(jl.Bijection(Exp), points, laws=["log_det"], examples=2).ok
        True
    """

    make: Function

    def __post_init__(self) -> None:
        if not callable(self.make) or (spellings.is_bijection(self.make) and not isinstance(self.make, type)):
            raise UsageError(f"make={show(self.make)} should be a class or function that makes a bijection.")

    @property
    def recipe(self) -> tuple[object, ...]:
        return "Bijection", self.make

    def name_arguments(self, args: Sequence[Tree]) -> Named:
        """The point, and the others by the parameters of `make`."""
        return [*(("x", x) for x in args[:1]), *name_positional(self.make, args[1:])]

    def __call__(self, x: Array, /, *parameters: Tree, **keywords: Tree) -> dict[str, jax.Array]:
        made = self.make(*parameters, **keywords)
        if not spellings.is_bijection(made):
            raise TypeError(f"make gave {show(made)}, which has no log-determinant in any known spelling")
        y, log_det = spellings.transform(made, x)
        return {"image": y, "log_det": jax.numpy.asarray(log_det)}


def _make(example: Example, arrays: Sequence[Array]) -> Any:
    """Always a new object, since one may remember its last call and answer the inverse from that."""
    args, kwargs = example.call.filled(arrays)
    return example.context.subject.f.make(*args[1:], **kwargs)


def _require_a_point(case: Case) -> None:
    if not (case.args and is_inexact(case.args[0])):
        raise UsageError("jl.Bijection takes a strategy for its points first, and those are floats.")
    if not case.args[0].size or not np.isfinite(widen(case.result["image"])).all():
        raise Unjudged("a point is empty, or its image is not finite")


def _run_wide(case: Case, name: str, function: Function, arrays: Sequence[Array]) -> Tree:
    """`function` of the arrays in float64, compiled once if it can be traced."""
    with compat.enable_x64():
        found = attempt(
            function if case.trace_error else case.once(name, lambda: jax.jit(function)), *map(on_device, arrays)
        )
    if isinstance(found, Unjudged):
        raise found
    if isinstance(found, Exception):
        raise Unjudged(f"it does not run in float64 ({summary(found)})")
    return jax.tree.map(widen, found)


@declares(boundary=select_compiled_boundaries, reads_reference=False)
@law(sizes=["small", "one"])
def inverse(case: Case) -> Findings:
    """The inverse gives back the point, and the map gives back the image of that."""
    _require_a_point(case)
    example = example_of(case)

    def back(result: Tree, arrays: Sequence[Array]) -> Tree:
        return spellings.invert(_make(example, list(map(on_device, arrays))), on_device(result["image"]))[0]

    def there_and_back(*arrays: Array) -> tuple[Array, Array, Array]:
        y = spellings.transform(_make(example, arrays), arrays[0])[0]
        x = spellings.invert(_make(example, arrays), y + 0)[0]
        return x, y, spellings.transform(_make(example, arrays), x + 0)[0]

    if isinstance(got := attempt(back, case.result, example.call.arrays), Unjudged):
        raise got
    if isinstance(got, Exception):
        yield raised(got, "the inverse raised ")
        return
    if np.shape(got) == case.result["image"].shape != case.args[0].shape:
        raise Unjudged("its parameters broadcast the point to another shape")
    yield judge_round_trip(example, got, case.args[0], back)
    x, y, again = _run_wide(case, "there and back", there_and_back, list(map(widen, case.arrays)))
    if np.isfinite(x).all() and (off := ~(np.abs(again - y) <= TOLERANCE * (1 + np.abs(y).max()))).any():
        yield failed(f"the image of the inverse of {y[off].flat[0]:.7g} is {again[off].flat[0]:.7g}", "forwards")


@declares(boundary=select_compiled_boundaries, reads_reference=False)
@law(sizes=["small", "one"])
def log_det(case: Case) -> Findings:
    """The log-determinant is that of the Jacobian, and the inverse's is its negative."""
    _require_a_point(case)
    if case.args[0].size > MAX_ENTRIES:
        raise Unjudged(f"a point has more than {MAX_ENTRIES} entries")
    arrays = list(map(widen, case.arrays))
    seen = list(_judge_log_det(case, arrays))
    if any(each.status is Status.FAILED for each in seen):  # at a kink, JAX's slope need not be that of either side
        moved = arrays[0] + JITTER * np.maximum(np.abs(arrays[0]), 1) * np.random.default_rng(0).uniform(
            0.5, 1, arrays[0].shape
        )
        if not any(each.status is Status.FAILED for each in _judge_log_det(case, [moved, *arrays[1:]])):
            raise Unjudged("the Jacobian is not judged at a kink")
    yield from seen


def _judge_log_det(case: Case, arrays: Sequence[Array]) -> Iterator[Observation]:
    example = example_of(case)

    def differentiate(*given: Array) -> tuple[Any, ...]:
        def transform(x: Array) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
            y, claimed = spellings.transform(_make(example, given), x)
            return y, (y, claimed)

        if isinstance(found := attempt(jax.jacrev(transform, has_aux=True), given[0]), Exception):
            found = jax.jacfwd(transform, has_aux=True)(given[0])
        jacobian, (y, claimed) = found
        undone = attempt(spellings.invert, _make(example, given), y + 0)
        return jacobian, jax.numpy.asarray(claimed), (None, None) if isinstance(undone, Exception) else undone

    jacobian, claimed, (back, claimed_back) = _run_wide(case, "jacobian", differentiate, arrays)
    x = np.asarray(arrays[0])
    if x.shape[: claimed.ndim] != claimed.shape or jacobian.size < x.size**2:
        raise Unjudged("its log-determinant is not one for each event of the point, or the map loses dimensions")
    by_event = jacobian.reshape(claimed.size, -1, claimed.size, x.size // claimed.size)
    blocks = by_event[np.arange(claimed.size), :, np.arange(claimed.size)]
    if not np.isfinite(jacobian).all() or np.linalg.svd(blocks, compute_uv=False).min() < MIN_SINGULAR_VALUE:
        raise Unjudged("the Jacobian is singular or not finite")
    allowed = TOLERANCE * (1 + np.abs(claimed.ravel()))
    if np.abs(jacobian).sum() > np.abs(blocks).sum() * (
        1 + TOLERANCE
    ):  # its events mix, so only their sum has a meaning
        blocks, claimed, allowed = jacobian.reshape(1, -1, x.size), claimed.sum(), allowed.sum(keepdims=True)
        claimed_back = None if claimed_back is None else claimed_back.sum()
    for block, own, most in zip(blocks, np.ravel(claimed), allowed, strict=True):
        expected = _list_log_dets(block)
        if not any(abs(own - each) <= most for each in expected):
            yield failed(f"the log-determinant is {own:.7g}, where the Jacobian gives {expected[0]:.7g}", "forwards")
    is_undone = (
        np.shape(back) == x.shape and back is not None and np.allclose(back, x, TOLERANCE / 100, TOLERANCE / 100)
    )
    if is_undone and claimed_back is not None and abs(np.sum(claimed_back) + np.sum(claimed)) > allowed.sum():
        found = f"the inverse's log-determinant is {np.sum(claimed_back):.7g}"
        yield failed(f"{found}, where the Jacobian gives {-np.sum(claimed):.7g}", "backwards")
    yield HELD


def _list_log_dets(jacobian: np.ndarray) -> list[float]:
    """Onto a surface such as a simplex there are two conventions: by its first free coordinates, and by its area."""
    if jacobian.shape[0] == jacobian.shape[1]:
        return [np.linalg.slogdet(jacobian)[1]]
    free: list[int] = []
    for row in range(len(jacobian)):
        if np.linalg.matrix_rank(jacobian[[*free, row]]) > len(free):
            free.append(row)
    by_area = np.linalg.slogdet(jacobian.T @ jacobian)[1] / 2
    return [np.linalg.slogdet(jacobian[free])[1], by_area] if len(free) == jacobian.shape[1] else [by_area]
