"""`inverts`: another function undoes this one."""

import inspect
from collections.abc import Sequence
from dataclasses import replace

import jax

from ..._arrays.pytrees import Array, Function, Tree, is_array, on_device
from ..._core.case import Case, example_of
from ..._core.law import Law, declares, law
from ..._core.observation import Findings, raised
from ..._errors import UsageError, attempt, show
from ..._oracle.inverses import judge_round_trip


def inverts(g: Function) -> Law:
    """The law that `g(f(x))` is `x`, as nearly as the rounding of `f(x)` lets it be.

    Args:
        g: The inverse in the first argument, `x`. It gets the other arguments too, if it takes them.

    Example:
        >>> x = jl.arrays("3", min_value=-3, max_value=3)
        >>> jl.check(jnp.exp, x, laws=[jl.inverts(jnp.log)], examples=3).ok
        True
    """
    if not callable(g):
        raise UsageError(f"g={show(g)} is not callable.")

    @declares(reads_reference=False)
    @law
    def inverts(case: Case) -> Findings:
        """The inverse gives back the first argument."""
        if not case.args:
            raise UsageError("jl.inverts needs a positional argument.")
        example, result = example_of(case), case.result
        takes_all = not isinstance(attempt(lambda: inspect.signature(g).bind(*case.args, **case.kwargs)), Exception)

        def back(y: Tree, arrays: Sequence[Array]) -> Tree:
            args, kwargs = example.call.filled(list(map(on_device, arrays)))
            y = jax.tree.map(lambda leaf: on_device(leaf) if is_array(leaf) else leaf, y)
            return g(y, *args[1:], **kwargs) if takes_all else g(y)

        if isinstance(got := attempt(back, result, example.call.arrays), Exception):
            yield raised(got, "the inverse raised ")
        else:
            yield judge_round_trip(example, got, case.args[0], back)

    return replace(inverts, recipe=("inverts", g))
