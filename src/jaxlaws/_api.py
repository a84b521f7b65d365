"""`check` and `conforms`: a contract made from their arguments, which are validated at once."""

import numbers
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from hypothesis import strategies as st

from ._call import Arguments, Marked
from ._case import Reference
from ._contract import Contract, Exercise, Known
from ._errors import UsageError, unknown
from ._inputs.annotations import from_annotations
from ._law import Law, first_paragraph
from ._laws import CATALOGUE, FOR_EXERCISES
from ._report import Report
from ._runner import Run
from ._subject import Subject
from ._types.adapter import ArrayType
from ._types.laws import catalogue
from ._types.operands import draws, kept_whole

TYPE_WEIGHT = 10  # one draw of a type is dealt out as dozens of sets of operands


class Options(TypedDict, total=False):
    """The keyword arguments of `check` and `conforms`. docs/functions.md describes them."""

    reference: Callable[..., Any] | Reference | None
    kwargs: Mapping[str, Any] | None
    laws: Sequence[str | Law] | None
    tolerance: float | Callable[..., Any] | None
    observe: Callable[[Any], Any] | None
    pinned: Sequence[Arguments]
    skip: Mapping[str, str] | None
    known: Sequence[Known]
    examples: int | None
    seed: int | None
    strict: bool


def check(f: Any, /, *strategies: Any, **options: Unpack[Options]) -> Report:
    """Hold `f` to the laws, on inputs from one strategy per positional argument, and report on each law."""
    contract = make_contract(f, strategies, options)
    if isinstance(contract.target, Exercise):
        raise UsageError("An exercise has no implementation of its own. Use jl.conforms with --impl, or jl.grade.")
    return Run(contract, contract.target).report()


def conforms(f: Any, /, *strategies: Any, **options: Unpack[Options]) -> Callable[..., None]:
    """The same as `check`, as a test. Bind it to a name that starts with `test_` for one pytest item per law."""
    __tracebackhide__ = True

    def test(jaxlaws_law: Callable[[], None]) -> None:
        __tracebackhide__ = True
        jaxlaws_law()

    # pytest shows a test where its code is, and that should be the line that called us.
    caller = sys._getframe(1)
    test.__code__ = test.__code__.replace(co_filename=caller.f_code.co_filename, co_firstlineno=caller.f_lineno)
    test.__module__ = caller.f_globals.get("__name__", __name__)
    vars(test)["_jaxlaws_contract"] = make_contract(f, strategies, options)
    return test


def make_contract(f: Any, strategies: Sequence[Any], options: Options) -> Contract:
    for name in options.keys() - Options.__annotations__.keys():
        raise TypeError(*unknown("keyword argument", name, Options.__annotations__).args)
    _validate(options)
    if isinstance(f, ArrayType):
        return _for_a_type(f, strategies, options)
    if not (callable(f) or isinstance(f, Exercise)):
        raise UsageError(f"f={f!r:.80} is not callable.")
    reference = options.get("reference")
    default = FOR_EXERCISES if isinstance(f, Exercise) else CATALOGUE
    laws = _laws(options.get("laws"), default, CATALOGUE | default)
    if isinstance(f, Exercise):
        laws = _for_an_exercise(laws, first_paragraph(reference) if callable(reference) else "")
    calls = _calls(f, strategies, options.get("kwargs") or {}, bool(options.get("pinned")))
    return _contract(f if isinstance(f, Exercise) else Subject(*_named(f), f), calls, laws, CATALOGUE, options)


def _for_a_type(adapter: ArrayType, strategies: Sequence[Any], options: Options) -> Contract:
    given = {name for name, value in options.items() if value} & {"reference", "kwargs", "tolerance", "observe"}
    if strategies or given or any(isinstance(law, Law) for law in options.get("laws") or ()):
        raise UsageError(
            "An ArrayType draws and judges its own values. Give no strategy, reference or law of your own."
        )
    _validate({"known": adapter.known, "skip": adapter.skip})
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
    for name in {*skip, *(limitation.law for limitation in known)} - names:
        raise unknown("law", name, names)
    return Contract(
        target=target,
        calls=calls,
        laws=laws,
        reference=Reference(reference) if callable(reference) else reference,
        tolerance=options.get("tolerance"),
        observe=options.get("observe"),
        pinned=tuple(options.get("pinned") or ()),
        skip=skip,
        known=known,
        examples=options.get("examples"),
        seed=options.get("seed"),
        strict=options.get("strict", False),
    )


