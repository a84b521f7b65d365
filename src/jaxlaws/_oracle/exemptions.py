"""An exemption is a named reason why an entry that differs is not wrong. docs/rule.md has an example of each.

Exemptions are tried in order, and only while some entry is still off. So an example that passes is cheap, and a result
can record the first exemption that spared each entry.
"""

from collections.abc import Callable, Mapping
from typing import TypeAlias, TypeVar

import numpy as np

from .._numerics.entries import is_far

T = TypeVar("T")
Mask: TypeAlias = np.ndarray
Exemptions: TypeAlias = Mapping[str, Callable[[T, Mask], Mask]]  # given the entries that are off, those it spares


def apply_exemptions(exemptions: Exemptions[T], evidence: T, off: Mask) -> tuple[Mask, list[str]]:
    """The entries that are still off, and the names of the exemptions that spared the others."""
    used = []
    for name, spares in exemptions.items():
        if not off.any():
            break
        spared = off & spares(evidence, off)
        if spared.any():
            used.append(name)
            off = off & ~spared
    return off, used


def widen_allowance(
    got: np.ndarray, expected: np.ndarray, allowed: np.ndarray, extras: Mapping[str, Callable[[], np.ndarray]]
) -> tuple[np.ndarray, list[str]]:
    """For exemptions that add to an allowance: their sum as far as it was needed, and those that spared an entry."""
    used = []
    for name, measure in extras.items():
        off = is_far(got, expected, allowed)
        if not off.any():
            break
        allowed = allowed + measure()
        if (off & ~is_far(got, expected, allowed)).any():
            used.append(name)
    return allowed, used
