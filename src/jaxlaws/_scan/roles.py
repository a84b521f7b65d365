"""What a parameter's annotation and name suggest that it is."""

import inspect
import re
import typing
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._generation.annotations import dtype_of


class NoGuess(Exception):
    """The message says why the function cannot be checked."""


@dataclass(frozen=True)
class Guess:
    """One argument: an array of this dtype, shape and range, or else `fixed`, in the notation of `--arg`."""

    fixed: str = ""
    dtype: str = "float32"
    shape: str = ""
    bounds: str = "-100..100"
    nondiff: bool = False

    def text(self, least: int) -> str:
        sides = f" min_side={least}" * bool(re.search(r"[^\d ]", self.shape))
        return self.fixed or f"{'nondiff ' * self.nondiff}{self.dtype}[{self.shape}] {self.bounds}{sides}"


SHAPES = "n", "m n", "m", "n m", "", "n n", "k m n", "k m", "k n", "k"
INDEX, MASK = Guess(dtype="int32", bounds="0..1"), Guess(dtype="bool", bounds="")
COUNT, FRACTION, AXIS = Guess("static 2, 3"), Guess("static 0.25, 0.5"), Guess("static -1, 0")
_SHARE, _POSITIVE = Guess(bounds="0..1"), Guess(bounds="0.1..10")
_TARGET = replace(_SHARE, nondiff=True)
# The first pattern that matches a whole name, or its last word, gives the guesses, the likeliest first.
_BY_NAME: dict[str, Sequence[Guess]] = {
    r"(prng_?|rng_?|sub)?key\d?|rng|prng": [Guess("key"), Guess()],
    r"axis|dim": [AXIS],
    r"(is|use|has|keep)_\w+|training|train|deterministic|keepdims|reverse": [Guess("static False, True")],
    r"(num|n|max|min)_\w+|size|width|window|length|count|depth|order|degree|steps|stride|classes|seed": [COUNT],
    r"masks?|where|valid|cond|condition": [MASK, _TARGET],
    r"paddings?": [_TARGET],
    r"labels?|targets?|y_true": [_TARGET, INDEX],
    r"index|indices|idx|ids?|tokens?|positions?|segments?": [INDEX],
    r"log_\w+|logp|logq|logprobs?": [Guess(bounds="-20..0")],
    r"p|q|probs?|probabilit(y|ies)": [_SHARE, FRACTION],
    r"eps|epsilon|tol|rate|lr|decay|momentum|smoothing|dropout|alpha|beta\d?|gamma|delta|margin": [FRACTION, _POSITIVE],
    r"scales?|sigmas?|std|stddev|var|variance|temperature|tau|radius|concentration": [_POSITIVE, FRACTION],
    r"n|k": [COUNT, Guess()],
}
_NO_ARRAYS = r"fn|fun|func|function|callback|name|path|file|filename|text|mode|config|dtype|shape|url|dir|directory"


def guesses(parameter: inspect.Parameter, is_first: bool) -> list[Guess]:
    """The likeliest first. An array that no annotation gives a shape comes in every shape."""
    name, annotation = parameter.name.lower(), parameter.annotation
    if stated := _from_annotation(annotation):
        return [_within_its_role(stated, name)]
    if _is_named(annotation, "int", "float", "bool"):
        words = {
            "int": AXIS if _role(name) == [AXIS] else COUNT,
            "float": FRACTION,
            "bool": Guess("static False, True"),
        }
        return [words[getattr(annotation, "__name__", annotation)]]
    if _is_named(annotation, "str", "bytes", "Path", "Callable", "dict", "Mapping") or re.fullmatch(
        rf"(\w+_)?({_NO_ARRAYS})", name
    ):
        raise NoGuess(f"`{parameter.name}` seems to be no array or number")
    roles = _role(name) or [Guess(), INDEX, COUNT, FRACTION][: 2 if is_first else None]
    if is_first and all(each.fixed.startswith("static") for each in roles[:1]):
        roles = [each for each in roles if not each.fixed] or roles
    return [
        each if each.fixed else replace(each, shape=shape)
        for each in roles
        for shape in SHAPES[: 1 if each.fixed else None]
    ]


def _role(name: str) -> Sequence[Guess]:
    found = (
        roles
        for text in (name, name.rpartition("_")[2])
        for pattern, roles in _BY_NAME.items()
        if re.fullmatch(pattern, text)
    )
    return next(found, [])


def _within_its_role(stated: Guess, name: str) -> Guess:
    role = next((each for each in _role(name) if not each.fixed and each.dtype == stated.dtype), None)
    return replace(role, shape=stated.shape) if role and not stated.fixed else stated


def _is_named(annotation: object, *names: str) -> bool:
    """An annotation that could not be evaluated is still its text."""
    return (annotation if isinstance(annotation, str) else getattr(annotation, "__name__", "")).partition("[")[
        0
    ] in names


def _from_annotation(annotation: Any) -> Guess | None:
    members = typing.get_args(annotation)
    if typing.get_origin(annotation) is typing.Literal:
        return Guess(f"static {', '.join(map(repr, members))}")
    if not hasattr(annotation, "dim_str"):
        is_union = typing.get_origin(annotation) is typing.Union or isinstance(annotation, type(int | str))
        return next(filter(None, map(_from_annotation, members)), None) if is_union else None
    dtype = dtype_of(annotation)
    if dtype == "prng_key" or (dtype, annotation.dim_str) == ("uint32", "2"):
        return Guess("key")
    like = MASK if dtype == "bool" else INDEX if "int" in dtype else Guess()
    return replace(like, dtype=dtype, shape=annotation.dim_str.strip())
