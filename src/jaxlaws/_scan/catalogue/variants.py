"""The runs that take a catalogued function beyond its entry, as far as the reference answers.

Other values cost no compile, so they get many examples. Each other dtype, rank or option costs one, so these are
combined in pairs.
"""

import itertools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import jax

from ..._core.contract import Contract
from ..._core.example import Example
from ..._core.law import Law
from ..._errors import attempt
from ..._generation.domain import Domain
from ..._generation.elements import PATTERNS
from ..._oracle.derivatives import Autodiff, pull_back
from ..variants import Variant, list_primitives
from . import widening
from .pairs import Row, cover_pairs
from .probing import Prober
from .refusals import make_lenient_runs
from .widening import Change

MIN_ROWS, MAX_ROWS, EQUATIONS_IN_ROWS = 5, 40, 1500  # combinations, and the equations of their programs together
MAX_TRANSFORMED, EQUATIONS_TRANSFORMED = 3, 300  # the same for options that get the laws in TRANSFORMS too
EXAMPLES_OF_A_ROW, EXAMPLES_IN_BULK, ROWS_IN_BULK = 11, 5, 256
EXAMPLES_IF_UNTRACEABLE = 3  # such a function compiles for each value
VALUES, TRANSFORMS = ("runs", "reference"), ("jit", "vmap", "grad")


