"""The runs that take a catalogued function beyond its entry, as far as the reference answers.

Other values cost no compile, so they get many examples. Each other dtype, rank or option costs one, so these are
combined in pairs.
"""

import itertools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce

import jax
import numpy as np

from ..._arrays.pytrees import Function, is_inexact
from ..._core.contract import Contract
from ..._core.example import Example, Reference, RunContext
from ..._core.law import Law
from ..._core.traits import Traits
from ..._errors import attempt
from ..._generation.domain import Domain, StaticSpec
from ..._generation.elements import PATTERNS
from ..._generation.search import Sample, Search
from ..._jaxpr.outline import is_entrywise
from ..._oracle.derivatives import Autodiff, pull_back
from ..._runner.run import Run
from ..variants import Variant, count_equations, list_primitives
from . import widening
from .loading import Entry
from .option_values import list_option_changes
from .pairs import Row, cover_pairs
from .refusals import is_refusal, make_lenient_runs
from .widening import Change

MIN_ROWS, MAX_ROWS, EQUATIONS_IN_ROWS = 5, 40, 1500  # combinations, and the equations of their programs together
MAX_TRANSFORMED, EQUATIONS_TRANSFORMED = 3, 300  # the same for options that get the laws in TRANSFORMS too
EXAMPLES_OF_A_ROW, EXAMPLES_IN_BULK, ROWS_IN_BULK = 11, 5, 256
EXAMPLES_IF_UNTRACEABLE, ROWS_IF_UNTRACEABLE = 3, 16  # such a function compiles for each value
PROBES = 6
VALUES, TRANSFORMS = ("runs", "reference"), ("jit", "vmap", "grad")


