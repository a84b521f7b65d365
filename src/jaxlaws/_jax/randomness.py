"""Which keys a program consumes, and where."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import JaxprEqn

from . import compat, walker
from .arrays import Array, Function, Tree, is_key
from .origins import JAX_ITSELF, Chain, chain_at, line_of, owner
from .quick import compiled_quickly
from .rewriting import Rewriting
from .walker import Site, Values, bind, kind_of, nested

_CONSUMING = {"random_bits", "random_gamma", "random_split"}


@dataclass(frozen=True, eq=False)
class Use:
    """`is_shared` says that every member of a vmap gets this one key."""

    chain: Chain
    is_split: bool
    is_shared: bool


Consumed = list[tuple[Use, list[bytes]]]  # in the order of the program


def consumption(f: Function, arrays: Sequence[Array]) -> Callable[[Sequence[Array]], Consumed] | None:
    """A function that tells it for given arrays. None if the program consumes no key."""
    met: dict[Site, JaxprEqn] = {}
    clones = itertools.count(2**31)

    def tap(site: Site, equation: JaxprEqn, operands: Values) -> jax.Array | None:
        met[site] = equation
        if not (_is_sampler(equation) or equation.primitive.name in _CONSUMING) or not any(map(is_key, operands)):
            return None
        bits = jax.random.key_data(next(filter(is_key, operands)))
        return jnp.concatenate([bits >> 16, bits & 0xFFFF], -1).astype(np.float32)

    def rule(equation: JaxprEqn, operands: Values) -> Values:
        if equation.primitive.name != "random_clone":  # which says that a key is used again on purpose
            return bind(equation, operands)
        bits = jax.random.key_data(operands[0]) ^ np.uint32(next(clones))
        return [jax.random.wrap_key_data(bits, impl=jax.random.key_impl(operands[0]))]

    rewriting = Rewriting(rule, tap, enters=lambda equation: not _is_sampler(equation))
    traced = jax.jit(lambda *given: rewriting.of(f, *given)[1]).trace(*arrays)
    if not (sites := sorted(traced.out_info)):
        return None
    uses, compiled = [_use(chain_at(met, site)) for site in sites], compiled_quickly(traced)

    def consumed(given: Sequence[Array]) -> Consumed:
        taps = compiled(*given)
        rows = (np.reshape(np.asarray(taps[site]), (-1, taps[site].shape[-1])) for site in sites)
        return [
            (use, [key.tobytes() for key in keys if np.isfinite(key).all()])
            for use, keys in zip(uses, rows, strict=True)
        ]

    return consumed


def _is_sampler(equation: JaxprEqn) -> bool:
    """One of JAX's own. Some try two methods with one key, and keep one answer."""
    if kind_of(equation) != "call":
        return False
    inner = (chain for chain in walker.chains(nested(equation)[0]) if chain[0].primitive.name in _CONSUMING)
    line = line_of(chain) if (chain := next(inner, None)) else None
    return line is not None and owner(line.file) == JAX_ITSELF and "random" in line.file.rpartition("_src")[2]


def _use(chain: Chain) -> Use:
    key: Tree = next(
        each.aval for each in chain[0].invars if jnp.issubdtype(cast(Any, each.aval).dtype, jax.dtypes.prng_key)
    )
    transforms = [name for equation in reversed(chain) for name in compat.transforms_around(equation)]
    is_shared = not key.shape and "vmap" in transforms and "jvp" not in transforms  # a Jacobian maps over tangents
    return Use(chain, chain[0].primitive.name == "random_split", is_shared)
