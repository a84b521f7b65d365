"""A contract made from the arguments of `check` or `conforms`, which are validated at once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import jax
from hypothesis import strategies as st

from .._arrays.pytrees import is_array
from .._core.contract import Contract, Exercise
from .._core.example import Reference
from .._core.law import Law, first_paragraph
from .._errors import UsageError, shown, unknown
from .._generation.annotations import from_annotations
from .._generation.call import Arguments, Marked
from .._laws import CATALOGUE, FOR_EXERCISES, FOR_STEPS
from .._laws.array_types.adapter import ArrayType
from .._laws.array_types.laws import catalogue
from .._laws.array_types.operands import draws, kept_whole
from .._laws.steps.steps import Steps
from .._subjects.subject import Subject
from .options import Options, by_law, validate

T = TypeVar("T")
STEPS_WEIGHT = 4  # one example is a dozen calls
TYPE_WEIGHT = 10  # one draw of a type is dealt out as dozens of sets of operands


def make_contract(f: object, strategies: Sequence[object], options: Options) -> Contract:
    validate(options)
    if isinstance(f, ArrayType):
        return _for_a_type(f, strategies, options)
    if not (callable(f) or isinstance(f, Exercise)):
        raise UsageError(f"f={shown(f)} is not callable.")
    if isinstance(f, Steps):
        return _for_steps(f, strategies, options)
    reference = options.get("reference")
    default = FOR_EXERCISES if isinstance(f, Exercise) else CATALOGUE
    laws = _laws(options.get("laws"), default, CATALOGUE | default)
    if isinstance(f, Exercise):
        laws = _for_an_exercise(laws, first_paragraph(reference) if callable(reference) else "")
    calls = _calls(f, strategies, options.get("kwargs") or {}, bool(options.get("pinned")))
    return _contract(f if isinstance(f, Exercise) else Subject(*_named(f), f), calls, laws, CATALOGUE, options)


def _for_steps(steps: Steps, strategies: Sequence[object], options: Options) -> Contract:
    reference = options.get("reference")
    if reference and not isinstance(getattr(reference, "call", reference), Steps):
        raise UsageError("The reference of jl.Steps is another jl.Steps.")
    if options.get("kwargs") or not (strategies or options.get("pinned")):
        raise UsageError("jl.Steps takes a strategy for the argument of init, then one for each further one of step.")
    calls = None
    if strategies:
        _calls(steps, strategies, {}, False)
        first, each = _whole_calls(Arguments(tuple(strategies[:1]))), _whole_calls(Arguments(tuple(strategies[1:])))
        calls = st.tuples(first, *[each] * steps.count).map(lambda c: Arguments((*c[0].args, *(x.args for x in c[1:]))))
    laws = _laws(options.get("laws"), FOR_STEPS, FOR_STEPS)
    return replace(_contract(Subject(*_named(steps.step), steps), calls, laws, FOR_STEPS, options), weight=STEPS_WEIGHT)


def _for_a_type(adapter: ArrayType, strategies: Sequence[object], options: Options) -> Contract:
    given = {name for name, value in options.items() if value} & {"reference", "kwargs", "tolerance", "observe"}
    if strategies or given or any(isinstance(law, Law) for law in options.get("laws") or ()):
        raise UsageError(
            "An ArrayType draws and judges its own values. Give no strategy, reference or law of your own."
        )
    validate({"known": adapter.known, "skip": adapter.skip})
    offered = catalogue(adapter)
    options = {"known": adapter.known, **options, "skip": {**adapter.skip, **(options.get("skip") or {})}}
    options["pinned"] = [kept_whole(adapter, pin) for pin in options.get("pinned") or ()]
    subject = Subject("array type", _named(adapter.values)[1], adapter)
    laws = _laws(options.get("laws"), offered, offered)
    return replace(_contract(subject, draws(adapter), laws, offered, options), weight=TYPE_WEIGHT)


def _contract(
    target: Subject | Exercise,
    calls: st.SearchStrategy[Arguments] | None,
    laws: tuple[Law, ...],
    offered: Mapping[str, Law],
    options: Options,
) -> Contract:
    skip, known = dict(options.get("skip") or {}), tuple(options.get("known") or ())
    names, reference = {*offered, *(law.name for law in laws)}, options.get("reference")
    tolerance, observe = by_law(options.get("tolerance")), by_law(options.get("observe"))
    named = {*skip, *(each.law for each in known), *(name for law in laws for name in law.after)}
    for name in (named | {*tolerance, *observe} - {"all"}) - names:
        raise unknown("law", name, names)
    points = by_law(options.get("points"))
    for name in points.keys() - {"all", *(law.name for law in laws)}:
        raise UsageError(f"points= names {name!r}, which is not among this contract's laws.")
    return Contract(
        points=points,
        target=target,
        calls=calls,
        laws=laws,
        asked_for=frozenset(names & {str(getattr(law, "name", law)) for law in options.get("laws") or ()}),
        offered={**offered, **{law.name: law for law in laws}},
        reference=Reference(reference) if callable(reference) else reference,
        tolerance=_inherited(tolerance, laws),
        observe=_inherited(observe, laws),
        pinned=tuple(options.get("pinned") or ()),
        skip=_inherited(skip, laws),
        known=known,
        examples=options.get("examples"),
        seed=options.get("seed"),
        strict=options.get("strict", False),
    )


def _inherited(option: Mapping[str, T], laws: Sequence[Law]) -> dict[str, T]:
    """A law that extends another gets that law's option, unless it has one of its own."""
    return {law.name: option[law.extends] for law in laws if law.extends in option} | dict(option)


