"""Makes the examples of one run."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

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
from .._generation.generalising import generalise
from .._generation.search import Sample, Search

NOT_DRAWN = "The inputs could not be drawn"
USUAL_ENTRIES, LEAF_WEIGHT = 30_000, 1500  # in one example; a leaf costs as much as this many entries
EXERCISE_SHAPES = 4  # an exercise has few laws to compile for, so it gets more lengths
SALTED = 3  # examples, the first of ordinary values


@dataclass(frozen=True)
class Problem:
    """Why there are no examples to judge."""

    message: str
    is_the_references: bool = False


@dataclass(frozen=True)
class Examples:
    """`samples` says how each example was drawn. `outside` counts those that the reference refused."""

    contract: Contract
    context: RunContext
    seed: int
    samples: dict[Example, Sample]
    outside: int

    @cached_property
    def boundary(self) -> BoundarySearch | None:
        if not self._goes_beyond_pins():
            return None
        return BoundarySearch(SearchContext(self.context, self.seed, self.samples, self.sample_of))

    def _goes_beyond_pins(self) -> bool:
        return self.contract.subject.searches_boundaries and self.contract.examples != 0

    def sample_of(self, example: Example) -> Sample | None:
        """A pinned example is drawn from a domain that is made of the pinned examples like it. That traces.

        Those of an exercise stay as they are, since no student should lose a mark to an input that nobody chose.
        """
        is_new = example.is_pinned and example not in self.samples
        if is_new and self._goes_beyond_pins() and not self.contract.is_graded:
            alike = [each.call for each in self.context.pool if each.is_pinned and each.call.has_ranks_of(example.call)]
            f, widens = self.context.subject.call, self.contract.is_guess
            if sample := generalise(f, example.call, alike, widens=widens).draw_own_call(self.seed):
                self.samples[example] = sample
        return self.samples.get(example)

    def for_law(self, law: Law, context: RunContext, announce: Callable[[Example | None], None]) -> Iterator[Example]:
        """Boundaries are searched after the others have passed, since tracing can spoil a function with state."""
        yield from (chosen := law.select(context.examples))
        if law.boundary and self.boundary:
            announce(None)
            at_boundaries = law.boundary([each.under(context) for each in self.boundary.examples], chosen)
            for example in at_boundaries:
                announce(example)
                if not isinstance(example.error, jax.errors.UnexpectedTracerError):
                    yield example


def make_examples(contract: Contract, context: RunContext, seed: int, count: int) -> Examples | Problem:
    """Fill the context's pool: pinned examples first, and then from small to large."""
    is_guess = contract.is_guess
    try:
        drawn = _draw(contract, seed, count) if contract.calls is not None and count else []
        samples = {Example(context, each.call, is_guess=is_guess): each for each in drawn}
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
    may_refuse = (is_guess or context.is_widened) if context.pool else (context.is_widened and not contract.is_graded)
    if len(refusals) > len(examples) / 2 and not may_refuse:
        call, refusal = refusals[-1]
        counts = f"The reference refused {len(refusals)} of {len(examples)} inputs"
        return Problem(f"{counts}, such as {call}, with {summary(refusal)}. Narrow the strategies to its domain.", True)
    return Examples(contract, context, seed, samples, len(refusals))


def _draw(contract: Contract, seed: int, count: int) -> list[Sample]:
    """Every solution of an exercise gets the same examples, so they are drawn once. The salt adds some of its own."""
    assert contract.calls is not None
    extra = max(count // 100 - 1, 0) + (EXERCISE_SHAPES if contract.is_graded and not contract.asks_much else 0)
    search = Search(contract.calls, seed, count, extra, contract.sizes, contract.has_one_shape, contract.is_guess)

    def draw_usual() -> list[Sample]:
        if contract.examples is None:
            search.count = _affordable_count(search)
        return search.examples()

    if not contract.is_graded:
        return draw_usual()
    usual = contract.drawn.fetch((contract.calls, seed, count), draw_usual)
    if contract.salt is None:
        return usual
    sizes = usual[0].record.sizes  # which are compiled anyway
    return usual + Search(contract.calls, contract.salt, SALTED, sizes=sizes, has_one_shape=True).examples()


def _affordable_count(search: Search) -> int:
    """Large inputs get fewer examples. Each entry of one is a trial of its own."""
    first = replace(search, count=1).examples()
    sizes = [sum(getattr(x, "size", 0) + LEAF_WEIGHT for x in each.call.leaves) for each in first]
    return min(search.count, max(int(search.count * USUAL_ENTRIES / max(np.mean(sizes), 1)), len(PATTERNS)))


def seed_of(contract: Contract) -> int:
    """The contract's seed, or that of --hypothesis-seed, or zero."""
    seed = hypothesis_internals.forced_seed() if contract.seed is None else contract.seed
    if isinstance(seed, int) and seed >= 0:
        return seed
    return 0 if seed is None else zlib.crc32(str(seed).encode())
