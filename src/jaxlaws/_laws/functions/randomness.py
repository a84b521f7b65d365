"""`keys`: every random number comes from a key of its own, and from the one that was given."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import replace

import jax
import numpy as np

from ..._arrays.pytrees import Array, Tree, is_key, keys_like
from ..._core.case import Case, example_of
from ..._core.example import Example, per_run
from ..._core.law import declares, law
from ..._core.observation import HELD, Findings, Observation, Unjudged, cause_at, failed, skipped, soften, warned
from ..._core.selection import select_cheap_boundaries
from ..._errors import summary
from ..._jaxpr import randomness, walker
from ..._jaxpr.origins import line_of
from ..._jaxpr.randomness import Consumed, Key, Use, bits_of, holds_keys, is_cloned, trace_key_uses

IF_MEANT = "\nIf the same numbers are wanted, as for shuffling two arrays alike, use jax.random.clone(key)."
OTHER_KEYS = 3  # with which an example is tried, to see whether its result changes
Follow = Callable[[Sequence[Array]], Consumed]


@declares(boundary=select_cheap_boundaries, reads_reference=False)
@law(sizes=["small"], per_shape=8)
def keys(case: Case) -> Findings:
    """No key is consumed twice, and the numbers that are drawn depend on the key that was given."""
    yield from uses_its_keys_well(case, may_return_consumed=False)


def uses_its_keys_well(case: Case, *, may_return_consumed: bool) -> Findings:
    _, example = case.result, example_of(case)
    is_strict = "keys" in example.context.asked_for
    try:
        yield from _follow_keys(case, may_return_consumed, is_strict)
    except Unjudged as reason:
        yield skipped(str(reason))
    if is_strict and any(map(_is_a_key, case.arrays)):
        yield from _find_ignored_key(example)


def _follow_keys(case: Case, may_return_consumed: bool, is_strict: bool) -> Findings:
    if case.trace_error:
        raise Unjudged(f"keys cannot be followed where it cannot be traced ({summary(case.trace_error)})")
    is_random = case.traits.is_random
    is_unfollowed = is_random and case.once("unfollowed keys", lambda: randomness.has_unfollowed_keys(case.jaxpr))
    if is_unfollowed:
        yield skipped("keys are not followed inside a batch of while loops, a shard_map or a kernel")
    follow = is_random and case.once("key uses", lambda: trace_key_uses(case.apply, case.arrays))
    if not follow:
        raise Unjudged("it consumes no key that can be followed" if is_random else "it consumes no key")
    # A strategy may draw one key twice, or the `key(0)` that the function has too. That is no fault of the function.
    arrays = _with_other_keys(case.arrays, 1)
    consumed = follow(arrays)
    draws = [(use, given) for use, given in consumed.uses if given and not use.is_split]
    if not (draws or consumed.returned or is_unfollowed):
        raise Unjudged("it draws no random number")
    constant = _constant_keys(case, follow, arrays, consumed)
    yield from _reuses_beyond_ties(follow, arrays, frozenset() if is_strict else constant)
    if draws and any(map(_is_a_key, arrays)) and not is_unfollowed and all(constant >= set(k) for _, k in draws):
        yield _misuse("it draws from a constant key, and the key that was given goes unused", draws[0][0])
    if not may_return_consumed:
        yield from _returned_after_use(consumed)
    yield HELD if any(given for _, given in consumed.uses) else skipped("it consumes no key")


def _reuses(consumed: Consumed, constant: Set[Key]) -> Iterator[Observation]:
    """A draw from one of the `constant` keys is a fixed table, which may be made any number of times."""
    earlier_uses: dict[Key, list[Use]] = defaultdict(list)
    for use, given in consumed.uses:
        for key in () if use.is_in_a_rule else given:
            may_repeat = is_cloned(key) or key in constant
            if use.is_shared and not use.is_split and not may_repeat:
                advice = "split it, and map over the keys too"
                yield _misuse(f"every member of a vmap consumes the same key; {advice}.{IF_MEANT}", use)
            for earlier in earlier_uses[key]:
                if earlier is use and not may_repeat:
                    yield _consumed_twice(earlier, "in an earlier turn or member", use)
                elif earlier is not use and not _may_share(earlier, use, key in constant):
                    yield _consumed_twice(earlier, f"at {line_of(earlier.chain)}", use)
            if use not in earlier_uses[key]:
                earlier_uses[key].append(use)


def _may_share(earlier: Use, use: Use, is_constant: bool) -> bool:
    """One draw is repeated with good reason if it is a fixed table, or if a function and its derivative share it."""
    is_one_draw = line_of(earlier.chain) == line_of(use.chain) and _kind(earlier) == _kind(use)
    is_shared = is_constant or earlier.derivatives != use.derivatives
    return is_one_draw and (is_shared or randomness.are_two_methods(earlier, use))


def _kind(use: Use) -> tuple[object, ...]:
    equation = use.chain[0]
    return equation.primitive, equation.params.get("name")


def _reuses_beyond_ties(follow: Follow, arrays: Sequence[Array], constant: Set[Key]) -> Findings:
    """Equal seeds give equal keys, and so do equal numbers that are folded in. Such a tie is the caller's doing."""
    if reuse := next(_reuses(follow(arrays), constant), None):
        untied = _with_distinct_integers(arrays)
        consumed = follow(untied)
        is_same_path = [len(given) for _, given in consumed.uses] == [len(given) for _, given in follow(arrays).uses]
        if is_same_path and not any(_reuses(consumed, constant)):
            raise Unjudged("equal integers among the arguments gave equal keys in some examples")
        yield reuse


