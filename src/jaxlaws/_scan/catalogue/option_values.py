"""The values that a catalogued function's options may take: from its signature, its docstring and their names."""

import ast
import inspect
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ..._arrays.pytrees import Function
from ..._errors import attempt
from ..._generation.domain import ArraySpec, Domain, Spec, StaticSpec
from ..._generation.notation import parse_domain
from ..options import is_left_alone, list_values, read_signature
from .loading import expand, load_shared
from .widening import Change, list_arrays

WHOLE_NUMBERS, FRACTIONS = (0, 1, -1, 2, 7), (0.0, 0.5, 2.5)
MAX_NUMBER = 100  # in a docstring; a larger one would only make a large result
_KINDS = {
    tuple: "Sequence|[Tt]uple|Axis|Shape",
    type(None): "None|Optional|Axis",
    str: "str|Literal|DType",
    ArraySpec: "Array",
}
_LITERAL = r"""-?\d+\.?\d*(?![\w.])|\([-\d, ]+\)"""
_WORD = re.compile(r"""['"`]([a-z][a-z0-9_]{0,24})['"`]""")


def list_option_changes(f: Function, domain: Domain, is_wrapped: bool) -> dict[str, list[Change]]:
    """For each option, and each static argument of the entry. Many of these will be invalid.

    With `is_wrapped`, the entry's arguments are those of a lambda, and not of `f`.
    """
    signature, docstring = read_signature(f), inspect.getdoc(f) or ""
    parameters = list(signature.parameters.values()) if signature else []
    if not is_wrapped and any(each.kind is each.VAR_POSITIONAL for each in parameters):
        parameters, is_wrapped = [each for each in parameters if each.kind is each.KEYWORD_ONLY], True
    by_place = [] if is_wrapped else parameters[: domain.keywords.count("")]
    changes = {}
    for place, (keyword, spec) in enumerate(zip(domain.keywords, domain.specs, strict=True)):
        if isinstance(spec, StaticSpec):
            known = by_place[place : place + 1] if not keyword else [x for x in parameters if x.name == keyword]
            name = known[0].name if known else f"argument {place + 1}"
            others = [x for each in known for x in _list_specs(each.replace(default=spec.choices[0]), docstring)]
            specs = [StaticSpec((x,)) for x in spec.choices] + [x for x in others if _is_like(x, spec)]
            changes[name] = [_change(name, x, partial(_replace_spec, place, x)) for x in _distinct(specs)]
    for each in parameters[len(by_place) :]:
        is_option = each.default is not each.empty and each.kind is not each.POSITIONAL_ONLY
        if is_option and each.name not in domain.keywords and not _is_ignored(each.name):
            specs = [x for x in _distinct(list(_list_specs(each, docstring))) if x != StaticSpec((each.default,))]
            changes[each.name] = [
                replace(_change(each.name, x, partial(_add_keyword, each.name, x)), is_promised=_fits(each, x))
                for x in specs
            ]
    return changes


def _fits(parameter: inspect.Parameter, spec: Spec) -> bool:
    """Whether the annotation has room for this kind of value."""
    value = spec.choices[0] if isinstance(spec, StaticSpec) else spec
    if type(value) is int and value < 0:
        return bool(_list_by_name(parameter.name))  # or else it may be a size
    return (
        bool(re.search(f"{_KINDS[type(value)]}|Any|empty", str(parameter.annotation)))
        if type(value) in _KINDS
        else True
    )


def _is_ignored(name: str) -> bool:
    return is_left_alone(name) or name in load_shared()["ignored_options"]


def _is_like(new: Spec, given: StaticSpec) -> bool:
    return isinstance(new, StaticSpec) and type(new.choices[0]) in map(type, given.choices)


def _distinct(specs: list[Spec]) -> list[Spec]:
    return list({repr(each): each for each in specs}.values())


def _list_specs(parameter: inspect.Parameter, docstring: str) -> Iterator[Spec]:
    name, default = parameter.name, parameter.default
    values: list[Any] = [*list_values(parameter.annotation), *list_values(type(default))]
    by_name = _list_by_name(name)
    for spec in (
        spec for texts in by_name for spec in parse_domain([expand(x.strip()) for x in texts.split(";")]).specs
    ):
        if isinstance(spec, StaticSpec):
            values += spec.choices
        else:
            yield spec
    if not by_name:
        values += _list_documented(name, docstring)
        is_whole = type(default) is int or (default is None and re.match(r"int\b", str(parameter.annotation)))
        values += WHOLE_NUMBERS if is_whole else FRACTIONS if type(default) is float else ()
    if isinstance(default, str) or re.search(r"\bstr\b", str(parameter.annotation)):
        values += _WORD.findall(_find_paragraph(name, docstring))
    yield from (StaticSpec((x,)) for x in values)


def _list_by_name(name: str) -> list[str]:
    return [texts for names, texts in load_shared()["options"].items() if name in names.split()]


def _list_documented(name: str, docstring: str) -> list[Any]:
    """The numbers and tuples that the docstring passes by this name."""
    texts = re.findall(rf"\b{name} ?= ?({_LITERAL})", docstring)
    small = (text for text in texts if all(int(digits) <= MAX_NUMBER for digits in re.findall(r"\d+", text)))
    return [x for text in small if not isinstance(x := attempt(ast.literal_eval, text), Exception)][:3]


def _find_paragraph(name: str, docstring: str) -> str:
    """What the docstring says of one parameter: its line, and the deeper and blank ones that follow."""
    found = re.search(rf"^( *){name}\b[^\n]*:.*\n(\1 .*\n|\n)*", docstring, re.M)
    return found[0] if found else ""


def _change(name: str, spec: Spec, apply: partial[Domain]) -> Change:
    return Change(name, f"{name}={spec.choices[0]!r}" if isinstance(spec, StaticSpec) else f"{name}=an array", apply)


def _replace_spec(place: int, spec: Spec, domain: Domain) -> Domain:
    return replace(domain, specs=(*domain.specs[:place], spec, *domain.specs[place + 1 :]))


def _add_keyword(name: str, spec: Spec, domain: Domain) -> Domain:
    """An array of the shape "_" gets that of the first argument."""
    if isinstance(spec, ArraySpec) and spec.shape == "_":
        spec = replace(spec, shape=list_arrays(domain)[0].shape)
    return Domain((*domain.keywords, name), (*domain.specs, spec))
