"""Compiles with less effort where the machine code is not what is being judged.

What is spared is the optimiser of the code that XLA emits. A long program is also spared the inlining of its calls,
and if it is entrywise its fusion.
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
MAX_INLINED, _NO_INLINING = 600, {"xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE"}  # equations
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
    options: dict[str, object] = {}
    if work_of(traced.jaxpr) <= max(MAX_WORK, MAX_WORK_AN_EQUATION * equations):
        options |= _LESS_EFFORT
    if equations > MAX_INLINED:
        options |= _NO_INLINING
    if equations > MAX_FUSED and is_entrywise(made_from or traced.jaxpr):
        options |= _NO_FUSION
    return traced.lower().compile({name: value for name, value in options.items() if _is_known(name, value)} or None)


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
def _is_known(option: str, value: object) -> bool:
    """Whether this release takes it."""
    return not isinstance(attempt(jax.jit(lambda: None).lower().compile, {option: value}), Exception)
