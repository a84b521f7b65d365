"""What a parameter's annotation and name suggest that it is."""

import enum
import inspect
import re
import typing
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._generation.annotations import dtype_of
from .._generation.domain import ArraySpec, KeySpec, Spec, StaticSpec


class NoGuess(Exception):
    """The message says why the function cannot be checked."""


SHAPES = "n", "m n", "m", "n m", "", "n n", "k m n", "k m", "k n", "k"
REAL, INDEX, MASK = ArraySpec(bounds=(-100, 100)), ArraySpec("", ("int32",), (0, 1)), ArraySpec("", ("bool",))
COUNT, FRACTION = StaticSpec((2, 3)), StaticSpec((0.25, 0.5))
AXIS, FLAG = StaticSpec((-1, 0)), StaticSpec((False, True))
_SHARE, _POSITIVE = ArraySpec(bounds=(0, 1)), ArraySpec(bounds=(0.1, 10))
_TARGET = replace(_SHARE, is_differentiable=False)
# The first pattern that matches a whole name, or its last word, gives the guesses, the likeliest first.
_BY_NAME: dict[str, Sequence[Spec]] = {
    r"(prng_?|rng_?|sub)?key\d?|rng|prng": [KeySpec(), REAL],
    r"axis|dim": [AXIS],
    r"(is|use|has|keep)_\w+|training|train|deterministic|keepdims|reverse": [FLAG],
    r"(num|n|max|min)_\w+|size|width|window|length|count|depth|order|degree|steps|stride|classes|seed": [COUNT],
    r"masks?|where|valid|cond|condition": [MASK, _TARGET],
    r"paddings?": [_TARGET],
    r"labels?|targets?|y_true": [_TARGET, INDEX],
    r"index|indices|idx|ids?|tokens?|positions?|segments?": [INDEX],
    r"log_\w+|logp|logq|logprobs?": [ArraySpec(bounds=(-20, 0))],
    r"p|q|probs?|probabilit(y|ies)": [_SHARE, FRACTION],
    r"eps|epsilon|tol|rate|lr|decay|momentum|smoothing|dropout|alpha|beta\d?|gamma|delta|margin": [FRACTION, _POSITIVE],
    r"scales?|sigmas?|std|stddev|var|variance|temperature|tau|radius|concentration": [_POSITIVE, FRACTION],
    r"n|k": [COUNT, REAL],
}
_NO_ARRAYS = r"fn|fun|func|function|callback|name|path|file|filename|text|mode|config|dtype|shape|url|dir|directory"
_NO_ARRAY_TYPES = "str", "bytes", "Path", "Callable", "dict", "Mapping"


def guess_specs(parameter: inspect.Parameter, is_first: bool) -> list[Spec]:
    """The likeliest first. An array that no annotation gives a shape comes in every shape."""
    name, annotation = parameter.name.lower(), parameter.annotation
    roles = _roles_of(name)
    if stated := _read_annotation(annotation):
        return [_within_its_role(stated, roles)]
    # An annotation that could not be evaluated is still its text.
    kind = (annotation if isinstance(annotation, str) else getattr(annotation, "__name__", "")).partition("[")[0]
    scalars = {"int": AXIS if roles == [AXIS] else COUNT, "float": FRACTION, "bool": FLAG}
    if kind in scalars:
        return [scalars[kind]]
    if kind in _NO_ARRAY_TYPES or re.fullmatch(rf"(\w+_)?({_NO_ARRAYS})", name):
        raise NoGuess(f"`{parameter.name}` seems to be no array or number")
    if not roles:
        roles = [REAL, INDEX] if is_first else [REAL, INDEX, COUNT, FRACTION]
    elif is_first and isinstance(roles[0], StaticSpec):  # a first argument is an array if it can be one
        roles = [each for each in roles if isinstance(each, ArraySpec)] or roles
    specs: list[Spec] = []
    for role in roles:
        specs += [replace(role, shape=shape) for shape in SHAPES] if isinstance(role, ArraySpec) else [role]
    return specs


def names_a_target(name: str) -> bool:
    """Whether the name is that of labels or of a mask."""
    return _TARGET in _roles_of(name.lower())


def suggests_a_range(name: str) -> bool:
    """Whether the name is that of something with a range of its own, such as a probability or a scale."""
    return any(isinstance(role, ArraySpec) and role.bounds != REAL.bounds for role in _roles_of(name.lower()))


def _roles_of(name: str) -> Sequence[Spec]:
    for text in name, name.rpartition("_")[2]:
        for pattern, roles in _BY_NAME.items():
            if re.fullmatch(pattern, text):
                return roles
    return []


def _within_its_role(stated: Spec, roles: Sequence[Spec]) -> Spec:
    """An annotation gives the shape and dtype, and the name may still give the bounds."""
    for role in roles:
        if isinstance(stated, ArraySpec) and isinstance(role, ArraySpec) and role.dtypes == stated.dtypes:
            return replace(role, shape=stated.shape)
    return stated


def _read_annotation(annotation: Any) -> Spec | None:
    members = typing.get_args(annotation)
    if typing.get_origin(annotation) is typing.Literal:
        if any(isinstance(member, enum.Enum) for member in members):  # which a written test could not name
            raise NoGuess("it takes a member of an enum")
        return StaticSpec(members)
    if not hasattr(annotation, "dim_str"):
        is_union = typing.get_origin(annotation) is typing.Union or isinstance(annotation, type(int | str))
        return next(filter(None, map(_read_annotation, members)), None) if is_union else None
    dtype = dtype_of(annotation)
    if dtype == "prng_key" or (dtype, annotation.dim_str) == ("uint32", "2"):
        return KeySpec()
    like = MASK if dtype == "bool" else INDEX if "int" in dtype else REAL
    return replace(like, dtypes=(dtype,), shape=annotation.dim_str.strip())
