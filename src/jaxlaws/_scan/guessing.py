"""Finds arguments that a function takes, by tracing it on guesses. A trace computes nothing."""

import ast
import inspect
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import jax
import numpy as np

from .._arrays.pytrees import Function, is_inexact, widened
from .._core.program import Program
from .._errors import attempted, summary
from .._generation import shapes
from .._generation.call import Arguments, Call
from .roles import INDEX, SHAPES, Guess, NoGuess, guesses

MAX_TRACES = 1200
SIZES = {"n": 5, "m": 3, "k": 7}, {"n": 8, "m": 4, "k": 12}, {"n": 3, "m": 3, "k": 3}, {"n": 2, "m": 2, "k": 2}
NARROWER = "-10..10", "0.1..10", "1..10", "0.01..0.99"
TRACER_ERRORS = jax.errors.JAXTypeError, jax.errors.JAXIndexError


@dataclass(frozen=True)
class Domain:
    """A guess for each parameter that has no default. A name is empty for one that is passed by position."""

    names: tuple[str, ...]
    guesses: tuple[Guess, ...]
    sizes: Mapping[str, int]
    least: int = 1

    def texts(self) -> list[str]:
        least = max(self.least, 2 * any(each.dtype == "int32" for each in self.guesses))  # so that an index of 1 fits
        return [f"{name}=" * bool(name) + each.text(least) for name, each in zip(self.names, self.guesses, strict=True)]

    def narrowed(self) -> list["Domain"]:
        """Itself, and what to try if some of its inputs are rejected."""
        fixed = [
            replace(each, shape=" ".join(map(str, self._shape(each))), fixed=each.fixed.partition(",")[0])
            for each in self.guesses
        ]
        smallest = replace(self, guesses=tuple(fixed))
        positive = [smallest.bounded(range(len(fixed)), bounds) for bounds in NARROWER[1::2]]
        return [self, replace(self, least=4), smallest, *positive]

    def bounded(self, places: Iterable[int], bounds: str) -> "Domain":
        wide = {i for i in places if self.guesses[i].bounds in (Guess().bounds, *NARROWER)}
        return replace(
            self, guesses=tuple(replace(x, bounds=bounds) if i in wide else x for i, x in enumerate(self.guesses))
        )

    def _shape(self, guess: Guess) -> tuple[int, ...]:
        def size(name: str) -> int:
            return self.sizes.get(name, self.sizes["n"])

        return tuple(shapes.evaluate(axis.size, size) if axis.size else 2 for axis in shapes.parse(guess.shape))

    def call(self, seed: int = 0) -> Call:
        """One input, with the first of each static value."""
        random = np.random.default_rng(seed)

        def value(guess: Guess) -> object:
            if guess.fixed:
                return jax.random.key(0) if guess.fixed == "key" else ast.literal_eval(f"[{guess.fixed[7:]}]")[0]
            low, high = map(float, (guess.bounds or "0..1").split(".."))
            values = random.uniform(low, high, self._shape(guess))
            return np.asarray(
                np.round(values) if guess.bounds in ("", INDEX.bounds) and "float" not in guess.dtype else values,
                guess.dtype,
            )

        given = list(zip(self.names, map(value, self.guesses), strict=True))
        return Call.of(Arguments(tuple(x for name, x in given if not name), {name: x for name, x in given if name}))

    def without_nan(self, f: Function) -> "Domain":
        """NaN from ordinary numbers says that they are outside the function's domain."""

        def is_defined(domain: Domain) -> bool:
            results = (attempted(Program(f, call).eager, call.arrays) for call in map(domain.call, range(4)))
            return not any(np.isnan(widened(x)).any() for x in jax.tree.leaves(list(results)) if is_inexact(x))

        if is_defined(self.bounded(places := range(len(self.guesses)), NARROWER[0])):
            return self
        tries = [self.bounded(some, bounds) for bounds in NARROWER[1:] for some in [*([i] for i in places), places]]
        return next(filter(is_defined, tries), self)


