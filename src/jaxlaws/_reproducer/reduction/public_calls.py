"""Makes each call of a public function of JAX one equation, which knows how that call is written.

A jaxpr shows only the primitives inside `jnp.vander`, while a bug report should name the function. So for one trace,
each public function is replaced by one that calls it inside a `jit` with a name of its own.
"""

import contextlib
import enum
import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax.extend.core import JaxprEqn

from ..._arrays.pytrees import Function, Tree
from ..._errors import attempt
from ..._jaxpr import walker
from ..codegen import Code, Script

FAMILIES = "numpy", "scipy", "nn", "lax", "random", "ops", "image"
_NOT_THE_USERS = {"jax", "jaxlib", "jaxlaws", "numpy", "scipy", *sys.stdlib_module_names} - {"__main__"}
_ALIASES = {"jax.numpy": "jnp", "jax.lax": "lax"}


@dataclass(frozen=True)
class PublicCall:
    """`template` is that of a statement, and `program` is the text of what the call traced to."""

    function: str
    template: str
    program: str = ""


@dataclass
class PublicCalls:
    """The calls of one trace. `raised` is the last that raised, with its error and its arrays."""

    out: Script
    by_name: dict[str, PublicCall] = field(default_factory=dict)
    raised: tuple[Exception, PublicCall, list[jax.Array]] | None = None
    is_inside: bool = False

    def find(self, equation: JaxprEqn) -> PublicCall | None:
        """`grad` and `vmap` keep the name of a call whose program they change."""
        call = self.by_name.get(str(equation.params.get("name")))
        return call if call and str(walker.opened(walker.nested(equation)[0])) == call.program else None

    @contextlib.contextmanager
    def naming(self, scopes: Sequence[dict[str, Any]]) -> Iterator[Mapping[int, Function]]:
        """Also where a module or one of the `scopes` has imported a function. Gives the stand-ins by `id`."""
        modules = {name: vars(module) for name, module in list(sys.modules.items()) if hasattr(module, "__dict__")}
        public = {name: scope for name, scope in modules.items() if _is_public(name)}
        stand_ins: dict[int, Function] = {}
        for module in sorted(public, key=len, reverse=True):
            for name, f in public[module].items():
                is_function = callable(f) and not isinstance(f, type) and not name.startswith("_")
                if is_function and (id(f) not in stand_ins or name == getattr(f, "__name__", None)):
                    stand_ins[id(f)] = _StandIn(self, f"{module}.{name}", f)
        users = (scope for name, scope in modules.items() if name.partition(".")[0] not in _NOT_THE_USERS)
        with contextlib.ExitStack() as stack:
            for scope in (*public.values(), *users, *scopes):
                found = {name: stand_ins[id(x)] for name, x in list(scope.items()) if id(x) in stand_ins}
                stack.callback(scope.update, {name: scope[name] for name in found})
                scope.update(found)
            jax.clear_caches()
            stack.callback(jax.clear_caches)
            yield stand_ins


def _is_public(module: str) -> bool:
    parts = module.split(".")
    return parts[0] == "jax" and len(parts) > 1 and parts[1] in FAMILIES and not any(x.startswith("_") for x in parts)


