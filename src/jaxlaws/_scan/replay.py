"""Makes recorded calls into calls that the laws can make, or says why a subject has none."""

import itertools
import re
import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr

from .._arrays.pytrees import Function, Tree, is_array, is_inexact, is_key, on_host, widen
from .._compat.compiles import recording
from .._core.program import Program
from .._errors import attempt, summary
from .._generation.call import Arguments, Call, Marked
from .._generation.generalising import trace
from .objects import is_parts, list_parts, take_apart
from .recording.snapshots import RecordedArray, restore_snapshot
from .recording.store import RecordedCall, Store
from .roles import NoGuess, names_a_target

T = TypeVar("T")
MAX_BYTES_LOADED = 128 * 2**20
MAX_TRACED = 48  # signatures of one subject
MAX_SMALL = 2000  # entries of a call that costs no more than any other
Fill = Callable[[np.ndarray], np.ndarray]
# For a tracer of unknown values, the first of these that gives a finite result. Rows are sorted, as knots must be.
FILLS: tuple[Fill, ...] = (
    lambda x: x,
    lambda x: 1 / (1 + np.exp(-x)),
    lambda x: (
        x @ np.swapaxes(x, -1, -2) + np.eye(x.shape[-1]) if x.ndim > 1 and x.shape[-1] == x.shape[-2] else 1 + x**2
    ),
)


@dataclass(frozen=True)
class Holding:
    """What is handed on as it was recorded, and so neither traced nor varied."""

    integers: bool = False  # NumPy arrays of them, single ones, and single numbers that were Python's before
    objects: bool = False  # those that are no pytrees, and the NumPy arrays inside those that are
    numpy_floats: bool = False


# A library does not promise that any of these can be traced, so the first way in which a call traces is taken.
HOLDINGS = Holding(), Holding(True), Holding(True, True), Holding(True, True, True)


@dataclass(frozen=True)
class Replay:
    """The recorded calls of one signature. `pins` are those with known values, and `call` is one of them or a guess.

    `alike` have the same static values but for floats, and any sizes.
    """

    call: Call
    pins: tuple[Call, ...]
    alike: tuple[Call, ...]
    program: ClosedJaxpr | Exception


def load_records(store: Store, name: str, module: ModuleType) -> list[RecordedCall]:
    """The calls of the commoner setting of 64-bit mode. This process is set up as theirs was."""
    records = store.load(name, MAX_BYTES_LOADED)
    if not records:
        return []
    is_x64 = 2 * sum(each.is_x64 for each in records) > len(records)
    jax.config.update("jax_enable_x64", is_x64)
    for record in records:
        sys.modules.setdefault(record.module, module)  # a scanned file, under the name by which the tests import it
        sys.path += [folder for folder in record.path if folder not in sys.path]
    return [each for each in records if each.is_x64 == is_x64]


def list_replays(f: Function, records: Sequence[RecordedCall]) -> list[Replay]:
    """Those that tell most come first. `f` takes objects that were taken apart."""
    variants = _group(records, _variant)
    ranked = [sorted(_group(same, _signature), key=_rank) for same in variants]
    ranked.sort(key=lambda signatures: _rank(signatures[0]))
    in_turn = filter(None, itertools.chain(*itertools.zip_longest(*ranked)))
    by_variant = {_variant(same[0]): same for same in variants}
    signatures = itertools.islice(in_turn, MAX_TRACED)
    found = [attempt(_replay, f, same, by_variant[_variant(same[0])]) for same in signatures]
    if errors := [each for each in found if isinstance(each, Exception) and not isinstance(each, NoGuess)]:
        raise errors[0]
    replays = [each for each in found if isinstance(each, Replay)]
    if not replays:
        raise found[0]  # type: ignore[misc]
    return replays


def group_by_variant(records: Sequence[RecordedCall]) -> list[list[RecordedCall]]:
    """The calls whose values are known, by their static values and shapes. Those that tell most come first."""
    return sorted(_group(filter(_is_known, records), lambda each: (_variant(each), _signature(each))), key=_rank)


