"""`jit` and `vmap`: a transformed function gives what the eager one does."""

from collections.abc import Iterator, Sequence

import jax
import numpy as np

from .._call import is_inexact, on_host, stacked
from .._case import Case
from .._errors import with_user_frames
from .._law import Equation, Observation, Unjudged, by_signature, equal, failed, skip_line, skipped, stated
from .basic import purity
from .choosing import covering, size_of

Axes = tuple[int | None, ...]
MOST_SIGNATURES = 16


def require_result(case: Case) -> None:
    if not jax.tree.leaves(case._result):
        raise Unjudged("the function returns no array or number")


def untraceable(case: Case) -> Iterator[Observation]:
    """The failure of a function that runs but cannot be traced."""
    require_result(case)
    if error := case._program.trace_error:
        yield failed(f"cannot be traced: {with_user_frames(error, brief=True)}\n{skip_line('jit')}")


def _most_signatures(cases: Sequence[Case]) -> list[Case]:
    """Every example where there are few signatures, since eager calls have paid for them already."""
    some = covering("small", "empty", "one", "even", "long", variants=MOST_SIGNATURES // 2)(cases)
    return list(cases) if len(by_signature(cases)) <= len(by_signature(some)) + 1 else list(some)


@stated(select=_most_signatures, after=[purity])
def jit(case: Case) -> Iterator[Observation | Equation]:
    """The compiled function gives what the eager one does."""
    yield from untraceable(case)
    yield equal(case._program.compiled(case._call.arrays), case._result, "under jit")


def batch_of(case: Case) -> list[Case]:
    """Three examples of one signature. Where there are no others, smaller values stand in."""
    others = [other for other in case._siblings if other._outcome[1] is None]
    for factor in (0.75, 0.5)[len(others) :]:
        scaled = case._with(
            [np.asarray(on_host(x) * factor, x.dtype) if is_inexact(x) else x for x in case._call.arrays]
        )
        others.append(scaled if scaled._outcome[1] is None else case)
    return [case, *others]


def _ways(case: Case) -> list[Axes]:
    """Leading axes, last axes, and one argument batched or unbatched alone, on an inner axis."""
    ranks = [array.ndim for array in case._call.arrays]
    ways: list[Axes] = [(0,) * len(ranks), tuple(ranks)]
    inner = [min(rank, 1) for rank in ranks]
    for alone in sorted({0, min(1, len(ranks) - 1), len(ranks) - 1}):
        ways.append(tuple(axis if i == alone else None for i, axis in enumerate(inner)))
    if len(ranks) > 2:
        ways.append((None, *inner[1:]))
    return ways[:1] if size_of(case) == "empty" else list(dict.fromkeys(ways))


@stated(select=covering("small", "empty", variants=3), after=[purity, jit])
def vmap(case: Case) -> Iterator[Observation | Equation]:
    """Mapping the function over a batch gives what a loop over the batch does."""
    if not case._call.arrays:
        yield skipped("no argument is an array")
        return
    yield from untraceable(case)
    others = batch_of(case)[1:]
    for axes in _ways(case):
        yield from _mapped(case, others, axes)


def _mapped(case: Case, others: Sequence[Case], axes: Axes) -> Iterator[Observation | Equation]:
    """Each example answers for its own row, at either end of the batch."""
    program, arrays = case._program, case._call.arrays
    mapped = program.kept(("vmap", axes), lambda: jax.jit(jax.vmap(program.apply, axes)))
    rows = [[x if a is None else y for a, x, y in zip(axes, arrays, o._call.arrays, strict=True)] for o in others]
    for row in 0, len(rows):
        columns = zip(*rows[:row], arrays, *rows[row:], strict=True)
        given = [column[0] if a is None else stacked(column, a) for a, column in zip(axes, columns, strict=True)]
        try:
            got = jax.tree.map(lambda leaf: on_host(leaf)[row], mapped(*given))  # noqa: B023
        except Exception as error:
            if all(case._with(mix)._outcome[1] is None for mix in rows):  # or else the arguments depend on each other
                yield failed(
                    f"with in_axes={axes} it raised {with_user_frames(error, brief=True)}\n{skip_line('vmap')}"
                )
            return
        yield equal(got, case._result, f"under vmap with in_axes={axes}, as row {row} of {len(rows) + 1}")
