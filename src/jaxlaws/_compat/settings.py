"""JAX's settings: the global ones, and those that a context manager or `jax.set_mesh` makes for one thread."""

import contextlib
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache, partial

import jax

from .._arrays.pytrees import Tree
from . import compat, private_names

Setting = tuple[str, str]  # "flag", "local" or "mesh", and a name
_CONFIG_EXT = private_names.get("config_ext")
_FLAGS = private_names.get("_value_holders")
# The objects that hold a value for each thread. JAX keeps those for meshes in a module of their own.
_IN_CONFIG, _IN_MESH = vars(private_names.get("config")), vars(private_names.get("mesh"))
_HOLDERS = {name: x for name, x in _IN_CONFIG.items() if hasattr(x, "swap_local") and not isinstance(x, type)}
_HOLDERS |= {f"mesh {name}": x for name, x in _IN_MESH.items() if isinstance(x, _CONFIG_EXT.Config)}
_MESH = [name for name in _HOLDERS if name.endswith(("mesh_context_manager", "device_context")) or "mesh " in name]
# Each makes the engine's own work raise, or keeps a law from seeing compiled code.
_IN_THE_WAY = {
    "transfer_guard_host_to_device": "allow",
    "transfer_guard_device_to_device": "allow",
    "transfer_guard_device_to_host": "allow",
    "disable_jit": False,
    "debug_key_reuse": False,
    "debug_nans": False,
    "debug_infs": False,
    "traceback_filtering": "off",  # it takes milliseconds for each exception, and messages are filtered anyway
}


def watch() -> Callable[[], dict[Setting, tuple[object, object]]]:
    """Gives a function that says which settings have changed since, from what and to what.

    It runs around every call of a graded function, so it is quick where nothing has.
    """
    readers = _readers(len(_FLAGS))
    before = list(map(operator.call, readers.values()))

    def changes() -> dict[Setting, tuple[object, object]]:
        after = list(map(operator.call, readers.values()))
        if all(map(operator.is_, before, after)):
            return {}
        found = zip(readers, before, after, strict=True)
        return {name: (old, new) for name, old, new in found if old is not new and old != new}

    return changes


@cache
def _readers(flags: int) -> dict[Setting, Callable[[], object]]:
    """How to read each setting. The cache is by the number of flags, since an import can add some."""
    readers: dict[Setting, Callable[[], object]] = {}
    for name, flag in _FLAGS.items():
        readers["flag", name] = getattr(flag, "get_global", None) or partial(getattr, flag, "value")
    readers |= {("local", name): holder.get_local for name, holder in _HOLDERS.items()}
    if resources := private_names.get("thread_resources"):  # what `with mesh:` sets, which JAX has deprecated
        readers["mesh", "stack"] = lambda: _interned(tuple(resources.stack))
    return readers


@lru_cache(1)
def _interned(stack: tuple[object, ...]) -> tuple[object, ...]:
    """The same object while the stack is unchanged, so that `watch` can compare by identity."""
    return stack


def restore(settings: Mapping[Setting, Tree]) -> None:
    for (kind, name), value in settings.items():
        if kind == "local":
            _HOLDERS[name].set_local(value)
        elif kind == "mesh":
            resources = private_names.get("thread_resources")
            resources.stack, resources.env = list(value), value[-1]
        else:
            with contextlib.suppress(RuntimeError):  # the number of devices is fixed once the backend has started
                jax.config.update(name, value)


@contextlib.contextmanager
def out_of_the_way() -> Iterator[None]:
    """Suspend the guards and debugging aids that are on, and give an accelerator's products all their digits."""
    with contextlib.ExitStack() as stack:
        for name, harmless in _IN_THE_WAY.items():
            if name in _HOLDERS and _HOLDERS[name].value not in (None, harmless):
                stack.enter_context(_HOLDERS[name](harmless))
        if compat.accelerator() and jax.config.values["jax_default_matmul_precision"] is None:
            stack.enter_context(jax.default_matmul_precision("highest"))  # or float32 is multiplied in 10 bits
        yield


@contextlib.contextmanager
def without_a_mesh() -> Iterator[bool]:
    """Leave the ambient mesh, and say whether there was one."""
    unset = _CONFIG_EXT.unset
    before = {("local", name): _HOLDERS[name].swap_local(unset) for name in _MESH}
    try:
        yield any(value is not unset and value and not getattr(value, "empty", False) for value in before.values())
    finally:
        restore(before)
