"""Which calls are valid, as typed data. A domain makes strategies, and can be printed as the source of the same."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from hypothesis import strategies as st

from .call import Arguments
from .strategies import arrays, keys, nondiff, pooled, static

Bounds = tuple[float | None, float | None]  # None leaves that end open


@dataclass(frozen=True)
class ArraySpec:
    """Arrays of a shape pattern, such as "b n". `options` are further keywords of `jl.arrays`, with their values.

    With `cast`, they are converted to that dtype once they are drawn.
    """

    shape: str = ""
    dtypes: tuple[str, ...] = ("float32",)
    bounds: Bounds = (None, None)
    options: tuple[tuple[str, Any], ...] = ()
    is_differentiable: bool = True
    cast: str | None = None

    def _keywords(self) -> dict[str, Any]:
        bounds = zip(("min_value", "max_value"), self.bounds, strict=True)
        return {name: bound for name, bound in bounds if bound is not None} | dict(self.options)

    def strategy(self) -> Any:
        drawn = arrays(self.shape, self.dtypes, **self._keywords())
        drawn = drawn.map(lambda x: x.astype(self.cast)) if self.cast else drawn
        return drawn if self.is_differentiable else nondiff(drawn)

    def source(self) -> str:
        parts = [json.dumps(self.shape, ensure_ascii=False)]
        if self.dtypes != ("float32",):
            parts.append(json.dumps(self.dtypes if len(self.dtypes) > 1 else self.dtypes[0]))
        parts += [f"{name}={value!r}" for name, value in self._keywords().items()]
        drawn = f"jl.arrays({', '.join(parts)})"
        drawn += f'.map(lambda x: x.astype("{self.cast}"))' if self.cast else ""
        return drawn if self.is_differentiable else f"jl.nondiff({drawn})"


@dataclass(frozen=True)
class KeySpec:
    """Typed PRNG keys."""

    def strategy(self) -> Any:
        return keys()

    def source(self) -> str:
        return "jl.keys()"


@dataclass(frozen=True)
class StaticSpec:
    """One of these values, fixed at trace time."""

    choices: tuple[Any, ...]

    def strategy(self) -> Any:
        return static(self.choices[0] if len(self.choices) == 1 else pooled(self.choices))

    def source(self) -> str:
        if len(self.choices) == 1:
            return f"jl.static({self.choices[0]!r})"
        return f"jl.static(jl.pooled({list(self.choices)!r}))"


Spec = ArraySpec | KeySpec | StaticSpec


@dataclass(frozen=True)
class Domain:
    """The spec of each argument, and its keyword. That is empty for an argument that is passed by position."""

    keywords: tuple[str, ...]
    specs: tuple[Spec, ...]

    def map(self, change: Callable[[Spec], Spec]) -> "Domain":
        return replace(self, specs=tuple(map(change, self.specs)))

    def bind(self, make: Callable[[Spec], Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """`(args, kwargs)`, with what `make` gives for each spec."""
        named = list(zip(self.keywords, map(make, self.specs), strict=True))
        return tuple(x for keyword, x in named if not keyword), {keyword: x for keyword, x in named if keyword}

    def strategies(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return self.bind(lambda spec: spec.strategy())

    def calls(self) -> st.SearchStrategy[Arguments]:
        return _draw_call(self)

    def source(self) -> list[str]:
        """The arguments of `jl.conforms` that draw the same inputs."""
        args, kwargs = self.bind(lambda spec: spec.source())
        named = ", ".join(f'"{keyword}": {source}' for keyword, source in kwargs.items())
        return [*args, f"kwargs={{{named}}}"] if kwargs else list(args)


@st.composite
def _draw_call(draw: st.DrawFn, domain: Domain) -> Arguments:
    def draw_one(spec: Spec) -> Any:
        strategy = _make_once(spec) if isinstance(spec, ArraySpec) else spec.strategy()
        return draw(strategy) if isinstance(strategy, st.SearchStrategy) else strategy

    return Arguments(*domain.bind(draw_one))


_make_once = lru_cache(256)(ArraySpec.strategy)  # making a strategy costs far more than a draw
