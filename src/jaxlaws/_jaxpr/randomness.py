"""Which keys a program consumes, and where.

The program is run with a tap on every equation that consumes a key, which gives the key's very bits. So a reuse is two
equal keys, however they were copied, sliced or carried through loops. Two kinds of keys are marked in their bits, so
that the mark follows them everywhere: clones, and the idle keys of a branch whose result is thrown away.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn

from .._arrays.pytrees import Array, Function, Tree, is_array, is_key, keys_like, may_be_raw_keys
from .._compat import compat
from .._compat.private_names import CUSTOM_JVP_FRAME, JVP_FRAME
from . import primitives, walker
from .origins import JAX_ITSELF, Chain, chain_at, line_of, own_frames, owner
from .rewriting import Rewriting
from .unoptimised import compile_unoptimised
from .walker import Site, Taps, Values, bind, kind_of, nested

_NOT_CONSUMING = {"random_clone", "random_fold_in", "random_unwrap"}
_IDLE = np.uint32(0x9E3779B9)  # every word of a key whose draws are thrown away
_CLONED = 0xC10E  # the first 16 bits of a clone, and of every key that is made from one

Key = tuple[int, ...]  # its bits, 16 at a time


@dataclass(frozen=True, eq=False)
class Use:
    """One place where keys are consumed.

    `is_shared` says that the members of a vmap get one key. `derivatives` counts the differentiations around it.
    `is_in_a_rule` says that it is part of a backward pass or a custom JVP, which draw the function's numbers again.
    """

    chain: Chain
    is_split: bool
    is_shared: bool
    derivatives: int
    is_in_a_rule: bool


@dataclass(frozen=True)
class Consumed:
    """The keys of one call. `uses` are in the order of the program, and `returned` are the keys in the result."""

    uses: list[tuple[Use, list[Key]]]
    returned: list[Key]


def trace_key_uses(f: Function, arrays: Sequence[Array]) -> Callable[[Sequence[Array]], Consumed] | None:
    """A function that tells it for given arrays. None if the program consumes no key."""
    met: dict[Site, JaxprEqn] = {}

    def tap(site: Site, equation: JaxprEqn, operands: Values) -> jax.Array | None:
        met[site] = equation
        if not (_is_sampler(equation) or _consumes(equation)) or not any(map(is_key, operands)):
            return None
        return _halves(next(filter(is_key, operands)))

    def follow(*given: Array) -> tuple[Taps, list[jax.Array]]:
        result, taps = Rewriting(_rule(), tap, enters=lambda equation: not _is_sampler(equation)).of(f, *given)
        return taps, [_halves(leaf) for leaf in jax.tree.leaves(result) if holds_keys(leaf)]

    traced = jax.jit(follow).trace(*arrays)
    if not (sites := sorted(traced.out_info[0])):
        return None
    forward_modes = max(map(_forward_modes, met.values()))
    uses, compiled = [_use(chain_at(met, site), forward_modes) for site in sites], compile_unoptimised(traced)

    def consumed(given: Sequence[Array]) -> Consumed:
        taps, returned = compiled(*given)
        used = [(use, _unpack(taps[site])) for use, site in zip(uses, sites, strict=True)]
        return Consumed(used, [key for leaf in returned for key in _unpack(leaf)])

    return consumed


def holds_keys(leaf: Tree) -> bool:
    """Whether it is an array of keys, typed or raw."""
    return is_key(leaf) or (is_array(leaf) and may_be_raw_keys(leaf))


def is_cloned(key: Key) -> bool:
    return key[0] == _CLONED


def shift_keys(keys: Array, by: int) -> Array:
    """Other keys of the same kind."""
    return keys_like(keys, jax.device_put(np.asarray(bits_of(keys)) + np.uint32(by)))


def _halves(keys: Tree) -> jax.Array:
    """A tap is a float array, and float32 holds 16 bits exactly. An idle key is NaN."""
    bits = bits_of(keys)
    halves = jnp.concatenate([bits >> 16, bits & 0xFFFF], -1).astype(np.float32)
    return jnp.where(_is_idle(bits)[..., None], np.nan, halves)


def _unpack(halves: jax.Array) -> list[Key]:
    rows = np.asarray(halves).reshape(-1, halves.shape[-1])
    return list(map(tuple, rows[np.isfinite(rows).all(-1)].astype(int).tolist()))


def has_unfollowed_keys(program: ClosedJaxpr) -> bool:
    """Whether a key is consumed inside something that is run whole, such as a batch of loops."""
    holders = (chain[1:] for chain in walker.chains(program) if _consumes(chain[0]))
    return any(None in map(kind_of, each) and not any(map(_is_sampler, each)) for each in holders)


def draws_numbers(program: ClosedJaxpr) -> bool:
    return any(_consumes(each) and each.primitive.name != "random_split" for each in walker.equations(program))


def _rule() -> Callable[[JaxprEqn, Values], Values]:
    """A mapped cond runs every branch, on `select(is_taken, stop_gradient(x), x)`. Untaken, its keys are idle."""
    clones = itertools.count(2**31)
    stopped: dict[int, object] = {}

    def rule(equation: JaxprEqn, operands: Values) -> Values:
        results, given = bind(equation, operands), equation.invars
        match equation.primitive.name, operands:
            case "random_clone", _:  # which says that a key is used again on purpose
                other = keys_like(results[0], bits_of(results[0]) ^ np.uint32(next(clones)))
                return [_idle_where(_is_idle(bits_of(results[0])), _cloned_where(jnp.array(True), other))]
            case "stop_gradient", _:
                stopped[id(equation.outvars[0])] = given[0]
            case "select_n", [is_taken, _, x] if stopped.get(id(given[1]), given[1]) is given[2]:
                if holds_keys(x):
                    return [_idle_where(jnp.logical_not(is_taken), x)]
            case "random_split" | "random_fold_in", [key, *_]:
                made = _cloned_where(bits_of(key)[..., 0] >> 16 == _CLONED, results[0])
                return [_idle_where(_is_idle(bits_of(key)), made)]
        return results

    return rule


def _is_idle(bits: jax.Array) -> jax.Array:
    return (bits == _IDLE).all(-1)


def _idle_where(is_idle: jax.Array, keys: Tree) -> Tree:
    bits = bits_of(keys)
    return keys_like(keys, jnp.where(jnp.expand_dims(is_idle, range(is_idle.ndim, bits.ndim)), _IDLE, bits))


def _cloned_where(is_clone: jax.Array, keys: Tree) -> Tree:
    bits = bits_of(keys)
    marked = bits.at[..., 0].set(bits[..., 0] & 0xFFFF | np.uint32(_CLONED << 16))
    return keys_like(keys, jnp.where(jnp.expand_dims(is_clone, range(is_clone.ndim, bits.ndim)), marked, bits))


def bits_of(keys: Tree) -> jax.Array:
    return jax.random.key_data(keys) if is_key(keys) else jnp.asarray(keys)


def _consumes(equation: JaxprEqn) -> bool:
    """Releases differ in which samplers are primitives, so those that consume nothing are the ones listed."""
    name = equation.primitive.name
    return primitives.is_random(name) and name not in _NOT_CONSUMING and bool(_keys_of(equation))


def _keys_of(equation: JaxprEqn) -> list[Tree]:
    types: list[Tree] = [each.aval for each in equation.invars]
    return [each for each in types if jnp.issubdtype(each.dtype, jax.dtypes.prng_key)]


def _is_sampler(equation: JaxprEqn) -> bool:
    """One of JAX's own, or a loop of one that was inlined. Some try two methods with one key, and keep one answer."""
    if kind_of(equation) != "call" and equation.primitive.name != "while":
        return False
    line = line_of(chain) if (chain := _first_consumer(equation)) else None
    return line is not None and owner(line.file) == JAX_ITSELF and "random" in line.file.rpartition("_src")[2]


