"""Counts real compilations, and says what caused them."""

import contextlib
import functools
import inspect
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import jax

from . import _compat, _words
from ._call import is_array
from ._errors import UsageError, clipped

MOST_EXPLAINED = 8


@dataclass(frozen=True)
class Compilation:
    """One compiled program. `facts` holds what JAX keys its cache on, by argument and by kind of fact."""

    name: str
    function: Any = None
    facts: dict[tuple[str, str], str] = field(default_factory=dict)

    @property
    def code(self) -> Any:
        """The same for every function object made from one `def` or `lambda`."""
        inner = inspect.unwrap(self.function.func if isinstance(self.function, functools.partial) else self.function)
        return getattr(inner, "__code__", self.name)


_RECORDS: ContextVar[tuple[list[Compilation], ...]] = ContextVar("jaxlaws compilations", default=())


@contextlib.contextmanager
def recording() -> Iterator[list[Compilation]]:
    """The compilations of this thread, inside the block."""
    _listen()
    record: list[Compilation] = []
    token = _RECORDS.set((*_RECORDS.get(), record))
    try:
        yield record
    finally:
        _RECORDS.reset(token)


@contextlib.contextmanager
def compiles(at_most: int) -> Iterator[None]:
    """Fail if the block compiles more than `at_most` programs, and say what changed between the calls.

    Eager operations compile too, so make inputs before the block.
    """
    __tracebackhide__ = True
    if not isinstance(at_most, int) or at_most < 0:
        raise UsageError(f"at_most={at_most!r} is not a whole number of 0 or more.")
    with recording() as record:
        yield
    if len(record) > at_most:
        raise AssertionError(f"{len(record)} compiled, where at most {at_most} may:\n{explain(record)}")


def explain(record: list[Compilation], start: int = 0) -> str:
    """A line for each compilation from `start` on."""
    lines = [f"  {now.name}: {_cause(now, record[:i])}" for i, now in list(enumerate(record))[start:]]
    if len(lines) > MOST_EXPLAINED:
        lines[MOST_EXPLAINED:] = [f"  and {len(lines) - MOST_EXPLAINED} more"]
    return "\n".join(lines)


def _cause(now: Compilation, earlier: list[Compilation]) -> str:
    same_code = [before for before in reversed(earlier) if before.code == now.code]
    if not same_code:
        given = ", ".join(f"{kind} of {name} {fact}" for (name, kind), fact in now.facts.items() if fact != "False")
        return clipped(f"first compiled here{given and ', with '}{given}", 300)
    before = min(same_code, key=lambda b: (b.function is not now.function, len(b.facts.items() ^ now.facts.items())))
    changes = [
        f"{kind} of {name} changed from {before.facts[name, kind]} to {fact}"
        for (name, kind), fact in now.facts.items()
        if before.facts.get((name, kind), fact) != fact
    ]
    if before.facts.keys() != now.facts.keys():
        changes.append("the arguments were passed another way (by keyword, by position, or in another structure)")
    if before.function is not now.function or now.function is None:
        changes.append("a new function object was compiled; define and wrap it once, outside the call")
    return "; ".join(changes) or "no argument changed, so a JAX setting did, or the caches were cleared"


@functools.cache
def _listen() -> None:
    """Older releases cannot remove a listener. So there is one for good, idle outside a recording."""
    jax.monitoring.register_event_duration_secs_listener(_on_event)


def _on_event(event: str, seconds: float, **details: Any) -> None:
    if event == _compat.COMPILE_EVENT and (records := _RECORDS.get()):
        compilation = _describe(details.get("fun_name", "a program"))
        for record in records:
            record.append(compilation)


def _describe(fallback_name: str) -> Compilation:
    if (call := _compat.call_being_compiled()) is None:
        return Compilation(fallback_name)
    function, arguments, static = call
    facts: dict[tuple[str, str], str] = {}
    for key, argument in arguments.items():
        if key in static:
            facts[f"argument {key}", "static value"] = f"{argument!r:.80} ({type(argument).__name__})"
            continue
        for path, leaf in jax.tree_util.tree_leaves_with_path(argument):
            facts |= {(f"argument {key}{jax.tree_util.keystr(path)}", kind): x for kind, x in _facts(leaf).items()}
    return Compilation(getattr(function, "__name__", fallback_name), function, facts)


def _facts(leaf: Any) -> dict[str, str]:
    is_placed = isinstance(leaf, jax.Array) and not isinstance(leaf, jax.core.Tracer) and leaf.committed
    try:
        dtype = leaf.dtype if is_array(leaf) else jax.dtypes.result_type(leaf)
    except (TypeError, ValueError):
        dtype = type(leaf).__name__
    return {
        "shape": str(getattr(leaf, "shape", ())),
        "dtype": str(dtype),
        "weak type": str(getattr(leaf, "weak_type", type(leaf) in (int, float, complex))),
        "placement": _words.placement(leaf) if is_placed else "uncommitted",
    }
