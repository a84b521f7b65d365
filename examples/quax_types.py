"""Adapters for Quax's example types and for unxt. Try `jaxlaws check examples/quax_types.py:lora`."""

from fractions import Fraction

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from quax.examples import lora as lora_arrays
from quax.examples.named import Axis, NamedArray
from quax.examples.sparse import BCOO
from quax.examples.structured_matrices import TridiagonalMatrix
from quax.examples.unitful import Unitful, meters, seconds
from quax.examples.zero import Zero

import jaxlaws as jl

WILL_NOT_MATERIALISE = (RuntimeError, "Refusing to")


def wide(array):
    return np.asarray(array, float)


def known(laws, reason, when=None):
    """A true defect of the type or of Quax. docs/findings.md has each, and the report gives a reproducer."""
    return [jl.Known(law, reason, when) for law in laws.split()]


def is_plain(x):
    return isinstance(x, jax.Array | float)


SCANS = "fori_loop scan.carry"
CARRY_CHANGES = "Quax's scan does not notice a carry that turns into a plain array, or from one"
SLICES_LEAVES = "Quax's scan slices the leaves, which is not how this type is sliced"

zero = jl.ArrayType(
    lambda array: [Zero(array.shape, array.dtype)],
    view=lambda x: np.zeros(x.shape),
    requires=["add", "multiply", "matmul"],
    known=[
        *known(f"{SCANS} scan.input", CARRY_CHANGES),
        *known("scan.output", "Quax's scan cannot stack a value that has no leaves"),
    ],
)


def lora_forms(array):
    def form(**options):
        x = lora_arrays.LoraArray(jnp.asarray(array), rank=1, key=jax.random.key(0), **options)
        factors = jnp.asarray(np.sign(array[..., :1]) + array.dtype.type(0.5)), jnp.asarray(array[..., :1, ::-1])
        return eqx.tree_at(lambda x: (x.a, x.b), x, factors)  # b starts at zero, which would hide it

    if array.ndim < 2 or not array.size:
        return []
    return [form(), form(allow_materialise=True), form(allow_materialise=True, stop_gradient=False)]


lora = jl.ArrayType(
    lora_forms,
    view=lambda x: wide(x.w) + wide(x.a) @ wide(x.b),
    refuses=[WILL_NOT_MATERIALISE],
    requires=["matmul"],
    known=[
        *known(
            "matmul einsum dot_general vmap.inside",
            "two rules match a product of two LoraArrays",
            lambda x, y: not is_plain(x) and not is_plain(y),
        ),
        *known(SCANS, CARRY_CHANGES, lambda x, y: not is_plain(x)),
        *known("scan.input", SLICES_LEAVES, lambda x, y: not is_plain(y) and y.ndim == 2),
    ],
)

AXES = {Axis(None): name for name in "pqrst"}


def named_forms(array):
    axes = tuple(AXES)
    orders = axes[: array.ndim], axes[1 : array.ndim + 1]
    return [NamedArray(jnp.asarray(array), order, allow) for allow in (False, True) for order in orders]


def names_after(operation, *operands):
    if operation.family == "contract" and None not in operands:
        letters, result = operation.subscripts.replace(",", "").split("->")
        pairs = set(zip(letters, "".join(operands), strict=True))
        if len(pairs) != len(dict(pairs)):
            raise ValueError("axes that are paired have different names")
        return "".join(dict(pairs)[letter] for letter in result)
    names = {each for each in operands if each}
    if len(names) > 1:
        raise ValueError("the axes have different names")
    return next(iter(names), "")


named = jl.ArrayType(
    named_forms,
    view=lambda x: (x.array, "".join(AXES[axis] for axis in x.axes)),
    metadata=names_after,
    materialises=True,
    refuses=[WILL_NOT_MATERIALISE, (ValueError, "named a"), (ValueError, "must be unique"), (TypeError, "mismatched")],
    requires=["add", "multiply", "matmul"],
)


def sparse_forms(array):
    def form(batch, allow):
        """Every other entry, and the first one twice."""
        rest = array.shape[batch:]
        places = np.array([*range(0, np.prod(rest), 2), 0])
        data = array.reshape(*array.shape[:batch], -1)[..., places]
        indices = np.broadcast_to(np.stack(np.unravel_index(places, rest), -1), (*data.shape, len(rest)))
        return BCOO(jnp.asarray(data), jnp.asarray(indices), array.shape, allow)

    return [form(batch, allow) for allow in (False, True) for batch in range(min(array.ndim, 2)) if array.size]


def densely(x):
    dense, data, indices = np.zeros(x.aval().shape), wide(x.data), np.asarray(x.indices)
    for place in np.ndindex(data.shape):
        dense[(*place[:-1], *indices[place])] += data[place]
    return dense


sparse = jl.ArrayType(
    sparse_forms,
    view=densely,
    refuses=[WILL_NOT_MATERIALISE, NotImplementedError],
    requires=["add", "multiply"],
    known=[
        *known(
            "add multiply broadcast_to scatter_add",
            "broadcasting a sparse axis of length 1 does not repeat its entries",
            lambda *operands: any(isinstance(x, BCOO) and 1 in x.shape[x.data.ndim - 1 :] for x in operands),
        ),
        *known(
            "cond while_loop cache",
            "Quax compares pytree structure, and misses that the number of stored entries differs",
            lambda x, y: not is_plain(x) and not is_plain(y),
        ),
        *known(SCANS, CARRY_CHANGES),
        *known("scan.input", SLICES_LEAVES, lambda x, y: not is_plain(y)),
        *known("scan.output", "Quax's scan stacks the leaves and keeps the static shape"),
    ],
)


