"""Turns a table of hijax functions into Quax's dispatch rules."""

import dataclasses
import functools
import inspect
import itertools
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import jax
import quax
from jax.extend.core import Primitive
from jaxtyping import ArrayLike

from .._errors import attempt
from ._value import HiValue, is_hi

MAX_OPERANDS = 6  # every mix is a rule of its own, so n operands make 2**n - 1
Parameter = inspect.Parameter


def register_rules(cls: type[HiValue], rules: Mapping[Primitive, Callable[..., Any]]) -> None:
    """For each primitive, register its function for every mix of `cls` and plain operands.

    If any entry is bad, none is registered.

    Args:
        cls: A subclass of `HiValue`. A rule's hijax result is wrapped in it, and a plain result stays plain.
        rules: A function for each primitive. It takes the operands' leaves by position, and those parameters of the
            primitive that it names as keyword-only.

    Raises:
        NotImplementedError: A primitive has several results. Write that rule with `quax.register`.
        TypeError: Any other entry is bad.

    Example:
        >>> from jaxlaws.hijax.units import attach, strip
        >>> class Apples(HiValue):
        ...     pass
        >>> register_rules(Apples, {jax.lax.gt_p: lambda x, y: strip(x) > strip(y)})
        >>> bool(quax.quaxify(jax.lax.gt)(Apples(attach(3.0, "apple")), 2.0))
        True
    """
    if not (isinstance(cls, type) and issubclass(cls, HiValue)):
        raise TypeError(f"cls={cls!r} is not a subclass of HiValue.")
    if not isinstance(rules, Mapping):
        raise TypeError(f"rules should be a dict of functions by primitive, not {type(rules).__name__}.")
    made = [(primitive, _rules_for(cls, primitive, function)) for primitive, function in rules.items()]
    for primitive, mixes in made:
        for rule in mixes:
            quax.register(primitive)(rule)


def _rules_for(cls: type[HiValue], primitive: Any, function: Any) -> list[Callable[..., Any]]:
    if not isinstance(primitive, Primitive):
        raise TypeError(f"The key {primitive!r} is not a primitive. Write lax.add_p, for instance, and not lax.add.")
    if primitive.multiple_results:
        raise NotImplementedError(f"{primitive} has several results. Write its rule with quax.register.")
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise TypeError(f"The rule for {primitive} is {function!r}, not a function with a signature.") from None
    kinds = [parameter.kind for parameter in parameters]
    count = kinds.count(Parameter.POSITIONAL_ONLY) + kinds.count(Parameter.POSITIONAL_OR_KEYWORD)
    if Parameter.VAR_POSITIONAL in kinds or not 1 <= count <= MAX_OPERANDS:
        raise TypeError(f"The rule for {primitive} must name 1 to {MAX_OPERANDS} positional operands, without *args.")
    keywords = {parameter.name for parameter in parameters if parameter.kind is Parameter.KEYWORD_ONLY}

    def apply(*operands: Any, **given: Any) -> Any:
        wanted = given if Parameter.VAR_KEYWORD in kinds else {name: given[name] for name in keywords & given.keys()}
        result = function(*(x.leaf if isinstance(x, cls) else x for x in operands), **wanted)
        return _wrap(cls, result) if is_hi(result) else result

    return [_annotate(apply, mix) for mix in itertools.product([cls, ArrayLike], repeat=count) if cls in mix]


def _annotate(apply: Callable[..., Any], mix: tuple[Any, ...]) -> Callable[..., Any]:
    """Quax dispatches on a function's annotations."""

    def rule(*operands: Any, **given: Any) -> Any:
        return apply(*operands, **given)

    operands = [Parameter(f"x{i}", Parameter.POSITIONAL_ONLY, annotation=kind) for i, kind in enumerate(mix)]
    vars(rule)["__signature__"] = inspect.Signature([*operands, Parameter("given", Parameter.VAR_KEYWORD)])
    rule.__annotations__ = {operand.name: operand.annotation for operand in operands}
    return rule


def _wrap(cls: type[HiValue], leaf: Any) -> HiValue:
    """`cls(leaf)`, so that the subclass's `__init__` and `__check_init__` run.

    An `__init__` that cannot take a leaf back is left out: one that needs more arguments, hands the leaf to JAX or
    NumPy as an array, or wraps it again. Every `__check_init__` still runs.
    """
    if len(dataclasses.fields(cls)) > 1:
        return cls(leaf)
    if _takes_one_argument(cls):
        try:
            if jax.typeof((value := cls(leaf)).leaf) == jax.typeof(leaf):
                return value
        except Exception as error:
            *_, (innermost, _) = traceback.walk_tb(error.__traceback__)
            if innermost.f_globals.get("__name__", "").partition(".")[0] not in ("jax", "numpy"):
                raise
    value = object.__new__(cls)
    object.__setattr__(value, "leaf", leaf)
    for check in filter(None, (vars(each).get("__check_init__") for each in cls.__mro__)):
        check(value)
    return value


@functools.cache
def _takes_one_argument(cls: type[HiValue]) -> bool:
    return not isinstance(attempt(inspect.signature(cls.__init__).bind, None, None), TypeError)