@dataclass(frozen=True)
class Widener:
    prober: Prober

    def list_variants(self) -> Iterator[Variant]:
        with warnings.catch_warnings(action="ignore"):
            if self.prober.main.contract.reference and self.prober.probe(self.prober.domain):
                yield from self._vary_values()
                yield from self._vary_in_pairs()
                yield from self._vary_sizes()
            yield from self._vary_under_transforms()

    def _make(
        self, changes: Sequence[Change], laws: Sequence[str], examples: int, sizes: Mapping[str, int] | None = None
    ) -> Variant:
        """Wider values get the boundary search. Any other variant would pay for it with a further compile."""
        domain, main = self._apply(changes), self.prober.main.contract
        examples = min(examples, EXAMPLES_IF_UNTRACEABLE) if self.prober.usual.program.trace_error else examples
        is_searched = laws == VALUES and [each.kind for each in changes] in (["signs"], ["range"], ["degenerate"])
        is_searched &= not self.prober.traits.has_while_loop  # the search would run it past its guard
        chosen = (self._runs if law.name == "runs" else law for law in main.laws if law.name in laws)
        contract: Contract = replace(
            main,
            calls=domain.calls(),
            laws=tuple(law if is_searched else replace(law, boundary=None) for law in chosen),
            reference=self.prober.reference if self.prober.reference and self.prober.probe(domain) else None,
            examples=max(round(examples * self.prober.main.count / 100), 1),
            sizes=sizes or {},
            has_one_shape=True,
            is_guess=not set(laws) <= set(VALUES),
        )
        return Variant(contract, changes=tuple(each.label for each in changes))

    @cached_property
    def _runs(self) -> Law:
        return make_lenient_runs(self.prober.usual_dtypes)

    def _apply(self, changes: Sequence[Change]) -> Domain:
        return reduce(lambda domain, change: change.apply(domain), changes, self.prober.domain)

    def _vary_values(self) -> Iterator[Variant]:
        """A function that treats each entry alone also gets many at once, which finds a narrow band of wrong values."""
        in_bulk = self.prober.ranks[:1] if self.prober.is_entrywise and not self.prober.traits.has_while_loop else []
        for change in self.prober.keep(widening.list_value_changes(self.prober.domain, self.prober.traits)):
            yield self._make_widened([change], EXAMPLES_OF_A_ROW if change.label == "NaN" else len(PATTERNS))
            if in_bulk and (change.kind in ("signs", "large", "range") or change.label == "infinity"):
                yield self._make_widened([*in_bulk, change], EXAMPLES_IN_BULK, {"b": ROWS_IN_BULK})
            if change.kind == "signs" and not self.prober.traits.has_while_loop:
                yield self._make_widened([change], EXAMPLES_OF_A_ROW, laws=["grad"])
        for to_complex in (each for each in self.prober.dtypes if each.kind == "complex"):
            wide = self.prober.keep(widening.list_value_changes(self.prober.domain, self.prober.traits))
            for change in (each for each in wide if each.kind == "large"):
                yield self._make_widened([to_complex, change], len(PATTERNS))

    def _make_widened(
        self,
        changes: Sequence[Change],
        examples: int,
        sizes: Mapping[str, int] | None = None,
        laws: Sequence[str] = VALUES,
    ) -> Variant:
        """The reference may refuse the first example, and take others."""
        variant = self._make(changes, laws, examples, sizes)
        return replace(variant, contract=replace(variant.contract, reference=self.prober.reference))

    def _list_rows(self, factors: Sequence[Sequence[Change]], *, singles_only: bool = False) -> Iterator[list[Change]]:
        def pick(row: Row) -> list[Change]:
            return [factor[value - 1] for factor, value in zip(factors, row, strict=True) if value]

        def is_valid(row: Row) -> bool:
            domain = attempt(self._apply, pick(row))
            return isinstance(domain, Domain) and self.prober.probe(domain) is not None

        rows = cover_pairs([len(each) + 1 for each in factors], is_valid, singles_only=singles_only)
        return map(pick, itertools.islice(rows, self.prober.count_affordable(EQUATIONS_IN_ROWS, MIN_ROWS, MAX_ROWS)))

    @cached_property
    def _nonfinite(self) -> list[Change]:
        return (
            self.prober.keep(widening.list_nonfinite_changes()) if widening.takes_nonfinite(self.prober.traits) else []
        )

    def _vary_in_pairs(self) -> Iterator[Variant]:
        """Without options there is nothing to pair, since a dtype works alike at every rank."""
        options = self.prober.shared_options
        values = [*self.prober.dtypes, *(self._nonfinite if options else ())]
        alone = [
            each for each in self.prober.ranks if each.label == "scalars" and options
        ]  # NumPy lets them have any axis
        ranks = [each for each in self.prober.ranks if each not in alone]
        for row in [*self._list_rows([ranks, values, *options], singles_only=not options), *filter(None, [alone])]:
            yield self._make_widened(row, EXAMPLES_OF_A_ROW)

    def _vary_sizes(self) -> Iterator[Variant]:
        """Each value of an option with the first and the last axis empty, and a long last axis."""
        empty, is_alone = Change("empty", "empty axes", widening.allow_empty), self.prober.is_entrywise
        rows = itertools.chain(
            [[]], self._list_rows([self.prober.ranks[:1], *self.prober.shared_options], singles_only=True)
        )
        for row in rows if not is_alone and "empty" not in self.prober.entry.left_out else ():
            names = self._list_axes(row)
            for name in dict.fromkeys(names[:1] + names[-1:]):
                yield self._make_widened([*row, empty], 1, {name: 0})
        names = self._list_axes([])
        is_bounded = any("max_side" in dict(each.options) for each in widening.list_arrays(self.prober.domain))
        if names and not (is_alone or is_bounded or "long" in self.prober.entry.left_out):
            long = Change("long", "long axes", lambda domain: domain)
            for length in widening.LONG_AXES:
                yield self._make_widened([long, *self._nonfinite[:1]], EXAMPLES_OF_A_ROW, {names[-1]: length})

    def _list_axes(self, changes: Sequence[Change]) -> list[str]:
        sample = self.prober.draw(self._apply(changes))
        return [] if isinstance(sample, Exception) else list(sample.record.sizes)

    def _vary_under_transforms(self) -> Iterator[Variant]:
        """Some dtypes, and the first options whose programs compute with something new.

        An option that the reference lacks can be checked in no other way, so those come first.
        """
        if self.prober.usual.program.trace_error:
            return
        shared = [each for changes in self.prober.shared_options for each in changes] if self.prober.reference else []
        for change in self._list_differentiable_dtypes() if self.prober.reference else ():
            yield self._make([change], ["grad"] if change.kind == "complex" else ["grad", "grad2"], EXAMPLES_OF_A_ROW)
        in_turn = filter(None, itertools.chain(*itertools.zip_longest(*self.prober.all_options)))
        known = {each.kind for each in shared}
        candidates = [*(each for each in in_turn if each.kind not in known), *shared]
        seen = [list_primitives(self.prober.usual.program.jaxpr)]
        room = self.prober.count_affordable(EQUATIONS_TRANSFORMED, 1, MAX_TRANSFORMED)
        for change in (each for each in candidates if each.kind != "dtype"):
            if len(seen) > room:
                return
            sample = attempt(lambda each: self.prober.draw(each.apply(self.prober.domain)), change)
            program = None if isinstance(sample, Exception) else Example(self.prober.context, sample.call).program
            if program and not program.trace_error and list_primitives(program.jaxpr) not in seen:
                seen.append(list_primitives(program.jaxpr))
                yield self._make([change], TRANSFORMS, EXAMPLES_OF_A_ROW)

    def _list_differentiable_dtypes(self) -> list[Change]:
        """Those that may have a rule of their own, where JAX offers a derivative."""

        def has_derivative(change: Change) -> bool:
            example = self.prober.probe(change.apply(self.prober.domain))
            assert example
            autodiff = Autodiff(example, example.program.apply, tuple(example.call.differentiable))
            given = autodiff.arrays, autodiff.outputs
            return not isinstance(
                attempt(jax.eval_shape, partial(pull_back, autodiff.apply, autodiff.free), *given), Exception
            )

        labels = (
            ()
            if self.prober.traits.is_long
            else ("complex64", widening.MIXED)
            if self.prober.is_entrywise
            else ("complex64",)
        )
        changes = (each for each in self.prober.dtypes if each.label in labels)
        return [each for each in changes if attempt(has_derivative, each) is True]
