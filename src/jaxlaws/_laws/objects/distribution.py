"""`jl.Distribution`, and one distribution as its laws see it."""

import importlib.util
import math
import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..._arrays.arguments import Named, NamesArguments, name_positional
from ..._arrays.pytrees import Array, Function, Tree, is_key, on_device, widen
from ..._compat import compat
from ..._core.example import Example, per_example
from ..._core.observation import Unjudged
from ..._core.subject import Adapter
from ..._errors import UsageError, attempt, show, summary
from ..._subjects.subject import BoundSubject
from . import spellings

SAMPLES, MIN_SAMPLES, MAX_NUMBERS = 2**17, 2**12, 2**21
PILOT = 32  # one sample in so many only chooses where the others are counted
CHUNK = 4096  # points of one compiled call


@dataclass(frozen=True)
class Distribution(Adapter, NamesArguments):
    """A family of distributions. `jl.check` takes one strategy for each parameter. It needs SciPy.

    Called with parameters, it gives one sample.

    Attributes:
        make: A class or function that makes an object with `sample` and `log_prob`, as NumPyro, Distrax, TensorFlow
            Probability or FlowJAX spell them.

    Example:
        >>> class Uniform:
        ...     def __init__(self, high):
        ...         self.sample = lambda key, shape: high * jax.random.uniform(key, shape)
        ...         self.log_prob = lambda x: jnp.where((x >= 0) & (x <= high), -jnp.log(high), -jnp.inf)
        >>> high = jl.arrays("", min_value=1, max_value=2)
        >>> jl.check(jl.Distribution(Uniform), high, laws=["normalised"], examples=1).ok
        True
    """

    make: Function

    def __post_init__(self) -> None:
        if not callable(self.make) or (spellings.is_distribution(self.make) and not isinstance(self.make, type)):
            raise UsageError(f"make={show(self.make)} should be a class or function that makes a distribution.")
        if importlib.util.find_spec("scipy") is None:
            raise UsageError("jl.Distribution needs SciPy. Install it with: pip install scipy")

    @property
    def recipe(self) -> tuple[object, ...]:
        return "Distribution", self.make

    def name_arguments(self, args: Sequence[Tree]) -> Named:
        """By the parameters of `make`."""
        return name_positional(self.make, args)

    def __call__(self, /, *parameters: Tree, **keywords: Tree) -> jax.Array:
        made = self.make(*parameters, **keywords)
        if not spellings.is_distribution(made):
            raise TypeError(f"make gave {show(made)}, which lacks `sample` or `log_prob`")
        return spellings.sample(made, jax.random.key(0))


