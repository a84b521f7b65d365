"""The function under test with its static arguments fixed: what all examples of one signature share."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr

from .._arrays.pytrees import Array, Function, Tree, box, is_inexact, on_device, on_host, widen
from .._compat import compat
from .._compat.compiles import recording
from .._generation.call import Call
from .._jaxpr.precision import round_stochastically, run_lifted
from .._jaxpr.unoptimised import jit_unoptimised
from .._jaxpr.walker import bind, evaluate, is_one_jit
from .cache import Cache
from .traits import Traits


@dataclass
class EagerCost:
    """Shared by all signatures, since what one has shown of a function holds for the others."""

    compiles_anew: bool = False  # on every eager call, as a loop over a lambda does


@dataclass(eq=False)
class Program:
    """`apply` is a function of the traced arrays alone."""

    f: Function
    call: Call
    cache: Cache = field(default_factory=Cache)
    eager_cost: EagerCost = field(default_factory=EagerCost)
    is_called: bool = False

    @property
    def compiles_anew(self) -> bool:
        return self.eager_cost.compiles_anew and self.is_called and not self.trace_error

    def apply(self, *arrays: Array) -> Tree:
        args, kwargs = self.call.filled(arrays)
        return box(self.f(*args, **kwargs))

    def eager(self, arrays: Sequence[Array]) -> Tree:
        """The result on fresh copies of these arrays."""
        copies = list(map(on_device, arrays))
        with recording() as compiled:
            result = jax.block_until_ready(self.apply(*copies))
        if self._is_as_traced(copies):
            self.eager_cost.compiles_anew |= self.is_called and bool(compiled)
            self.is_called = True
        return result

    def _is_as_traced(self, arrays: Sequence[Array]) -> bool:
        pairs = zip(arrays, self.call.arrays, strict=True)
        return all(not isinstance(x, jax.core.Tracer) and (x.shape, x.dtype) == (y.shape, y.dtype) for x, y in pairs)

    def _replayed(self, *arrays: Array) -> Tree:
        """The traced program, one equation at a time."""
        results = evaluate(self.jaxpr, arrays, lambda _, equation, operands: bind(equation, operands))
        return jax.tree.unflatten(self._structure, [x if isinstance(x, jax.Array) else jnp.asarray(x) for x in results])

    @cached_property
    def _structure(self) -> Tree:
        return jax.tree.structure(jax.eval_shape(self.jitted, *self.call.arrays))

    @cached_property
    def jitted(self) -> jax.stages.Wrapped:
        return jax.jit(lambda *arrays: self.apply(*arrays))

    def compiled(self, arrays: Sequence[Array]) -> Tree:
        """The result of the traced program. One that is a single jitted call needs no further jit around it."""
        if self._is_one_jit and self._is_as_traced(arrays):
            return jax.block_until_ready(self._replayed(*map(on_device, arrays)))
        return jax.block_until_ready(self.jitted(*arrays))

    @cached_property
    def _is_one_jit(self) -> bool:
        return not self.trace_error and not self.traits.names_a_device and is_one_jit(self.jaxpr)

    @cached_property
    def trace_error(self) -> Exception | None:
        try:
            self.jitted.trace(*self.call.arrays)
        except Exception as error:
            return error
        return None

    @cached_property
    def traits(self) -> Traits:
        return Traits() if self.trace_error else Traits.of(self.jaxpr)

    @cached_property
    def jaxpr(self) -> ClosedJaxpr:
        return self.jitted.trace(*self.call.arrays).jaxpr

    def in_float64(self, arrays: Sequence[Array]) -> Tree | None:
        """The result of the same code in float64, or None if it does not run so or then draws other random numbers."""
        if self.traits.is_random:
            return None
        with compat.enable_x64(), contextlib.suppress(Exception):
            return jax.tree.map(on_host, self.apply(*map(_wide_copy, arrays)))
        return None

    def lifted(self, arrays: Sequence[Array]) -> Tree | None:
        """The result of this very program with every float in 64 bits. Its constants and its draws stay as they are."""
        return self._run_wide(self._lifted, arrays)

    def round_stochastically(
        self, arrays: Sequence[Array], eps: float, trial: int, *, as_traced: bool = False
    ) -> Tree | None:
        """As `in_float64`, or with `as_traced` as `lifted`, with errors of about `eps` wherever the code rounds."""
        if self.traits.is_random and not as_traced:
            return None
        run = self._stochastic_as_traced if as_traced else self._stochastic
        return self._run_wide(partial(run, np.float64(eps), np.float64(trial)), arrays)

    def _run_wide(self, run: Function, arrays: Sequence[Array]) -> Tree | None:
        if self.trace_error:
            return None
        structure, _ = self._structure, self.jaxpr  # both are traced before 64-bit mode begins
        with compat.enable_x64(), contextlib.suppress(Exception):
            leaves = jax.tree.leaves(run(*map(_wide_copy, arrays)))
            return jax.tree.unflatten(structure, list(map(on_host, leaves)))
        return None

    @cached_property
    def _lifted(self) -> Function:
        return jit_unoptimised(lambda *arrays: run_lifted(self.jaxpr, list(arrays)))

    @cached_property
    def _stochastic(self) -> Function:
        def run(size: Array, trial: Array, *arrays: Array) -> Tree:
            return round_stochastically(jax.make_jaxpr(self.apply)(*arrays), self._dtype, size, trial, list(arrays))

        return jit_unoptimised(run, self.jaxpr)

    @cached_property
    def _stochastic_as_traced(self) -> Function:
        run = partial(round_stochastically, self.jaxpr, self._dtype, lifts=True)
        return jit_unoptimised(lambda size, trial, *arrays: run(size, trial, list(arrays)), self.jaxpr)

    @cached_property
    def _dtype(self) -> np.dtype:
        """The narrowest float among the inputs."""
        floats = [jnp.finfo(array.dtype) for array in self.call.arrays if is_inexact(array)]
        return max(floats, key=lambda info: float(info.eps), default=jnp.finfo(np.float32)).dtype


def _wide_copy(array: Array) -> jax.Array:
    return on_device(widen(array))
