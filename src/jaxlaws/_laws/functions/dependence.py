"""`independent` and `causal`: which slices of the inputs a slice of the result may depend on.

One slice is changed and the others are looked at, since a gradient misses what passes through a comparison.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np

from ..._arrays.pytrees import Array, Tree, is_array, is_key, may_be_raw_keys, on_host
from ..._core.case import Case, example_of
from ..._core.law import Law, declares, law
from ..._core.observation import Findings, Observation, Unjudged, equal
from ..._core.selection import select_compiled_boundaries
from ..._errors import UsageError, show
from ..._oracle.equations import judge
from ..._reports.report import Picture, Status

MAX_SLICES, MAX_PICTURED = 5, 16
MayDepend = Callable[[np.ndarray, int], np.ndarray]  # which slices of the result may depend on this one of the inputs


def independent(axis: int) -> Law:
    """The law that slice i of the result depends on slice i of the inputs alone, as the rows of a batch should.

    Args:
        axis: The axis of the result, and of each input that is as long there.

    Example:
        >>> rows = jl.arrays("4 3", min_value=-3, max_value=3)
        >>> jl.check(lambda x: x - x.mean(0), rows, laws=[jl.independent(0)], examples=2).ok
        False
    """
    _check_axis(axis)

    @declares(boundary=select_compiled_boundaries, reads_reference=False)
    @law(after=["purity"])
    def independent(case: Case) -> Findings:
        """A slice of the result depends on the same slice of the inputs alone."""
        yield from Slices(case, axis).find_leaks(np.equal)

    return replace(independent, recipe=("independent", axis))


def causal(axis: int) -> Law:
    """The law that slice i of the result depends on the slices of the inputs up to i alone.

    Args:
        axis: The axis of time in the result, and in each input that is as long there.

    Example:
        >>> steps = jl.arrays("4", min_value=-3, max_value=3)
        >>> jl.check(jnp.cumsum, steps, laws=[jl.causal(0)], examples=2).ok
        True
    """
    _check_axis(axis)

    @declares(boundary=select_compiled_boundaries, reads_reference=False)
    @law(after=["purity"])
    def causal(case: Case) -> Findings:
        """A slice of the result depends on no later slice of the inputs."""
        yield from Slices(case, axis).find_leaks(np.greater_equal)

    return replace(causal, recipe=("causal", axis))


def _check_axis(axis: object) -> None:
    if not isinstance(axis, int) or isinstance(axis, bool):
        raise UsageError(f"axis={show(axis)} is not a whole number.")


@dataclass(frozen=True)
class Slices:
    case: Case
    axis: int

    def _length(self, x: Tree) -> int | None:
        is_data = is_array(x) and not is_key(x) and not (x.ndim == 1 and may_be_raw_keys(x))
        return x.shape[self.axis] if is_data and -x.ndim <= self.axis < x.ndim else None

    def _count(self, case: Case) -> int | None:
        """The length of the first result that has the axis."""
        return next((n for n in map(self._length, jax.tree.leaves(case.result)) if n is not None), None)

    def _find_sliced(self) -> list[int]:
        """The inputs that are as long as the result in every example, which weights are not."""
        others = [each for each in self.case.others if each.error is None and len(each.arrays) == len(self.case.arrays)]
        lengths = [(self._count(each), list(map(self._length, each.arrays))) for each in (self.case, *others)]
        return [i for i in range(len(self.case.arrays)) if all(own[i] == count for count, own in lengths)]

    def find_leaks(self, may_depend: MayDepend) -> Iterator[Observation]:
        count = self._count(self.case)
        places = self._find_sliced() if count is not None else []
        if count is None or not places:
            raise Unjudged(f"no input is as long as the result along axis {self.axis}")
        for changed in np.unique(np.linspace(0, count - 1, min(count, MAX_SLICES)).astype(int)):
            fixed = ~may_depend(np.arange(count), changed)
            for seen in self._judge(places, changed, fixed) if fixed.any() else ():
                if seen.status is Status.FAILED and count <= MAX_PICTURED:
                    seen = replace(seen, picture=self._draw(places, count, may_depend))
                yield seen

    def _judge(self, places: Sequence[int], changed: int, fixed: np.ndarray) -> Iterator[Observation]:
        """The slice gets the values that other examples have there, which are in the domain."""
        for donor in self.case.batch[1:]:
            arrays: list[Tree] = [np.array(x) if i in places else x for i, x in enumerate(self.case.arrays)]
            for i in places:
                np.moveaxis(arrays[i], self.axis, 0)[changed] = np.moveaxis(np.asarray(donor.arrays[i]), self.axis, 0)[
                    changed
                ]
            other = self.case.with_arrays(arrays)
            if all(np.array_equal(arrays[i], self.case.arrays[i]) for i in places) or other.error:
                continue

            def keep_fixed(new: Array, old: Array) -> Array:
                if self._length(old) != len(fixed) or np.shape(new) != np.shape(old):
                    return old
                return np.moveaxis(
                    np.where(fixed, *(np.moveaxis(on_host(x), self.axis, -1) for x in (new, old))), -1, self.axis
                )

            got = jax.tree.map(keep_fixed, other.result, self.case.result)
            what = f"with other values in slice {changed} of the inputs along axis {self.axis}"
            yield judge(example_of(self.case), equal(got, self.case.result, what))

    def _draw(self, places: Sequence[int], count: int, may_depend: MayDepend) -> Picture:
        """1 for a dependence that is allowed, and 2 for a leak."""
        slices = np.arange(count)

        def mark(row: int, column: int) -> int:
            depends = any(each.status is Status.FAILED for each in self._judge(places, column, slices == row))
            return depends * (1 if may_depend(slices, column)[row] else 2)

        caption = "Which slices of the result (rows) change with which of the inputs (columns). A leak is red"
        return Picture.of("grid", caption, [[mark(row, column) for column in range(count)] for row in range(count)])
