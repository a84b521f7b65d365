"""Values as people read them in a message."""

import jax
import numpy as np

from .._errors import shorten
from .pytrees import Array, Tree, is_array, is_key

SHOWN = 12


def number(value: object) -> str:
    """The shortest text that names this scalar in its own dtype."""
    scalar = np.asarray(value)[()]
    text = f"{float(scalar):.4g}" if scalar.dtype.name == "bfloat16" else str(scalar)
    return text.removesuffix(".0")


def values(array: Array) -> str:
    text = np.array2string(np.asarray(array), threshold=SHOWN, separator=", ", formatter={"all": number})
    return " ".join(text.split())


def array_type(array: Array | jax.core.ShapedArray) -> str:
    return f"{array.dtype}[{','.join(map(str, array.shape))}]"


def placement(array: jax.Array) -> str:
    ids = sorted(device.id for device in array.devices())
    if len(ids) > 1:
        return f"{'replicated' if array.is_fully_replicated else 'sharded'} over devices {ids}"
    return f"committed to device {ids[0]}" if array.committed else f"uncommitted on device {ids[0]}"


class Text(str):
    """Shown without quotes inside a container."""

    __repr__ = str.__str__


def value(tree: Tree) -> str:
    if is_key(tree):
        return f"key {values(jax.random.key_data(tree))}"
    if is_array(tree):
        where = f" ({placement(tree)})" if isinstance(tree, jax.Array) and tree.committed else ""
        weak = "weak " if getattr(tree, "weak_type", False) else ""
        return f"{weak}{array_type(tree)} {values(tree)}{where}"
    if type(tree) in (list, tuple, dict):
        return shorten(repr(jax.tree.map(lambda x: Text(value(x)), tree, is_leaf=lambda x: x is not tree)), 600)
    return shorten(" ".join(repr(tree).split()), 600)
