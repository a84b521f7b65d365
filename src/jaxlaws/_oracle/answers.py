"""Other answers for one example, leaf by leaf beside its result."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

import jax
import numpy as np

from .._arrays.pytrees import Tree, box, on_host, unbox
from .._core.example import Example, per_example
from .._errors import UsageError
from .._numerics import thresholds
from .._numerics.entries import Sensitivity, real_or_complex
from .compare import align

MAX_WIDENED_EQUATIONS = 3000


def observed(example: Example, result: Tree) -> Tree:
    observe = example.context.observe
    if observe is None:
        return result
    if (seen := observe(jax.tree.map(on_host, unbox(result)))) is None:
        raise UsageError("observe= returned None, which leaves nothing to compare.")
    return seen


def leaves_of(example: Example, evaluate: Callable[[], Tree]) -> list[np.ndarray] | None:
    """Another answer, leaf by leaf beside the result. None if there is no such answer."""
    with contextlib.suppress(Exception):
        if (answer := evaluate()) is not None:
            pairs = align(observed(example, example.result), observed(example, box(answer)))
            return [pair.expected for pair in pairs]
    return None


Moves = Callable[[float], Iterable[Callable[[], Tree]]]  # for a size, the answers at inputs that are moved so far


def sensitivities(example: Example, moves: Moves, eps: float, centres: Sequence[np.ndarray]) -> list[Sensitivity]:
    """For each leaf. Where a move leaves the domain, the answer counts as unmoved."""

    @cache
    def answers(k: int) -> list[Sequence[np.ndarray]]:
        return [leaves_of(example, answer) or centres for answer in moves(k * eps)] or [centres]

    def ray(leaf: int, k: int) -> np.ndarray:
        return np.stack([real_or_complex(answer[leaf]) for answer in answers(k)])

    return [Sensitivity(real_or_complex(centre), cache(partial(ray, i))) for i, centre in enumerate(centres)]


def stochastic_runs(example: Example, eps: float, *, as_traced: bool = False) -> list[np.ndarray] | None:
    """For each leaf, what the function might have given had it rounded otherwise, one row for each trial."""
    traits = example.program.traits
    if example.context.is_widened and (traits.has_while_loop or traits.equations > MAX_WIDENED_EQUATIONS):
        return None  # the loop might not end, or the compile would take minutes
    return _stochastic_runs(example, eps, as_traced, id(example.context.observe))


@per_example
def _stochastic_runs(example: Example, eps: float, as_traced: bool, observe_id: int) -> list[np.ndarray] | None:
    """`observe_id` keeps apart the answers for laws with different `observe=`."""
    run = partial(example.program.round_stochastically, example.call.arrays, eps, as_traced=as_traced)
    found = (leaves_of(example, partial(run, trial)) for trial in range(1, thresholds.STOCHASTIC_RUNS + 1))
    trials = list(itertools.takewhile(lambda leaves: leaves is not None, found))
    return [np.stack(list(map(real_or_complex, leaf))) for leaf in zip(*trials, strict=True)] or None
