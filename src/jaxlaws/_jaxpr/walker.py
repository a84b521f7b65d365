"""The one walker. It enters every nested program: jit, checkpoint, custom rules, control flow, hijax and kernels."""

from collections.abc import Callable, Iterator, Sequence

import jax
import jax.export
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal

from .._arrays.pytrees import Function, Tree
from .._compat.compat import bind as bind
from .._compat.compat import hijax_primitive
from .._compat.private_names import HIJAX_CALL
from .expansions import expansion_of

Site = tuple[int, ...]  # the place of an equation: its number in each program on the way to it
Taps = dict[Site, jax.Array]
Values = list[Tree]
Apply = Callable[[int, JaxprEqn, Values], Values]  # from an equation's number, itself and its operands to its results
CALLS = frozenset(
    """call checkpoint closed_call composite core_call custom_jvp_call custom_vjp_call custom_vjp_call_jaxpr
    custom_vmap_call eval_jaxpr jit pjit remat remat2 xla_metadata_call""".split()  # noqa: SIM905
)
# What jax_remat3, jax_custom_jvp3 and jax_custom_vjp3 put in the place of three primitives.
_REPLACED = {"RematTraced": "checkpoint", "CustomJVPTraced": "custom_jvp_call", "CustomVJPTraced": "custom_vjp_call"}
TURNS = 8  # of a while loop that are tapped; the last place holds its last turn


def name_of(equation: JaxprEqn) -> str:
    """The name of its primitive. A hijax primitive goes by its class, or by the primitive that it replaces."""
    if (primitive := hijax_primitive(equation)) is None:
        return equation.primitive.name
    return _REPLACED.get(type(primitive).__name__, type(primitive).__name__)


def nested(equation: JaxprEqn) -> list[Jaxpr | ClosedJaxpr]:
    """The programs that an equation holds. They are found by type, so a new kind of nesting needs no rule."""
    if equation.primitive.name == HIJAX_CALL:
        program = expansion_of(equation)
        if program is None:
            return []
        call = _only_call(program) if name_of(equation) in CALLS else None
        return nested(call) if call else [program]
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
    program: Jaxpr | ClosedJaxpr, operands: Sequence[Tree], apply: Apply, constant: Function = lambda value: value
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


def callee(equation: JaxprEqn, operands: Values) -> tuple[Jaxpr | ClosedJaxpr, Values]:
    """The program that a call runs, and the operands that it hands on."""
    params = equation.params
    if equation.primitive.name == "custom_linear_solve":  # the constants of its four programs come first
        counts = params["const_lengths"]
        start = counts.matvec + counts.vecmat
        return params["jaxprs"].solve, [*operands[start : start + counts.solve], *operands[sum(counts) :]]
    if equation.primitive.name == "cond":
        return params["branches"][_branch_for_this_platform(equation)], operands[1:]
    return nested(equation)[0], operands


def _branch_for_this_platform(equation: JaxprEqn) -> int:
    """The default branch names no platform. JAX puts it last."""
    here = jax.export.default_export_platform()
    branches = enumerate(equation.params["branches_platforms"])
    return next((number for number, platforms in branches if platforms and here in platforms), -1)


def kind_of(equation: JaxprEqn) -> str | None:
    """How an equation is entered: as a call, a cond, a scan or a while. None if it is run whole."""
    name = equation.primitive.name
    if name == HIJAX_CALL:
        return "call" if nested(equation) else None
    if name in CALLS or name == "custom_linear_solve" or (name == "cond" and equation.params.get("branches_platforms")):
        return "call"
    if name == "while" and equation.params["cond_jaxpr"].out_avals[0].shape:  # a batch of loops
        return None
    return name if name in ("cond", "scan", "while") else None


def has_own_rules(equation: JaxprEqn) -> bool:
    """Whether it is a solve or a hijax primitive, whose derivative is not that of the program which it runs."""
    return kind_of(equation) == "call" and name_of(equation) not in {*CALLS, "cond"}


def not_entered(program: Jaxpr | ClosedJaxpr) -> list[str]:
    """The names of the primitives that hold a program and are run whole, so that no rewriting sees inside them."""
    closed = (chain[0] for chain in chains(program) if _hides_a_program(chain[0]) and all(map(kind_of, chain[1:])))
    return list(dict.fromkeys("a batch of while loops" if name == "while" else name for name in map(name_of, closed)))


def _hides_a_program(equation: JaxprEqn) -> bool:
    """The program of a scatter-add and the like is the one operation that its name tells."""
    name = equation.primitive.name
    if kind_of(equation) or name.startswith("scatter-"):
        return False
    return name in (HIJAX_CALL, "call_exported") or any(inner.eqns for inner in nested(equation))


def is_one_jit(program: Jaxpr | ClosedJaxpr) -> bool:
    """Whether all that it does is to call a jitted function on its own arguments, and return what that gives."""
    call = _only_call(program)
    return call is not None and (call.primitive.name in ("jit", "pjit") or is_one_jit(nested(call)[0]))


def _only_call(program: Jaxpr | ClosedJaxpr) -> JaxprEqn | None:
    """Its one equation, if that is a call which takes its arguments and gives its results."""
    jaxpr = opened(program)
    if len(jaxpr.eqns) != 1 or (call := jaxpr.eqns[0]).primitive.name not in CALLS:
        return None
    return call if list(call.invars) == list(jaxpr.invars) and list(call.outvars) == list(jaxpr.outvars) else None
