"""Compiles with less effort where the machine code is not what is being judged.

What is spared is the optimiser of the code that XLA emits, and in a long entrywise program its fusion.
"""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache

import jax

from .._arrays.pytrees import Function, Tree
from .._compat import compat
from .._errors import attempt
from . import walker
from .outline import is_entrywise, work_of

# Beyond both, in entries computed, slow code would cost more than the optimiser does.
MAX_WORK, MAX_WORK_AN_EQUATION = 3e4, 100
_LESS_EFFORT = {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}
MAX_FUSED, _NO_FUSION = 1200, {"xla_disable_hlo_passes": "fusion"}  # equations
_IS_UNOPTIMISED = ContextVar("jaxlaws unoptimised", default=False)


def compile_unoptimised(traced: Tree, made_from: Tree = None) -> jax.stages.Compiled:
    """For the engine's own instruments. One that was `made_from` a program is entrywise if that is.

    XLA emits a kernel for each fusion, and equal kernels once. Unfused, a long program has only a few dozen. But XLA
    then gives wrong values for some programs that move entries between axes, so those stay fused.
    """
    if compat.accelerator():
        return traced.lower().compile()
    equations = sum(1 for _ in walker.equations(traced.jaxpr))
    is_small = work_of(traced.jaxpr) <= max(MAX_WORK, MAX_WORK_AN_EQUATION * equations)
    is_unfused = equations > MAX_FUSED and is_entrywise(made_from or traced.jaxpr)
    options = (_options() if is_small else {}) | (_NO_FUSION if is_unfused else {})
    return traced.lower().compile(options or None)


def jit_unoptimised(f: Function, made_from: Tree = None) -> Function:
    """Like `jax.jit`, for arguments of one type."""
    compiled: list[jax.stages.Compiled] = []

    def call(*arguments: Tree) -> Tree:
        if not compiled:
            compiled.append(compile_unoptimised(jax.jit(f).trace(*arguments), made_from))
        return compiled[0](*arguments)

    return call


def compiling_unoptimised(is_on: bool) -> AbstractContextManager[bool]:
    return compat.with_value(_IS_UNOPTIMISED, is_on)


def jit_at_current_effort(f: Function) -> Function:
    """`jit_unoptimised` inside `compiling_unoptimised(True)`, and otherwise `jax.jit`.

    Unoptimised code may round differently, so a failure of it has to be confirmed with the usual compile.
    """
    unoptimised, usual = jit_unoptimised(f), jax.jit(f)
    return lambda *arguments: (unoptimised if _IS_UNOPTIMISED.get() else usual)(*arguments)


@cache
def _options() -> dict[str, object]:
    """Those that this release knows."""
    empty = jax.jit(lambda: None).lower()
    outcomes = {name: attempt(empty.compile, {name: value}) for name, value in _LESS_EFFORT.items()}
    return {name: value for name, value in _LESS_EFFORT.items() if not isinstance(outcomes[name], Exception)}
