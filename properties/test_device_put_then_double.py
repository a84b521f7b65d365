"""device_put_then_double(x): twice what jax.device_put(x) gives, with no target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jaxlaws as jl
from properties.common import result_type
from reference import doubled
from strategies import placed_vectors


@dataclass(frozen=True)
class Put:
    """One call of jax.device_put, while the solution had these arguments."""

    during: tuple[Any, ...]
    is_on_x: bool
    has_target: bool


def marked(values: Any) -> Any:
    """Unlike any multiple of `values`, and the same when it is applied twice."""
    where: Any = jnp.where if isinstance(values, jax.core.Tracer) else np.where
    return where(values > 0, np.float32(3), np.float32(-5))


def spy_on_device_put(
    watched: jl.Watched, put: Callable[..., Any], /, x: Any, device: Any = None, **options: Any
) -> Any:
    """Marks the placed x, so that the result shows whether that is what was doubled."""
    if watched.args is None:
        return put(x, device, **options)
    (given,) = watched.args
    this_call = [put for put in watched.notes if put.during is watched.args]

    def is_x(leaf: Any) -> bool:
        if isinstance(leaf, jax.core.Tracer):  # its values cannot be seen, so take the first of x's shape
            return leaf.shape == given.shape and not any(put.is_on_x for put in this_call)
        return np.array_equal(leaf, given)

    def mark(before: Any, after: Any) -> Any:
        if not is_x(before):
            return after
        if isinstance(after, jax.core.Tracer):
            return marked(after)
        return put(marked(np.asarray(after)), after.sharding if after.committed else None)

    placed, has_target = put(x, device, **options), bool(jax.tree.leaves(device))
    result = placed if has_target else jax.tree.map(mark, x, placed)
    watched.notes.append(Put(watched.args, any(map(is_x, jax.tree.leaves(x))), has_target))
    return result


def _what_is_missing(puts: list[Put]) -> str:
    if not puts:
        return "jax.device_put was not called"
    if not any(put.is_on_x for put in puts):
        return "jax.device_put was called on something other than x"
    if all(put.has_target for put in puts if put.is_on_x):
        return "jax.device_put was given a target"
    return "jax.device_put was called on x, but its result is not what was doubled"


@jl.law(needs=["reference", "purity"], per_shape=2)
def doubles_the_placed_array(case: jl.Case) -> jl.Findings:
    """Call jax.device_put(x) without a target, and double the array that it returns."""
    (x,) = case.args
    watched = case.watched({"jax.device_put": spy_on_device_put})
    earlier = len(watched.notes)
    try:
        is_doubled = np.array_equal(watched(x), 2 * marked(np.asarray(x)))
    except Exception:  # its own check noticed the mark, which may be in a trace from an earlier call
        is_doubled = any(put.is_on_x and not put.has_target for put in watched.notes)
        yield jl.skipped("its own check rejects a marked value, so whether the placed array is doubled was not judged")
    if len(x):  # an empty result carries no mark
        yield jl.holds(is_doubled, _what_is_missing(watched.notes[earlier:]))


def describe(array: jax.Array) -> str:
    ids = sorted(device.id for device in array.devices())
    kind = "committed to" if array.committed else "uncommitted on"
    return f"{kind} device {ids[0]}" if len(ids) == 1 else f"on devices {ids} as {getattr(array.sharding, 'spec', '')}"


@jl.law(needs=["doubles_the_placed_array"])
def keeps_commitment(case: jl.Case) -> jl.Findings:
    """Host data ends up uncommitted on the default device, and an array that is committed stays so."""
    (x,), result = case.args, case.result
    placed = jax.device_put(x)
    is_kept = result.committed == placed.committed and (placed.committed or result.devices() == placed.devices())
    yield jl.holds(is_kept, f"the result is {describe(result)}, expected {describe(placed)}")


@jl.law(needs=["keeps_commitment"])
def keeps_devices(case: jl.Case) -> jl.Findings:
    """An array that is committed to a device, or sharded over several, gives a result that is placed alike."""
    (x,), result = case.args, case.result
    if jax.device_count() == 1:
        yield jl.skipped("needs several devices, and JAX's backend had already started with one")
    elif isinstance(x, jax.Array) and x.committed:
        # JAX itself replicates the double of an empty sharded array.
        is_alike = result.sharding.is_equivalent_to(x.sharding, 1) if x.size else result.devices() == x.devices()
        yield jl.holds(is_alike, f"the result is {describe(result)}, expected {describe(x)}")


test_device_put_then_double = jl.conforms(
    jl.exercise("device_put_then_double"),
    placed_vectors(),
    reference=doubled,
    tolerance=0,
    laws=[
        "runs",
        result_type("Return a float32 JAX array of x's shape, for NumPy input too.", lambda x: (x.shape, "float32")),
        "reference",
        "purity",
        doubles_the_placed_array,
        keeps_commitment,
        keeps_devices,
    ],
    points={"reference": 4, "purity": 1, doubles_the_placed_array: 3, keeps_commitment: 1, keeps_devices: 1},
)
