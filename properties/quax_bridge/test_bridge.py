"""A hijax bridge for Quax: HiValue, register_rules, and the names that it re-exports."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxlaws as jl

units = pytest.importorskip("jaxlaws.hijax.units", exc_type=ImportError)
quax = pytest.importorskip("quax")
attach, strip = units.attach, units.strip
METRES, SECONDS = {"m": 1}, {"s": 1}


def is_hi(x: Any) -> bool:
    return hasattr(jax.typeof(x), "units")


def units_of(x: Any) -> dict[str, Any]:
    """Whole powers as ints, which read better than Fractions in a message."""
    return {name: int(power) if power.denominator == 1 else power for name, power in units.Quantity(x).units.items()}


def product(x: Any, y: Any) -> Any:
    left, right = units_of(x), units_of(y)
    return attach(strip(x) * strip(y), {name: left.get(name, 0) + right.get(name, 0) for name in left | right})


def new_type(bridge: Any, rules: dict[Any, Any]) -> Any:
    """A subclass as the bridge's users write one."""

    class Measure(bridge.HiValue):
        def __init__(self, array: Any, named: Any = "") -> None:
            self.leaf = array if is_hi(array) else attach(array, named)

    bridge.register_rules(Measure, rules)
    return Measure


@functools.cache
def multiplying(bridge: Any) -> Any:
    return new_type(bridge, {lax.mul_p: product})


def raised(f: Callable[..., Any], *args: Any) -> Exception | None:
    try:
        f(*args)
    except Exception as error:
        return error
    return None


def measures(got: Any, kind: Any, values: Any, expected: dict[str, Any], what: str) -> jl.Findings:
    yield jl.holds(isinstance(got, kind), f"{what}: got a {type(got).__name__}, expected the subclass")
    yield jl.holds(units_of(got.leaf) == expected, f"{what}: got the units {units_of(got.leaf)}, expected {expected}")
    yield jl.equal(strip(got.leaf), values, what, tolerance=1e-6)


@jl.law
def reexports(case: jl.Case) -> jl.Findings:
    """Offer HIJAX_FLOOR, which is 0.10.2, and six hijax names as the newest JAX names them."""
    bridge, hijax = case.f(), importlib.import_module("jax._src.hijax")
    floor = getattr(bridge, "HIJAX_FLOOR", None)
    yield jl.holds(floor == (0, 10, 2) or str(floor) == "0.10.2", f"HIJAX_FLOOR is {floor!r}")
    theirs = vars(hijax) | vars(importlib.import_module("jax.experimental.hijax"))
    theirs.setdefault("HiPrim", theirs.get("VJPHiPrimitive"))
    for name in "HiPrim", "HiType", "MappingSpec", "ShapedArray", "instantiate_zeros", "register_hitype":
        got = getattr(bridge, name, None)
        yield jl.holds(got is theirs[name], f"{name} is {got!r}, expected {theirs[name]!r}")


@jl.law
def one_leaf(case: jl.Case) -> jl.Findings:
    """A HiValue is a quax.ArrayValue whose only pytree leaf is the hijax value."""
    leaf = attach(*case.args, "m")
    value = case.f().HiValue(leaf)
    yield jl.holds(isinstance(value, quax.ArrayValue), "it is no quax.ArrayValue")
    leaves = jax.tree.leaves(value)
    yield jl.holds(len(leaves) == 1 and leaves[0] is leaf is value.leaf, f"got the leaves {leaves}")


@jl.law(needs=["one_leaf"])
def plain_aval(case: jl.Case) -> jl.Findings:
    """aval() is a plain ShapedArray of the leaf's shape and dtype, never the hijax type."""
    for x in case.args[0], case.args[0].astype("float16"):
        aval = case.f().HiValue(attach(x, "m")).aval()
        is_right = type(aval) is jax.core.ShapedArray and (aval.shape, aval.dtype) == (x.shape, x.dtype)
        yield jl.holds(is_right, f"got {aval!r}, expected {jax.typeof(x)!r}")


@jl.law(needs=["plain_aval"])
def refuses_to_materialise(case: jl.Case) -> jl.Findings:
    """A primitive without a rule is an error, unless the subclass overrides materialise()."""
    bridge, (x,) = case.f(), case.args

    class Lenient(bridge.HiValue):  # type: ignore[name-defined]
        def materialise(self) -> Any:
            return strip(self.leaf)

    yield jl.holds(raised(quax.quaxify(jnp.sin), bridge.HiValue(attach(x, "m"))), "sin gave an answer without a rule")
    yield jl.equal(quax.quaxify(jnp.sin)(Lenient(attach(x, "m"))), jnp.sin(x), "with an override", tolerance=0)


