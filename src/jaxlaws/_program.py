"""The function under test with its static arguments fixed: what all examples of one signature share."""

import contextlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import jax

from . import _compat
from ._call import Call, boxed, on_device, on_host, widened
from ._compare import Precision, narrowest

T = TypeVar("T")

_EXACT = frozenset(
    """abs and argmax argmin broadcast_in_dim ceil clamp concatenate convert_element_type copy cummax cummin
    custom_jvp_call dynamic_slice dynamic_update_slice eq eq_to floor gather ge gt iota is_finite jit le le_to lt lt_to
    max min ne neg not or pad pjit reduce_and reduce_max reduce_min reduce_or reshape rev round scan scatter select_n
    sign slice sort squeeze stop_gradient tile top_k transpose while""".split()  # noqa: SIM905
)
_ACCUMULATING = frozenset(
    """cholesky conv_general_dilated cumprod cumsum dot_general eig eigh fft geqrf lu qr reduce_prod reduce_sum
    reduce_window_sum scan scatter-add svd triangular_solve while""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Traits:
    """How a computation rounds, read from its jaxpr. The defaults claim least, for one that cannot be traced."""

    rounds: bool = True
    accumulates: bool = True
    is_random: bool = False
    precision: Precision = field(default_factory=lambda: narrowest([]))

    @classmethod
    def of(cls, jaxpr: Any) -> "Traits":
        equations = list(_compat.equations(jaxpr))
        dtypes = [[v.aval.dtype for v in e.outvars if hasattr(v.aval, "dtype")] for e in equations]
        floating = {e.primitive.name for e, made in zip(equations, dtypes, strict=True) if _floats(made)}
        return cls(
            rounds=bool(floating - _EXACT),
            accumulates=bool(floating & _ACCUMULATING),
            is_random=any(e.primitive.name.startswith(("random_", "threefry", "rng_")) for e in equations),
            precision=narrowest(dtype for made in dtypes for dtype in made),
        )


def _floats(dtypes: list[Any]) -> bool:
    return any(jax.numpy.issubdtype(dtype, jax.numpy.inexact) for dtype in dtypes)


class Memo(dict[Hashable, Any]):
    """What a law builds once, such as a compiled transformation."""

    def __call__(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self:
            self[key] = make()
        return self[key]


@dataclass(eq=False)
class Program:
    """`apply` is a function of the traced arrays alone."""

    f: Callable[..., Any]
    call: Call
    kept: Memo = field(default_factory=Memo)

    def apply(self, *arrays: Any) -> Any:
        args, kwargs = self.call.filled(arrays)
        return boxed(self.f(*args, **kwargs))

    def eager(self, arrays: Sequence[Any]) -> Any:
        """The result on fresh copies of these arrays."""
        return jax.block_until_ready(self.apply(*map(on_device, arrays)))

    @cached_property
    def jitted(self) -> Any:
        return jax.jit(lambda *arrays: self.apply(*arrays))

    def compiled(self, arrays: Sequence[Any]) -> Any:
        return jax.block_until_ready(self.jitted(*arrays))

    @cached_property
    def trace_error(self) -> Exception | None:
        try:
            self.jitted.trace(*self.call.arrays)
        except Exception as error:
            return error
        return None

    @cached_property
    def traits(self) -> Traits:
        return Traits() if self.trace_error else Traits.of(self.jitted.trace(*self.call.arrays).jaxpr)

    def in_float64(self, arrays: Sequence[Any], *, eagerly: bool = False) -> Any | None:
        """The result of the same code in float64, or None if it does not run so or then draws other random numbers."""
        if self.traits.is_random:
            return None
        run = self.apply if eagerly or self.trace_error else self.jitted
        with _compat.enable_x64(), contextlib.suppress(Exception):
            return jax.tree.map(on_host, run(*(on_device(widened(array)) for array in arrays)))
        return None
