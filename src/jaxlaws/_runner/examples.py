"""Makes the examples of one run."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import jax
import numpy as np

from .._boundaries.context import SearchContext
from .._boundaries.search import BoundarySearch
from .._compat import hypothesis_internals
from .._core.contract import Contract
from .._core.example import BrokenReference, Example, RunContext
from .._core.law import Law
from .._errors import UsageError, summary, with_user_frames
from .._generation.call import Call
from .._generation.elements import PATTERNS
from .._generation.search import Sample, Search

NOT_DRAWN = "The inputs could not be drawn"
USUAL_ENTRIES, LEAF_WEIGHT = 30_000, 300  # in one example; a leaf costs as much as this many entries
EXERCISE_SHAPES = 4  # an exercise has few laws to compile for, so it gets more lengths


@dataclass(frozen=True)
class Problem:
    """Why there are no examples to judge."""

    message: str
    is_the_references: bool = False


@dataclass(frozen=True)
class Examples:
    """`samples` says how each example that was not pinned was drawn. `outside` counts those the reference refused."""

    search: Search | None
    samples: dict[Example, Sample]
    outside: int
    boundary: BoundarySearch | None = None

    def for_law(self, law: Law, context: RunContext, announce: Callable[[Example | None], None]) -> Iterator[Example]:
        """Boundaries are searched after the others have passed, since tracing can spoil a function with state."""
        yield from (chosen := law.select(context.examples))
        if law.boundary and self.boundary:
            announce(None)
            with hypothesis_internals.as_a_test():
                at_boundaries = law.boundary([each.under(context) for each in self.boundary.examples], chosen)
            for example in at_boundaries:
                announce(example)
                if not isinstance(example.error, jax.errors.UnexpectedTracerError):
                    yield example


def make_examples(contract: Contract, context: RunContext, seed: int, count: int) -> Examples | Problem:
    """Fill the context's pool: pinned examples first, and then from small to large."""
    extra = max(count // 100 - 1, 0) + (EXERCISE_SHAPES if contract.is_graded else 0)
    search = Search(contract.calls, seed, count, extra) if contract.calls is not None and count else None
    try:
        if search and contract.examples is None:
            search.count = _affordable_count(search)
        samples = {Example(context, each.call): each for each in (search.examples() if search else ())}
        by_size = sorted(samples, key=lambda example: sum(getattr(x, "size", 0) for x in example.call.leaves))
        examples = [*(Example(context, Call.of(pin), is_pinned=True) for pin in contract.pinned), *by_size]
        with hypothesis_internals.as_a_test():  # a reference may use `assume`
            context.pool.extend([example for example in examples if example.refusal is None])
    except BrokenReference as broken:
        return Problem(f"The reference is broken: it raised {with_user_frames(broken.__cause__ or broken)}", True)
    except UsageError as error:
        return Problem(str(error))
    except Exception as error:
        return Problem(f"{NOT_DRAWN}: {with_user_frames(error)}")
    refusals = [(example.call, example.refusal) for example in examples if example.refusal is not None]
    if len(refusals) > len(examples) / 2:
        call, refusal = refusals[-1]
        counts = f"The reference refused {len(refusals)} of {len(examples)} inputs"
        return Problem(f"{counts}, such as {call}, with {summary(refusal)}. Narrow the strategies to its domain.", True)
    if search and contract.subject.searches_boundaries:
        return Examples(search, samples, len(refusals), BoundarySearch(SearchContext(context, search, samples)))
    return Examples(search, samples, len(refusals))


def _affordable_count(search: Search) -> int:
    """Large inputs get fewer examples. Each entry of one is a trial of its own."""
    first = replace(search, count=1).examples()
    sizes = [sum(getattr(x, "size", 0) + LEAF_WEIGHT for x in each.call.leaves) for each in first]
    return min(search.count, max(int(search.count * USUAL_ENTRIES / np.mean(sizes)), len(PATTERNS)))


def seed_of(contract: Contract) -> int:
    """The contract's seed, or that of --hypothesis-seed, or zero."""
    seed = hypothesis_internals.forced_seed() if contract.seed is None else contract.seed
    if isinstance(seed, int) and seed >= 0:
        return seed
    return 0 if seed is None else zlib.crc32(str(seed).encode())