def guessed(f: Function, twin: Function | None) -> Domain:
    """The likeliest domain that can be traced, and that the twin takes too. Failing that, one that runs eagerly."""
    names, options = _parameters(f)
    untraceable: list[Domain] = []
    without_twin: list[Domain] = []
    errors: list[Exception] = []
    for sizes, most in zip(SIZES, (MAX_TRACES, 60, 60, 60), strict=True):
        for combination in itertools.islice(_combinations(options), most):
            domain = Domain(names, combination, sizes)
            call = domain.call()
            result = attempted(jax.eval_shape, Program(f, call).apply, *call.arrays)
            if not isinstance(result, Exception):
                if not jax.tree.leaves(result):
                    raise NoGuess("it returns no array")
                if twin is None or _accepts(twin, call):
                    return _as_probed(domain)
                without_twin.append(domain)
                if len(without_twin) > len(SHAPES):
                    return _as_probed(without_twin[0])
            elif isinstance(result, TRACER_ERRORS):
                untraceable.append(domain)
            else:
                errors.append(result)
        if without_twin or (found := next(filter(partial(_runs_eagerly, f), untraceable[:30]), None)):
            return _as_probed(without_twin[0] if without_twin else cast(Domain, found))
    raise NoGuess(
        f"no guess at its arguments was accepted ({summary(errors[0])})" if errors else "it computes outside JAX"
    )


def _as_probed(domain: Domain) -> Domain:
    """If it took other sizes than the first, it does not take all."""
    return domain if domain.sizes is SIZES[0] else domain.narrowed()[2]


def _accepts(twin: Function, call: Call) -> bool:
    args, kwargs = call.filled(list(map(widened, call.arrays)))
    with np.errstate(all="ignore"):
        return not isinstance(attempted(lambda: twin(*args, **kwargs)), Exception)


def _runs_eagerly(f: Function, domain: Domain) -> bool:
    call = domain.call()
    return any(isinstance(x, jax.Array) for x in jax.tree.leaves(attempted(Program(f, call).eager, call.arrays)))


def _parameters(f: Function) -> tuple[tuple[str, ...], list[list[Guess]]]:
    signature = attempted(lambda: inspect.signature(f, eval_str=True))
    if isinstance(signature, Exception) and isinstance(signature := attempted(inspect.signature, f), Exception):
        raise NoGuess("it has no signature")
    needed = [
        p
        for p in signature.parameters.values()
        if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    if not needed:
        raise NoGuess("it needs no argument")
    options = [guesses(p, p is needed[0]) for p in needed]
    if all(each[0].fixed.startswith("static") for each in options):
        raise NoGuess("it takes no array")
    return tuple(p.name if p.kind is p.KEYWORD_ONLY else "" for p in needed), options


def _combinations(options: Sequence[Sequence[Guess]]) -> Iterator[tuple[Guess, ...]]:
    """One shape for all arrays first, and then ever less likely mixtures."""
    alike = (
        tuple(next((x for x in each if x.shape == shape), each[0]) for each in options)
        for shape in ("n", "m n", "n n", "")
    )
    yield from dict.fromkeys(alike)

    def cost(option: Sequence[Guess], place: int) -> int:
        is_static = bool(option[place].fixed) and place > 0
        return 2 if is_static else place % len(SHAPES) + place // len(SHAPES) * 2 if not option[0].fixed else place

    def at_cost(total: int, rest: Sequence[Sequence[Guess]]) -> Iterator[tuple[Guess, ...]]:
        if not rest:
            yield from [()] * (total == 0)
            return
        for place, guess in enumerate(rest[0]):
            if (own := cost(rest[0], place)) <= total:
                yield from ((guess, *others) for others in at_cost(total - own, rest[1:]))

    for total in range(3 * len(SHAPES)):
        yield from at_cost(total, options)
