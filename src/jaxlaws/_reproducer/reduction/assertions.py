"""Lines that state a law without jaxlaws. Each function gives several tries, of which the first that fails is taken."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..._arrays.pytrees import Array, Function, is_inexact, widen
from ..._compat import compat
from ..._errors import attempt
from ..._numerics import thresholds
from ..._numerics.differences import Differences

TOLERANCES = 1e-1, 1e-2, 1e-3, 1e-4, 1e-5  # the loosest that fails is written
MAX_ENTRIES_MOVED = 256  # one at a time
MAX_SHARED_TIES = 8
FLOAT32_NOISE = 1e-4  # of the largest derivative


@dataclass(frozen=True)
class Failing:
    """The script so far has defined `f` and the `inputs`, which `scope` holds. `expected` is the reference's answer."""

    scope: Mapping[str, Any]
    inputs: Mapping[str, Array]
    free: Sequence[str]
    expected: Sequence[str] = ()

    @property
    def arguments(self) -> str:
        return ", ".join(self.inputs)

    def list_results(self) -> list[str]:
        """The index that picks each result."""
        result = attempt(self.evaluate, f"f({self.arguments})")
        return [f"[{i}]" for i in range(len(result))] if isinstance(result, tuple) else [""]

    def evaluate(self, source: str) -> Any:
        return eval(source, dict(self.scope))


def _compare(failing: Failing, got: str, expected: str, setup: str = "") -> Iterator[str]:
    for is_absolute, tolerance, index in itertools.product((True, False), TOLERANCES, failing.list_results()):
        limits = f"rtol={tolerance:g}" + (f", atol={tolerance:g}" if is_absolute else "")
        sides = f"got = {got}{index}\nexpected = {expected}{index}"
        yield f"{setup}{sides}\nnp.testing.assert_allclose(got, expected, {limits})"


def _assert_runs(failing: Failing) -> Iterator[str]:
    yield f"f({failing.arguments})"


def _assert_reference(failing: Failing) -> Iterator[str]:
    expected = ", ".join(failing.expected)
    expected = f"({expected})" if len(failing.expected) > 1 else expected
    for index in failing.list_results():
        yield f"got = f({failing.arguments}){index}\nassert got.shape == {expected}{index}.shape, got.shape"
    yield from _compare(failing, f"f({failing.arguments})", expected)


def _assert_finite(failing: Failing) -> Iterator[str]:
    for index in failing.list_results():
        yield f"got = f({failing.arguments}){index}\nassert np.isfinite(got).all(), got"


def _assert_dtype(failing: Failing) -> Iterator[str]:
    for index, name in itertools.product(failing.list_results(), failing.free or failing.inputs):
        yield f"got = f({failing.arguments}){index}.dtype\nassert got == {name}.dtype, got"


def _assert_jit(failing: Failing) -> Iterator[str]:
    yield from _compare(failing, f"jax.jit(f)({failing.arguments})", f"f({failing.arguments})")


def _assert_vmap(failing: Failing) -> Iterator[str]:
    """The other rows are those that the law makes of a pinned example."""
    ranks = [x.ndim for x in failing.inputs.values()]
    alone = (tuple(min(rank, 1) if i == place else None for i, rank in enumerate(ranks)) for place in range(len(ranks)))
    for axes, row in itertools.product(dict.fromkeys([(0,) * len(ranks), tuple(ranks), *alone]), range(3)):
        batched = []
        for (name, x), axis in zip(failing.inputs.items(), axes, strict=True):
            rows = [f"0.75 * {name}", f"0.5 * {name}"] if is_inexact(x) else [name, name]
            batched.append(
                name if axis is None else f"jnp.stack([{', '.join([*rows[:row], name, *rows[row:]])}], {axis})"
            )
        setup = f"mapped = jax.vmap(f, {axes})({', '.join(batched)})\n"
        yield from _compare(failing, f"jax.tree.map(lambda y: y[{row}], mapped)", f"f({failing.arguments})", setup)


def _assert_sharding(failing: Failing) -> Iterator[str]:
    for mesh, function in itertools.product(({"i": 2, "j": 2}, {"i": 4}), ("jax.jit(f)", "f")):
        setup = f"mesh = jax.sharding.Mesh(np.reshape(jax.devices(), {tuple(mesh.values())}), {tuple(mesh)})\n"
        setup += (
            "put = lambda x, *axes: jax.device_put(x, jax.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes)))\n"
        )
        given = []
        for name, x in failing.inputs.items():
            axes = list(mesh)
            spec = [axes.pop(0) if axes and side and side % mesh[axes[0]] == 0 else None for side in x.shape]
            given.append(f"put({', '.join([name, *map(repr, spec)])})")
        yield from _compare(failing, f"{function}({', '.join(given)})", f"f({failing.arguments})", setup)