def _first_consumer(equation: JaxprEqn) -> Chain:
    return next((chain for body in nested(equation) for chain in walker.chains(body) if _consumes(chain[0])), ())


def are_two_methods(one: Use, other: Use) -> bool:
    """Whether these are different loops of one call of a sampler. `binomial` runs two on one key, and is inlined."""
    loops = one.chain[0], other.chain[0]
    if any(loop.primitive.name != "while" for loop in loops) or own_frames(loops[0]) != own_frames(loops[1]):
        return False
    return own_frames(_first_consumer(loops[0])[-1]) != own_frames(_first_consumer(loops[1])[-1])


def _use(chain: Chain, forward_modes: int) -> Use:
    """A key has one axis for each vmap that maps over it. `jacfwd` is a vmap of a jvp, and maps over tangents alone.

    Reverse mode leaves the name "jvp" too, so only as many vmaps are let off as the program has forward modes.
    """
    transforms = [name for equation in reversed(chain) for name in compat.transforms_around(equation)]
    over_tangents = min(list(itertools.pairwise(transforms)).count(("vmap", "jvp")), forward_modes)
    in_custom_jvp = any(function == CUSTOM_JVP_FRAME for each in chain for *_, function in own_frames(each))
    is_split = chain[0].primitive.name == "random_split"
    is_shared = transforms.count("vmap") - over_tangents > _keys_of(chain[0])[0].ndim
    is_in_a_rule = "transpose" in transforms or in_custom_jvp
    return Use(chain, is_split, is_shared, derivatives=transforms.count("jvp"), is_in_a_rule=is_in_a_rule)


def _forward_modes(equation: JaxprEqn) -> int:
    """How many calls of `jax.jvp` were in progress when the equation was made."""
    return sum(function == JVP_FRAME and file.endswith("api.py") for file, _, function in own_frames(equation))


def inputs_behind(program: Jaxpr | ClosedJaxpr, outputs: Sequence[bool]) -> list[bool]:
    """Which inputs the chosen outputs are computed from. A loop or a cond is taken to need all its operands."""
    jaxpr = walker.opened(program)
    needed = set(map(id, itertools.compress(jaxpr.outvars, outputs)))
    for equation in reversed(jaxpr.eqns):
        if not any(wanted := [id(each) in needed for each in equation.outvars]):
            continue
        operands = list(equation.invars)
        if kind_of(equation) == "call":
            callee, operands = walker.callee(equation, operands)
            operands = list(itertools.compress(operands, inputs_behind(callee, wanted)))
        needed.update(map(id, operands))
    return [id(each) in needed for each in jaxpr.invars]
