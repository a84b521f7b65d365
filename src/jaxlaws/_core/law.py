"""A law. It knows nothing of Hypothesis, pytest or printing."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypedDict, Unpack, overload

from .._errors import UsageError, unknown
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
    reads_reference: bool = True
    needs_devices: bool = False
    boundary: BoundarySelection | None = (
        select_all_boundaries  # it picks from the aimed examples, given those that `select` picked
    )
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

    `needs` names laws without which this one cannot be judged, and `after` those whose findings it should not
    repeat. A costly law takes `per_shape` examples of each shape, or one shape of each of the `sizes` and
    up to `variants` dtypes and static values. An `advisory` law warns instead of failing.
    """
    reject_unknown_keywords(options, LawOptions)
    for name, given in options.items():
        if isinstance(given, str):
            raise UsageError(f"{name}= takes a list of names, such as {name}=[{given!r}].")
    sizes, each = options.get("sizes", ()), options.get("per_shape")
    reject_unknown("size", sizes, SIZES)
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
        reject_unknown("law", [name], offered)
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


def reject_unknown(what: str, given: Iterable[str], valid: Collection[str]) -> None:
    for name in given:
        if name not in valid:
            raise unknown(what, name, valid)


def reject_unknown_keywords(given: Iterable[str], options: type) -> None:
    for name in given:
        if name not in options.__annotations__:
            raise TypeError(*unknown("keyword argument", name, options.__annotations__).args)


def first_paragraph(documented: object) -> str:
    return " ".join((inspect.getdoc(documented) or "").split("\n\n")[0].split())


class Part(TypedDict, total=False):
    select: Selection
    boundary: BoundarySelection | None
    answers_for: Literal["exceptions", "values"]
    composes: bool
    extends: str
    insists: bool
    rules: tuple[str, ...]
    waits: bool
    reads_reference: bool
    needs_devices: bool
    starts_unoptimised: bool


def declares(**part: Unpack[Part]) -> Callable[[Law], Law]:
    """How a law of the catalogue tells the engine its part, so that the engine need not know its name."""
    return lambda made: replace(made, **part)
