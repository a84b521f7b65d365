"""Spares JAX work that it has done before. It changes no result, and is in force only while a law runs."""

import contextlib
import functools
import hashlib
import inspect
import re
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator

from .._arrays.pytrees import Function, Tree
from .._errors import attempt
from .private_names import replacing

MAX_KEPT, MAX_CHARACTERS = 128, 2_000_000  # programs, and the length of one with its constants
CONTEXT_TURNS = 16  # a context keeps the constants of every program that was lowered in it
_SCOPES = re.compile(r'loc\("([^"]*/[^"]*)"\(')  # an operation's name, such as "jit(f)/attention/mul"
_KEPT: OrderedDict[Hashable, Tree] = OrderedDict()
_LOCK, _PATCHES = threading.Lock(), contextlib.ExitStack()
_open_blocks = 0  # in all threads


@contextlib.contextmanager
def reusing() -> Iterator[None]:
    """Patch JAX from when the first block opens until the last one closes."""
    global _open_blocks
    with _LOCK:
        if not _open_blocks:
            _PATCHES.enter_context(replacing("compile_or_get_cached", _compile_once))
            _PATCHES.enter_context(replacing("_path_starts_with", _cache_paths))
            _PATCHES.enter_context(replacing("make_ir_context", _share_contexts))
        _open_blocks += 1
    try:
        yield
    finally:
        with _LOCK:
            _open_blocks -= 1
            if not _open_blocks:
                _PATCHES.close()


@functools.lru_cache(1)
def _cache_paths(starts_with: Function) -> Function:
    """JAX asks the file system about each frame of an exception, and an array type refuses thousands of calls."""
    return functools.lru_cache(4096)(starts_with)


@functools.lru_cache(1)
def _share_contexts(make_context: Function) -> Function:
    """Setting MLIR up costs as much as lowering a small program. JAX 0.12 shares a context too, for ten programs."""
    local = threading.local()

    def context() -> Tree:
        if not vars(local).get("turns"):
            local.turns = [make_context()] * CONTEXT_TURNS
        return local.turns.pop()

    return context


def _compile_once(compile_it: Function) -> Function:
    """JAX compiles once for each function object, and this once for each program. Every request is still counted."""
    parameters = inspect.signature(compile_it)

    def compiled(*args: Tree, **kwargs: Tree) -> Tree:
        key = attempt(lambda: _identity(**parameters.bind(*args, **kwargs).arguments))
        if key is None or isinstance(key, Exception):
            return compile_it(*args, **kwargs)
        _KEPT[key] = found = _KEPT.pop(key, None) or compile_it(*args, **kwargs)
        if len(_KEPT) > MAX_KEPT:
            _KEPT.popitem(last=False)
        return found

    return compiled


def _identity(backend: Tree, computation: Tree, compile_options: Tree, host_callbacks: Tree, **rest: Tree) -> Hashable:
    """All that XLA is given but the source lines, as in JAX's own disk cache. None where the text is not all."""
    if host_callbacks or backend.platform != "cpu":
        return None
    if len(text := computation.operation.get_asm(enable_debug_info=False)) > MAX_CHARACTERS:
        return None
    scopes = _SCOPES.findall(computation.operation.get_asm(enable_debug_info=True))
    digest = hashlib.sha256("\n".join([text, *dict.fromkeys(scopes)]).encode() + compile_options.SerializeAsString())
    return backend, repr(rest), digest.digest()
