"""Reads a domain as `jaxlaws check --arg` and the catalogue write it: "float32[b n] -1..1 min_side=1"."""

import ast
import inspect
import re
from collections.abc import Sequence
from typing import Any

from .._errors import UsageError, unknown
from . import strategies
from .domain import ArraySpec, Domain, KeySpec, Spec, StaticSpec

_ARRAY = re.compile(r"(?P<nondiff>nondiff\s+)?(?P<dtypes>[\w|]+)\[(?P<shape>[^\]]*)\](?P<options>.*)", re.S)
_OPTIONS = [name for name, p in inspect.signature(strategies.arrays).parameters.items() if p.kind is p.KEYWORD_ONLY]


def parse_domain(texts: Sequence[str]) -> Domain:
    """One text for each argument. One that starts with `NAME=` is passed by keyword."""
    keywords, specs = [], []
    for text in texts:
        named = re.fullmatch(r"\s*(\w+)\s*=(.*)", text, re.S)
        keyword, rest = named.groups() if named else ("", text)
        try:
            spec = _parse_spec(rest.strip())
            spec.strategy()  # which checks the shape, dtypes and bounds
        except UsageError as error:
            raise UsageError(f"--arg {text!r}: {error}") from None
        keywords.append(keyword)
        specs.append(spec)
    return Domain(tuple(keywords), tuple(specs))


def _parse_spec(text: str) -> Spec:
    if text == "key":
        return KeySpec()
    if text.startswith("static "):
        return StaticSpec(tuple(_literal(f"[{text.removeprefix('static ')}]")))
    if not (match := _ARRAY.fullmatch(text)):
        raise UsageError("write an array as 'float32[b n] -1..1', a PRNG key as 'key', or values as 'static 0, 1'.")
    low, high, options = None, None, []
    for word in match["options"].split():
        if ".." in word:
            first, last = word.split("..", 1)
            low, high = _literal(first) if first else low, _literal(last) if last else high
        else:
            options.append(_parse_option(word))
    dtypes = tuple(match["dtypes"].split("|"))
    return ArraySpec(match["shape"], dtypes, (low, high), tuple(options), is_differentiable=not match["nondiff"])


def _parse_option(word: str) -> tuple[str, Any]:
    name, equals, value = word.partition("=")
    if name not in _OPTIONS:
        raise unknown("option", name, _OPTIONS)
    if name == "structure":
        return name, value.strip("'\"")
    return name, _literal(value) if equals else True


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        raise UsageError(f"{text} is not a Python literal, such as 3, 1e-3, None or 'same'.") from None