@dataclass(frozen=True, eq=False)
class _StandIn:
    calls: PublicCalls
    dotted: str
    original: Function

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)

    def __call__(self, *args: Tree, **kwargs: Tree) -> Tree:
        leaves, treedef = jax.tree.flatten((args, kwargs))
        arrays = [x for x in leaves if isinstance(x, jax.Array)]

        def fill(given: Sequence[object]) -> Tree:
            rest = iter(given)
            return jax.tree.unflatten(treedef, [next(rest) if isinstance(x, jax.Array) else x for x in leaves])

        def write() -> PublicCall:
            codes = [Code(f"$a{i}", x) for i, x in enumerate(arrays)]
            return PublicCall(self.dotted, f"{self.write_name()}({write_arguments(self.calls.out, *fill(codes))})")

        def call_as_it_is() -> Tree:
            own = [x.original if isinstance(x, _StandIn) else x for x in leaves]
            own_args, own_kwargs = jax.tree.unflatten(treedef, own)
            try:
                return self.original(*own_args, **own_kwargs)
            except Exception as error:
                is_new = not self.calls.raised or self.calls.raised[0] is not error
                if is_new and isinstance(written := attempt(write), PublicCall):
                    self.calls.raised = error, written, arrays
                raise

        if self.calls.is_inside:
            return self.original(*args, **kwargs)
        if any(callable(x) and not isinstance(x, type) for x in leaves):  # as for `scan`, whose body is the user's
            return call_as_it_is()

        def call(*given: jax.Array) -> Tree:
            own_args, own_kwargs = fill(given)
            result = self.original(*own_args, **own_kwargs)
            if not all(isinstance(x, jax.Array) for x in jax.tree.leaves(result) or [None]):
                raise TypeError("it gives no array")
            return result

        with mock.patch.object(self.calls, "is_inside", True):
            result = attempt(lambda: self._call_by_name(call, arrays, write()))
            return call_as_it_is() if isinstance(result, Exception) else result

    def _call_by_name(self, call: Function, arrays: Sequence[jax.Array], written: PublicCall) -> Tree:
        call.__name__ = f"public_call_{len(self.calls.by_name)}"
        jitted = jax.jit(call)
        result, template = jitted(*arrays), written.template
        leaves = jax.tree.leaves(result)
        is_flat = isinstance(result, tuple | list) and len(result) > 1 and all(isinstance(x, jax.Array) for x in result)
        if not (isinstance(result, jax.Array) or is_flat):
            template = f"jax.tree.leaves({template})" + ("[0]" if len(leaves) == 1 else "")
        program = str(walker.opened(jitted.trace(*arrays).jaxpr))
        self.calls.by_name[call.__name__] = PublicCall(written.function, template, program)
        return result

    def write_name(self) -> str:
        _, family, rest = self.dotted.split(".", 2)
        return f"{_ALIASES.get(f'jax.{family}', f'jax.{family}')}.{rest}"


def write_arguments(out: Script, args: Sequence[object], kwargs: Mapping[str, object]) -> str:
    """Raises ValueError for one that needs more than JAX and NumPy."""
    named = (f"{name}={_write_value(out, value)}" for name, value in kwargs.items())
    return ", ".join([*(_write_value(out, each) for each in args), *named])


def _write_value(out: Script, value: Any) -> str:
    if isinstance(value, np.dtype) or (isinstance(value, type) and not isinstance(attempt(np.dtype, value), Exception)):
        return repr(
            value.__name__ if value in (int, float, complex) and isinstance(value, type) else np.dtype(value).name
        )
    if isinstance(value, _StandIn):
        return value.write_name()
    if isinstance(value, FunctionType) and _stands_alone(value) and (text := out.write(value)).startswith("lambda"):
        return text
    if isinstance(value, np.integer):
        return str(value)
    if isinstance(value, enum.Enum) and hasattr(jax.lax, type(value).__name__):
        return f"lax.{type(value).__name__}.{value.name}"
    if hasattr(value, "_asdict") and hasattr(jax.lax, type(value).__name__):
        return f"lax.{type(value).__name__}({write_arguments(out, value, {})})"
    if isinstance(value, tuple | list):
        items = write_arguments(out, value, {})
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' if len(value) == 1 else ''})"
    if value is None or isinstance(value, Code | bool | int | float | complex | str | np.ndarray | np.generic):
        return out.write(value)
    raise ValueError(f"a {type(value).__name__} cannot be written as source")


def _stands_alone(f: FunctionType) -> bool:
    """Whether it needs no name but those that the script imports."""
    needs = inspect.getclosurevars(f)
    return f.__name__ == "<lambda>" and not needs.nonlocals and needs.globals.keys() <= {"jax", "jnp", "np"}
