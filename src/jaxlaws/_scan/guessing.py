"""Finds arguments that a function takes, by tracing it on guesses. A trace computes nothing."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import jax
import numpy as np

from .._arrays.pytrees import Function, is_inexact, widen
from .._core.program import Program
from .._errors import attempt, summary
from .._generation import shapes
from .._generation.call import Arguments, Call
from .._generation.domain import ArraySpec, Bounds, Domain, KeySpec, Spec, StaticSpec
from .options import read_signature
from .roles import INDEX, MASK, REAL, SHAPES, NoGuess, guess_specs

Sizes = Mapping[str, int]  # of the named axes. One with another name is as long as n
# The first sizes all differ, so a trace that succeeds shows which axes go together. The others suit functions that
# need an even length, a square or a pair.
SIZES = {"n": 5, "m": 3, "k": 7}, {"n": 8, "m": 4, "k": 12}, {"n": 3, "m": 3, "k": 3}, {"n": 2, "m": 2, "k": 2}
MAX_TRACES = 1200, 60, 60, 60  # for each of those
MAX_EAGER_CALLS = 30
MODERATE, POSITIVE, ABOVE_ONE, BELOW_ONE = (-10, 10), (0.1, 10), (1, 10), (0.01, 0.99)
TRACER_ERRORS = jax.errors.JAXTypeError, jax.errors.JAXIndexError


def guess_domain(f: Function, reference: Function | None) -> Domain:
    """The likeliest domain that can be traced, and that the reference takes. Failing that, one that runs eagerly."""
    keywords, candidates = _read_parameters(f)
    errors: list[Exception] = []
    untraceable: list[tuple[Domain, Sizes]] = []
    for sizes, limit in zip(SIZES, MAX_TRACES, strict=True):
        refused: list[Domain] = []  # by the reference alone
        for specs in itertools.islice(_combinations(candidates), limit):
            domain = Domain(keywords, specs)
            call = draw_call(domain, sizes)
            result = attempt(jax.eval_shape, Program(f, call).apply, *call.arrays)
            if isinstance(result, TRACER_ERRORS):
                untraceable.append((domain, sizes))
            elif isinstance(result, Exception):
                errors.append(result)
            elif not jax.tree.leaves(result):
                raise NoGuess("it returns no array")
            elif reference is None or _accepts(reference, call):
                return _as_probed(domain, sizes)
            else:
                refused.append(domain)
                if len(refused) > len(SHAPES):
                    break
        if refused:
            return _as_probed(refused[0], sizes)
        for domain, its_sizes in untraceable[:MAX_EAGER_CALLS]:
            if _runs_eagerly(f, draw_call(domain, its_sizes)):
                return _as_probed(domain, its_sizes)
    if not errors:
        raise NoGuess("it computes outside JAX")
    raise NoGuess(f"no guess at its arguments was accepted ({summary(errors[0])})")


def avoid_nan(f: Function, domain: Domain) -> Domain:
    """NaN from ordinary numbers says that they are outside the function's domain, so narrow one argument or all."""

    def is_defined(narrower: Domain) -> bool:
        calls = [draw_call(narrower, SIZES[0], seed) for seed in range(4)]
        results = [attempt(Program(f, call).eager, call.arrays) for call in calls]
        return not any(np.isnan(widen(x)).any() for x in jax.tree.leaves(results) if is_inexact(x))

    places = range(len(domain.specs))
    if is_defined(_with_bounds(domain, MODERATE, places)):
        return domain
    groups: list[Collection[int]] = [*([place] for place in places), places]
    tries = [_with_bounds(domain, bounds, group) for bounds in (POSITIVE, ABOVE_ONE, BELOW_ONE) for group in groups]
    return next(filter(is_defined, tries), domain)


def list_narrowings(domain: Domain) -> list[Domain]:
    """The domain without empty arrays, and then what to try if the function rejects some of its inputs."""
    has_index = any(isinstance(spec, ArraySpec) and spec.dtypes == INDEX.dtypes for spec in domain.specs)
    min_sides = 2 if has_index else 1, 4  # an index of 1 has to fit
    fixed = domain.map(partial(_fix, SIZES[0]))
    positive = [_with_bounds(fixed, bounds, range(len(fixed.specs))) for bounds in (POSITIVE, BELOW_ONE)]
    return [*(domain.map(partial(_with_min_side, side)) for side in min_sides), fixed, *positive]


def _with_min_side(side: int, spec: Spec) -> Spec:
    if isinstance(spec, ArraySpec) and re.search(r"[^\d ]", spec.shape):
        return replace(spec, options=(("min_side", side),))
    return spec