@dataclass(frozen=True)
class Instance:
    """The distribution of one example. It samples in its own dtypes, and computes all else in float64."""

    example: Example

    def make(self, arrays: Sequence[Array]) -> Any:
        args, kwargs = self.example.call.filled(arrays)
        return self.example.context.subject.f.make(*args, **kwargs)

    @cached_property
    def native(self) -> Any:
        _ = self.example.result  # an example on which it raises is left to `runs`
        return self.make(list(map(on_device, self.example.call.arrays)))

    def call(self, function: Function, *args: Any) -> Any:
        """What this raises is the distribution's own doing."""
        with warnings.catch_warnings(action="ignore"):
            return BoundSubject("", "", function).call(*args)

    @cached_property
    def batch_shape(self) -> tuple[int, ...]:
        """As declared, or else that of `log_prob` at one sample."""
        if (declared := spellings.read_shape(self.native, "batch_shape")) is not None:
            return declared
        return tuple(self.call(spellings.read_part, self.native, "log_prob", self.example.result).shape)

    @cached_property
    def event_shape(self) -> tuple[int, ...]:
        declared = spellings.read_shape(self.native, "event_shape")
        return self.example.result.shape[len(self.batch_shape) :] if declared is None else declared

    @cached_property
    def key(self) -> jax.Array:
        """Other parameters get other samples."""
        arrays = (np.asarray(x).tobytes() for x in self.example.call.arrays if not is_key(x))
        return jax.random.key(zlib.crc32(b"".join(arrays)) // 2)

    @cached_property
    def samples(self) -> np.ndarray:
        """By sample, member of the batch and entry of the event."""
        shape = (*self.batch_shape, *self.event_shape)
        if not math.prod(shape) or math.prod(shape) * MIN_SAMPLES > MAX_NUMBERS:
            raise Unjudged(f"a sample is empty, or has more than {MAX_NUMBERS // MIN_SAMPLES} entries")
        count = min(MAX_NUMBERS // math.prod(shape), SAMPLES)
        drawn = self._run(
            "sample", lambda made, key: spellings.sample(made, key, (count,)), self.example.call.arrays, self.key
        )
        if drawn.shape != (count, *shape):
            raise Unjudged("its samples do not have the shape that it declares, which `batch` reports")
        return drawn.reshape(count, math.prod(self.batch_shape), -1)

    def list_members(self) -> list[int]:
        """Those of the batch that are judged."""
        count = self.samples.shape[1]
        return sorted({0, count // 2, count - 1})

    def name_member(self, member: int) -> str:
        index = [int(i) for i in np.unravel_index(member, self.batch_shape)]
        return f"for member {index} of the batch: " if index else ""

    @cached_property
    def is_discrete(self) -> bool:
        """Floats beyond 2**20 are almost whole numbers anyway."""
        samples = self.samples.astype(float)
        return bool((samples == np.round(samples)).all() and np.median(np.abs(samples)) < 2**20)

    def _run(self, name: str, function: Function, arrays: Sequence[Array], *others: Array) -> np.ndarray:
        """`function` of the distribution and the others, compiled once where it can be traced."""

        def apply(given: Sequence[Array], *rest: Array) -> jax.Array:
            return function(self.make(given), *rest)

        compiled = self.example.program.cache.fetch(("part", name), lambda: jax.jit(apply))
        try:
            return np.asarray(self.call(compiled, list(arrays), *others))
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
            return np.asarray(self.call(apply, list(map(on_device, arrays)), *map(jnp.asarray, others)))

    def _run_wide(self, name: str, function: Function, *points: np.ndarray) -> np.ndarray:
        with compat.enable_x64():
            found = attempt(self._run, name, function, list(map(widen, self.example.call.arrays)), *points)
        if isinstance(found, Unjudged):
            raise found
        if isinstance(found, Exception):
            self._run(name, function, self.example.call.arrays, *points)  # a failure, if this raises too
            raise Unjudged(f"its `{name}` does not run in float64 ({summary(found)})")
        return found.astype(float)

    def read(self, part: str, member: int) -> np.ndarray:
        """A part that takes no point, such as the mean, as a vector."""
        found = self._run_wide(part, lambda made: spellings.read_part(made, part))
        shape = self.batch_shape if part == "entropy" else (*self.batch_shape, *self.event_shape)
        if isinstance(whole := attempt(np.broadcast_to, found, shape), Exception):
            raise Unjudged(f"its `{part}` has the shape {found.shape}, and not {shape}")
        return whole.reshape(math.prod(self.batch_shape), -1)[member]

    def evaluate(self, part: str, member: int, points: np.ndarray) -> np.ndarray:
        """A part at each of some points. `log_prob` is minus infinity outside a declared support, and for NaN."""

        def at_points(made: Any, given: jax.Array) -> jax.Array:
            spread = given.reshape(len(given), *[1] * len(self.batch_shape), *self.event_shape)
            x = jnp.broadcast_to(spread, (len(given), *self.batch_shape, *self.event_shape))
            found = spellings.read_part(made, part, x)
            if part == "log_prob" and (support := spellings.read_support(made)):
                found = jnp.where(support(x), found, -jnp.inf)
            return jnp.broadcast_to(found, (len(given), *self.batch_shape)).reshape(len(given), -1)

        is_whole = part != "quantile" and self.samples.dtype.kind in "iub"
        flat, size = (
            points.reshape(len(points), -1).astype(int if is_whole else float),
            CHUNK if part == "log_prob" else 64,
        )
        chunks = np.resize(flat, (-(-len(flat) // size), size, flat.shape[1]))
        found = np.concatenate([self._run_wide(part, at_points, each)[:, member] for each in chunks])[: len(flat)]
        return np.where(np.isnan(found), -np.inf, found) if part == "log_prob" else found


@per_example
def find_instance(example: Example) -> Instance:
    return Instance(example)
