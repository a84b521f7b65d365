"""Which keys a program consumes, and where."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn

from . import compat, primitives, walker
from .arrays import Array, Function, Tree, is_array, is_key, keys_like, may_be_raw_keys
from .origins import JAX_ITSELF, Chain, chain_at, line_of, owner
from .quick import compiled_quickly
from .rewriting import Rewriting
from .walker import Site, Values, bind, kind_of, nested

_NOT_CONSUMING = {"random_clone", "random_fold_in", "random_unwrap"}
_IDLE = np.uint32(0x9E3779B9)  # every word of a key whose draws are thrown away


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

    def tap(site: Site, equation: JaxprEqn, operands: Values) -> jax.Array | None:
        met[site] = equation
        if not (_is_sampler(equation) or _consumes(equation)) or not any(map(is_key, operands)):
            return None
        bits = jax.random.key_data(next(filter(is_key, operands)))
        halves = jnp.concatenate([bits >> 16, bits & 0xFFFF], -1).astype(np.float32)
        return jnp.where(_is_idle(bits)[..., None], np.nan, halves)

    rewriting = Rewriting(_rule(), tap, enters=lambda equation: not _is_sampler(equation))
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


def has_unfollowed_keys(program: ClosedJaxpr) -> bool:
    """Whether a key is consumed inside something that is run whole, such as a batch of loops."""
    holders = (chain[1:] for chain in walker.chains(program) if _consumes(chain[0]))
    return any(None in map(kind_of, each) and not any(map(_is_sampler, each)) for each in holders)


def _rule() -> Callable[[JaxprEqn, Values], Values]:
    """A mapped cond runs every branch, on `select(is_taken, stop_gradient(x), x)`. Untaken, its keys are idle."""
    clones = itertools.count(2**31)
    stopped: dict[int, object] = {}

    def rule(equation: JaxprEqn, operands: Values) -> Values:
        results, given = bind(equation, operands), equation.invars
        match equation.primitive.name, operands:
            case "random_clone", _:  # which says that a key is used again on purpose
                return [keys_like(results[0], _bits(results[0]) ^ np.uint32(next(clones)))]
            case "stop_gradient", _:
                stopped[id(equation.outvars[0])] = given[0]
            case "select_n", [is_taken, _, x] if stopped.get(id(given[1]), given[1]) is given[2]:
                if is_key(x) or (is_array(x) and may_be_raw_keys(x)):
                    return [_idle_where(jnp.logical_not(is_taken), x)]
            case "random_split" | "random_fold_in", [key, *_]:
                return [_idle_where(_is_idle(_bits(key)), results[0])]
        return results

    return rule


def _is_idle(bits: jax.Array) -> jax.Array:
    return (bits == _IDLE).all(-1)


def _idle_where(is_idle: jax.Array, keys: Tree) -> Tree:
    bits = _bits(keys)
    return keys_like(keys, jnp.where(jnp.expand_dims(is_idle, range(is_idle.ndim, bits.ndim)), _IDLE, bits))


def _bits(keys: Tree) -> jax.Array:
    return jax.random.key_data(keys) if is_key(keys) else jnp.asarray(keys)


def _consumes(equation: JaxprEqn) -> bool:
    """Releases differ in which samplers are primitives, so those that consume nothing are the ones listed."""
    name = equation.primitive.name
    return primitives.is_random(name) and name not in _NOT_CONSUMING and bool(_keys_of(equation))


def _keys_of(equation: JaxprEqn) -> list[Tree]:
    types: list[Tree] = [each.aval for each in equation.invars]
    return [each for each in types if jnp.issubdtype(each.dtype, jax.dtypes.prng_key)]


def _is_sampler(equation: JaxprEqn) -> bool:
    """One of JAX's own. Some try two methods with one key, and keep one answer."""
    if kind_of(equation) != "call":
        return False
    inner = (chain for chain in walker.chains(nested(equation)[0]) if _consumes(chain[0]))
    line = line_of(chain) if (chain := next(inner, None)) else None
    return line is not None and owner(line.file) == JAX_ITSELF and "random" in line.file.rpartition("_src")[2]


def _use(chain: Chain) -> Use:
    key = _keys_of(chain[0])[0]
    transforms = [name for equation in reversed(chain) for name in compat.transforms_around(equation)]
    is_shared = not key.shape and "vmap" in transforms and "jvp" not in transforms  # a Jacobian maps over tangents
    return Use(chain, chain[0].primitive.name == "random_split", is_shared)
