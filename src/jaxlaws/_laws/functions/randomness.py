"""`keys`: every random number comes from a key of its own, and from the one that was given."""

from dataclasses import replace

import jax
import numpy as np

from ..._errors import summary
from ..._jax.arrays import Array, is_key, keys_like, may_be_raw_keys
from ..._jax.origins import line_of
from ..._jax.randomness import Use, consumption, has_unfollowed_keys
from ..._model.case import Case, example_of
from ..._model.choosing import cheaply_aimed
from ..._model.law import declares, law
from ..._model.observation import HELD, Findings, Observation, Unjudged, cause_at, failed, skipped


@declares(aim=cheaply_aimed, reads_reference=False)
@law(sizes=["small"], per_shape=8)
def keys(case: Case) -> Findings:
    """No key is consumed twice, and the numbers that are drawn depend on the key that was given."""
    _, arrays = case.result, example_of(case).call.arrays
    if case.trace_error:
        raise Unjudged(f"keys cannot be followed where it cannot be traced ({summary(case.trace_error)})")
    is_random = example_of(case).program.traits.is_random
    if is_random and case.once("unfollowed keys", lambda: has_unfollowed_keys(example_of(case).program.jaxpr)):
        yield skipped("keys are not followed inside a batch of while loops, a shard_map or a kernel")
    if not (consumed := is_random and case.once("consumption", lambda: consumption(case.apply, arrays))):
        raise Unjudged("it consumes no key that can be followed" if is_random else "it consumes no key")
    first: dict[bytes, Use] = {}
    for use, given in (uses := consumed(arrays)):
        if use.is_shared and given:
            yield _misuse("every member of a vmap consumes the same key; split it, and map over the keys too", use)
        for key in given:
            if key in first:
                earlier = "in an earlier turn or member" if first[key] is use else f"at {line_of(first[key].chain)}"
                yield _misuse(
                    f"a key is consumed twice. It was {'split' if first[key].is_split else 'drawn from'} {earlier}", use
                )
            first[key] = use
    draws = [(use, given) for use, given in uses if given and not use.is_split]
    if draws and any(map(_is_a_key, arrays)):
        others = dict(consumed([_another(x) if _is_a_key(x) else x for x in arrays]))
        if all(others[use] == given for use, given in draws):
            yield _misuse("it draws from a constant key, and the key that was given goes unused", draws[0][0])
    yield HELD if first else skipped("it consumes no key")


def _misuse(message: str, use: Use) -> Observation:
    return replace(failed(message, message[:12]), clue=lambda: cause_at(line_of(use.chain), "a key"))


def _is_a_key(array: Array) -> bool:
    return is_key(array) or (may_be_raw_keys(array) and array.ndim == 1)


def _another(key: Array) -> Array:
    if not is_key(key):
        return np.asarray(key) + np.uint32(1)
    return keys_like(key, np.asarray(jax.random.key_data(key)) + np.uint32(1))
