"""A law. It knows nothing of Hypothesis, pytest or printing."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict, Unpack, overload

from .._errors import UsageError, require_known, unknown
from .case import Case
from .observation import Findings
from .selection import SIZES, BoundarySelection, Selection, Size, covering, first_of_each_shape, select_all_boundaries

Statement = Callable[[Case], Findings]


@dataclass(frozen=True, eq=False)
class Law:
    """A named statement about one example, and its part in a run.

    `select` picks the examples that are worth the law's cost. An `advisory` law warns where others fail.
    A failure on an example that one of the laws in `after` rejects too is left to that law.
    """

    name: str
    sentence: str
    statement: Statement
    needs: tuple[str, ...] = ()
    select: Selection = list
    advisory: bool = False
    after: tuple[str, ...] = ()
    extends: str = ""  # the law whose waivers, known limitations, tolerance and observe= hold for this one too
    insists: bool = False  # it leaves a failure to a law in `after` only if that law reports the same fault
    required: bool = False  # it fails if every example is refused
    answers_for: Literal["exceptions", "values"] | None = None  # what the other laws leave to this one
    waits: bool = False  # in an exercise, it needs every law before it
    waits_for_values: bool = False  # in an exercise it is judged once the values are right, since a stub keeps it
    reads_reference: bool = True  # if not, its reproducer leaves the reference out
    needs_devices: bool = False
    boundary: BoundarySelection | None = select_all_boundaries  # as `select`, for those of the boundary search
    rules: tuple[str, ...] = ()  # the kinds of custom rule that can break it
    shrinks: bool = True  # not where the simplest input would say nothing of the mistake
    composes: bool = False  # an `observe=` for this law is traced as part of the function
    recipe: tuple[object, ...] = ()  # the public function that made it, by name, and its arguments
    starts_unoptimised: bool = False  # its programs are compiled with less effort, until it seems to have a finding
    needs_a_number: bool = False  # holding on a result of NaN alone does not count

    @property
    def is_ours(self) -> bool:
        """Whether its name is enough to ask for it."""
        return not self.recipe and getattr(self.statement, "func", self.statement).__module__.startswith("jaxlaws._")


class LawOptions(TypedDict, total=False):
    needs: Sequence[str]
    after: Sequence[str]
    per_shape: int | None
    sizes: Sequence[Size]
    variants: int
    advisory: bool


@overload
def law(statement: Statement, /) -> Law: ...
@overload
def law(**options: Unpack[LawOptions]) -> Callable[[Statement], Law]: ...
def law(statement: Statement | None = None, /, **options: Unpack[LawOptions]) -> Law | Callable[[Statement], Law]:
    """Make a law of a generator function. Its name is the law's, and its docstring says what the law asks.

    Args:
        statement: Takes a `Case`, and yields what `equal`, `holds`, `warned` and `skipped` give.
        needs: Laws without which this one cannot be judged. They run first.
        after: Laws whose findings this one should not repeat.
        per_shape: For a costly law, how many examples of each shape it gets.
        sizes: For a law that compiles, the shapes that it gets: one each of "empty", "one", "small", "even", "long".
        variants: With `sizes`, how many shapes may be spent on other dtypes and static values. The default is 3.
        advisory: The law warns instead of failing.

    Example:
        >>> @jl.law(per_shape=2)
        ... def idempotent(case):
        ...     "A second call changes nothing."
        ...     yield jl.equal(case.f(case.result), case.result)
        >>> jl.check(jnp.abs, jl.arrays("3"), laws=[idempotent], examples=3).ok
        True
    """
    reject_unknown_keywords(options, LawOptions)
    for name, given in options.items():
        if isinstance(given, str):
            raise UsageError(f"{name}= takes a list of names, such as {name}=[{given!r}].")
    sizes, each = options.get("sizes", ()), options.get("per_shape")
    require_known("size", sizes, SIZES)
    select = covering(*sizes, variants=options.get("variants", 3), each=each) if sizes else first_of_each_shape(each)

    def make(function: Statement) -> Law:
        needs, after = tuple(options.get("needs", ())), tuple(options.get("after", ()))
        sentence, advisory = first_paragraph(function), options.get("advisory", False)
        boundary = None if sizes or each is not None else select_all_boundaries
        return Law(function.__name__, sentence, function, needs, select, advisory, after, boundary=boundary)

    return make if statement is None else make(statement)


def order_laws(chosen: Sequence[str | Law], catalogue: Mapping[str, Law]) -> tuple[Law, ...]:
    """The chosen laws, each after those that it needs. "all" stands for the whole catalogue."""
    given = [chosen] if isinstance(chosen, str) else chosen
    expanded = [law for each in given for law in (catalogue if each == "all" else [each])]
    offered = {**catalogue, **{law.name: law for law in expanded if isinstance(law, Law)}}
    ordered: dict[str, Law] = {}

    def add(name: str, waiting: tuple[str, ...] = ()) -> None:
        require_known("law", [name], offered)
        if name in waiting:
            raise UsageError(f"The law {name!r} needs itself, by way of {' and '.join(waiting)}.")
        for need in offered[name].needs:
            add(need, (*waiting, name))
        if name in offered[name].after:
            raise UsageError(f"The law {name!r} comes after itself.")
        ordered[name] = offered[name]

    for each in expanded:
        if isinstance(each, Law) and each is not offered[each.name]:
            raise UsageError(f"Two of the laws are named {each.name!r}.")
        add(each if isinstance(each, str) else each.name)
    return tuple(ordered.values())


def reject_unknown_keywords(given: Iterable[str], options: type) -> None:
    for name in given:
        if name not in options.__annotations__:
            raise TypeError(*unknown("keyword argument", name, options.__annotations__).args)


def first_paragraph(documented: object) -> str:
    return " ".join((inspect.getdoc(documented) or "").split("\n\n")[0].split())


def declares(**fields: Any) -> Callable[[Law], Law]:
    """Set further fields of a built-in law. They tell the runner its part, so that it need not know its name."""
    return lambda made: replace(made, **fields)
