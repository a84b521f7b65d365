"""A function's options, and the other values that they may take: booleans, `Literal`, enums and axes."""

import enum
import inspect
import itertools
import re
import types
import typing
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .._arrays.pytrees import Function, is_array
from .._errors import attempt, show
from .._generation.call import Arguments, Call

# A flag with one of these words acts on the world, checks values in Python, or promises something of the input.
_LEFT_ALONE = re.compile(
    r"(.*_)?(assume|sorted|unique|hermitian|symmetric|symmetrize|sym_pos|unit_diagonal|check|checks|validate|verify"
    r"|throw|strict|debug|verbose|print|progress|plot|show|copy"
    r"|overwrite|inplace|in_place|donate|save|write|delete|remove|force|download|upload|dry_run|jit)(_.*)?"
)
_AXIS = re.compile(r"(.*_)?axis")


def is_left_alone(name: str) -> bool:
    return bool(_LEFT_ALONE.fullmatch(name))


def read_signature(f: Function) -> inspect.Signature | None:
    """An annotation that cannot be evaluated stays text."""
    if isinstance(signature := attempt(inspect.signature, f), Exception):
        return None
    scope = getattr(inspect.unwrap(getattr(f, "func", f)), "__globals__", {})

    def evaluate(parameter: inspect.Parameter) -> inspect.Parameter:
        holder = types.SimpleNamespace(__annotations__={"it": parameter.annotation})
        hints = attempt(lambda: typing.get_type_hints(holder, scope, include_extras=True))
        is_text = isinstance(parameter.annotation, str) and not isinstance(hints, Exception)
        return parameter.replace(annotation=typing.cast(dict[str, Any], hints)["it"]) if is_text else parameter

    return signature.replace(parameters=list(map(evaluate, signature.parameters.values())))


def read_options(f: Function, call: Call, *, with_defaults: bool = True) -> dict[str, Any]:
    """The arguments that are neither arrays nor objects. Without `with_defaults`, only those that are set."""
    args, kwargs = call.treedef.unflatten(call.leaves)
    if isinstance(bound := attempt(lambda: inspect.signature(f).bind(*args, **kwargs)), Exception):
        return {}
    bound.apply_defaults()
    plain = str | int | float | enum.Enum | None
    options = {name: x for name, x in bound.arguments.items() if isinstance(x, plain) and not is_array(x)}
    defaults = {name: repr(each.default) for name, each in bound.signature.parameters.items()}
    return {name: x for name, x in options.items() if with_defaults or repr(x) != defaults[name]}


def write_option(name: str, value: object) -> str:
    return f"{name}={type(value).__name__}.{value.name}" if isinstance(value, enum.Enum) else f"{name}={show(value)}"


def list_other_values(f: Function, call: Call) -> list[tuple[str, Any]]:
    """One option changed at a time. The options take turns, so that one with many values crowds none out."""
    signature = read_signature(f)
    # Another axis would cut across rows that sum to 1 or are sorted.
    rank = 0 if call.structures else max((x.ndim for x in call.arrays), default=0)
    by_option = []
    for name, given in read_options(f, call).items():
        if signature and not is_left_alone(name):
            values = list(list_values(signature.parameters[name].annotation))
            values += list_values(type(given))
            if _AXIS.fullmatch(name) and not isinstance(given, bool | str):
                values += [axis for i in range(rank) for axis in (i, -1 - i)]
            others = {repr(x): x for x in values if repr(x) != repr(given)}
            by_option.append([(name, x) for x in others.values()])
    return list(filter(None, itertools.chain(*itertools.zip_longest(*by_option))))


def list_values(annotation: Any) -> Iterator[Any]:
    annotation = getattr(annotation, "__value__", annotation)  # of a type statement
    origin = typing.get_origin(annotation)
    if origin is typing.Literal:
        yield from typing.get_args(annotation)
    elif origin in (typing.Union, types.UnionType, typing.Annotated):
        members = typing.get_args(annotation)
        if not {bool, int} <= set(filter(inspect.isclass, members)):  # which stands for any number, as in ArrayLike
            yield from (value for member in members for value in list_values(member))
    elif annotation is bool:
        yield from (False, True)
    elif isinstance(annotation, enum.EnumType):
        yield from annotation


def set_option(f: Function, name: str, value: object, given: Arguments | Call) -> Call:
    """The same call with this value for the option."""
    call = Call.of(given)
    marked = call.to_arguments()
    args, kwargs = marked.args, dict(marked.kwargs)
    place = list(inspect.signature(f).parameters).index(name)
    if (
        name in kwargs
        or place >= len(args)
        or inspect.signature(f).parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
    ):
        return replace(Call.of(Arguments(args, kwargs | {name: value})), structures=call.structures)
    return replace(Call.of(Arguments((*args[:place], value, *args[place + 1 :]), kwargs)), structures=call.structures)


def drop_keyword(name: str, call: Call) -> Call:
    marked = call.to_arguments()
    return Call.of(Arguments(marked.args, {other: x for other, x in marked.kwargs.items() if other != name}))
