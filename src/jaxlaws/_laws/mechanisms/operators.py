"""Sees `x @ y` as a call of `matmul`, and likewise the other operators of JAX's and NumPy's arrays."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..._arrays.pytrees import Function, Tree
from ..._jaxpr.origins import USERS, owner
from ..._subjects.watch import Spy, Watched

# The name of each operator's special method, and of the functions that it stands for.
_BINARY = {
    "add": ("add",),
    "sub": ("subtract",),
    "mul": ("multiply",),
    "matmul": ("matmul", "linalg.matmul"),
    "truediv": ("divide", "true_divide"),
    "floordiv": ("floor_divide",),
    "mod": ("mod", "remainder"),
    "divmod": ("divmod",),
    "pow": ("power", "pow"),
    "and": ("bitwise_and",),
    "or": ("bitwise_or",),
    "xor": ("bitwise_xor",),
    "lshift": ("left_shift", "bitwise_left_shift"),
    "rshift": ("right_shift", "bitwise_right_shift"),
}
_OTHERS = {
    "neg": ("negative",),
    "pos": ("positive",),
    "abs": ("abs", "absolute"),
    "invert": ("invert", "bitwise_not", "bitwise_invert"),
    "round": ("round", "around"),
    "eq": ("equal",),
    "ne": ("not_equal",),
    "lt": ("less",),
    "le": ("less_equal",),
    "gt": ("greater",),
    "ge": ("greater_equal",),
    "getitem": ("take",),
}
_FUNCTIONS = {f"__{name}__": functions for name, functions in _OTHERS.items()} | {
    f"__{form}{name}__": functions for name, functions in _BINARY.items() for form in ("", "r", "i")
}
_CONVERSIONS = "numpy.array", "numpy.asarray", "numpy.asanyarray", "jax.device_get"


class _HostArray(np.ndarray):
    """NumPy's own class cannot be changed. So an array that leaves JAX becomes one of these, as do its results."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if array.ndim == 0 else array.view(_HostArray)


def conversion_spies(names: Sequence[str]) -> dict[str, Spy]:
    """The spies without which NumPy's operators cannot be seen, if any is among the names."""
    return dict.fromkeys(_CONVERSIONS, _convert) if _operators("numpy", names) else {}


def _convert(watched: Watched, real: Function, /, *args: Tree, **kwargs: Tree) -> Tree:
    result = real(*args, **kwargs)
    is_from_jax = any(isinstance(x, jax.Array | _HostArray) for x in args[:1])
    return result.view(_HostArray) if is_from_jax and type(result) is np.ndarray else result


def _operators(package: str, names: Sequence[str]) -> dict[str, str]:
    """The special methods that stand for one of the names, each with that name."""
    pairs = ((method, f"{package}.{function}") for method, functions in _FUNCTIONS.items() for function in functions)
    return {method: name for method, name in pairs if name in names}


@contextlib.contextmanager
def noting_operators(names: Sequence[str], notes: list[str]) -> Iterator[None]:
    """Add a name to `notes` whenever the user's own code applies its operator to an array."""
    packages = {type(jnp.zeros(())): "jax.numpy", jax.core.Tracer: "jax.numpy", _HostArray: "numpy"}
    with contextlib.ExitStack() as restoring:
        for kind, package in packages.items():
            for method, name in _operators(package, names).items():
                if method in vars(kind):
                    restoring.callback(setattr, kind, method, vars(kind)[method])
                elif hasattr(kind, method):
                    restoring.callback(delattr, kind, method)
                else:
                    continue
                setattr(kind, method, _noting(getattr(kind, method), method, name, notes))
        yield


def _noting(real: Function, method: str, name: str, notes: list[str]) -> Function:
    def operator(*operands: Tree) -> Tree:
        result = real(*operands)
        is_the_function = method != "__getitem__" or _has_an_integer_array(operands[1])
        if is_the_function and result is not NotImplemented and owner(sys._getframe(1).f_code.co_filename) == USERS:
            notes.append(name)
        return result

    return operator


def _has_an_integer_array(index: Tree) -> bool:
    """`x[indices]` is `take`, and `x[0]` or `x[1:]` is not."""
    parts = index if isinstance(index, tuple) else (index,)
    return any(isinstance(x, np.ndarray | jax.Array) and jnp.issubdtype(x.dtype, jnp.integer) for x in parts)
