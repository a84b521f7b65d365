"""Distributions and bijections as the recorded calls of their methods show them.

They are checked as they are. What a constructor has derived, such as normalised logits, would not survive a change.
"""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from .._arrays.pytrees import Tree, is_inexact, widen
from .._errors import attempt
from .._generation.call import Arguments, Call
from .listing import look_up
from .objects import put_together
from .recording.store import Store
from .replay import Holding, group_by_variant, load_records, restore_call

OF_DISTRIBUTIONS = "log_prob", "sample", "sample_and_log_prob", "cdf", "entropy", "mean"
OF_BIJECTIONS = "transform_and_log_det", "forward_and_log_det", "transform", "forward", "__call__"
MAX_INSTANCES, MAX_LOOKED_AT = 4, 24


def make_instance(self: Tree) -> Any:
    return put_together(self)


def list_instances(store: Store, module: ModuleType, name: str, *, with_points: bool) -> list[Call]:
    """Calls of `make_instance`, with a point first if that is wanted. Those with the most varied values are taken."""
    found = {}
    for call in _list_calls(store, module, name, OF_BIJECTIONS if with_points else OF_DISTRIBUTIONS):
        args, kwargs = call.treedef.unflatten(call.leaves)
        instance, points = args[0], [*args[1:], *kwargs.values()]
        if not isinstance(put_together(instance), look_up(module, name)):
            continue
        if with_points and not (points and is_inexact(points[0])):
            continue
        own = Call.of(Arguments((points[0], instance) if with_points else (instance,)))
        if all(np.isfinite(widen(x)).all() for x in own.arrays if is_inexact(x)):
            found[tuple(np.asarray(x).tobytes() for x in own.arrays if is_inexact(x))] = own
    return sorted(found.values(), key=_rank)[:MAX_INSTANCES]


def _list_calls(store: Store, module: ModuleType, name: str, methods: tuple[str, ...]) -> Iterator[Call]:
    for method in methods:
        records = load_records(store, f"{name}.{method}", module)
        for same in group_by_variant(records)[:MAX_LOOKED_AT]:
            if isinstance(call := attempt(restore_call, same[0], Holding()), Call):
                yield call


def _rank(call: Call) -> tuple[bool, int]:
    entries = np.concatenate([np.zeros(0), *(np.ravel(x) for x in call.arrays if is_inexact(x))])
    return entries.size > 200, -min(np.unique(entries).size, 12)