def _group(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _arrays(record: RecordedCall) -> list[RecordedArray]:
    return [each for each in record.leaves if isinstance(each, RecordedArray)]


def _variant(record: RecordedCall) -> Hashable:
    kinds = (
        (len(x.shape), x.dtype, x.impl, x.is_numpy) if isinstance(x, RecordedArray) else None for x in record.leaves
    )
    return record.rest, *kinds


def _signature(record: RecordedCall) -> Hashable:
    return tuple(x.shape if isinstance(x, RecordedArray) else repr(x) for x in record.leaves)


def _is_known(record: RecordedCall) -> bool:
    return all(x.values is not None or x.impl for x in _arrays(record))


def _rank(same: Sequence[RecordedCall]) -> tuple[object, ...]:
    """A test's own call with known values, and then many different floats in small arrays that are not empty."""
    arrays = _arrays(same[0])
    sizes = [int(np.prod(x.shape)) for x in arrays]
    floats = [x.values for x in arrays if x.values is not None and is_inexact(x.values)]
    is_poor = not any(map(_is_known, same)), not any(each.is_direct for each in same), 0 in sizes or not floats
    is_unusual = not all(np.isfinite(widen(x)).all() and x.itemsize > 2 for x in floats)
    variety = sum(min(np.unique(x.ravel()[:MAX_SMALL]).size, 8) for x in floats) / max(len(floats), 1)
    return *is_poor, is_unusual, max(sum(sizes) // MAX_SMALL, 0).bit_length(), -variety


def _replay(f: Function, same: Sequence[RecordedCall], variant: Sequence[RecordedCall]) -> Replay:
    known = list(filter(_is_known, same))
    if not any(_arrays(same[0])) and not restore_call(same[0], Holding()).arrays:
        raise NoGuess("its recorded calls have no array")
    first, holding, program = _choose_holding(f, (known or same)[0])

    def like_first(record: RecordedCall) -> Call | None:
        arrays = restore_call(record, holding).arrays
        return first.with_arrays(arrays) if len(arrays) == len(first.arrays) else None

    pins = tuple(filter(None, map(like_first, known)))
    alike = tuple(filter(None, map(like_first, filter(_is_known, variant))))
    if not known:
        guesses = [first.with_arrays(restore_call(same[0], holding, fill).arrays) for fill in FILLS]
        first = alike[0] if alike else next((each for each in guesses if _is_finite(f, each)), first)
    return Replay(first, pins, alike, program)


def restore_call(record: RecordedCall, holding: Holding, fill: Fill = FILLS[1]) -> Call:
    random = np.random.default_rng(0)
    leaves = [_restore_array(x, random, fill) if isinstance(x, RecordedArray) else x for x in record.leaves]
    if isinstance(given := attempt(restore_snapshot, record.rest, leaves), Exception):
        raise NoGuess(f"its recorded arguments cannot be made again in another process ({summary(given)})")
    if isinstance(tree := attempt(lambda: take_apart(given, opens_plain_objects=not holding.objects)), Exception):
        raise NoGuess(f"its recorded arguments cannot be taken apart ({summary(tree)})")

    weak = {id(x) for x, recorded in zip(leaves, record.leaves, strict=True) if getattr(recorded, "is_weak", False)}

    def mark(leaf: Tree, is_in_an_object: bool = False) -> Tree:
        if is_parts(leaf):
            return jax.tree.map(lambda x: mark(x, True), leaf)
        if not is_array(leaf) or is_key(leaf):
            return leaf
        is_numpy, is_float = not isinstance(leaf, jax.Array), is_inexact(leaf)
        if holding.integers and not leaf.ndim and (id(leaf) in weak or not is_float):
            return Marked(np.asarray(leaf), "static") if is_in_an_object else np.asarray(leaf).item()
        is_held = holding.numpy_floats or (holding.objects and is_in_an_object) if is_float else holding.integers
        return Marked(leaf, "static") if is_numpy and (is_held or leaf.dtype.kind in "OSUMm") else on_host(leaf)

    return Call.of(Arguments(*jax.tree.map(mark, tree, is_leaf=is_parts)))


def _restore_array(recorded: RecordedArray, random: np.random.Generator, fill: Fill) -> Any:
    if recorded.impl:
        key = jax.random.key(int(random.integers(2**31)), impl=recorded.impl)
        return jax.random.split(key, recorded.shape) if recorded.shape else key
    values = recorded.values
    if values is None and jnp.issubdtype(np.dtype(recorded.dtype), jnp.inexact):
        normal = random.normal(size=recorded.shape)
        values = np.asarray(fill(np.sort(normal) if recorded.shape else normal), recorded.dtype)
    elif values is None and recorded.dtype == np.uint32:  # which is likely a key
        values = random.integers(2**32, size=recorded.shape, dtype=np.uint32)
    elif values is None:
        values = np.full(recorded.shape, recorded.dtype == bool, recorded.dtype)
    return np.array(values) if recorded.is_numpy else jax.device_put(values)


def _choose_holding(f: Function, record: RecordedCall) -> tuple[Call, Holding, ClosedJaxpr | Exception]:
    """If it traces in no way, it is left to the `jit` law, unless it is host code."""
    calls = {holding: restore_call(record, holding) for holding in HOLDINGS[:1]}
    programs: dict[Holding, ClosedJaxpr | Exception] = {}
    for holding in HOLDINGS:
        call = calls[holding] = calls.get(holding) or restore_call(record, holding)
        programs[holding] = trace(f, call) if call.arrays else NoGuess()
        if not isinstance(programs[holding], Exception) and not _compiles_for_each_copy(f, record, call):
            if not programs[holding].out_avals:  # type: ignore[union-attr]
                raise NoGuess("it returns no array")
            return _mark_targets(f, call), holding, programs[holding]
    if not calls[HOLDINGS[1]].arrays:
        raise NoGuess("its recorded calls have no array but integers that cannot be traced")
    holding = HOLDINGS[2] if calls[HOLDINGS[2]].arrays else HOLDINGS[0]
    _require_jax_code(f, record, calls[holding], programs[holding])
    return calls[holding], holding, programs[holding]


def _compiles_for_each_copy(f: Function, record: RecordedCall, call: Call) -> bool:
    """An object that is no pytree may be a static argument of a `jit` inside, and must then stay the same object."""

    def compiles_again(given: Call) -> bool:
        attempt(Program(f, given).eager, given.arrays)
        with recording() as compiled:
            attempt(Program(f, given).eager, given.arrays)
        return bool(compiled)

    if all(each.layout.is_pytree for each in list_parts(call.treedef.unflatten(call.leaves))):
        return False
    return compiles_again(call) and not compiles_again(restore_call(record, HOLDINGS[2]))


def _require_jax_code(f: Function, record: RecordedCall, call: Call, trace_error: object) -> None:
    """Host code gives no JAX array, or is given NumPy arrays alone and hands them to NumPy."""
    result = attempt(Program(f, call).eager, call.arrays)
    is_given_numpy = all(x.is_numpy for x in _arrays(record))
    if isinstance(result, Exception):
        held = restore_call(record, HOLDINGS[-1])
        if isinstance(attempt(Program(f, held).eager, held.arrays), Exception):
            raise NoGuess(f"its recorded calls raise outside their tests ({summary(result)})")
        raise NoGuess("it is host code: it takes NumPy arrays, and no JAX arrays")
    if not any(isinstance(x, jax.Array) for x in jax.tree.leaves(result)):
        raise NoGuess("it is host code: it cannot be traced, and returns no JAX array")
    if is_given_numpy and isinstance(trace_error, jax.errors.TracerArrayConversionError):
        raise NoGuess("it is host code: it is given NumPy arrays, and computes with NumPy")


def _mark_targets(f: Function, call: Call) -> Call:
    """Labels and masks of zeros and ones have no gradient that anyone takes."""

    def is_target(name: str, leaf: Any) -> bool:
        last_word = re.findall(r"[A-Za-z]\w*", name)[-1]
        return is_inexact(leaf) and names_a_target(last_word) and bool(np.isin(leaf, (0, 1)).all())

    named = zip(call.names(f), call.leaves, call.roles, strict=True)
    return Call(
        call.treedef, call.leaves, tuple(role or ("nondiff" if is_target(n, x) else None) for n, x, role in named)
    )


def _is_finite(f: Function, call: Call) -> bool:
    result = attempt(Program(f, call).eager, call.arrays)
    floats = [widen(x) for x in jax.tree.leaves(result) if is_inexact(x) and not is_key(x)]
    return not isinstance(result, Exception) and all(np.isfinite(x).all() for x in floats)
