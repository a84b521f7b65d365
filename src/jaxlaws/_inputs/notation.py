"""Strategies as `jaxlaws check --arg` writes them, such as "float32[b n] -1..1 min_side=1"."""

import ast
import inspect
import re
from collections.abc import Sequence
from typing import Any

from hypothesis import strategies as st

from .._errors import UsageError, unknown
from .strategies import arrays, keys, nondiff, pooled, static

_ARRAY = re.compile(r"(?P<nondiff>nondiff\s+)?(?P<dtypes>[\w|]+)\[(?P<shape>[^\]]*)\](?P<options>.*)", re.S)
_OPTIONS = [name for name, p in inspect.signature(arrays).parameters.items() if p.kind is p.KEYWORD_ONLY]


def parse(texts: Sequence[str]) -> tuple[list[st.SearchStrategy], dict[str, st.SearchStrategy]]:
    """Positional strategies, and by keyword those that start with `NAME=`."""
    args, kwargs = [], {}
    for text in texts:
        name, rest = match.groups() if (match := re.fullmatch(r"\s*(\w+)\s*=(.*)", text, re.S)) else ("", text)
        try:
            strategy = _strategy(rest.strip())
        except UsageError as error:
            raise UsageError(f"--arg {text!r}: {error}") from None
        if name:
            kwargs[name] = strategy
        else:
            args.append(strategy)
    return args, kwargs


def _strategy(text: str) -> st.SearchStrategy:
    if text == "key":
        return keys()
    if text.startswith("static "):
        return static(pooled(_literal(f"[{text.removeprefix('static ')}]")))
    if not (match := _ARRAY.fullmatch(text)):
        raise UsageError("write an array as 'float32[b n] -1..1', a PRNG key as 'key', or values as 'static 0, 1'.")
    options = {name: value for word in match["options"].split() for name, value in _options(word).items()}
    drawn = arrays(match["shape"], match["dtypes"].split("|"), **options)
    return nondiff(drawn) if match["nondiff"] else drawn


def _options(word: str) -> dict[str, Any]:
    if ".." in word:
        bounds = zip(("min_value", "max_value"), word.split("..", 1), strict=True)
        return {name: _literal(bound) for name, bound in bounds if bound}
    name, equals, value = word.partition("=")
    if name not in _OPTIONS:
        raise unknown("option", name, _OPTIONS)
    return {name: value.strip("'\"") if name == "structure" else _literal(value) if equals else True}


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        raise UsageError(f"{text} is not a Python literal, such as 3, 1e-3, None or 'same'.") from None
