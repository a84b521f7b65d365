"""One example, as the engine sees it. Its eager result and its reference answer are shared by all laws."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar, TypeVarTuple

import jax
import numpy as np
from hypothesis.errors import UnsatisfiedAssumption

from .._arrays.pytrees import Array, Function, Tree, is_inexact, on_device, on_host, unbox, widen
from .._compat import compat
from .._errors import UsageError, show, summary
from .._generation.call import Call
from .._subjects.subject import BoundSubject
from .cache import Cache
from .observation import Unjudged
from .program import EagerCost, Program

T = TypeVar("T")
Args = TypeVarTuple("Args")

# These say that the reference cannot take the input. Any other exception says that it is broken.
REFUSALS = (ValueError, ArithmeticError, IndexError, AssertionError, NotImplementedError, UnsatisfiedAssumption)


# What the boundary search made an example for: a branch boundary in the values, sizes that trace to a program of
# their own, or other risky sizes.
Boundary = Literal["value", "program", "shape"]


class BrokenReference(Exception):
    """The reference raised something that no input excuses. The cause says what."""


@dataclass(frozen=True)
class Reference:
    """Gives the right answer, from NumPy arguments or, if `is_jax`, from JAX ones.

    With `sets_domain`, the inputs were widened by rule, and are valid only as far as it has an answer.
    """

    call: Function
    is_jax: bool = False
    sets_domain: bool = False


def jax_reference(g: Function, *, is_model: bool = False) -> Reference:
    """A JAX function as the reference. It runs in float64, and its derivatives say what the gradient should be.

    Args:
        g: Takes the same arguments as the function under test, as JAX arrays.
        is_model: It is an exercise's model solution. Inputs on which it raises, gives NaN or is inaccurate are left
            out, and no solution is blamed for what it does too.

    Example:
        >>> right = jl.jax_reference(lambda x: 2 * x)
        >>> jl.check(lambda x: x + x, jl.arrays("3"), reference=right, laws=["reference"], examples=3).ok
        True
    """
    if not callable(g):
        raise UsageError(f"g={show(g)} is not callable.")
    return Reference(g, is_jax=True, sets_domain=is_model)


@dataclass(frozen=True, eq=False)
class RunContext:
    """What a law is told about its run. Nothing changes one: the runner makes a copy with each law's own options."""

    subject: BoundSubject
    reference: Reference | None = None
    tolerance: float | Function | None = None
    observe: Function | None = None
    excuses_raising: bool = True  # one law answers for exceptions, so the others leave them to it
    asked_for: frozenset[str] = frozenset()  # the laws that `laws=` names one by one
    has_warned: bool = False  # the law has its warning, so no further one is worth any cost
    spares_small_instability: bool = False  # as for students, whose textbook formulas have some
    result_name: str = "result"
    pool: list["Example"] = field(default_factory=list)  # the runner fills it before the first law
    cache: Cache = field(default_factory=Cache)  # all copies share it
    programs: Cache = field(default_factory=Cache)  # by signature. Other runs of the same function may share it too

    @property
    def examples(self) -> list["Example"]:
        """The pinned and drawn examples of the run, under this context."""
        return [each.under(self) for each in self.pool]

    @property
    def is_widened(self) -> bool:
        return self.reference is not None and self.reference.sets_domain

    @property
    def fixed_tolerance(self) -> float:
        """The user's tolerance if it is a number. One that is a function speaks of the reference alone."""
        return self.tolerance if isinstance(self.tolerance, int | float) else 0


def per_example(compute: Callable[["Example", *Args], T]) -> Callable[["Example", *Args], T]:
    """Compute once for each example and each value of the further arguments, whichever law asks."""
    return lambda example, *args: example.cache.fetch((compute, *args), lambda: compute(example, *args))


def per_signature(compute: Callable[["Example", *Args], T]) -> Callable[["Example", *Args], T]:
    """As `per_example`, but examples with the same shapes, dtypes and static values share the first one's answer."""
    return lambda example, *args: example.program.cache.fetch((compute, *args), lambda: compute(example, *args))


def per_run(compute: Callable[["Example", *Args], T]) -> Callable[["Example", *Args], T]:
    """As `per_example`, but all examples of a run share the first one's answer."""
    return lambda example, *args: example.context.cache.fetch((compute, *args), lambda: compute(example, *args))


