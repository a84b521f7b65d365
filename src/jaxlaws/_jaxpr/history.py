"""Runs a program one equation at a time, and keeps where every value came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn

from .._arrays.pytrees import Function, Tree, is_inexact, on_host, stack_leaves, widen
from .._compat import compat
from .origins import Chain
from .precision import in_64_bits
from .walker import Values, bind, callee, evaluate, kind_of, scan_operands, while_operands

MAX_STEPS = 4000


class TooLong(Exception):
    """The run has more than `MAX_STEPS` values."""


@dataclass(eq=False)
class Value:
    """`chain` is empty for an input, a constant, and what a loop has only sliced or stacked.

    `in_float64` makes the same value again from other operands.
    """

    array: Tree
    operands: Sequence["Value"] = ()
    chain: Chain = ()
    in_float64: Callable[[Values], Tree] | None = None

    @property
    def primitive(self) -> str:
        return self.chain[0].primitive.name if self.chain else ""


@dataclass
class History:
    """`values` are in the order in which they were made."""

    values: list[Value] = field(default_factory=list)

    def of(self, f: Function, *arguments: Tree) -> list[Value]:
        """The leaves of the result."""
        program = jax.make_jaxpr(lambda *given: f(*given))(*arguments)
        return self._run(program, [Value(on_host(leaf)) for leaf in jax.tree.leaves(arguments)], ())

    def shadows(self) -> Callable[[Value], Tree]:
        """What each float would have been in 64 bits, along the same branches."""
        wide: dict[Value, Tree] = {}

        def shadow(value: Value) -> Tree:
            return wide[value] if value in wide else widen(value.array)

        with compat.enable_x64():
            for value in self.values:
                if value.in_float64 and is_inexact(value.array):
                    wide[value] = on_host(value.in_float64(list(map(shadow, value.operands))))
        return shadow

    def _keep(self, value: Value) -> Value:
        if len(self.values) > MAX_STEPS:
            raise TooLong
        self.values.append(value)
        return value

    def _run(self, program: Jaxpr | ClosedJaxpr, operands: Sequence[Value], above: Chain) -> list[Value]:
        return evaluate(program, operands, lambda _, equation, given: self._apply((equation, *above), given), Value)

    def _apply(self, chain: Chain, given: list[Value]) -> list[Value]:
        equation = chain[0]
        match kind_of(equation):
            case "call":
                return self._run(*callee(equation, given), chain)
            case "cond":
                return self._run(equation.params["branches"][int(given[0].array)], given[1:], chain)
            case "scan":
                return self._scan(chain, given)
            case "while":
                for_test, for_body, carry = while_operands(equation, given)
                while self._run(equation.params["cond_jaxpr"], [*for_test, *carry], chain)[0].array:
                    carry = self._run(equation.params["body_jaxpr"], [*for_body, *carry], chain)
                    self._keep(Value(None))  # even an empty loop must end
                return carry
        made = bind(equation, [each.array for each in given])
        return [self._keep(Value(on_host(x), given, chain, partial(_wide, equation, i))) for i, x in enumerate(made)]

    def _scan(self, chain: Chain, given: list[Value]) -> list[Value]:
        equation = chain[0]
        constants, carry, rows = scan_operands(equation, given)
        way, turns = -1 if equation.params["reverse"] else 1, []
        for turn in range(equation.params["length"])[::way]:
            row = [self._keep(Value(on_host(x.array[turn]), [x], (), partial(_row, turn))) for x in rows]
            results = self._run(equation.params["jaxpr"], [*constants, *carry, *row], chain)
            carry = results[: len(carry)]
            turns.append(results[len(carry) :])
        columns = zip(*turns[::way], strict=True)
        stacks = [Value(stack_leaves([x.array for x in each], 0), each, (), np.stack) for each in columns]
        return [*carry, *map(self._keep, stacks)]


def _wide(equation: JaxprEqn, number: int, operands: Values) -> Tree:
    return in_64_bits(equation, operands)[number]


def _row(turn: int, operands: Values) -> Tree:
    return operands[0][turn]