@jl.law(needs=["plain_aval"])
def wraps_hi_results(case: jl.Case) -> jl.Findings:
    """A rule is given the leaves, and its hijax result comes back in the subclass."""
    kind, (x,) = multiplying(case.f()), case.args
    yield from measures(quax.quaxify(lax.mul)(kind(x, "m"), kind(x, "m")), kind, x * x, {"m": 2}, "m * m")


@jl.law(needs=["wraps_hi_results"])
def wraps_once(case: jl.Case) -> jl.Findings:
    """Under a trace the leaf is a hijax tracer, which must not be taken for an array and wrapped again."""
    kind, (x,) = multiplying(case.f()), case.args
    yield from measures(jax.jit(quax.quaxify(lambda q: q * q))(kind(x, "m")), kind, x * x, {"m": 2}, "under jit")
    base = case.f().HiValue
    yield from measures(jax.jit(base)(attach(x, "m")), base, x, METRES, "built under jit")


@jl.law(needs=["wraps_hi_results"])
def leaves_plain_results(case: jl.Case) -> jl.Findings:
    """A plain result, such as that of a comparison, stays plain."""
    kind, (x,) = new_type(case.f(), {lax.lt_p: lambda a, b: strip(a) < strip(b)}), case.args
    got = quax.quaxify(lax.lt)(kind(x, "m"), kind(-x, "m"))
    yield jl.holds(isinstance(got, jax.Array), f"got a {type(got).__name__}")
    yield jl.equal(got, x < -x, tolerance=0)


@jl.law(needs=["wraps_hi_results"])
def every_mix(case: jl.Case) -> jl.Findings:
    """There is a rule for the subclass on either side, beside a JAX array, a NumPy array or a scalar."""
    kind, (x,) = multiplying(case.f()), case.args
    for plain in x, np.asarray(x), 2.0:
        yield from measures(quax.quaxify(lax.mul)(kind(x, "m"), plain), kind, x * plain, METRES, "m * plain")
        yield from measures(quax.quaxify(lax.mul)(plain, kind(x, "m")), kind, x * plain, METRES, "plain * m")
    beside = quax.quaxify(lambda _, y: y * y)(kind(x, "m"), x)
    yield jl.holds(isinstance(beside, jax.Array), f"plain * plain gave a {type(beside).__name__}")


@jl.law(needs=["every_mix"])
def counts_operands(case: jl.Case) -> jl.Findings:
    """The number of operands is that of the function's positional parameters."""
    rules = {
        lax.neg_p: lambda a: attach(-strip(a), "m"),
        lax.clamp_p: lambda low, a, /, high: attach(lax.clamp(strip(low), strip(a), strip(high)), "m"),
    }
    kind, (x,) = new_type(case.f(), rules), case.args
    yield from measures(quax.quaxify(lax.neg)(kind(x, "m")), kind, -x, METRES, "neg")
    for place in range(3):
        operands = [kind(each, "m") if i == place else each for i, each in enumerate([x - 2, x, x - 1])]
        yield from measures(quax.quaxify(lax.clamp)(*operands), kind, x - 1, METRES, f"clamp, by operand {place}")


@jl.law(needs=["counts_operands"])
def forwards_parameters(case: jl.Case) -> jl.Findings:
    """A function gets those of the primitive's parameters that it declares as keyword-only, and need take no others."""
    rules = {
        lax.integer_pow_p: lambda a, *, y: attach(strip(a) ** y, {"m": y}),
        lax.reduce_sum_p: lambda a, *, axes, **others: attach(strip(a).sum(axes), "m"),
        lax.slice_p: lambda a, *, limit_indices: attach(strip(a)[: limit_indices[0]], "m"),
    }
    kind, (x,) = new_type(case.f(), rules), case.args
    yield from measures(quax.quaxify(lambda q: q**3)(kind(x, "m")), kind, x**3, {"m": 3}, "integer_pow")
    yield from measures(quax.quaxify(jnp.sum)(kind(x, "m")), kind, x.sum(), METRES, "reduce_sum")
    yield from measures(quax.quaxify(lambda q: lax.slice(q, [0], [1]))(kind(x, "m")), kind, x[:1], METRES, "slice")


