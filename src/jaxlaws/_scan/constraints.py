"""A domain for the parameters of a distribution, from the `arg_constraints` that its class declares.

A constraint is a function that says whether a value is valid. So some usual domains are tried on it, and the first
whose draws it all accepts is taken.
"""

import inspect
import itertools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from hypothesis import strategies as st

from .._arrays.pytrees import is_inexact
from .._errors import attempt, summary
from .._generation.call import arguments
from .._generation.domain import ArraySpec, Domain, Spec, StaticSpec
from .._generation.search import Search
from .._laws.objects import spellings
from .._laws.objects.distribution import Distribution
from .roles import NoGuess

_RANGES = (-2, 2), (0.5, 4), (0.1, 0.9), (3.5, 8), (-4, -0.5)
_CANDIDATES: dict[int, list[Spec]] = {
    0: [*(ArraySpec("", bounds=each) for each in _RANGES), StaticSpec((6,))],
    1: [
        *(ArraySpec("3", bounds=each) for each in _RANGES),
        ArraySpec("3", bounds=(0.05, 1), options=(("structure", "simplex"),)),
        ArraySpec("3", bounds=(-2, 2), options=(("structure", "increasing"),)),
        ArraySpec("3", bounds=(-1, 1), options=(("structure", "unit"),)),
    ],
    2: [
        ArraySpec("3 3", bounds=(-2, 2)),
        ArraySpec("3 3", bounds=(-2, 2), options=(("structure", "positive-definite"),)),
        ArraySpec("3 3", bounds=(0.5, 2), options=(("structure", "lower"),)),
    ],
}
# Ends of an interval constrain each other, which no declaration says. These ranges keep them in order.
_ENDS: dict[str, list[Spec]] = {
    "low": [ArraySpec(bounds=(-2, -0.5)), ArraySpec(bounds=(0.2, 0.9)), StaticSpec((-2,))],
    "high": [ArraySpec(bounds=(1.5, 4)), StaticSpec((4,))],
}
_SIZES = "dimension", "dim", "num_steps"
MAX_DOMAINS = 12


def find_declared_domain(cls: Any) -> Domain:
    """The first on which the class can be made and sampled. Of parameters that default to None, one may be needed."""
    declared = getattr(cls, "arg_constraints", None)
    if not isinstance(declared, dict) or isinstance(signature := attempt(inspect.signature, cls), Exception):
        raise NoGuess("it declares no `arg_constraints`, and no recorded call shows one")
    parameters = [p for p in signature.parameters.values() if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    needed = [p.name for p in parameters if p.default is p.empty or (p.name in declared and p.default is not None)]
    optional = [p.name for p in parameters if p.name in declared and p.default is None]
    error: Exception | None = None
    for names in needed, *([*needed, name] for name in optional):
        candidates = [list(_list_specs(name, declared.get(name), "low" in names)) for name in names]
        if lacking := [name for name, each in zip(names, candidates, strict=True) if not each]:
            error = error or NoGuess(f"no value is known for its parameter `{lacking[0]}`")
        for specs in itertools.islice(
            sorted(itertools.product(*candidates), key=lambda each: _rank(each, candidates)), MAX_DOMAINS
        ):
            if not isinstance(tried := attempt(_try_out, cls, Domain(tuple(names), specs)), Exception):
                return tried
            error = error or NoGuess(f"it refuses the values that its constraints allow ({summary(tried)})")
    raise error or NoGuess("it has no parameters")


def _rank(specs: tuple[Spec, ...], candidates: list[list[Spec]]) -> int:
    return sum(each.index(spec) for spec, each in zip(specs, candidates, strict=True))


def _list_specs(name: str, constraint: Any, has_ends: bool) -> Iterator[Spec]:
    """A constraint that speaks of one entry also serves a vector."""
    if name in _SIZES:
        yield StaticSpec((3,))
    if constraint is None:
        return
    if has_ends and name in _ENDS:
        yield from (spec for spec in _ENDS[name] if _is_allowed(constraint, spec, True))
        return
    rank = attempt(lambda: int(constraint.event_dim))
    ranks = (0, 1) if isinstance(rank, Exception) or rank == 0 else (rank,)
    for specs in (_CANDIDATES.get(each, []) for each in ranks):
        yield from itertools.islice((spec for spec in specs if _is_allowed(constraint, spec, False)), 2)


def _draw(domain: Domain, count: int) -> list[dict[str, Any]]:
    search = Search(st.builds(arguments, **_as_strategies(domain)), seed=0, count=count, has_one_shape=True)
    return [(call := each.call).filled(call.arrays)[1] for each in search.examples()]


def _as_strategies(domain: Domain) -> dict[str, Any]:
    return {name: x if isinstance(x, st.SearchStrategy) else st.just(x) for name, x in domain.strategies()[1].items()}


def _is_allowed(constraint: Any, spec: Spec, is_an_end: bool) -> bool:
    """A constraint that depends on other parameters raises."""
    values = [each["x"] for each in _draw(Domain(("x",), (spec,)), 8)]
    allowed = attempt(lambda: all(np.all(constraint(np.asarray(x))) for x in values))
    return is_an_end if isinstance(allowed, Exception) else allowed


def _try_out(cls: Any, domain: Domain) -> Domain:
    with warnings.catch_warnings(action="ignore"):
        for kwargs in _draw(domain, 3):
            x = Distribution(cls)(**kwargs)
            if not np.isfinite(spellings.read_part(cls(**kwargs), "log_prob", x)).all():
                raise ValueError("log_prob of a sample is not finite")
            if x.dtype.kind in "iu" and any(is_inexact(kwargs.get(name)) for name in _ENDS):
                raise ValueError("whole numbers need whole ends")
    return domain
