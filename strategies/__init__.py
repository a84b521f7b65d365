"""Each exercise's inputs, as Hypothesis strategies. They work under a bare `@given` too."""

from .placement import Placement, placed_vectors, placements
from .values import dtypes, lengths, repeat_counts, summable_vectors, vectors

__all__ = [
    "Placement",
    "dtypes",
    "lengths",
    "placed_vectors",
    "placements",
    "repeat_counts",
    "summable_vectors",
    "vectors",
]