@jl.law(needs=["one_leaf"])
def refuses_several_results(case: jl.Case) -> jl.Findings:
    """Registering a primitive with several results raises NotImplementedError."""
    error = raised(new_type, case.f(), {lax.sort_p: lambda a: a})
    yield jl.holds(isinstance(error, NotImplementedError), f"got {error!r} for sort_p")


# The spec does not ask for what follows, so it only warns.


@jl.law(needs=["wraps_hi_results", "refuses_to_materialise"], advisory=True)
def registers_all_or_nothing(case: jl.Case) -> jl.Findings:
    """A bad entry is an error at once, and nothing of that call is registered."""
    for bad in {"add": product}, {lax.add_p: 3}, {lax.add_p: lambda *operands: 0}, {lax.sort_p: lambda a: a}:
        kind = new_type(case.f(), {})
        yield jl.holds(raised(case.f().register_rules, kind, {lax.mul_p: product, **bad}), f"{bad} was accepted")
        value = kind(*case.args, "m")
        yield jl.holds(raised(quax.quaxify(lax.mul), value, value), f"the entry before {bad} was registered")


@jl.law(needs=["every_mix", "wraps_once"], advisory=True)
def cond_respects_types(case: jl.Case) -> jl.Findings:
    """Branches of one hijax type work, and branches in m and in m^2 are refused."""
    kind, (x,) = multiplying(case.f()), case.args
    agreeing = quax.quaxify(lambda q: lax.cond(np.True_, lambda: q * 2.0, lambda: q * 3.0))
    yield from measures(agreeing(kind(x, "m")), kind, 2 * x, METRES, "cond")
    differing = quax.quaxify(lambda q: lax.cond(np.True_, lambda: q * q, lambda: q * 3.0))
    yield jl.holds(raised(differing, kind(x, "m")), "branches in m^2 and m were accepted")


def _in_turn(case: jl.Case, loop: Callable[[Any], Any], what: str) -> jl.Findings:
    kind, (x,) = multiplying(case.f()), case.args
    for named in METRES, SECONDS:
        yield from measures(quax.quaxify(loop)(kind(x, named)), kind, 4 * x, named, f"{what} of {named}")


@jl.law(needs=["every_mix", "wraps_once"], advisory=True)
def while_loop_respects_types(case: jl.Case) -> jl.Findings:
    """A loop called with metres and then with seconds answers in seconds."""
    test, body = lambda state: state[0] < 2, lambda state: (state[0] + 1, state[1] * 2.0)
    yield from _in_turn(case, lambda q: lax.while_loop(test, body, (0, q))[1], "a while_loop")


@jl.law(needs=["every_mix", "wraps_once"], advisory=True)
def scan_respects_types(case: jl.Case) -> jl.Findings:
    """A scan called with metres and then with seconds answers in seconds."""

    def step(carry: Any, _: None) -> tuple[Any, None]:
        return carry * 2.0, None

    yield from _in_turn(case, lambda q: lax.scan(step, q, length=2)[0], "a scan")


@jl.law(advisory=True)
def spares_other_types(case: jl.Case) -> jl.Findings:
    """With the bridge imported, control flow over other Quax types works as before."""
    unitful, (x,) = importlib.import_module("quax.examples.unitful"), case.args

    def eightfold(q: Any) -> Any:
        q = lax.cond(np.True_, lambda: q * 2.0, lambda: q * 3.0)
        q = lax.while_loop(lambda state: state[0] < 1, lambda state: (state[0] + 1, state[1] * 2.0), (0, q))[1]
        return lax.scan(lambda carry, _: (carry * 2.0, None), q, length=1)[0]

    got = quax.quaxify(eightfold)(unitful.Unitful(x, unitful.meters))
    yield jl.equal(got, unitful.Unitful(8 * x, unitful.meters), tolerance=0)


test_bridge = jl.conforms(
    jl.module_with("register_rules"),
    jl.arrays("3", min_value=-8, max_value=8),
    examples=1,
    laws=[
        *(reexports, one_leaf, plain_aval, refuses_to_materialise),
        *(wraps_hi_results, wraps_once, leaves_plain_results, every_mix, counts_operands, forwards_parameters),
        *(refuses_several_results, registers_all_or_nothing),
        *(cond_respects_types, while_loop_respects_types, scan_respects_types, spares_other_types),
    ],
)
