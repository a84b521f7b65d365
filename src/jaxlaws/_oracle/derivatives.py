"""JAX's derivatives of one example, as real vectors, in its own dtypes or in float64."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr

from .._arrays.pytrees import Array, Function, Tree, is_inexact, on_host, stack_leaves, widen
from .._compat import compat
from .._core.example import Example, per_signature
from .._core.observation import Cause, Clue
from .._core.traits import FLOAT64, Traits, narrowest
from .._diagnosis.causes import start_at_place
from .._errors import attempt
from .._jaxpr.outline import is_entrywise
from .._jaxpr.precision import lift_to_float64, rounding_steps, run_lifted
from .._jaxpr.solvers import may_stop_early, run_to_convergence
from .._jaxpr.unoptimised import compile_unoptimised, jit_at_current_effort, jit_unoptimised
from .._numerics.entries import real_or_complex

MODES = ("reverse", "forward")
MAX_REMEMBERED = 4000  # entries of an input and its value, of which one example keeps a thousand or so
Leaves = Sequence[Array]


def float_leaves(result: Tree) -> list[Array]:
    return [leaf for leaf in jax.tree.leaves(result) if is_inexact(leaf) or isinstance(leaf, float | complex)]


def flat(arrays: Sequence[Array]) -> np.ndarray:
    """All entries in one float64 vector. A complex entry takes two places."""
    parts = [np.ascontiguousarray(real_or_complex(np.asarray(array))).ravel().view(float) for array in arrays]
    return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0), *parts])


def shaped(vector: np.ndarray, like: Sequence[Array]) -> list[np.ndarray]:
    """The inverse of `flat`."""
    arrays, start = [], 0
    for array in like:
        is_complex = array.dtype.kind == "c"
        end = start + array.size * (1 + is_complex)
        entries = vector[start:end].view(complex if is_complex else float)
        arrays.append(entries.reshape(array.shape).astype(array.dtype, copy=False))
        start = end
    return arrays


@dataclass(frozen=True)
class Derivatives:
    """By mode: the value that came with the derivative, and the derivative.

    Forward mode gives that along a direction, and reverse mode the gradient of a weighted sum of the result.
    """

    values: dict[str, np.ndarray]
    slopes: dict[str, np.ndarray]

    @property
    def value(self) -> np.ndarray:
        return next(reversed(self.values.values()))


@dataclass(frozen=True)
class Modes:
    """What is compiled once for a signature. `errors` holds what each mode that is left out raised.

    It rounds by `eps`. Where narrow casts were lifted, its constants were rounded by `constant_eps`.
    """

    run: Any = None
    value: Function | None = None
    eps: float = 0
    constant_eps: float = 0
    jaxpr: ClosedJaxpr | None = None  # it holds the custom rules, which the function's own program does not show
    errors: dict[str, Exception] = field(default_factory=dict)

    @cached_property
    def may_stop_early(self) -> bool:
        return self.jaxpr is not None and may_stop_early(self.jaxpr)

    @cached_property
    def is_entrywise(self) -> bool:
        return self.jaxpr is not None and is_entrywise(self.jaxpr)


@dataclass(frozen=True)
class Autodiff:
    """Differentiates `apply` by the arrays at the places `free`, at the values of one example and near them."""

    example: Example
    apply: Function
    free: tuple[int, ...]
    is_wide: bool = False
    as_traced: bool = False  # the code does not run in float64, so its narrow program is lifted instead
    is_converged: bool = False  # its solvers run on past their tolerance

    @cached_property
    def arrays(self) -> list[Array]:
        return [widen(x) if self.is_wide else on_host(x) for x in self.example.call.arrays]

    @cached_property
    def inputs(self) -> list[np.ndarray]:
        return [np.asarray(self.arrays[i]) for i in self.free]

    @cached_property
    def outputs(self) -> list[np.ndarray]:
        leaves = [np.asarray(leaf) for leaf in float_leaves(self.example.result)]
        return list(map(widen, leaves)) if self.is_wide else leaves

    def arrays_at(self, x: np.ndarray) -> list[Array]:
        return _replaced(self.arrays, self.free, shaped(x, self.inputs))

    def at(self, x: np.ndarray, direction: np.ndarray, weights: np.ndarray) -> Derivatives:
        with self._scope():
            found = self.modes.run(self.arrays_at(x), shaped(direction, self.inputs), shaped(weights, self.outputs))
        return Derivatives(*({mode: flat(found[mode][i]) for mode in MODES if mode in found} for i in (0, 1)))

    def value(self, x: np.ndarray) -> np.ndarray:
        """Differences along other directions, and with other weights, come back to the same inputs."""
        if x.size + sum(each.size for each in self.outputs) > MAX_REMEMBERED:
            return self._evaluate(x)
        if (key := x.tobytes()) not in self._values:
            self._values[key] = self._evaluate(x)
        return self._values[key]

    @cached_property
    def _values(self) -> dict[bytes, np.ndarray]:
        return {}

    def _evaluate(self, x: np.ndarray) -> np.ndarray:
        """The value that comes with the derivatives saves a compile."""
        with self._scope():
            if self.modes.value:
                return flat(self.modes.value(*self.arrays_at(x)))
            found = self.modes.run(self.arrays_at(x), *_place_tangents(self.example, self.free, self.is_wide))
            return flat(next(iter(found.values()))[0])

    def stairs(self, x: np.ndarray) -> np.ndarray:
        """The step on which each of the function's roundings to whole numbers stands."""
        program = self.example.program
        if program.trace_error or not program.traits.rounds_to_whole:
            return np.zeros(0)
        with self._scope():
            return flat(_compile_stairs(self.example, self.apply, self.is_wide)(*self.arrays_at(x)))

    def through_vmap(self, batch: Sequence[Example], weights: np.ndarray) -> dict[str, np.ndarray]:
        """This example's gradient when it is the first of a batch, with vmap outside and inside."""
        both = _compile_batched(self.example, self.apply, self.free)
        arrays = [stack_leaves(column, 0) for column in zip(*(member.call.arrays for member in batch), strict=True)]
        found = both(arrays, [stack_leaves([each] * len(batch), 0) for each in shaped(weights, self.outputs)])
        return {way: flat([np.asarray(leaf)[0] for leaf in leaves]) for way, leaves in found.items()}

    def clue(
        self, method: Callable[..., Cause | None], mode: str, direction: np.ndarray, weights: np.ndarray, place: int
    ) -> Clue:
        """For a place in the derivative of one mode."""
        program = self.example.program

        def slopes(*given: Leaves) -> Leaves:
            return _differentiate(program.jitted, self.free, [mode], *given)[mode][1]

        given = self.arrays, shaped(direction, self.inputs), shaped(weights, self.outputs)
        return lambda: method(slopes, given, start_at_place(place), program.jaxpr)

    def without_rounding(self, mode: str, direction: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The derivative by this very program, with its rounded constants, but computed in 64 bits."""
        given = self.arrays, shaped(direction, self.inputs), shaped(weights, self.outputs)
        program = jax.make_jaxpr(lambda *each: _differentiate(self.apply, self.free, [mode], *each)[mode][1])(*given)
        with compat.enable_x64():
            return flat(run_lifted(program, list(map(widen, jax.tree.leaves(given)))))

    def refusal(self) -> Exception | None:
        """JAX's word that it has this derivative in neither mode. It only traces."""
        given = self.arrays, self.inputs, self.outputs
        tried = [attempt(jax.eval_shape, partial(_differentiate, self.apply, self.free, [m]), *given) for m in MODES]
        return tried[0] if all(isinstance(each, Exception) and compat.is_missing_rule(each) for each in tried) else None

    def _scope(self) -> contextlib.AbstractContextManager[object]:
        return compat.enable_x64() if self.is_wide else contextlib.nullcontext()

    @cached_property
    def modes(self) -> Modes:
        return _compile_modes(self.example, self.apply, self.free, self.is_wide, self.as_traced, self.is_converged)

    def build_modes(self) -> Modes:
        with contextlib.nullcontext() if self.as_traced else self._scope():
            if not isinstance(both := attempt(self._compile, *MODES), Exception):
                return both
            alone = {mode: attempt(self._compile, mode) for mode in MODES}
        errors = {mode: each for mode, each in alone.items() if isinstance(each, Exception)}
        offered = [each for each in alone.values() if isinstance(each, Modes)]
        return replace(offered[0], errors=errors) if offered else Modes(errors=errors)

    def _compile(self, *modes: str) -> Modes:
        given = self.arrays, self.inputs, self.outputs
        run: Function = partial(_differentiate, self.apply, self.free, modes)
        if self.example.program.trace_error is not None:
            run(*given)  # JAX differentiates Python control flow that it cannot trace
            eps = narrowest(array.dtype for array in self.inputs).eps
            return Modes(run, lambda *arrays: float_leaves(self.apply(*map(jnp.asarray, arrays))), eps)
        run = run_to_convergence(run) if self.is_converged else run
        if self.as_traced:
            return self._compile_lifted(run)
        traced = jax.jit(run).trace(*given)
        eps = Traits.of(traced.jaxpr).precision.eps
        if self.is_wide and eps > FLOAT64.eps:
            with contextlib.suppress(Exception):  # not every primitive takes another dtype
                compiled = compile_unoptimised(jax.jit(lift_to_float64(run)).trace(*given))
                return Modes(compiled, None, FLOAT64.eps, eps, traced.jaxpr)
        if self.is_wide and eps == FLOAT64.eps:
            return Modes(compile_unoptimised(traced), None, eps, 0, traced.jaxpr)
        (compiled_run := jit_at_current_effort(run))(*given)  # a mode that cannot be compiled shows here
        return Modes(compiled_run, None, eps, 0, traced.jaxpr)

    def _compile_lifted(self, run: Function) -> Modes:
        native = replace(self, is_wide=False)
        program, shapes = jax.make_jaxpr(run, return_shape=True)(native.arrays, native.inputs, native.outputs)

        def wide(*given: Leaves) -> Tree:
            return jax.tree.unflatten(jax.tree.structure(shapes), run_lifted(program, jax.tree.leaves(given)))

        with self._scope():
            compiled = compile_unoptimised(jax.jit(wide).trace(self.arrays, self.inputs, self.outputs))
        return Modes(compiled, None, FLOAT64.eps, Traits.of(program).precision.eps, program)


def _replaced(arrays: Sequence[Array], places: Sequence[int], values: Sequence[Array]) -> list[Array]:
    new = dict(zip(places, values, strict=True))
    return [new.get(i, array) for i, array in enumerate(arrays)]


def _of_free(apply: Function, free: Sequence[int], arrays: Sequence[Array]) -> tuple[Function, list[Array]]:
    """The float results as a function of the differentiable arguments, and those arguments."""

    def f(values: list[Array]) -> list[Array]:
        return list(map(jnp.asarray, float_leaves(apply(*_replaced(arrays, free, values)))))

    return f, [jnp.asarray(arrays[i]) for i in free]


def pull_back(apply: Function, free: Sequence[int], arrays: Leaves, weights: Leaves) -> tuple[Leaves, Leaves]:
    """Conjugated on both sides, so that real and imaginary parts are differentiated like any other entries."""
    f, values = _of_free(apply, free, arrays)
    result, pull = jax.vjp(f, values)
    (gradient,) = pull([jnp.conj(w).astype(y.dtype) for w, y in zip(weights, result, strict=True)])
    return result, list(map(jnp.conj, gradient))


def _differentiate(
    apply: Function, free: Sequence[int], modes: Sequence[str], arrays: Leaves, direction: Leaves, weights: Leaves
) -> dict[str, tuple[Leaves, Leaves]]:
    found = {"reverse": pull_back(apply, free, arrays, weights)} if "reverse" in modes else {}
    if "forward" in modes:
        f, values = _of_free(apply, free, arrays)
        found["forward"] = jax.jvp(f, [values], [list(map(jnp.asarray, direction))])
    return found


def _differentiate_batch(apply: Function, free: Sequence[int], arrays: Leaves, weights: Leaves) -> dict[str, Leaves]:
    return {
        "vmap of grad": jax.vmap(lambda *one: pull_back(apply, free, *one)[1])(arrays, weights),
        "grad of vmap": pull_back(jax.vmap(apply), free, arrays, weights)[1],
    }


@per_signature
def _compile_modes(
    example: Example, apply: Function, free: tuple[int, ...], is_wide: bool, as_traced: bool, is_converged: bool
) -> Modes:
    return Autodiff(example, apply, free, is_wide, as_traced, is_converged).build_modes()


@per_signature
def _place_tangents(example: Example, free: tuple[int, ...], is_wide: bool) -> tuple[Leaves, Leaves]:
    """Any direction and weights, for calls whose derivatives go unread. So they are moved to the device once."""
    autodiff = Autodiff(example, example.program.apply, free, is_wide)
    return jax.device_put((autodiff.inputs, autodiff.outputs))


@per_signature
def _compile_stairs(example: Example, apply: Function, is_wide: bool) -> Function:
    return jit_unoptimised(partial(rounding_steps, apply))


@per_signature
def _compile_batched(example: Example, apply: Function, free: tuple[int, ...]) -> Function:
    return jit_at_current_effort(partial(_differentiate_batch, apply, free))
