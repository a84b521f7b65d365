"""A padding value, such as the -1e9 of an attention mask, is not the largest entry for the purpose of rounding."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._arrays.pytrees import is_inexact, on_host
from .._core.example import Example
from .._numerics import thresholds
from .answers import leaves_of
from .compare import Pair


def mark_padding(example: Example, pairs: Sequence[Pair]) -> list[Pair]:
    """For pairs that have the structure of the result. Padding is huge beside the rest, and no input changes it."""
    if not any(map(_may_be_padded, pairs)) or not any(map(is_inexact, example.call.arrays)):
        return list(pairs)
    smaller = [np.asarray(on_host(x) * 0.75, x.dtype) if is_inexact(x) else x for x in example.call.arrays]
    here = leaves_of(example, lambda: example.result)
    there = leaves_of(example, lambda: example.program.eager(example.call.restore_structure(smaller)))
    if not (here and there) or [x.shape for x in here] != [pair.got.shape for pair in pairs]:
        return list(pairs)
    return [_mark(pair, one == other) for pair, one, other in zip(pairs, here, there, strict=True)]


def _may_be_padded(pair: Pair) -> bool:
    if not is_inexact(pair.got) or pair.size.max(initial=0) < thresholds.PADDING:
        return False
    return bool((pair.off(0) & (pair.size * thresholds.PADDING < pair.size.max())).any())


def _mark(pair: Pair, is_constant: np.ndarray) -> Pair:
    rest = pair.size.max(initial=0, where=~is_constant)
    if not rest:
        return pair
    return replace(pair, is_padding=is_constant & (pair.size >= thresholds.PADDING * max(rest, 1)))