@dataclass(frozen=True)
class Widener:
    """`documented` is JAX's own function, whose signature and docstring tell of the options."""

    entry: Entry
    documented: Function
    main: Run
    _probes: dict[str, Example | None] = field(default_factory=dict)  # by repr, for which 1 is not True

    def list_variants(self) -> Iterator[Variant]:
        with warnings.catch_warnings(action="ignore"):
            if self.main.contract.reference and self._probe(self._domain):
                yield from self._vary_values()
                yield from self._vary_in_pairs()
                yield from self._vary_sizes()
            yield from self._vary_under_transforms()

    @cached_property
    def _domain(self) -> Domain:
        """The entry's, with the first of each static argument's values."""
        return self.entry.domain.map(lambda x: StaticSpec(x.choices[:1]) if isinstance(x, StaticSpec) else x)

    @cached_property
    def _reference(self) -> Reference | None:
        reference = self.main.contract.reference
        return reference and replace(reference, sets_domain=True)

    @cached_property
    def _context(self) -> RunContext:
        return replace(self.main.context, reference=self._reference, pool=[])

    def _draw(self, domain: Domain, turn: int = 0) -> Sample | Exception:
        search = partial(Search, seed=self.main.seed + turn, count=1, has_one_shape=True)
        return attempt(lambda: search(domain.calls()).examples()[0])

    def _probe(self, domain: Domain) -> Example | None:
        """An ordinary example that the reference answers, and not in float16, as NumPy does for small integers."""
        if repr(domain) not in self._probes:
            samples = (self._draw(domain, turn) for turn in range(PROBES))
            examples = (Example(self._context, each.call) for each in samples if isinstance(each, Sample))
            example = next(examples, None)
            if example and isinstance(example.refusal, ArithmeticError):  # which is about its values alone
                example = next((each for each in examples if not each.refusal), None)
            answer = jax.tree.leaves(example.expected) if example and not example.refusal else []
            is_useful = answer and not any(is_inexact(x) and x.itemsize == 2 for x in answer)
            self._probes[repr(domain)] = example if is_useful else None
        return self._probes[repr(domain)]

    @cached_property
    def _usual(self) -> Example:
        sample = self._draw(self._domain)
        if isinstance(sample, Exception):
            raise sample
        return Example(self._context, sample.call)

    @cached_property
    def _traits(self) -> Traits:
        return self._usual.program.traits

    @cached_property
    def _is_entrywise(self) -> bool:
        return not self._usual.program.trace_error and is_entrywise(self._usual.program.jaxpr)

    def _count_affordable(self, equations: int, least: int, most: int) -> int:
        if self._usual.program.trace_error:
            return min(most, ROWS_IF_UNTRACEABLE)
        return int(np.clip(equations // (count_equations(self._usual.program.jaxpr) + 1), least, most))

    def _is_declined(self, change: Change, example: Example, unchanged: Example | None) -> bool:
        """A trace shows most refusals, and costs no compile. No reference vouches for an option that it ignores."""
        if not (error := example.program.trace_error and example.error):
            return False
        is_ignored = unchanged is not None and repr(example.expected) == repr(unchanged.expected)
        return is_ignored or not change.is_promised or is_refusal(error, example.call, self._usual_dtypes)

    @cached_property
    def _usual_dtypes(self) -> list[np.dtype]:
        return [x.dtype for x in self._usual.call.arrays]

    def _keep(self, changes: Sequence[Change] | Iterator[Change]) -> list[Change]:
        """Those that the entry allows, and that each give a new domain."""
        allowed = (x for x in changes if not {x.kind, x.label} & self.entry.left_out)
        made = {repr(attempt(each.apply, self._domain)): each for each in allowed}
        return [each for domain, each in made.items() if domain != repr(self._domain)]

    def _keep_offered(self, changes: Sequence[Change], bases: Sequence[Domain]) -> list[Change]:
        """Those that the reference and the function both take, on the first of the `bases` that the reference does."""

        def is_offered(change: Change) -> bool:
            for base in bases:
                domain = attempt(change.apply, base)
                if example := isinstance(domain, Domain) and self._probe(domain):
                    return not self._is_declined(change, example, self._probe(base))
            return False

        return list(filter(is_offered, changes))

    @cached_property
    def _ranks(self) -> list[Change]:
        """JAX promises NumPy's ranks. SciPy takes a batch in many places where JAX does not claim to."""
        changes = self._keep(widening.list_rank_changes(self._domain))
        if not self.entry.reference.startswith("np."):
            changes = [replace(each, is_promised=False) for each in changes]
        return self._keep_offered(changes, [self._domain])

    @cached_property
    def _dtypes(self) -> list[Change]:
        changes = self._keep_offered(self._keep(widening.list_dtype_changes(self._domain)), [self._domain])
        has_bytes = any(each.label == "uint8" for each in changes)
        return [each for each in changes if not (has_bytes and each.label == "uint32")]

    @cached_property
    def _all_options(self) -> list[list[Change]]:
        by_name = list_option_changes(self.documented, self.entry.domain, self.entry.call != "F")
        return list(filter(None, map(self._keep, by_name.values())))

    @cached_property
    def _shared_options(self) -> list[list[Change]]:
        bases = [self._domain, *(each.apply(self._domain) for each in self._ranks[:1])]
        offered = [self._keep_offered(each, bases) for each in self._all_options]
        beside = [each[0].apply(bases[-1]) for each in offered if each]  # as `where` needs `initial`
        again = (
            own or self._keep_offered(every[:2], beside) for own, every in zip(offered, self._all_options, strict=True)
        )
        return list(filter(None, again))

    def _make(
        self, changes: Sequence[Change], laws: Sequence[str], examples: int, sizes: Mapping[str, int] | None = None
    ) -> Variant:
        """Wider values get the boundary search. Any other variant would pay for it with a further compile."""
        domain, main = self._apply(changes), self.main.contract
        examples = min(examples, EXAMPLES_IF_UNTRACEABLE) if self._usual.program.trace_error else examples
        is_searched = laws == VALUES and [each.kind for each in changes] in (["signs"], ["range"], ["degenerate"])
        is_searched &= not self._traits.has_while_loop  # the search would run it past its guard
        chosen = (self._runs if law.name == "runs" else law for law in main.laws if law.name in laws)
        contract: Contract = replace(
            main,
            calls=domain.calls(),
            laws=tuple(law if is_searched else replace(law, boundary=None) for law in chosen),
            reference=self._reference if self._reference and self._probe(domain) else None,
            examples=max(round(examples * self.main.count / 100), 1),
            sizes=sizes or {},
            has_one_shape=True,
            is_guess=not set(laws) <= set(VALUES),
        )
        return Variant(contract, changes=tuple(each.label for each in changes))

    @cached_property
    def _runs(self) -> Law:
        return make_lenient_runs(self._usual_dtypes)

    def _apply(self, changes: Sequence[Change]) -> Domain:
        return reduce(lambda domain, change: change.apply(domain), changes, self._domain)

    def _vary_values(self) -> Iterator[Variant]:
        """A function that treats each entry alone also gets many at once, which finds a narrow band of wrong values."""
        in_bulk = self._ranks[:1] if self._is_entrywise and not self._traits.has_while_loop else []
        for change in self._keep(widening.list_value_changes(self._domain, self._traits)):
            yield self._make_widened([change], EXAMPLES_OF_A_ROW if change.label == "NaN" else len(PATTERNS))
            if in_bulk and (change.kind in ("signs", "large", "range") or change.label == "infinity"):
                yield self._make_widened([*in_bulk, change], EXAMPLES_IN_BULK, {"b": ROWS_IN_BULK})
            if change.kind == "signs" and not self._traits.has_while_loop:
                yield self._make([change], ["grad"], EXAMPLES_OF_A_ROW)
        for to_complex in (each for each in self._dtypes if each.kind == "complex"):
            wide = self._keep(widening.list_value_changes(self._domain, self._traits))
            for change in (each for each in wide if each.kind == "large"):
                yield self._make_widened([to_complex, change], len(PATTERNS))

    def _make_widened(
        self, changes: Sequence[Change], examples: int, sizes: Mapping[str, int] | None = None
    ) -> Variant:
        """The reference may refuse the first example, and take others."""
        variant = self._make(changes, VALUES, examples, sizes)
        return replace(variant, contract=replace(variant.contract, reference=self._reference))

    def _list_rows(self, factors: Sequence[Sequence[Change]], *, singles_only: bool = False) -> Iterator[list[Change]]:
        def pick(row: Row) -> list[Change]:
            return [factor[value - 1] for factor, value in zip(factors, row, strict=True) if value]

        def is_valid(row: Row) -> bool:
            domain = attempt(self._apply, pick(row))
            return isinstance(domain, Domain) and self._probe(domain) is not None

        rows = cover_pairs([len(each) + 1 for each in factors], is_valid, singles_only=singles_only)
        return map(pick, itertools.islice(rows, self._count_affordable(EQUATIONS_IN_ROWS, MIN_ROWS, MAX_ROWS)))

    @cached_property
    def _nonfinite(self) -> list[Change]:
        return self._keep(widening.list_nonfinite_changes()) if widening.takes_nonfinite(self._traits) else []

    def _vary_in_pairs(self) -> Iterator[Variant]:
        """Without options there is nothing to pair, since a dtype works alike at every rank."""
        options = self._shared_options
        values = [*self._dtypes, *(self._nonfinite if options else ())]
        alone = [each for each in self._ranks if each.label == "scalars" and options]  # NumPy lets them have any axis
        ranks = [each for each in self._ranks if each not in alone]
        for row in [*self._list_rows([ranks, values, *options], singles_only=not options), *filter(None, [alone])]:
            yield self._make_widened(row, EXAMPLES_OF_A_ROW)

    def _vary_sizes(self) -> Iterator[Variant]:
        """Each value of an option with the first and the last axis empty, and a long last axis."""
        empty, is_alone = Change("empty", "empty axes", widening.allow_empty), self._is_entrywise
        rows = itertools.chain([[]], self._list_rows([self._ranks[:1], *self._shared_options], singles_only=True))
        for row in rows if not is_alone and "empty" not in self.entry.left_out else ():
            names = self._list_axes(row)
            for name in dict.fromkeys(names[:1] + names[-1:]):
                yield self._make_widened([*row, empty], 1, {name: 0})
        names = self._list_axes([])
        is_bounded = any("max_side" in dict(each.options) for each in widening.list_arrays(self._domain))
        if names and not (is_alone or is_bounded or "long" in self.entry.left_out):
            long = Change("long", "long axes", lambda domain: domain)
            for length in widening.LONG_AXES:
                yield self._make_widened([long, *self._nonfinite[:1]], EXAMPLES_OF_A_ROW, {names[-1]: length})

    def _list_axes(self, changes: Sequence[Change]) -> list[str]:
        sample = self._draw(self._apply(changes))
        return [] if isinstance(sample, Exception) else list(sample.record.sizes)

    def _vary_under_transforms(self) -> Iterator[Variant]:
        """Some dtypes, and the first options whose programs compute with something new.

        An option that the reference lacks can be checked in no other way, so those come first.
        """
        if self._usual.program.trace_error:
            return
        shared = [each for changes in self._shared_options for each in changes] if self._reference else []
        for change in self._list_differentiable_dtypes() if self._reference else ():
            yield self._make([change], ["grad"] if change.kind == "complex" else ["grad", "grad2"], EXAMPLES_OF_A_ROW)
        in_turn = filter(None, itertools.chain(*itertools.zip_longest(*self._all_options)))
        known = {each.kind for each in shared}
        candidates = [*(each for each in in_turn if each.kind not in known), *shared]
        seen = [list_primitives(self._usual.program.jaxpr)]
        room = self._count_affordable(EQUATIONS_TRANSFORMED, 1, MAX_TRANSFORMED)
        for change in (each for each in candidates if each.kind != "dtype"):
            if len(seen) > room:
                return
            sample = attempt(lambda each: self._draw(each.apply(self._domain)), change)
            program = None if isinstance(sample, Exception) else Example(self._context, sample.call).program
            if program and not program.trace_error and list_primitives(program.jaxpr) not in seen:
                seen.append(list_primitives(program.jaxpr))
                yield self._make([change], TRANSFORMS, EXAMPLES_OF_A_ROW)

    def _list_differentiable_dtypes(self) -> list[Change]:
        """Those that may have a rule of their own, where JAX offers a derivative."""

        def has_derivative(change: Change) -> bool:
            example = self._probe(change.apply(self._domain))
            assert example
            autodiff = Autodiff(example, example.program.apply, tuple(example.call.differentiable))
            given = autodiff.arrays, autodiff.outputs
            return not isinstance(
                attempt(jax.eval_shape, partial(pull_back, autodiff.apply, autodiff.free), *given), Exception
            )

        labels = () if self._traits.is_long else ("complex64", widening.MIXED) if self._is_entrywise else ("complex64",)
        changes = (each for each in self._dtypes if each.label in labels)
        return [each for each in changes if attempt(has_derivative, each) is True]
