"""A contract made from the arguments of `check` or `conforms`, which are validated at once."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from .._core.contract import Contract
from .._core.example import Reference
from .._core.law import Law
from .._core.options import Options, by_law, validate
from .._errors import UsageError, require_known
from .._laws.subjects import as_subject

T = TypeVar("T")


def make_contract(f: object, strategies: Sequence[object], options: Options) -> Contract:
    validate(options)
    subject = as_subject(f)
    options = subject.complete_options(strategies, options)
    laws, calls = subject.choose_laws(options), subject.draw_calls(strategies, options)
    chosen = {law.name: law for law in laws}
    offered = {**subject.offered_laws, **chosen}
    skip, known, reference = options.get("skip") or {}, tuple(options.get("known") or ()), options.get("reference")
    tolerance, observe, points = (by_law(options.get(name)) for name in ("tolerance", "observe", "points"))
    followed = [name for law in laws for name in law.after]
    require_known("law", [*skip, *(each.law for each in known), *followed], offered)
    require_known("law", {*tolerance, *observe} - {"all"}, offered)
    for name in points:
        if name != "all" and name not in chosen:
            raise UsageError(f"points= names {name!r}, which is not among this contract's laws.")
    return Contract(
        subject=subject,
        target=subject.bind(),
        calls=calls,
        laws=laws,
        offered=offered,
        asked_for=frozenset(offered.keys() & {str(getattr(law, "name", law)) for law in options.get("laws") or ()}),
        reference=Reference(reference) if callable(reference) else reference,
        tolerance=_inherit(tolerance, laws),
        observe=_inherit(observe, laws),
        pinned=tuple(options.get("pinned") or ()),
        skip=_inherit(skip, laws),
        known=known,
        examples=options.get("examples"),
        seed=options.get("seed"),
        strict=options.get("strict", False),
        points=points,
    )


def _inherit(option: Mapping[str, T], laws: Sequence[Law]) -> dict[str, T]:
    """A law that extends another gets that law's option, unless it has one of its own."""
    return {law.name: option[law.extends] for law in laws if law.extends in option} | dict(option)
