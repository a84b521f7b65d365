"""A Quax type that is right, and subclasses that are wrong in one way each. Model-labelled."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import quax
from jax import lax

import jaxlaws as jl


class Boxed(quax.ArrayValue):
    """Holds half of its values, so that they differ from its leaf."""

    half: jax.Array
    tag: str = eqx.field(static=True, default="a")

    def aval(self):
        return jax.core.ShapedArray(self.half.shape, self.half.dtype)

    def materialise(self):
        return 2 * self.half


class Garbled(Boxed):
    def materialise(self):
        return (7 - 3 * self.half).at[..., -1:].set(jnp.nan) if self.ndim else self.half


class Misshapen(Boxed):
    def aval(self):
        return jax.core.ShapedArray((1, *self.half.shape), self.half.dtype)


class Stubborn(Boxed):
    def materialise(self):
        raise NotImplementedError


class Frozen(Boxed):
    def materialise(self):
        return lax.stop_gradient(2 * self.half) + 0.5 * (self.half - lax.stop_gradient(self.half))


class WrongWhenTraced(Boxed):
    def materialise(self):
        return (3 if isinstance(self.half, jax.core.Tracer) else 2) * self.half


class Tagged(Boxed):
    """A sum takes the left tag without a look at the right one."""


@quax.register(lax.add_p)
def _(x: Tagged, y: Tagged):
    return Tagged(x.half + y.half, x.tag)


class Forgetful(Boxed):
    """All its tags compare equal, so the caches of JAX and Quax cannot tell them apart."""

    tag: "Blind" = eqx.field(static=True)


@quax.register(lax.mul_p)
def _(x: Forgetful, y: jax.typing.ArrayLike, **params):
    return Forgetful(x.half * y, x.tag)


class Blind(str):
    def __eq__(self, other):
        return True

    def __hash__(self):
        return 0


class Untagged:
    """Loses its tag when it is flattened."""

    def __init__(self, half, tag="a"):
        self.half, self.tag = half, tag

    aval = Boxed.aval


jax.tree_util.register_pytree_node(Untagged, lambda x: ([x.half], None), lambda _, leaves: Untagged(*leaves))


def adapter(kind, tags="a", **options):
    return jl.ArrayType(
        lambda array: [kind(jnp.asarray(array / array.dtype.type(2)), tag) for tag in tags],
        view=lambda x: (2 * np.asarray(x.half), x.tag[:]),
        **options,
    )


tagged = adapter(Tagged, "ab", metadata=lambda operation, x, y=None: same(x, y), materialises=True)


def same(x, y):
    if x != y:
        raise ValueError("the tags differ")
    return x