def _returned_after_use(consumed: Consumed) -> Findings:
    returned = set(consumed.returned)
    for use, given in consumed.uses:
        if not returned.isdisjoint(given):
            harm = "so a caller who goes on with that key gets the same numbers again"
            advice = "return an unused one from jax.random.split"
            yield soften(_misuse(f"it returns a key that it has {_verb(use)}, {harm}; {advice}", use))
            return


def _constant_keys(case: Case, follow: Follow, arrays: Sequence[Array], consumed: Consumed) -> set[Key]:
    """The keys that are consumed for other arguments too."""
    has_key = any(map(holds_keys, arrays))
    others = follow(_with_other_keys(arrays, 0) if has_key else case.other.arrays)
    return {key for _, given in consumed.uses for key in given} & {key for _, given in others.uses for key in given}


def _consumed_twice(earlier: Use, where: str, use: Use) -> Observation:
    return _misuse(f"a key is consumed twice. It was {_verb(earlier)} {where}{IF_MEANT}", use)


def _verb(use: Use) -> str:
    return "split" if use.is_split else "drawn from"


def _misuse(message: str, use: Use) -> Observation:
    return replace(failed(message, message[:12]), clue=lambda: cause_at(line_of(use.chain), "a key"))


def _is_a_key(array: Array) -> bool:
    """A matrix of two unsigned columns is as likely to be data."""
    return is_key(array) or (holds_keys(array) and array.ndim == 1)


def _with_other_keys(arrays: Sequence[Array], seed: int) -> list[Array]:
    """The new keys are unrelated to each other, and fixed by the seed and the old ones."""

    def other(place: int, keys: Array) -> Array:
        bits = np.asarray(bits_of(keys))
        random = np.random.default_rng([seed, place, *bits.ravel().tolist()])
        return keys_like(keys, jax.device_put(random.integers(2**32, size=bits.shape, dtype=np.uint32)))

    return [other(place, x) if holds_keys(x) else x for place, x in enumerate(arrays)]


def _with_distinct_integers(arrays: Sequence[Array]) -> list[Array]:
    """Each integer that has come before is replaced by one above all the others."""
    integers = {i: np.array(x) for i, x in enumerate(arrays) if not holds_keys(x) and x.dtype.kind in "iu"}
    unused, seen = max((int(x.max(initial=0)) for x in integers.values()), default=0), set()
    for array in integers.values():
        for index in np.ndindex(array.shape):
            if array[index] in seen:
                unused += 1
                array[index] = np.array(unused % 2**63).astype(array.dtype)
            seen.add(array[index])
    return [integers.get(i, x) for i, x in enumerate(arrays)]


@per_run
def _find_ignored_key(example: Example) -> list[Observation]:
    """The finding if no example needs its key. Some may well not, as dropout does not while it is switched off."""
    keyed = [each for each in example.context.examples if any(map(_is_a_key, each.call.arrays)) and each.error is None]
    keyed = [each for each in keyed if not each.is_blank]
    if not keyed or any(_depends_on_its_key(each, through_keys=False) for each in keyed):
        return []
    if any(_depends_on_its_key(each, through_keys=True) for each in keyed):
        has_only_keys = all(holds_keys(leaf) for each in keyed for leaf in jax.tree.leaves(each.result))
        return [] if has_only_keys else [warned("of its result, only the keys depend on the key that was given")]
    return [failed("the key that was given goes unused: the result is the same for every key")]


def _depends_on_its_key(example: Example, *, through_keys: bool) -> bool:
    """Whether the keys in the result do, or else the rest of it. A key that is only handed back does not count."""
    program, arrays = example.program, example.call.arrays
    chosen = [holds_keys(leaf) == through_keys for leaf in jax.tree.leaves(example.result)]
    if not program.trace_error:
        jaxpr = walker.opened(program.jaxpr)
        chosen = [is_chosen and out not in jaxpr.invars for is_chosen, out in zip(chosen, jaxpr.outvars, strict=True)]
        if not any(map(holds_keys, itertools.compress(arrays, randomness.inputs_behind(jaxpr, chosen)))):
            return False
        if randomness.draws_numbers(program.jaxpr):
            return True  # it may be rare that a draw changes the result
    others = (example.with_arrays(_with_other_keys(arrays, seed)) for seed in range(OTHER_KEYS))
    return any(other.error or _contents(other.result, chosen) != _contents(example.result, chosen) for other in others)


def _contents(result: Tree, chosen: Sequence[bool]) -> list[bytes]:
    leaves = itertools.compress(jax.tree.leaves(result), chosen)
    return [np.asarray(bits_of(leaf) if is_key(leaf) else leaf).tobytes() for leaf in leaves]