def _for_an_exercise(laws: tuple[Law, ...], asks: str) -> tuple[Law, ...]:
    """A student needs one finding per mistake: some laws wait for all that come before them.

    The reference's docstring says what the exercise asks.
    """

    def adapted(position: int, law: Law) -> Law:
        if not law.waits:
            return law
        needs = tuple(earlier.name for earlier in laws[:position])
        return replace(law, needs=needs, sentence=(law.answers_for == "values" and asks) or law.sentence)

    return tuple(adapted(position, law) for position, law in enumerate(laws))


def _named(f: object) -> tuple[str, str]:
    inner = getattr(f, "func", f)
    return getattr(inner, "__name__", type(inner).__name__), getattr(inner, "__module__", None) or ""


def _laws(chosen: Sequence[str | Law] | None, default: Iterable[str], catalogue: Mapping[str, Law]) -> tuple[Law, ...]:
    """The chosen laws, each after those that it needs. "all" stands for the whole catalogue."""
    chosen = [
        each
        for given in ([chosen] if isinstance(chosen, str) else chosen or default)
        for each in (catalogue if given == "all" else [given])
    ]
    offered = {**catalogue, **{law.name: law for law in chosen if isinstance(law, Law)}}
    ordered: dict[str, Law] = {}

    def add(name: str, waiting: tuple[str, ...] = ()) -> None:
        if name not in offered:
            raise unknown("law", name, offered)
        if name in waiting:
            raise UsageError(f"The law {name!r} needs itself, by way of {' and '.join(waiting)}.")
        for need in offered[name].needs:
            add(need, (*waiting, name))
        if set(offered[name].after) & {name}:
            raise UsageError(f"The law {name!r} comes after itself.")
        ordered[name] = offered[name]

    for law in chosen:
        if isinstance(law, Law) and law is not offered[law.name]:
            raise UsageError(f"Two of the laws are named {law.name!r}.")
        add(law if isinstance(law, str) else law.name)
    return tuple(ordered.values())


def _calls(
    f: Any, strategies: Sequence[object], kwargs: Mapping[str, object], has_pins: bool
) -> st.SearchStrategy | None:
    """One strategy of whole calls."""
    for position, given in enumerate(strategies, 1):
        if not isinstance(given, st.SearchStrategy | Marked | Arguments):
            raise UsageError(f"Argument {position} is {shown(given)}, not a strategy. {_advice_for(given)}")
    if not strategies and not kwargs and has_pins:
        return None
    if not strategies and not isinstance(f, Exercise):
        return _whole_calls(from_annotations(f, kwargs))
    return _whole_calls(Arguments(tuple(strategies), kwargs))


def _advice_for(given: object) -> str:
    """A static argument is never differentiated, so weights must not be passed as one."""
    if not any(map(is_array, jax.tree.leaves(given))):
        return "For a constant use jl.static(...)."
    return "Use jl.like(...) to draw arrays like these, or jl.pooled([...]) to check on these very values."


@st.composite
def _whole_calls(draw: st.DrawFn, given: Arguments) -> Arguments:
    def drawn(value: object) -> object:
        return draw(value) if isinstance(value, st.SearchStrategy) else value

    args, kwargs = tuple(map(drawn, given.args)), {name: drawn(value) for name, value in given.kwargs.items()}
    if len(args) == 1 and isinstance(args[0], Arguments):
        return draw(_whole_calls(Arguments(args[0].args, {**args[0].kwargs, **kwargs})))
    return Arguments(args, kwargs)
