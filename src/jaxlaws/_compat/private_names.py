"""Every name of JAX and Hypothesis that the engine uses and that their makers may change without notice.

Each is probed once, when this module is imported. Without a required name the import fails, with one error that says
which name and release it is. Without an optional one, a check is only slower or less precise.
"""

import contextlib
import pkgutil
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .._errors import UNSUPPORTED_RELEASE, attempt

REQUIRED = None
# For each name, what is lost without it. The other modules ask for a name by its last part.
NAMES: dict[str, str | None] = {
    "jax._src.config": REQUIRED,
    "jax._src.config.config_ext": REQUIRED,
    "jax._src.mesh": REQUIRED,
    "jax._src.lax.lax._convert_element_type": REQUIRED,
    "jax.config._value_holders": REQUIRED,
    "jax.extend.core.JaxprEqn.ctx": REQUIRED,
    "jax.extend.core.JaxprEqn.source_info": REQUIRED,
    "jax.extend.core.Primitive.get_bind_params": REQUIRED,
    "jax._src.compiler.compile_or_get_cached": "equal programs are compiled again",
    "jax._src.interpreters.mlir.make_ir_context": "MLIR is set up again for each program",
    "jax._src.traceback_util._path_starts_with": "each exception costs calls to the file system",
    "jax._src.mesh.thread_resources": "a `with mesh:` that a solution leaves open goes unnoticed",
    "jax._src.xla_bridge.backends_are_initialized": "a report does not name the backend",
    "hypothesis.control.BuildContext": REQUIRED,
    "hypothesis.control._current_build_context": REQUIRED,
    "hypothesis.errors.StopTest": REQUIRED,
    "hypothesis.internal.conjecture.data.ConjectureData": REQUIRED,
    "hypothesis.internal.conjecture.providers.CONSTANTS_CACHE": REQUIRED,
    "hypothesis.internal.conjecture.providers._get_local_constants": REQUIRED,
    "hypothesis.internal.constants_ast.Constants": REQUIRED,
    "hypothesis.internal.entropy.get_seeder_and_restorer": REQUIRED,
    "hypothesis.reporting.with_reporter": REQUIRED,
    "hypothesis.core.global_force_seed": "--hypothesis-seed is ignored",
}

# These show only in a running program, so they cannot be probed. Code that fails to meet one goes on without it.
LAX_MODULES = "jax._src.lax.", "jax._src.ad_util"  # where JAX defines its own primitives
HIJAX_CALL, HIJAX_PARAMETER = "call_hi_primitive", "_prim"  # a hijax equation, and its user's primitive
TRACING_FRAME, JVP_FRAME, CUSTOM_JVP_FRAME = "trace_to_", "_jvp", "process_custom_jvp_call"  # in JAX's tracebacks
JIT_FRAME, JIT_LOCALS = "cache_miss", ("jit_info", "fun", "args", "kwargs")  # of a jitted call that has to compile
DECORATION = "_hypothesis_internal_"  # the prefix of what `@settings` and `@seed` put on a test


def probe() -> dict[str, object]:
    """For each name that is there, the module or object that holds it."""
    holders = {}
    for path, loss in NAMES.items():
        parent, _, name = path.rpartition(".")
        if hasattr(holder := attempt(pkgutil.resolve_name, parent), name):
            holders[name] = holder
        elif loss is REQUIRED:
            package = path.partition(".")[0]
            raise ImportError(f"{UNSUPPORTED_RELEASE}: {path} is not in {package} {sys.modules[package].__version__}.")
    return holders


_HOLDERS = probe()


def get(name: str) -> Any:
    """Its present value, or None for an optional name that is missing."""
    return getattr(_HOLDERS[name], name) if name in _HOLDERS else None


@contextlib.contextmanager
def replacing(name: str, replace: Callable[[Any], object]) -> Iterator[None]:
    """Inside the block, the name stands for `replace` of its value. A missing name is left alone."""
    with contextlib.ExitStack() as stack:
        if name in _HOLDERS:
            stack.callback(setattr, _HOLDERS[name], name, get(name))
            setattr(_HOLDERS[name], name, replace(get(name)))
        yield
