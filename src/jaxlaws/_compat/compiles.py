"""Counts real compilations, and says what caused them."""

import contextlib
import functools
import inspect
import sys
import threading
import weakref
from collections import deque
from collections.abc import Hashable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from types import FrameType

import jax

from .._arrays import formatting
from .._arrays.pytrees import Function, Tree, is_array
from .._errors import UsageError, shorten, show
from . import compat

MAX_EXPLAINED = 8
REMEMBERED = 500
MAX_HELD = 1000  # a compiled program holds up to 30 memory maps, and Linux allows a process 65,530


@dataclass(frozen=True)
class Compilation:
    """One compiled program.

    `code` is the same for every function object made from one `def` or `lambda`. `facts` holds what JAX
    keys its cache on, by argument and by kind of fact. `cause` says how it differs from the nearest earlier one.
    """

    name: str
    code: Hashable = None
    function: weakref.ref[Function] | None = None
    facts: dict[tuple[str, str], str] = field(default_factory=dict)
    cause: str = "compiled outside a call of a jitted function"


_RECORDS: ContextVar[tuple[list[Compilation], ...]] = ContextVar("jaxlaws compilations", default=())
_RECENT: deque[Compilation] = deque(maxlen=REMEMBERED)
_HELD: deque[str] = deque(maxlen=MAX_HELD)


@contextlib.contextmanager
def recording() -> Iterator[list[Compilation]]:
    """The compilations of this thread, inside the block."""
    record: list[Compilation] = []
    with compat.with_value(_RECORDS, (*_RECORDS.get(), record)):
        yield record


@contextlib.contextmanager
def compiles(at_most: int) -> Iterator[None]:
    """Fail if the block compiles more than `at_most` programs, and say what changed between the calls.

    Eager operations compile too, so make inputs before the block.

    Args:
        at_most: The number of compilations that the block may cause, in this thread.

    Example:
        >>> double = jax.jit(lambda x: 2 * x)
        >>> with jl.compiles(at_most=1):
        ...     results = double(np.ones(3)), double(np.zeros(3))
        >>> with jl.compiles(at_most=0):
        ...     result = double(np.ones(4))
        Traceback (most recent call last):
        AssertionError: expected at most 0 compilations, got 1:
          <lambda>: shape of argument 0 changed from (3,) to (4,)
    """
    __tracebackhide__ = True
    if not isinstance(at_most, int) or at_most < 0:
        raise UsageError(f"at_most={at_most!r} is not a whole number of 0 or more.")
    with recording() as record:
        yield
    if len(record) > at_most:
        raise AssertionError(f"expected at most {at_most} compilations, got {len(record)}:\n{explain(record)}")


def find_running_compile(thread: threading.Thread) -> FrameType | None:
    """The frame in which that thread waits for XLA's compiler, if it does."""
    frame = sys._current_frames().get(thread.ident or 0)  # noqa: SLF001
    return frame if frame and frame.f_code.co_name.startswith("backend_compile") else None


def make_room() -> None:
    """Drop JAX's compiled programs before there are enough of them to crash the process."""
    if len(_HELD) >= MAX_HELD:
        start_afresh()


def start_afresh() -> None:
    jax.clear_caches()
    _HELD.clear()
    _RECENT.clear()


def explain(record: list[Compilation]) -> str:
    lines = [f"  {compilation.name}: {compilation.cause}" for compilation in record]
    if len(lines) > MAX_EXPLAINED:
        lines[MAX_EXPLAINED:] = [f"  and {len(lines) - MAX_EXPLAINED} more"]
    return "\n".join(lines)


def _cause(now: Compilation) -> str:
    """How it differs from the most similar recent compilation of the same code, which it could have reused."""

    def is_other_object(before: Compilation) -> bool:
        return not (before.function and now.function and before.function() is now.function())

    same_code = [before for before in reversed(_RECENT.copy()) if before.code == now.code]
    if not same_code:
        given = ", ".join(f"{kind} {fact}" for (_, kind), fact in now.facts.items() if kind != "weak type")
        first = "its first compilation that was seen"
        return shorten(f"{first}, for {given}" if given else first, 300)
    before = min(same_code, key=lambda b: (is_other_object(b), len(b.facts.items() ^ now.facts.items())))
    changes = [
        f"{kind} of {name} changed from {before.facts[name, kind]} to {fact}"
        for (name, kind), fact in now.facts.items()
        if before.facts.get((name, kind), fact) != fact
    ]
    if before.facts.keys() != now.facts.keys():
        changes.append("the arguments were passed another way (by keyword, by position, or in another structure)")
    if is_other_object(before):
        changes.append("it is a new function object; define and wrap it once, outside the call")
    return "; ".join(changes) or "no argument changed, so a JAX setting did, or the caches were cleared"


def _on_event(event: str, duration_secs: float, **details: str | int) -> None:
    if event == compat.COMPILE_EVENT:
        compilation = _describe(str(details.get("fun_name", "a program")))
        _RECENT.append(compilation)
        _HELD.append(compilation.name)
        for record in _RECORDS.get():
            record.append(compilation)


def _describe(fallback_name: str) -> Compilation:
    if (call := compat.call_being_compiled()) is None:
        return Compilation(fallback_name)
    function, arguments, static = call
    facts: dict[tuple[str, str], str] = {}
    for key, argument in arguments.items():
        if key in static:
            facts[f"argument {key}", "static value"] = f"{show(argument)} ({type(argument).__name__})"
            continue
        for path, leaf in jax.tree_util.tree_leaves_with_path(argument):
            facts |= {(f"argument {key}{jax.tree_util.keystr(path)}", kind): x for kind, x in _facts(leaf).items()}
    inner = inspect.unwrap(function.func if isinstance(function, functools.partial) else function)
    name = getattr(function, "__name__", fallback_name)
    identity = weakref.ref(function) if type(function).__weakrefoffset__ else None
    found = Compilation(name, (name, getattr(inner, "__code__", None)), identity, facts)
    return replace(found, cause=_cause(found))


def _facts(leaf: Tree) -> dict[str, str]:
    is_placed = isinstance(leaf, jax.Array) and not isinstance(leaf, jax.core.Tracer) and leaf.committed
    try:
        dtype = str(leaf.dtype if is_array(leaf) else jax.dtypes.result_type(leaf))
    except (TypeError, ValueError):
        dtype = type(leaf).__name__
    return {
        "shape": str(getattr(leaf, "shape", ())),
        "dtype": dtype,
        "weak type": str(getattr(leaf, "weak_type", type(leaf) in (int, float, complex))),
        "placement": formatting.placement(leaf) if is_placed else "uncommitted",
    }


# Older releases cannot remove a listener. So there is one for good, which also remembers warm-up calls.
jax.monitoring.register_event_duration_secs_listener(_on_event)
