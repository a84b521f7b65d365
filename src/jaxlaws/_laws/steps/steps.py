"""A state, and a function that advances it."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import jax
import numpy as np

from ..._arrays.arguments import Named, NamesArguments, name_positional
from ..._arrays.pytrees import Function, Tree, on_device
from ..._compat import compat
from ..._core.subject import Adapter
from ..._errors import UsageError, show

_AT_STEP = "_jaxlaws_step"


@dataclass(frozen=True)
class Steps(Adapter, NamesArguments):
    """`state = init(first)`, and then `count` times `state = step(state, *each)`, with `each` drawn anew.

    Called with `first` and a tuple for each step, it gives every state on the way, by name.

    Attributes:
        init: Makes the first state of one argument.
        step: Makes the next state of the present one and any further arguments.
        count: How many steps one example takes.

    Example:
        >>> total = jl.Steps(jnp.zeros_like, lambda state, x: state + x, count=3)
        >>> jl.check(total, jl.arrays("2"), jl.arrays("2"), laws=["carry"], examples=2).ok
        True
    """

    init: Function
    step: Function
    count: int = 12

    def __post_init__(self) -> None:
        if not (callable(self.init) and callable(self.step)):
            raise UsageError("jl.Steps takes two functions: init(first) and step(state, *each).")
        if not isinstance(self.count, int) or self.count < 2:
            raise UsageError(f"count={show(self.count)} should be 2 or more.")

    @property
    def recipe(self) -> tuple[object, ...]:
        return "Steps", self.init, self.step

    def name_arguments(self, args: Sequence[Tree]) -> Named:
        """By the parameters of `init` and `step`, such as "step 3's grads"."""
        calls = [name_positional(self.init, args[:1])]
        for turn in args[1:]:
            is_spread = isinstance(turn, tuple | list)  # a pinned one may be anything
            calls.append(name_positional(self.step, [None, *turn])[1:] if is_spread else [("arguments", turn)])
        return [(f"{name_of(number)}'s {name}", tree) for number, call in enumerate(calls) for name, tree in call]

    def __call__(self, first: Tree, *turns: Sequence[Tree]) -> Mapping[str, Tree]:
        states: list[Tree] = []
        try:
            states.append(self.init(first))
            for each in turns:
                states.append(self.step(copy_state(states[-1]), *each))
        except Exception as error:
            vars(error)[_AT_STEP] = name_of(len(states))
            raise
        return name_states(states)


def name_of(number: int) -> str:
    return f"step {number}" if number else "init"


def name_states(states: Sequence[Tree]) -> Mapping[str, Tree]:
    return OrderedDict((name_of(number), state) for number, state in enumerate(states))


def where_raised(error: Exception) -> str:
    return str(vars(error).get(_AT_STEP, "it"))


def copy_state(state: Tree) -> Tree:
    """A step may donate its state, and the earlier states are still to be looked at."""

    def copy(leaf: Tree) -> Tree:
        if not isinstance(leaf, jax.Array) or isinstance(leaf, jax.core.Tracer):
            return leaf.copy() if isinstance(leaf, np.ndarray) else leaf
        return compat.weaken(on_device(leaf)) if getattr(leaf, "weak_type", False) else on_device(leaf)

    return jax.tree.map(copy, state)
