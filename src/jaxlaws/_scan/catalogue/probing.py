"""Finds the ranks, dtypes and options that a catalogued function shares with its reference, by trying each once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import jax
import numpy as np

from ..._arrays.pytrees import Function, is_inexact
from ..._core.example import Example, Reference, RunContext
from ..._core.traits import Traits
from ..._errors import attempt
from ..._generation.domain import Domain, StaticSpec
from ..._generation.search import Sample, Search
from ..._jaxpr import outline
from ..._runner.run import Run
from ..variants import count_equations
from . import widening
from .loading import Entry
from .option_values import list_option_changes
from .refusals import is_refusal
from .widening import Change

PROBES = 6  # examples, where the reference refuses some for their values
COUNT_IF_UNTRACEABLE = 16


@dataclass(frozen=True)
class Prober:
    """`documented` is JAX's own function, whose signature and docstring tell of the options."""

    entry: Entry
    documented: Function
    main: Run
    _probes: dict[str, Example | None] = field(default_factory=dict)  # by repr, for which 1 is not True

    @cached_property
    def domain(self) -> Domain:
        """The entry's, with the first of each static argument's values."""
        return self.entry.domain.map(lambda x: StaticSpec(x.choices[:1]) if isinstance(x, StaticSpec) else x)

    @cached_property
    def reference(self) -> Reference | None:
        reference = self.main.contract.reference
        return reference and replace(reference, sets_domain=True)

    @cached_property
    def context(self) -> RunContext:
        return replace(self.main.context, reference=self.reference, pool=[])

    def draw(self, domain: Domain, turn: int = 0) -> Sample | Exception:
        search = partial(Search, seed=self.main.seed + turn, count=1, has_one_shape=True)
        return attempt(lambda: search(domain.calls()).examples()[0])

    def probe(self, domain: Domain) -> Example | None:
        """An ordinary example that the reference answers, and not in float16, as NumPy does for small integers."""
        if repr(domain) not in self._probes:
            samples = (self.draw(domain, turn) for turn in range(PROBES))
            examples = (Example(self.context, each.call) for each in samples if isinstance(each, Sample))
            example = next(examples, None)
            if example and isinstance(example.refusal, ArithmeticError):  # which is about its values alone
                example = next((each for each in examples if not each.refusal), None)
            answer = jax.tree.leaves(example.expected) if example and not example.refusal else []
            is_useful = answer and not any(is_inexact(x) and x.itemsize == 2 for x in answer)
            self._probes[repr(domain)] = example if is_useful else None
        return self._probes[repr(domain)]

    @cached_property
    def usual(self) -> Example:
        sample = self.draw(self.domain)
        if isinstance(sample, Exception):
            raise sample
        return Example(self.context, sample.call)

    @cached_property
    def traits(self) -> Traits:
        return self.usual.program.traits

    @cached_property
    def is_entrywise(self) -> bool:
        return not self.usual.program.trace_error and outline.is_entrywise(self.usual.program.jaxpr)

    def count_affordable(self, equations: int, least: int, most: int) -> int:
        if self.usual.program.trace_error:
            return min(most, COUNT_IF_UNTRACEABLE)
        return int(np.clip(equations // (count_equations(self.usual.program.jaxpr) + 1), least, most))

    def _is_declined(self, change: Change, example: Example, unchanged: Example | None) -> bool:
        """A trace shows most refusals, and costs no compile. No reference vouches for an option that it ignores."""
        if not (error := example.program.trace_error and example.error):
            return False
        is_ignored = unchanged is not None and repr(example.expected) == repr(unchanged.expected)
        return is_ignored or not change.is_promised or is_refusal(error, example.call, self.usual_dtypes)

    @cached_property
    def usual_dtypes(self) -> list[np.dtype]:
        return [x.dtype for x in self.usual.call.arrays]

    def keep(self, changes: Sequence[Change] | Iterator[Change]) -> list[Change]:
        """Those that the entry allows, and that each give a new domain."""
        allowed = (x for x in changes if not {x.kind, x.label} & self.entry.left_out)
        made = {repr(attempt(each.apply, self.domain)): each for each in allowed}
        return [each for domain, each in made.items() if domain != repr(self.domain)]

    def _keep_offered(self, changes: Sequence[Change], bases: Sequence[Domain]) -> list[Change]:
        """Those that the reference and the function both take, on the first of the `bases` that the reference does."""

        def is_offered(change: Change) -> bool:
            for base in bases:
                domain = attempt(change.apply, base)
                if example := isinstance(domain, Domain) and self.probe(domain):
                    return not self._is_declined(change, example, self.probe(base))
            return False

        return list(filter(is_offered, changes))

    @cached_property
    def ranks(self) -> list[Change]:
        """JAX promises NumPy's ranks. SciPy takes a batch in many places where JAX does not claim to."""
        changes = self.keep(widening.list_rank_changes(self.domain))
        if not self.entry.reference.startswith("np."):
            changes = [replace(each, is_promised=False) for each in changes]
        return self._keep_offered(changes, [self.domain])

    @cached_property
    def dtypes(self) -> list[Change]:
        changes = self._keep_offered(self.keep(widening.list_dtype_changes(self.domain)), [self.domain])
        has_bytes = any(each.label == "uint8" for each in changes)
        return [each for each in changes if not (has_bytes and each.label == "uint32")]

    @cached_property
    def all_options(self) -> list[list[Change]]:
        by_name = list_option_changes(self.documented, self.entry.domain, self.entry.call != "F")
        return list(filter(None, map(self.keep, by_name.values())))

    @cached_property
    def shared_options(self) -> list[list[Change]]:
        bases = [self.domain, *(each.apply(self.domain) for each in self.ranks[:1])]
        offered = [self._keep_offered(each, bases) for each in self.all_options]
        beside = [each[0].apply(bases[-1]) for each in offered if each]  # as `where` needs `initial`
        again = (
            own or self._keep_offered(every[:2], beside) for own, every in zip(offered, self.all_options, strict=True)
        )
        return list(filter(None, again))