def per_group(
    group: Callable[["Example"], Hashable],
) -> Callable[[Callable[["Example", *Args], T]], Callable[["Example", *Args], T]]:
    """As `per_example`, but examples for which `group` gives the same key share the first one's answer."""

    def decorate(compute: Callable[["Example", *Args], T]) -> Callable[["Example", *Args], T]:
        return lambda each, *args: each.context.cache.fetch((compute, group(each), *args), lambda: compute(each, *args))

    return decorate


@dataclass(frozen=True, eq=False)
class Example:
    """One call of the subject. Its copies under other contexts share its cache, and are equal to it."""

    context: RunContext
    call: Call
    draw_siblings: Callable[[], list["Example"]] | None = None
    is_pinned: bool = False
    boundary: Boundary | None = None
    is_guess: bool = False  # it was made from calls that are valid, and may not be so itself
    # The runner hears through this of the other examples that a law looks at, since a reproducer needs them too.
    note_companions: Callable[[Sequence["Example"]], None] = lambda others: None
    cache: Cache = field(default_factory=Cache)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Example) and self.cache is other.cache

    def __hash__(self) -> int:
        return id(self.cache)

    def under(self, context: RunContext) -> "Example":
        """This example as a law with other options sees it."""
        marks = self.is_pinned, self.boundary, self.is_guess
        return Example(context, self.call, self.draw_siblings, *marks, cache=self.cache)

    @property
    @per_example
    def program(self) -> Program:
        shared, f = self.context.programs, self.context.subject.call
        cost = shared.fetch(EagerCost, EagerCost)
        return shared.fetch(self.call.signature, lambda: Program(f, self.call, eager_cost=cost))

    @property
    def _outcome(self) -> tuple[Tree, Exception | None]:
        return self.cache.fetch("outcome", self._run_eagerly)

    def _run_eagerly(self) -> tuple[Tree, Exception | None]:
        try:
            return self.program.eager(self.call.arrays), None
        except Exception as error:
            return None, error

    @property
    def error(self) -> Exception | None:
        return self._outcome[1]

    @property
    @per_example
    def is_void(self) -> bool:
        """Whether the result is NaN throughout, and no reference says that it should be."""
        if not _is_only_nan(self._outcome[0]):
            return False
        return self.context.reference is None or not _is_only_nan(self.expected)

    @property
    def has_result(self) -> bool:
        """Whether the function has been called, and has returned."""
        return "outcome" in self.cache and self.error is None

    @property
    def is_blank(self) -> bool:
        """Whether the function has been called, and its result has no entries."""
        leaves = jax.tree.leaves(self._outcome[0]) if "outcome" in self.cache else None
        return leaves is not None and not any(getattr(leaf, "size", 1) for leaf in leaves)

    @property
    def result(self) -> Tree:
        """The eager result, boxed."""
        if self.error is None:
            return self._outcome[0]
        if self.context.excuses_raising and not isinstance(self.error, UnsatisfiedAssumption):
            raise Unjudged(f"cannot be judged where the function raises ({summary(self.error)})")
        raise self.error

    @property
    @per_example
    def _answer(self) -> tuple[Tree, Exception | None]:
        try:
            answer = self.ask([widen(array) for array in self.call.arrays])
            if self.context.is_widened:
                self._require_an_answer(answer)
            return answer, None
        except Exception as error:
            if isinstance(error, REFUSALS) or self.context.is_widened:
                return None, error
            raise BrokenReference from error

    def _require_an_answer(self, answer: Tree) -> None:
        """NumPy has two more ways to refuse: NaN, and a warning beside an arbitrary integer, as for 1 // 0."""
        if _is_only_nan(answer) and not any(is_inexact(x) and np.isnan(x).any() for x in self.call.arrays):
            raise FloatingPointError("the answer is NaN")
        if not all(map(is_inexact, jax.tree.leaves(answer))):
            self.ask([widen(array) for array in self.call.arrays], on_invalid="raise")

    @property
    def expected(self) -> Tree:
        if self.context.reference is None:
            raise Unjudged("no reference was given")
        return self._answer[0]

    @property
    def refusal(self) -> Exception | None:
        """What the reference raised, if the example lies outside its domain."""
        return self._answer[1] if self.context.reference else None

    def ask(self, arrays: Sequence[Array], factor: float = 1, on_invalid: Any = "ignore") -> Tree:
        """The reference's answer for other values of the traced arrays, and Python floats scaled by `factor`."""
        reference = self.context.reference
        assert reference
        arrays = self.call.restore_structure(arrays)
        call = replace(self.call, leaves=tuple(x * factor if type(x) is float else x for x in self.call.leaves))

        def answer(given: Sequence[Array]) -> Tree:
            args, kwargs = call.filled(list(map(on_device, given)) if reference.is_jax else given)
            with (
                np.errstate(all="ignore", divide=on_invalid, invalid=on_invalid),
                warnings.catch_warnings(action="ignore"),
            ):
                if reference.sets_domain:  # an answer that drops an imaginary part, or is about to change, is none
                    warnings.simplefilter("error", np.exceptions.ComplexWarning)
                    warnings.simplefilter("error", FutureWarning)
                found = reference.call(*args, **kwargs)
            return jax.tree.map(on_host, found) if reference.is_jax else found

        if not reference.is_jax:
            return answer(arrays)
        if not self.program.traits.is_random:  # float64 draws other numbers, and not all code runs in it
            with compat.enable_x64(), contextlib.suppress(Exception):
                return answer(arrays)
        return answer([x.astype(own.dtype) if is_inexact(x) else x for x, own in zip(arrays, call.arrays, strict=True)])

    @property
    def siblings(self) -> list["Example"]:
        """Up to two other examples of this signature."""
        siblings = [each.under(self.context) for each in self._find_siblings()]
        self.note_companions(siblings)
        return siblings

    @per_example
    def _find_siblings(self) -> list["Example"]:
        if self.draw_siblings:
            candidates = self.draw_siblings()
        else:
            examples = self.context.pool
            place = examples.index(self) + 1 if self in examples else 0
            candidates = examples[place:] + examples[:place]
        return [each for each in candidates if each != self and each.call.signature == self.call.signature][:2]

    @property
    def batch(self) -> list["Example"]:
        """This example and two more of its signature that raise nothing. Smaller values stand in for missing ones."""
        others = [other for other in self.siblings if other.error is None]
        for factor in (0.75, 0.5)[len(others) :]:
            arrays = [np.asarray(on_host(x) * factor, x.dtype) if is_inexact(x) else x for x in self.call.arrays]
            scaled = self.with_arrays(self.call.restore_structure(arrays))
            others.append(scaled if scaled.error is None else self)
        return [self, *others]

    def with_arrays(self, arrays: Sequence[Array]) -> "Example":
        return Example(self.context, self.call.with_arrays(arrays))

    def derived(self, key: Hashable, change: Callable[[Function, Call], Function], **changes: Any) -> "Example":
        """The same input for another function, which `change` makes of this one's function of the traced arrays.

        `key` names the change, so that its programs and results are made once. `changes` are fields of the context.
        """

        def make_subject() -> tuple[BoundSubject, Cache]:
            own = self.context.subject
            f = functools.wraps(own.f, (), ())(by_arrays(own.call, change, self.call))
            return replace(own, f=f, origin=None, scope=contextlib.nullcontext, guard=None), Cache()

        def siblings() -> list[Example]:
            return [other.derived(key, change, **changes) for other in self.siblings]

        subject, shared = self.context.programs.fetch((key, self.call.signature), make_subject)
        context = replace(self.context, subject=subject, pool=[], cache=shared, programs=shared, **changes)
        cache = self.cache.fetch(key, Cache)
        return Example(context, self.call, siblings, note_companions=self.note_companions, cache=cache)


def by_arrays(f: Function, change: Callable[[Function, Call], Function], call: Call) -> Function:
    """What `change` makes of `f`, to be called like `f` on arguments of this signature."""
    changed = change(Program(f, call).apply, call)

    def called(*args: object, **kwargs: object) -> Tree:
        leaves = zip(jax.tree.leaves((args, kwargs)), call.roles, strict=True)
        return unbox(changed(*(leaf for leaf, role in leaves if role != "static")))

    return called


def _is_only_nan(result: Tree) -> bool:
    filled = [leaf for leaf in jax.tree.leaves(result) if getattr(leaf, "size", 1)]
    return bool(filled) and all((is_inexact(x) or type(x) is float) and np.isnan(widen(x)).all() for x in filled)


def by_signature(examples: Sequence[Example]) -> list[list[Example]]:
    """Examples grouped by the compiled program that they share, in order of appearance."""
    groups: dict[Hashable, list[Example]] = {}
    for example in examples:
        groups.setdefault(example.call.signature, []).append(example)
    return list(groups.values())


def is_inside(example: Example) -> bool:
    """Whether the example lies in the reference's domain."""
    with contextlib.suppress(BrokenReference):
        return example.refusal is None
    return False
