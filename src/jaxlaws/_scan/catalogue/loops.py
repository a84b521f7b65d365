"""Wider values can send a special function into an endless loop. That must be a finding, and must not end the scan."""

from collections.abc import Callable, Hashable
from functools import partial

import jax

from ..._arrays.pytrees import Function, Tree
from ..._core.program import Program
from ..._core.traits import Traits
from ..._generation.call import Arguments, Call
from ..._generation.domain import Domain
from ..._generation.generalising import trace
from ..._generation.search import draw_one_call
from ..._jaxpr.turns import count_turns

MAX_TURNS = 100_000


class EndlessLoop(Exception):
    """Raised in place of a call that would not return."""


def has_loops(f: Function, domain: Domain) -> bool:
    program = trace(f, draw_one_call(domain.calls()))
    return not isinstance(program, Exception) and Traits.of(program).has_while_loop


def make_loop_guard(f: Function) -> Callable[..., None]:
    """It takes the arguments of `f`, and first runs its program with a limit on the loops."""
    counters: dict[Hashable, Function | None] = {}

    def guard(*args: Tree, **kwargs: Tree) -> None:
        if any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves((args, kwargs))):
            return
        call = Call.of(Arguments(args, kwargs))
        if (key := (call.variant, *(x.shape for x in call.arrays))) not in counters:
            program = Program(f, call)
            counters[key] = (
                jax.jit(partial(count_turns, program.apply, MAX_TURNS)) if program.traits.has_while_loop else None
            )
        if (counter := counters[key]) and counter(*jax.device_get(call.arrays)) >= MAX_TURNS:
            raise EndlessLoop(f"a loop has not ended after {MAX_TURNS:,} turns")

    return guard
