"""Compiles the engine's own instruments with less effort. A law about compiled code never comes here."""

from functools import cache

import jax

from .._errors import attempted
from . import compat
from .arrays import Function, Tree
from .outline import work_of

MOST_WORK = 3e4  # beyond this many entries computed, slow code would cost more than the optimiser does
_LESS_EFFORT = {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}


def compiled_quickly(traced: Tree) -> jax.stages.Compiled:
    is_small = work_of(traced.jaxpr) <= MOST_WORK and compat.accelerator() is None
    return traced.lower().compile(_options() if is_small else None)


def quick_jit(f: Function) -> Function:
    """Like `jax.jit`, for arguments of one type."""
    compiled: list[jax.stages.Compiled] = []

    def call(*arguments: Tree) -> Tree:
        if not compiled:
            compiled.append(compiled_quickly(jax.jit(f).trace(*arguments)))
        return compiled[0](*arguments)

    return call


@cache
def _options() -> dict[str, object]:
    """Those that this release knows."""
    empty = jax.jit(lambda: None).lower()
    return {
        name: value
        for name, value in _LESS_EFFORT.items()
        if not isinstance(attempted(empty.compile, {name: value}), Exception)
    }