def tridiagonal_forms(array):
    if array.ndim < 2 or array.shape[-1] != array.shape[-2]:
        return []
    diagonals = [jnp.asarray(np.diagonal(array, offset, -2, -1)) for offset in (-1, 0, 1)]
    return [TridiagonalMatrix(*diagonals, allow) for allow in (False, True)]


def banded(x):
    dense, i = np.zeros(x.aval().shape), np.arange(x.main_diag.shape[-1])
    dense[..., i[1:], i[:-1]], dense[..., i, i], dense[..., i[:-1], i[1:]] = x.lower_diag, x.main_diag, x.upper_diag
    return dense


tridiagonal = jl.ArrayType(
    tridiagonal_forms,
    view=banded,
    refuses=[WILL_NOT_MATERIALISE],
    requires=["matmul"],
    known=[
        *known(
            "matmul dot_general",
            "preferred_element_type is ignored",
            lambda x, y: not is_plain(x) and x.dtype.itemsize == y.dtype.itemsize == 2,
        ),
        *known(
            "dot_general",
            "with two batch axes, the operands' axes are paired in the wrong order",
            lambda x, y: not is_plain(x) and x.ndim == 4 and y.ndim == 3,
        ),
        *known(SCANS, CARRY_CHANGES, lambda x, y: not is_plain(x)),
        *known("scan.input", SLICES_LEAVES, lambda x, y: not is_plain(y) and y.ndim == 2),
    ],
)


def powers(pairs):
    """Exponents by unit, or None for a pure number, which is what a plain array has."""
    return {str(unit): Fraction(power).limit_denominator(100) for unit, power in pairs if power} or None


def units_after(operation, x, y=None):
    x, y = x or {}, y or {}
    if operation.family in ("multiply", "divide", "contract"):
        sign = -1 if operation.family == "divide" else 1
        return powers((unit, x.get(unit, 0) + sign * y.get(unit, 0)) for unit in x | y)
    if operation.family == "power":
        return powers((unit, power * operation.exponent) for unit, power in x.items())
    if operation.family == "round":  # 1.5 km and 1500 m round differently, but their quotient does not
        return None if x == y and (not x or operation.name == "floor_divide") else NotImplemented
    if operation.family in ("add", "compare", "join") and x != y:
        raise ValueError("the units differ")
    if operation.family == "function" and (x or y):
        raise ValueError("it needs pure numbers")
    return None if operation.family in ("compare", "test") else powers(x.items())


unitful = jl.ArrayType(
    lambda array: [Unitful(jnp.asarray(array), units) for units in (meters, seconds, {meters: 2, seconds: -1})],
    view=lambda x: (x.array, powers(x.units.items())),
    metadata=units_after,
    refuses=[(ValueError, "Refusing to materialise"), (ValueError, "with units")],
    requires=["add", "multiply", "integer_pow", "less"],
    known=known(SCANS, CARRY_CHANGES, lambda x, y: is_plain(x)),
)


def quantity_forms(array):
    import unxt  # here, so that the other adapters do not need it

    return [unxt.Q(jnp.asarray(array), unit) for unit in ("m", "km", "s", "")]


def in_si(x):
    unit = x.unit.decompose()
    scaled = np.asarray(x.value) if unit.scale == 1 else wide(x.value) * unit.scale
    return scaled, powers(zip(unit.bases, unit.powers, strict=True))


quantity = jl.ArrayType(
    quantity_forms,
    view=in_si,
    metadata=units_after,
    refuses=[
        WILL_NOT_MATERIALISE,
        *((Exception, words) for words in ("not convertible", "Cannot compare", "a scalar", "must be zero")),
    ],
    requires=["add", "multiply", "matmul", "sum"],
    known=[
        *known(
            "dynamic_update_slice", "the update's unit is ignored", lambda x, y: not is_plain(y) and x.unit != y.unit
        ),
        *known("floor_divide", "it rounds before it converts units", lambda x, y: not (is_plain(x) or is_plain(y))),
        *known("where scatter_add", "a plain number takes the other's unit", lambda x, y: is_plain(x) or is_plain(y)),
        *known(f"{SCANS} scan.input", CARRY_CHANGES, lambda x, y: is_plain(x)),
        *known(
            "scan.carry scan.input", "a scan of quantities alone returns plain arrays", lambda x, y: not is_plain(x)
        ),
    ],
)


def hijax_forms(array):
    from jaxlaws.hijax.units import Quantity  # here, since it needs JAX 0.10.2

    return [Quantity(array, units) for units in ("m", "s", "")]


hijax_units = jl.ArrayType(
    hijax_forms,
    view=lambda x: (x.value, powers(x.units.items())),
    metadata=units_after,
    refuses=[(ValueError, "has no rule"), (ValueError, "cannot "), (ValueError, "needs a dimensionless")],
    requires=["add", "multiply", "integer_pow", "sum", "less", "grad.inside", "cond", "while_loop", "scan.carry"],
)
