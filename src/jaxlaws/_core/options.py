"""The keyword arguments of `check` and `conforms`."""

import math
import numbers
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from .._arrays.pytrees import Function
from .._errors import UsageError, show
from .._generation.call import Arguments
from .example import Reference
from .law import Law, reject_unknown_keywords


@dataclass(frozen=True)
class Known:
    """A limitation that is accepted. The law is reported as `known` where it fails, and warns once it no longer does.

    Attributes:
        law: The name of the law that fails.
        reason: Why that is accepted. The report shows it.
        when: Called with an example's arguments, it says whether the limitation covers them. None covers all.

    Example:
        >>> eager_only = jl.Known("jit", "it calls NumPy")
        >>> report = jl.check(np.sin, jl.arrays("3"), laws=["jit"], known=[eager_only], examples=2)
        >>> report.results[0].status.value
        'known'
    """

    law: str
    reason: str
    when: Function | None = None


class Options(TypedDict, total=False):
    """The docstring of `check` describes them."""

    reference: Function | Reference | None
    kwargs: Mapping[str, object] | None
    laws: Sequence[str | Law] | Literal["all"] | None
    tolerance: float | Function | Mapping[str, float | Function] | None
    observe: Function | Mapping[str, Function] | None
    pinned: Sequence[Arguments]
    skip: Mapping[str, str] | None
    known: Sequence[Known]
    examples: int | None
    seed: int | None
    strict: bool
    points: float | Mapping[Any, float] | None


def validate(options: Options) -> None:
    reject_unknown_keywords(options, Options)
    fewest = 0 if options.get("pinned") else 1

    def all_are(kinds: type | types.UnionType) -> Callable[[object], bool]:
        return lambda given: isinstance(given, list | tuple) and all(isinstance(each, kinds) for each in given)

    rules: dict[str, tuple[Callable[[Any], bool], str]] = {
        "reference": (lambda x: callable(x) or isinstance(x, Reference), "a function"),
        "kwargs": (lambda x: isinstance(x, Mapping), "a dict of strategies or constants by name"),
        "laws": (
            lambda x: x == "all" or (all_are(str | Law)(x) and len(x) > 0),
            '"all", or a list of law names and @jl.law functions',
        ),
        "tolerance": (lambda x: callable(x) or (isinstance(x, numbers.Real) and not x < 0), "0 or more, or a function"),
        "observe": (callable, "a function"),
        "pinned": (all_are(Arguments), "a list of jl.arguments(...)"),
        "skip": (lambda x: isinstance(x, Mapping) and all(x.values()), "a dict of reasons by law name"),
        "known": (all_are(Known), "a list of jl.Known(...)"),
        "examples": (lambda x: isinstance(x, int) and x >= fewest, "1 or more (0 with pinned=)"),
        "points": (lambda x: isinstance(x, int | float) and 0 <= x < math.inf, "0 or more, or a dict of that by law"),
        "seed": (lambda x: isinstance(x, int), "a whole number"),
    }
    for name, given in options.items():
        values = by_law(given).values() if name in ("tolerance", "observe", "points") else [given]
        if given is not None and name in rules and not all(map(rules[name][0], values)):
            raise UsageError(f"{name}={show(given)} should be {rules[name][1]}.")


def by_law(given: Any) -> dict[str, Any]:
    """An option that is given for all laws, or as a dict by law or by its name."""
    if not isinstance(given, Mapping):
        return {} if given is None else {"all": given}
    return {str(getattr(law, "name", law)): value for law, value in given.items()}