def _for_an_exercise(laws: tuple[Law, ...], asks: str) -> tuple[Law, ...]:
    """A student needs one finding per mistake: `reference` and `purity` wait for the laws before them.

    The reference's docstring says what the exercise asks.
    """

    def adapted(position: int, law: Law) -> Law:
        if law is not FOR_EXERCISES["reference"] and law is not FOR_EXERCISES["purity"]:
            return law
        needs = tuple(earlier.name for earlier in laws[:position])
        return replace(law, needs=needs, sentence=(law.name == "reference" and asks) or law.sentence)

    return tuple(adapted(position, law) for position, law in enumerate(laws))


def _validate(options: Options) -> None:
    def all_are(kinds: Any) -> Callable[[Any], bool]:
        return lambda given: isinstance(given, list | tuple) and all(isinstance(each, kinds) for each in given)

    rules: dict[str, tuple[Callable[[Any], bool], str]] = {
        "reference": (lambda x: callable(x) or isinstance(x, Reference), "a function"),
        "kwargs": (lambda x: isinstance(x, Mapping), "a dict of strategies or constants by name"),
        "laws": (lambda x: all_are(str | Law)(x) and len(x) > 0, "a list of law names and @jl.law functions"),
        "tolerance": (lambda x: callable(x) or (isinstance(x, numbers.Real) and not x < 0), "0 or more, or a function"),
        "observe": (callable, "a function"),
        "pinned": (all_are(Arguments), "a list of jl.arguments(...)"),
        "skip": (lambda x: isinstance(x, Mapping) and all(x.values()), "a dict of reasons by law name"),
        "known": (all_are(Known), "a list of jl.Known(...)"),
        "examples": (lambda x: isinstance(x, int) and x >= (not options.get("pinned")), "1 or more (0 with pinned=)"),
        "seed": (lambda x: isinstance(x, int), "a whole number"),
    }
    for name, given in options.items():
        if given is not None and name in rules and not rules[name][0](given):
            raise UsageError(f"{name}={given!r:.80} should be {rules[name][1]}.")


def _named(f: Any) -> tuple[str, str]:
    inner = getattr(f, "func", f)
    return getattr(inner, "__name__", type(inner).__name__), getattr(inner, "__module__", None) or ""


def _laws(chosen: Sequence[str | Law] | None, default: Any, catalogue: Mapping[str, Law]) -> tuple[Law, ...]:
    """The chosen laws, each after those that it needs."""
    offered = {**catalogue, **{law.name: law for law in chosen or () if isinstance(law, Law)}}
    ordered: dict[str, Law] = {}

    def add(name: str, waiting: tuple[str, ...] = ()) -> None:
        if name not in offered:
            raise unknown("law", name, offered)
        if name in waiting:
            raise UsageError(f"The law {name!r} needs itself, by way of {' and '.join(waiting)}.")
        for need in offered[name].needs:
            add(need, (*waiting, name))
        ordered[name] = offered[name]

    for law in default if chosen is None else chosen:
        if isinstance(law, Law) and law is not offered[law.name]:
            raise UsageError(f"Two of the laws are named {law.name!r}.")
        add(law if isinstance(law, str) else law.name)
    return tuple(ordered.values())


def _calls(f: Any, strategies: Sequence[Any], kwargs: Mapping[str, Any], has_pins: bool) -> st.SearchStrategy | None:
    """One strategy of whole calls."""
    for position, given in enumerate(strategies, 1):
        if not isinstance(given, st.SearchStrategy | Marked | Arguments):
            raise UsageError(
                f"Argument {position} is {given!r:.80}, not a strategy. For a constant use jl.static(...)."
            )
    if not strategies and not kwargs and has_pins:
        return None
    if not strategies and not isinstance(f, Exercise):
        return _whole_calls(from_annotations(f, kwargs))
    return _whole_calls(Arguments(tuple(strategies), kwargs))


@st.composite
def _whole_calls(draw: st.DrawFn, given: Arguments) -> Arguments:
    def drawn(value: Any) -> Any:
        return draw(value) if isinstance(value, st.SearchStrategy) else value

    args, kwargs = tuple(map(drawn, given.args)), {name: drawn(value) for name, value in given.kwargs.items()}
    if len(args) == 1 and isinstance(args[0], Arguments):
        return draw(_whole_calls(Arguments(args[0].args, {**args[0].kwargs, **kwargs})))
    return Arguments(args, kwargs)
