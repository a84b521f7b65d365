"""A Flax NNX or Equinox module as a subject. Neither library is imported, unless the user has."""

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import jax

from ..._arrays.pytrees import Tree, is_array, is_inexact, is_key, on_host
from ..._core.example import Example
from ..._core.law import Law
from ..._core.observation import Unjudged
from ..._errors import attempt
from ..._generation.call import Arguments, Marked, StandIn
from .lifting import derive_example, lift


def is_module(f: object) -> bool:
    """One with no array is just a function."""
    packages = {cls.__module__.partition(".")[0] for cls in type(f).__mro__ if cls.__name__ == "Module"}
    return callable(f) and (_is_nnx(f) or ("equinox" in packages and any(map(is_array, jax.tree.leaves(f)))))


def _is_nnx(f: object) -> bool:
    return isinstance(f, getattr(sys.modules.get("flax.nnx"), "Module", ()))


@dataclass(eq=False)
class PureModule(StandIn):
    """Each call is made on a new copy of the module as it was given, so no call changes it or shows in the next."""

    value: Any

    def __post_init__(self) -> None:
        self._nnx = sys.modules["flax.nnx"] if _is_nnx(self.value) else None
        parts: Any = self._nnx.split(self.value, self._nnx.Param, ...) if self._nnx else (None, self.value)
        self._graph, state = parts[0], list(parts[1:])
        self._keyed, self._treedef = jax.tree_util.tree_flatten_with_path(state)
        if not isinstance(signature := attempt(inspect.signature, self.value), Exception):
            self.__signature__ = signature

    def to_source(self, write: Callable[[object], str]) -> str:
        return write(self.value)

    def __call__(self, /, *args: Tree, **kwargs: Tree) -> Tree:
        return self._make({})(*args, **kwargs)

    @cached_property
    def _names(self) -> list[str]:
        """Such as `layers.0.weight`. NNX keeps each array in a `value` of its own."""
        keys = [
            [str(getattr(k, "key", getattr(k, "name", getattr(k, "idx", k)))) for k in path[1:]]
            for path, _ in self._keyed
        ]
        return [".".join(each[:-1] if self._nnx and each[-1] in ("value", "raw_value") else each) for each in keys]

    @cached_property
    def arrays(self) -> dict[str, Tree]:
        """By name. Those that are state and not parameters are not differentiated by."""
        pairs = ((name, path[0].idx, x) for name, (path, x) in zip(self._names, self._keyed, strict=True))
        return {
            name: Marked(on_host(x), "nondiff") if is_state else on_host(x)
            for name, is_state, x in pairs
            if is_array(x)
        }

    def _make(self, arrays: dict[str, Tree]) -> Any:
        leaves = [arrays.get(name, x) for name, (_, x) in zip(self._names, self._keyed, strict=True)]
        state = jax.tree.unflatten(self._treedef, leaves)
        return self._nnx.merge(self._graph, *state) if self._nnx else state[0]

    def apply(self, module: dict[str, Tree], /, *args: Tree, **kwargs: Tree) -> Tree:
        """The result with these arrays in the module."""
        return self._make(module)(*args, **kwargs)

    def apply_with_state(self, module: dict[str, Tree], /, *args: Tree, **kwargs: Tree) -> Tree:
        """The result, and the state after the call. A stream keeps its key, and counts its draws."""
        made = self._make(module)
        result = made(*args, **kwargs)
        state = jax.tree.leaves(self._nnx.state(made)) if self._nnx else []
        return {"output": result, "state": [x for x in state if not is_key(x)]}


def _derive(method: str, example: Example) -> Example:
    module: PureModule = example.context.subject.f
    if example.context.observe and method == "apply_with_state":
        raise Unjudged("with observe=, the new state is not compared")
    if method == "apply" and not any(map(is_inexact, module.arrays.values())):
        raise Unjudged("")

    def arrange(each: Example) -> Arguments:
        given = each.call.to_arguments()
        return Arguments((module.arrays, *given.args), given.kwargs)

    return derive_example(example, method, functools.partial(getattr(PureModule, method), module), arrange)


def make_catalogue(for_functions: dict[str, Law]) -> dict[str, Law]:
    """Some laws ask again with the module's arrays as inputs, and with its new state as a result."""
    methods = {"grad": "apply", "jit": "apply_with_state", "keys": "apply"}
    laws = dict(for_functions)
    for name, method in methods.items():
        laws[name] = lift(
            laws[name],
            [("", lambda example: example), ("with the module's arrays as inputs", partial(_derive, method))],
        )
    return laws
