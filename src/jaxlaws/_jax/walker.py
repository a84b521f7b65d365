"""The one walker. It enters every nested program: jit, checkpoint, custom rules, control flow and kernels."""

from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal

from . import compat
from .arrays import Function, Tree

Site = tuple[int, ...]  # the place of an equation: its number in each program on the way to it
Taps = dict[Site, jax.Array]
Values = list[Tree]
CALLS = frozenset(
    """checkpoint closed_call core_call custom_jvp_call custom_vjp_call custom_vjp_call_jaxpr custom_vmap_call jit pjit
    remat remat2""".split()  # noqa: SIM905
)
TURNS = 8  # of a while loop that are tapped; the last place holds its last turn


def nested(equation: JaxprEqn) -> list[Jaxpr | ClosedJaxpr]:
    """The programs that an equation holds. They are found by type, so a new kind of nesting needs no rule."""
    found = jax.tree.leaves(list(equation.params.values()), is_leaf=lambda x: not isinstance(x, tuple | list))
    return [each for each in found if isinstance(each, Jaxpr | ClosedJaxpr)]


def opened(program: Jaxpr | ClosedJaxpr) -> Jaxpr:
    return program if isinstance(program, Jaxpr) else program.jaxpr


def equations(program: Jaxpr | ClosedJaxpr) -> Iterator[JaxprEqn]:
    return (chain[0] for chain in chains(program))


def chains(program: Jaxpr | ClosedJaxpr, above: tuple[JaxprEqn, ...] = ()) -> Iterator[tuple[JaxprEqn, ...]]:
    """Every equation, followed by those that hold it. Each comes before the ones that are nested in it."""
    for equation in program.eqns:
        yield equation, *above
        for inner in nested(equation):
            yield from chains(inner, (equation, *above))


def evaluate(
    program: Jaxpr | ClosedJaxpr,
    operands: Sequence[Tree],
    apply: Callable[[int, JaxprEqn, Values], Values],
    constant: Function = lambda value: value,
) -> Values:
    """Run one program. `apply` carries out each numbered equation, and `constant` sees each literal first."""
    jaxpr = opened(program)
    known = dict(zip(jaxpr.constvars, map(constant, getattr(program, "consts", ())), strict=True))
    known |= zip(jaxpr.invars, operands, strict=True)

    def read(atom: Tree) -> Tree:
        return constant(_typed(atom)) if isinstance(atom, Literal) else known[atom]

    for number, equation in enumerate(jaxpr.eqns):
        known |= zip(equation.outvars, apply(number, equation, list(map(read, equation.invars))), strict=True)
    return list(map(read, jaxpr.outvars))


def _typed(literal: Tree) -> Tree:
    return np.asarray(literal.val, literal.aval.dtype) if isinstance(literal.aval.dtype, np.dtype) else literal.val


def bind(equation: JaxprEqn, operands: Sequence[Tree], **changes: object) -> Values:
    """What the equation itself gives, with these changes to its parameters."""
    functions, parameters = compat.bind_parameters(equation.primitive, {**equation.params, **changes})
    with equation.ctx.manager:
        made = equation.primitive.bind(*functions, *operands, **parameters)
    return list(made) if equation.primitive.multiple_results else [made]


def scan_operands(equation: JaxprEqn, operands: Values) -> tuple[Values, Values, Values]:
    """Constants, first carry and rows. Ranks tell them apart on every release, which the parameters do not."""
    body: Tree = opened(equation.params["jaxpr"])

    def unsliced(outer: Tree, inner: Tree) -> int:
        return sum(a.aval.shape == b.aval.shape for a, b in zip(outer, inner, strict=True))

    end, carried = unsliced(equation.invars, body.invars), unsliced(equation.outvars, body.outvars)
    return operands[: end - carried], operands[end - carried : end], operands[end:]


def while_operands(equation: JaxprEqn, operands: Values) -> tuple[Values, Values, Values]:
    """The test's constants, the body's, and the first carry."""
    middle = equation.params["cond_nconsts"]
    end = middle + equation.params["body_nconsts"]
    return operands[:middle], operands[middle:end], operands[end:]


def kind_of(equation: JaxprEqn) -> str | None:
    """How an equation is entered: as a call, a cond, a scan or a while. None if it is run whole."""
    name = equation.primitive.name
    if name == "while" and equation.params["cond_jaxpr"].out_avals[0].shape:  # a batch of loops
        return None
    is_control = name in ("cond", "scan", "while") and not equation.params.get("branches_platforms")
    return "call" if name in CALLS else name if is_control else None


def is_one_jit(program: Jaxpr | ClosedJaxpr) -> bool:
    """Whether all that it does is to call a jitted function on its own arguments, and return what that gives."""
    jaxpr = opened(program)
    if len(jaxpr.eqns) != 1 or kind_of(call := jaxpr.eqns[0]) != "call":
        return False
    hands_on = list(call.invars) == list(jaxpr.invars) and list(call.outvars) == list(jaxpr.outvars)
    return hands_on and (call.primitive.name in ("jit", "pjit") or is_one_jit(nested(call)[0]))


def is_literal(atom: object) -> bool:
    return isinstance(atom, Literal)
