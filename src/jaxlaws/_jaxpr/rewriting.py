"""Runs a program with another rule for its equations, in a way that JAX can trace and compile."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn

from .._arrays.pytrees import Function, Tree
from .walker import TURNS, Site, Taps, Values, bind, callee, evaluate, kind_of, scan_operands, while_operands


@dataclass(frozen=True)
class Rewriting:
    """`rule` carries out an equation, and `tap` may read a float array off its operands.

    A tap inside a loop gains a leading axis. One in a branch or a turn that was not taken is NaN.
    """

    rule: Callable[[JaxprEqn, Values], Values] = bind
    tap: Callable[[Site, JaxprEqn, Values], jax.Array | None] = lambda site, equation, operands: None
    constant: Function = lambda value: value
    enters: Callable[[JaxprEqn], bool] = lambda equation: True  # a custom rule is lost where its call is entered

    def of(self, f: Function, *arguments: Tree) -> tuple[Tree, Taps]:
        """The result of `f` under this rewriting, and its taps."""
        program, shapes = jax.make_jaxpr(f, return_shape=True)(*arguments)
        results, taps = self.run(program, (), jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(shapes), results), taps

    def run(self, program: Jaxpr | ClosedJaxpr, at: Site, operands: Values) -> tuple[Values, Taps]:
        taps: Taps = {}

        def apply(number: int, equation: JaxprEqn, given: Values) -> Values:
            site = (*at, number)
            if (tapped := self.tap(site, equation, given)) is not None:
                taps[site] = tapped
            if (kind := kind_of(equation)) is None or not self.enters(equation):
                return self.rule(equation, given)
            enter = {"call": self._call, "cond": self._cond, "scan": self._scan, "while": self._while}[kind]
            results, inner = enter(equation, site, given)
            taps.update(inner)
            return results

        return evaluate(program, operands, apply, self.constant), taps

    def _call(self, equation: JaxprEqn, site: Site, operands: Values) -> tuple[Values, Taps]:
        program, given = callee(equation, operands)
        return self.run(program, site, given)

    def _cond(self, equation: JaxprEqn, site: Site, operands: Values) -> tuple[Values, Taps]:
        index, *given = operands
        branches = [partial(self.run, each, (*site, i)) for i, each in enumerate(equation.params["branches"])]
        blank = {place: tap for branch in branches for place, tap in _blank(branch, given).items()}

        def padded(branch: Function) -> tuple[Values, Taps]:
            results, taps = branch(given)
            return results, blank | taps

        return lax.switch(index, [partial(padded, branch) for branch in branches])

    def _scan(self, equation: JaxprEqn, site: Site, operands: Values) -> tuple[Values, Taps]:
        constants, first, rows = scan_operands(equation, operands)

        def step(carry: Values, row: Tree) -> tuple[Values, Tree]:
            results, taps = self.run(equation.params["jaxpr"], site, [*constants, *carry, *row])
            return results[: len(carry)], (results[len(carry) :], taps)

        last, (stacks, taps) = lax.scan(step, first, rows, equation.params["length"], equation.params["reverse"])
        return [*last, *stacks], taps

    def _while(self, equation: JaxprEqn, site: Site, operands: Values) -> tuple[Values, Taps]:
        for_test, for_body, first = while_operands(equation, operands)

        def test(carry: Values) -> tuple[Values, Taps]:
            return self.run(equation.params["cond_jaxpr"], (*site, 0), [*for_test, *carry])

        def body(carry: Values) -> tuple[Values, Taps]:
            results, taps = self.run(equation.params["body_jaxpr"], (*site, 1), [*for_body, *carry])
            return results, taps | test(results)[1]

        def turn(state: tuple[Tree, Values, Taps]) -> tuple[Tree, Values, Taps]:
            count, (carry, taps) = state[0], body(state[1])
            return jnp.minimum(count + 1, TURNS - 1), carry, {at: state[2][at].at[count].set(taps[at]) for at in taps}

        kept = {at: jnp.stack([tap] * TURNS) for at, tap in _blank(body, first).items()}
        kept |= {at: kept[at].at[0].set(tap) for at, tap in test(first)[1].items()}
        return lax.while_loop(lambda state: test(state[1])[0][0], turn, (np.int32(1), first, kept))[1:]


def _blank(run: Function, operands: Values) -> Taps:
    return {site: jnp.full(tap.shape, np.nan, tap.dtype) for site, tap in jax.eval_shape(run, operands)[1].items()}
