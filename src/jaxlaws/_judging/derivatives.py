"""JAX's derivatives of one example, as real vectors, in its own dtypes or in float64."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._errors import attempted
from .._jax import compat
from .._jax.arrays import Array, Function, Tree, is_inexact, on_host, stacked, unboxed, widened
from .._model.example import Example
from .._model.traits import Traits, narrowest

MODES = ("reverse", "forward")
Leaves = Sequence[Array]


def float_leaves(result: Tree) -> list[Array]:
    return [leaf for leaf in jax.tree.leaves(result) if is_inexact(leaf) or isinstance(leaf, float | complex)]


def flat(arrays: Sequence[Array]) -> np.ndarray:
    """All entries in one float64 vector. A complex entry takes two places."""
    return np.concatenate([np.zeros(0), *(widened(np.asarray(array)).ravel().view(float) for array in arrays)])


def shaped(vector: np.ndarray, like: Sequence[Array]) -> list[np.ndarray]:
    """The inverse of `flat`."""
    arrays, start = [], 0
    for array in like:
        is_complex = array.dtype.kind == "c"
        end = start + array.size * (1 + is_complex)
        arrays.append(vector[start:end].view(complex if is_complex else float).reshape(array.shape).astype(array.dtype))
        start = end
    return arrays


@dataclass(frozen=True)
class Derivatives:
    """The result, its derivative along a direction, and the gradient of its weighted sum. None for a missing mode."""

    value: np.ndarray
    forward: np.ndarray | None
    reverse: np.ndarray | None


@dataclass(frozen=True)
class Modes:
    """What is compiled once for a signature. `errors` holds what each mode that is left out raised."""

    run: Any = None
    value: Function | None = None
    eps: float = 0
    errors: dict[str, Exception] = field(default_factory=dict)


@dataclass(frozen=True)
class Autodiff:
    """Differentiates `apply` at the values of one example and near them."""

    example: Example
    apply: Function
    is_wide: bool

    @functools.cached_property
    def arrays(self) -> list[Array]:
        return [widened(x) if self.is_wide else on_host(x) for x in self.example.call.arrays]

    @functools.cached_property
    def inputs(self) -> list[np.ndarray]:
        return [np.asarray(self.arrays[i]) for i in self.example.call.differentiable]

    @functools.cached_property
    def outputs(self) -> list[np.ndarray]:
        leaves = [np.asarray(leaf) for leaf in float_leaves(unboxed(self.example.result))]
        return list(map(widened, leaves)) if self.is_wide else leaves

    def arrays_at(self, x: np.ndarray) -> list[Array]:
        return _replaced(self.arrays, self.example.call.differentiable, shaped(x, self.inputs))

    def at(self, x: np.ndarray, direction: np.ndarray, weights: np.ndarray) -> Derivatives:
        with self._scope():
            given = self.arrays_at(x), shaped(direction, self.inputs), shaped(weights, self.outputs)
            value, *slopes = self.modes.run(*given)
            return Derivatives(flat(value), *(None if each is None else flat(each) for each in slopes))

    def value(self, x: np.ndarray) -> np.ndarray:
        with self._scope():
            if self.modes.value:
                return flat(self.modes.value(*self.arrays_at(x)))
            return flat(self.modes.run(self.arrays_at(x), self.inputs, self.outputs)[0])  # saves a compile

    def through_vmap(self, batch: Sequence[Example], weights: np.ndarray) -> dict[str, np.ndarray]:
        """This example's gradient when it is the first of a batch, with vmap outside and inside."""
        free = self.example.call.differentiable
        both = self.example.program.kept("grad of vmap", lambda: jax.jit(functools.partial(_batched, self.apply, free)))
        arrays = [stacked(column, 0) for column in zip(*(member.call.arrays for member in batch), strict=True)]
        found = both(arrays, [stacked([each] * len(batch), 0) for each in shaped(weights, self.outputs)])
        return {way: flat([np.asarray(leaf)[0] for leaf in leaves]) for way, leaves in found.items()}

    def _scope(self) -> contextlib.AbstractContextManager[object]:
        return compat.enable_x64() if self.is_wide else contextlib.nullcontext()

    @functools.cached_property
    def modes(self) -> Modes:
        return self.example.program.kept(("modes", self.apply, self.is_wide), self._build)

    def _build(self) -> Modes:
        with self._scope():
            if not isinstance(both := attempted(self._offering, *MODES), Exception):
                return both
            alone = {mode: attempted(self._offering, mode) for mode in MODES}
        errors = {mode: each for mode, each in alone.items() if isinstance(each, Exception)}
        offered = [each for each in alone.values() if isinstance(each, Modes)]
        return replace(offered[0], errors=errors) if offered else Modes(errors=errors)

    def _offering(self, *modes: str) -> Modes:
        given = self.arrays, self.inputs, self.outputs
        run = functools.partial(_differentiated, self.apply, self.example.call.differentiable, modes)
        if self.example.program.trace_error is None:
            traced = jax.jit(run).trace(*given)
            return Modes(traced.lower().compile(), None, Traits.of(traced.jaxpr).precision.eps)
        run(*given)  # JAX differentiates Python control flow that it cannot trace
        eps = narrowest(array.dtype for array in self.inputs).eps
        return Modes(run, lambda *arrays: float_leaves(self.apply(*map(jnp.asarray, arrays))), eps)


def _replaced(arrays: Sequence[Array], places: Sequence[int], values: Sequence[Array]) -> list[Array]:
    new = dict(zip(places, values, strict=True))
    return [new.get(i, array) for i, array in enumerate(arrays)]


def _of_free(apply: Function, free: Sequence[int], arrays: Sequence[Array]) -> tuple[Function, list[Array]]:
    """The float results as a function of the differentiable arguments, and those arguments."""

    def f(values: list[Array]) -> list[Array]:
        return list(map(jnp.asarray, float_leaves(apply(*_replaced(arrays, free, values)))))

    return f, [jnp.asarray(arrays[i]) for i in free]


def _reverse(
    apply: Function, free: Sequence[int], arrays: Sequence[Array], weights: Sequence[Array]
) -> tuple[Leaves, Leaves]:
    """Conjugated on both sides, so that real and imaginary parts are differentiated like any other entries."""
    f, values = _of_free(apply, free, arrays)
    result, pull = jax.vjp(f, values)
    (gradient,) = pull([jnp.conj(w).astype(y.dtype) for w, y in zip(weights, result, strict=True)])
    return result, list(map(jnp.conj, gradient))


def _differentiated(
    apply: Function, free: Sequence[int], modes: Sequence[str], arrays: Leaves, direction: Leaves, weights: Leaves
) -> tuple[Leaves, Leaves | None, Leaves | None]:
    forward = reverse = None
    if "reverse" in modes:
        result, reverse = _reverse(apply, free, arrays, weights)
    if "forward" in modes:
        f, values = _of_free(apply, free, arrays)
        result, forward = jax.jvp(f, [values], [list(map(jnp.asarray, direction))])
    return result, forward, reverse


def _batched(apply: Function, free: Sequence[int], arrays: Leaves, weights: Leaves) -> dict[str, Leaves]:
    return {
        "vmap of grad": jax.vmap(lambda *one: _reverse(apply, free, *one)[1])(arrays, weights),
        "grad of vmap": _reverse(jax.vmap(apply), free, arrays, weights)[1],
    }
