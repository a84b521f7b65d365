"""Strategies as `jaxlaws check --arg` writes them, such as "float32[b n] -1..1 min_side=1"."""

import ast
import inspect
import json
import math
import re
from collections.abc import Sequence
from typing import Any

from hypothesis import strategies as st

from .._errors import UsageError, unknown
from . import strategies

_ARRAY = re.compile(r"(?P<nondiff>nondiff\s+)?(?P<dtypes>[\w|]+)\[(?P<shape>[^\]]*)\](?P<options>.*)", re.S)
_OPTIONS = [name for name, p in inspect.signature(strategies.arrays).parameters.items() if p.kind is p.KEYWORD_ONLY]


def parse(texts: Sequence[str]) -> tuple[list[st.SearchStrategy], dict[str, st.SearchStrategy]]:
    """Positional strategies, and by keyword those that start with `NAME=`."""
    args, kwargs = [], {}
    for text in texts:
        name, rest = _split(text)
        try:
            strategy = eval(_spelt(rest), {"jl": strategies, "inf": math.inf})  # it holds nothing but literals
        except UsageError as error:
            raise UsageError(f"--arg {text!r}: {error}") from None
        if name:
            kwargs[name] = strategy
        else:
            args.append(strategy)
    return args, kwargs


def in_python(texts: Sequence[str]) -> list[str]:
    """The same as arguments of `jl.conforms`."""
    parts = [(name, _spelt(rest)) for name, rest in map(_split, texts)]
    named = ", ".join(f'"{name}": {source}' for name, source in parts if name)
    return [source for name, source in parts if not name] + [f"kwargs={{{named}}}"] * bool(named)


def _split(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"\s*(\w+)\s*=(.*)", text, re.S)
    return (match[1], match[2].strip()) if match else ("", text.strip())


def _spelt(text: str) -> str:
    if text == "key":
        return "jl.keys()"
    if text.startswith("static "):
        values = _literal(f"[{text.removeprefix('static ')}]")
        return f"jl.static({values[0]!r})" if len(values) == 1 else f"jl.static(jl.pooled({values!r}))"
    if not (match := _ARRAY.fullmatch(text)):
        raise UsageError("write an array as 'float32[b n] -1..1', a PRNG key as 'key', or values as 'static 0, 1'.")
    options = [f"{name}={value!r}" for word in match["options"].split() for name, value in _options(word).items()]
    dtypes = match["dtypes"].split("|")
    given = [match["shape"], *([] if dtypes == ["float32"] else [dtypes] if dtypes[1:] else dtypes)]
    drawn = f"jl.arrays({', '.join([*(json.dumps(each, ensure_ascii=False) for each in given), *options])})"
    return f"jl.nondiff({drawn})" if match["nondiff"] else drawn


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