def _with_bounds(domain: Domain, bounds: Bounds, places: Collection[int]) -> Domain:
    """Bounds that a parameter's name or dtype suggested are kept."""
    specs = list(domain.specs)
    for place in places:
        spec = specs[place]
        if isinstance(spec, ArraySpec) and spec.bounds in (REAL.bounds, MODERATE, POSITIVE, ABOVE_ONE, BELOW_ONE):
            specs[place] = replace(spec, bounds=bounds)
    return replace(domain, specs=tuple(specs))


def _as_probed(domain: Domain, sizes: Sizes) -> Domain:
    """If it took other sizes than the first, it does not take all."""
    return domain if sizes is SIZES[0] else domain.map(partial(_fix, sizes))


def _fix(sizes: Sizes, spec: Spec) -> Spec:
    """Only the shape, or the static value, that `draw_call` takes."""
    if isinstance(spec, ArraySpec):
        return replace(spec, shape=" ".join(map(str, _shape_of(spec, sizes))))
    return StaticSpec(spec.choices[:1]) if isinstance(spec, StaticSpec) else spec


def _shape_of(spec: ArraySpec, sizes: Sizes) -> tuple[int, ...]:
    def size(name: str) -> int:
        return sizes.get(name, sizes["n"])

    return tuple(shapes.evaluate(axis.size, size) if axis.size else 2 for axis in shapes.parse(spec.shape))


def draw_call(domain: Domain, sizes: Sizes, seed: int = 0) -> Call:
    """One input, with the first of each static value."""
    random = np.random.default_rng(seed)

    def draw(spec: Spec) -> object:
        if isinstance(spec, KeySpec):
            return jax.random.key(0)
        if isinstance(spec, StaticSpec):
            return spec.choices[0]
        low, high = spec.bounds
        values = random.uniform(low or 0, 1 if high is None else high, _shape_of(spec, sizes))
        is_whole = spec.bounds in (MASK.bounds, INDEX.bounds) and "float" not in spec.dtypes[0]
        return np.asarray(np.round(values) if is_whole else values, spec.dtypes[0])

    return Call.of(Arguments(*domain.bind(draw)))


def _accepts(reference: Function, call: Call) -> bool:
    args, kwargs = call.filled(list(map(widen, call.arrays)))
    with np.errstate(all="ignore"):
        return not isinstance(attempt(lambda: reference(*args, **kwargs)), Exception)


def _runs_eagerly(f: Function, call: Call) -> bool:
    return any(isinstance(x, jax.Array) for x in jax.tree.leaves(attempt(Program(f, call).eager, call.arrays)))


def _read_parameters(f: Function) -> tuple[tuple[str, ...], list[list[Spec]]]:
    """The keyword and the candidates of each parameter that has no default."""
    if (signature := read_signature(f)) is None:
        raise NoGuess("it has no signature")
    named = [p for p in signature.parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    needed = [p for p in named if p.default is p.empty]
    if not needed:
        raise NoGuess("it needs no argument")
    candidates = [guess_specs(p, is_first=p is needed[0]) for p in needed]
    if all(isinstance(each[0], StaticSpec) for each in candidates):
        raise NoGuess("it takes no array")
    return tuple(p.name if p.kind is p.KEYWORD_ONLY else "" for p in needed), candidates


def _combinations(candidates: Sequence[Sequence[Spec]]) -> Iterator[tuple[Spec, ...]]:
    """One shape for all arrays first, and then ever less likely mixtures: by the sum of their candidates' costs."""

    def of_shape(specs: Sequence[Spec], shape: str) -> Spec:
        return next((spec for spec in specs if getattr(spec, "shape", "") == shape), specs[0])

    def at_cost(total: int, rest: Sequence[Sequence[Spec]]) -> Iterator[tuple[Spec, ...]]:
        if rest:
            for place, spec in enumerate(rest[0]):
                if (own := _cost(rest[0], place)) <= total:
                    yield from ((spec, *others) for others in at_cost(total - own, rest[1:]))
        elif total == 0:
            yield ()

    yield from dict.fromkeys(tuple(of_shape(each, shape) for each in candidates) for shape in ("n", "m n", "n n", ""))
    for total in range(3 * len(SHAPES)):
        yield from at_cost(total, candidates)


def _cost(specs: Sequence[Spec], place: int) -> int:
    """How unlikely a candidate is. Each later shape costs 1, and each later role 2."""
    if place > 0 and not isinstance(specs[place], ArraySpec):
        return 2
    if not isinstance(specs[0], ArraySpec):
        return place
    role, shape = divmod(place, len(SHAPES))
    return 2 * role + shape
