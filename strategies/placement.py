"""Where an input lives."""

from dataclasses import dataclass
from typing import Any, Literal

import jax
import numpy as np
from hypothesis import strategies as st
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import jaxlaws as jl

from .values import vectors


@dataclass(frozen=True)
class Placement:
    """`device` is the index of the one that a committed array is on."""

    kind: Literal["numpy", "uncommitted", "committed", "sharded"]
    device: int = 0

    def put(self, values: np.ndarray) -> np.ndarray | jax.Array:
        """A copy of the vector, so placed. One whose length does not divide over the devices is replicated on them."""
        if self.kind == "numpy":
            return values.copy()
        if self.kind == "sharded":
            spec = PartitionSpec() if len(values) % jax.device_count() else PartitionSpec("i")
            return jax.device_put(values.copy(), NamedSharding(Mesh(np.array(jax.devices()), "i"), spec))
        return jax.device_put(values.copy(), jax.devices()[self.device] if self.kind == "committed" else None)


def placements() -> st.SearchStrategy[Placement]:
    """NumPy, uncommitted, committed to each device, and sharded."""

    def on_these_devices() -> st.SearchStrategy[Placement]:
        committed = [Placement("committed", device) for device in range(jax.device_count())]
        return jl.pooled([Placement("numpy"), Placement("uncommitted"), *committed, Placement("sharded")])

    return st.deferred(on_these_devices)  # asking for the devices starts the backend


@st.composite
def placed_vectors(draw: st.DrawFn) -> Any:
    """float32 vectors whose double is finite, in every placement."""
    values, placement = draw(vectors(headroom=2)), draw(placements())
    if placement.kind == "sharded":
        values = np.resize(values, len(values) + -len(values) % jax.device_count())
    if placement.kind == "numpy":
        return draw(jl.static(st.just(values)))  # or it would arrive as a JAX array
    return placement.put(values)
