"""The Quax value that wraps a hijax value."""

from typing import Any

from ._names import HiType, ShapedArray  # isort: skip  (first, since it says what is missing)

import jax
import quax

from .._errors import attempt


def is_hi(value: Any) -> bool:
    """Whether this is a hijax value or a tracer of one."""
    return isinstance(attempt(jax.typeof, value), HiType)


class HiValue(quax.ArrayValue):
    """A Quax array whose one pytree leaf is a hijax value. Subclass it, then call `register_rules`.

    Args:
        leaf: A value whose class was registered with `register_hitype`, and which is no pytree.

    Example:
        >>> from jaxlaws.hijax.units import attach
        >>> class Apples(HiValue):
        ...     def __init__(self, count):
        ...         self.leaf = attach(count, "apple")
        >>> Apples([1.0, 2.0]).shape
        (2,)
    """

    leaf: Any

    def __init__(self, leaf: Any) -> None:
        self.leaf = leaf.leaf if isinstance(leaf, HiValue) else leaf

    def __check_init__(self) -> None:
        if not is_hi(self.leaf):
            problem = f"{type(self).__name__} wraps a hijax value, not {type(self.leaf).__name__}"
            raise TypeError(f"{problem}. Register the value's class with register_hitype.")
        if not jax.tree_util.all_leaves([self.leaf]):
            raise TypeError(f"{type(self.leaf).__name__} is a pytree, so JAX would never see its hijax type.")

    def aval(self) -> Any:
        """A plain ShapedArray, because `jnp` accepts no tracer with any other."""
        hi_type = jax.typeof(self.leaf)
        return ShapedArray(hi_type.shape, hi_type.dtype)

    def materialise(self) -> Any:
        """Refuses, so that a primitive without a rule is an error. Override it to fall back to a plain array."""
        raise ValueError(
            f"{type(self).__name__} has no rule for this operation, and refuses to materialise: a plain array "
            f"would lose what {jax.typeof(self.leaf)} carries. Add one with register_rules."
        )
