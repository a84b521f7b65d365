"""The operations that a type is held to, by their names in `jnp` or `lax`."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..._arrays.pytrees import Function


@dataclass(frozen=True, eq=False)
class Variant:
    """One way to call an operation. `text` is how that is written, with operands x and y."""

    name: str
    family: str
    text: str
    f: Function
    count: int = 1
    exponent: Callable[[tuple[int, ...]], float] | None = None
    subscripts: str | None = None


def _mask(*operands: jax.Array) -> np.ndarray:
    shape = np.broadcast_shapes(*map(jnp.shape, operands))
    return np.asarray(np.arange(np.prod(shape, dtype=int)).reshape(shape) % 2 == 0)


def _whole(x: jax.Array) -> jax.Array:
    return jnp.abs(jnp.asarray(x).astype(int))


_SCOPE = {"jnp": jnp, "lax": lax, "np": np, "mask": _mask, "whole": _whole}


def _parse(family: str, **texts: str | list[str]) -> Iterator[Variant]:
    """Operations as source text, so that a message shows exactly what ran."""
    for name, variants in texts.items():
        for text in [variants] if isinstance(variants, str) else variants:
            count = 1 + ("y" in compile(text, name, "eval").co_names)
            f = eval(f"lambda {'x, y' if count == 2 else 'x'}: {text}", _SCOPE)
            yield Variant(name, family, text, f, count)


def _in_jnp(family: str, names: str, operands: str = "x") -> Iterator[Variant]:
    return _parse(family, **{name: f"jnp.{name}({operands})" for name in names.split()})


def _power(name: str, text: str, exponent: float | Callable[[tuple[int, ...]], float]) -> Variant:
    (plain,) = _parse("power", **{name: text})
    return Variant(name, "power", text, plain.f, 1, exponent if callable(exponent) else lambda shape: exponent)


def _contraction(name: str, subscripts: str, f: Function, text: str) -> Variant:
    ranks = tuple(map(len, subscripts.partition("->")[0].split(",")))

    def of_these_ranks(x: jax.Array, y: jax.Array) -> jax.Array:
        if (jnp.ndim(x), jnp.ndim(y)) != ranks:
            raise TypeError(f"{subscripts} needs operands of ranks {ranks}")
        return f(x, y)

    return Variant(name, "contract", text, of_these_ranks, 2, subscripts=subscripts)


def _dot_general(subscripts: str, **options: Any) -> Variant:
    left, right, result = subscripts.replace("->", ",").split(",")
    shared = [[c for c in left if c in right and (c in result) == kept] for kept in (False, True)]
    numbers: Any = tuple((tuple(map(left.index, names)), tuple(map(right.index, names))) for names in shared)
    text = f"lax.dot_general(x, y, {numbers}{''.join(f', {name}={value!r}' for name, value in options.items())})"
    return _contraction("dot_general", subscripts, partial(lax.dot_general, dimension_numbers=numbers, **options), text)


_MATMULS = "ij,jk->ik ij,j->i i,ij->j i,i-> bij,bjk->bik bij,jk->bik ij,bjk->bik bij,j->bi abij,j->abi"
_DOTS = """ji,jk->ik ij,kj->ik ij,ij->i ij,ij-> ji,j->i ij,k->ijk bij,bj->bi bij,jb->bi bji,bj->bi bij,kj->bik
    bij,bkj->bik abij,abj->abi abij,baj->abi abij,bjk->baik abij,ajk->abik"""
_WIDENED = partial(jnp.matmul, preferred_element_type="float32")

VARIANTS = (
    *_parse("add", add="x + y", subtract="x - y"),
    *_in_jnp("add", "maximum minimum", "x, y"),
    *_parse("add", where="jnp.where(mask(x, y), x, y)", clip="jnp.clip(x, y, y)"),
    *_parse("add", remainder=["x % y", "divmod(x, y)[1]"]),
    *_parse("multiply", multiply="x * y", outer="jnp.outer(x, y)"),
    *_parse("divide", divide="x / y"),
    *_parse("compare", less="x < y", less_equal="x <= y", greater="x > y", greater_equal="x >= y"),
    *_parse("compare", equal="x == y", not_equal="x != y"),
    *(_power("integer_pow", f"x ** {n}", n) for n in (2, 3, 0, -1)),
    _power("power", "x ** 0.5", 0.5),
    _power("square", "jnp.square(x)", 2),
    _power("sqrt", "jnp.sqrt(x)", 0.5),
    _power("rsqrt", "lax.rsqrt(x)", -0.5),
    _power("cbrt", "jnp.cbrt(x)", 1 / 3),
    _power("reciprocal", "jnp.reciprocal(x)", -1),
    _power("var", "jnp.var(x)", 2),
    _power("prod", "jnp.prod(x, 0)", lambda shape: shape[0]),
    *_parse("keep", negative="-x", positive="+x", abs="abs(x)", copy="jnp.copy(x)"),
    *_parse("keep", astype=["x.astype('float16')", "x.astype('float32')"], stop_gradient="lax.stop_gradient(x)"),
    *_in_jnp("function", "exp expm1 log log1p sin cos tanh"),
    *_parse("function", power="x ** y", logistic="lax.logistic(x)"),
    *_in_jnp("round", "floor ceil round"),
    *_parse("round", floor_divide=["x // y", "divmod(x, y)[0]"], divmod="divmod(x, y)"),
    *_parse("round", bitwise_and="whole(x) & whole(y)", bitwise_or="whole(x) | whole(y)", invert="~whole(x)"),
    *_parse("round", bitwise_xor="whole(x) ^ whole(y)"),
    *_parse("round", left_shift="whole(x) << whole(y)", right_shift="whole(x) >> whole(y)"),
    *_in_jnp("test", "sign isfinite isnan argmax argmin"),
    *_parse("reduce", sum=["x.sum()", "x.sum(0)", "x.sum(-1, keepdims=True)", "x.sum(dtype='float32')"]),
    *_parse("reduce", mean=["x.mean(0)", "x.mean(dtype='float16')"], max="x.max(-1)", min="x.min()"),
    *_parse("reduce", cumsum="jnp.cumsum(x, -1)", cummax="lax.cummax(x, 0)", trace="jnp.trace(x)"),
    *_parse("rearrange", reshape=["x.reshape(-1)", "x.reshape(x.shape[::-1])"], squeeze="jnp.squeeze(x)"),
    *_parse("rearrange", transpose=["x.T", "jnp.swapaxes(x, -1, -2)"], flip="jnp.flip(x, 0)", sort="jnp.sort(x)"),
    *_parse("rearrange", expand_dims=["x[None]", "x[..., None]"], tile="jnp.tile(x, 2)", roll="jnp.roll(x, 1, 0)"),
    *_parse("rearrange", broadcast_to="jnp.broadcast_to(x, (2, *(3 if n == 1 else n for n in x.shape)))"),
    *_parse("rearrange", slice=["x[1:]", "x[..., ::2]", "x[0]", "x[:0]"], gather="x[np.array([0, 0, -1])]"),
    *_parse("rearrange", dynamic_slice="lax.dynamic_slice_in_dim(x, jnp.int32(1), 1)", diagonal="jnp.diagonal(x)"),
    *_parse("rearrange", split="jnp.split(x, [1])"),
    *_parse("join", concatenate="jnp.concatenate([x, y])", stack="jnp.stack([x, y], -1)"),
    *_parse("join", pad="lax.pad(x, y, [(1, 0, 1)] * x.ndim)"),
    *_parse("join", dynamic_update_slice="lax.dynamic_update_slice(x, y, [1] * x.ndim)"),
    *_parse("join", scatter="x.at[np.array([0])].set(y)", scatter_add="x.at[np.array([0, 0])].add(y)"),
    *(_contraction("matmul", subscripts, operator.matmul, "x @ y") for subscripts in _MATMULS.split()),
    _contraction("matmul", "ij,jk->ik", _WIDENED, "jnp.matmul(x, y, preferred_element_type='float32')"),
    _contraction("einsum", "ij,kj->ki", partial(jnp.einsum, "ij,kj->ki"), "jnp.einsum('ij,kj->ki', x, y)"),
    *map(_dot_general, _DOTS.split()),
    _dot_general("ij,jk->ik", preferred_element_type="float32", precision="highest"),
)