def _assert_derivatives(order: int, failing: Failing) -> Iterator[str]:
    """One entry of the Jacobian against differences. A second derivative is the Jacobian of a Jacobian."""
    places = [list(failing.inputs).index(name) for name in failing.free]
    functions = [f"(lambda *args: f(*args){index})" if index else "f" for index in failing.list_results()]
    if order == 2:
        functions = [f"jax.jacrev({each}{_argnums(place)})" for each in functions for place in places]
    ways = list(itertools.product(functions, places, ("jax.jacrev", "jax.jacfwd")))
    for function, place, mode in ways:
        yield from _assert_slope(failing, function, place, mode)
    for function in functions if len(failing.free) > 1 else ():
        yield from _assert_shared_tie(failing, function)
    for function, place, mode in ways:
        yield f"got = {mode}({function}{_argnums(place)})({failing.arguments})\nassert not np.isnan(got).any(), got"


def _assert_shared_tie(failing: Failing, function: str) -> Iterator[str]:
    """Equal entries of different arguments move together, by `t`."""
    arrays = [np.asarray(failing.inputs[name]).real.astype(float) for name in failing.free]
    values, counts = np.unique(np.concatenate(list(map(np.unique, arrays))), return_counts=True)
    for value in values[(counts > 1) & np.isfinite(values)][:MAX_SHARED_TIES].tolist():
        moved = (f"{name} + t * ({name} == {value})" if name in failing.free else name for name in failing.inputs)
        along, start = f"(lambda t: {function}({', '.join(moved)}))", np.zeros((), np.float32)
        for mode in "jax.jacrev", "jax.jacfwd":
            found = _assert_slope(Failing({**failing.scope, "t": start}, {"t": start}, ["t"]), along, 0, mode)
            yield from (f"t = 0.0\n{lines}" for lines in found)


def _argnums(place: int) -> str:
    return f", {place}" if place else ""


def _assert_slope(failing: Failing, function: str, place: int, mode: str) -> Iterator[str]:
    """Each entry is moved alone. Then all equal ones move together, which shows a tie whose shares do not add up."""
    name, x = list(failing.inputs.items())[place]
    jacobian = f"{mode}({function}{_argnums(place)})({failing.arguments})"
    if x.dtype.kind == "c" or isinstance(got := attempt(failing.evaluate, jacobian), Exception):
        yield jacobian
        return
    got, flat = np.asarray(got, float), np.asarray(x, float).ravel()
    shape, got = got.shape[: got.ndim - x.ndim], got.reshape(-1, x.size)
    alone = [np.arange(x.size) == i for i in np.argsort(np.isfinite(got).all(0), kind="stable")[:MAX_ENTRIES_MOVED]]
    tied = [flat == value for value in np.unique(flat)[:MAX_ENTRIES_MOVED] if (flat == value).sum() > 1]
    differences = _make_differences(failing.evaluate(function), list(failing.inputs.values()), place)
    noise = FLOAT32_NOISE * np.abs(np.nan_to_num(got, posinf=0, neginf=0)).max(initial=0)
    for moves in [*alone, *tied]:
        with np.errstate(all="ignore"):
            slope = differences.slope(moves * differences.scale)
            unit = differences.scale[moves][0]
            expected, error = slope.value / unit, slope.error_estimate / unit
            gap = np.nan_to_num(np.abs(got[:, moves].sum(1) - expected), nan=np.inf, posinf=np.inf)
            is_measured = error <= thresholds.WHOLLY_WRONG * np.minimum(gap, np.abs(expected) + 1) / differences.margin
        for entry in np.flatnonzero(np.isfinite(expected) & is_measured & (gap > noise))[:1]:
            index = [int(i) for i in np.unravel_index(entry, shape)]
            if moves.sum() > 1:
                picked = f"{index or ''}[{name} == {name}.ravel()[{moves.argmax()}]].sum()"
            else:
                picked = str([*index, *(int(i) for i in np.unravel_index(moves.argmax(), x.shape))] or "")
            allowed = min(gap[entry] / 4, (abs(expected[entry]) + 1) / 100)
            value = round(expected[entry], 3 - int(np.log10(allowed))) + 0.0
            yield (
                f"got = {jacobian}{picked}\nexpected = {value:.7g}  # from finite differences\n"
                f"np.testing.assert_allclose(got, expected, atol={allowed:.1g})"
            )


def _make_differences(f: Function, inputs: Sequence[Array], place: int) -> Differences:
    """In float64 if the function runs so."""
    compiled = jax.jit(f)

    def evaluate(is_wide: bool, x: np.ndarray) -> np.ndarray:
        given = list(map(widen, inputs)) if is_wide else list(inputs)
        given[place] = x.reshape(inputs[place].shape).astype(given[place].dtype)
        with compat.enable_x64(is_wide):
            return np.asarray(compiled(*given)).ravel()

    x = np.asarray(inputs[place], float).ravel()
    is_wide = not isinstance(attempt(evaluate, True, x), Exception)
    eps = float(jnp.finfo(evaluate(is_wide, x).dtype).eps)
    return Differences(lambda moved: evaluate(is_wide, moved).astype(float), x, eps)


ASSERTIONS: dict[str, Callable[[Failing], Iterator[str]]] = {
    "runs": _assert_runs,
    "reference": _assert_reference,
    "finite": _assert_finite,
    "dtype": _assert_dtype,
    "jit": _assert_jit,
    "vmap": _assert_vmap,
    "sharding": _assert_sharding,
    "grad": partial(_assert_derivatives, 1),
    "grad2": partial(_assert_derivatives, 2),
}
