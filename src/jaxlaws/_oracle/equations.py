"""Judges the equations that laws yield. An equation gets only the allowance of its own two sides.

Where one side is the eager result, its error is measured on the function. For any other equation the law is run again
on inputs nearby, which shows how far rounding moves each side.
"""

import contextlib
from functools import partial

import jax

from .._arrays.pytrees import Tree
from .._core.example import Example
from .._core.observation import HELD, ONLY_NAN, Equation, Observation, failed
from .answers import observed
from .compare import Misaligned, align, within, within_tolerance
from .eager_error import judge_against_eager
from .padding import mark_padding
from .restating import Restate, Sides, find_persistent_difference, judge_own_sides
from .values import nothing_in, precision_of


def judge(example: Example, equation: Equation, restate: Restate | None = None) -> Observation:
    """Whether the two sides agree. Without `restate`, sides that are not the result get plain rounding alone."""
    prefix = f"{equation.what}: " if equation.what else ""
    try:
        pairs = align(equation.got, equation.expected)
    except Misaligned as error:
        return failed(f"{prefix}{error}", Misaligned)
    if all(pair.is_equal for pair in pairs):
        return HELD
    precision = precision_of(example, pairs)
    is_about_result = example.has_result and any(_is_result(example, x) for x in (equation.expected, equation.got))
    if is_about_result:
        pairs = mark_padding(example, pairs)
    if equation.tolerance is not None:
        seen = within_tolerance(pairs, equation.tolerance, prefix)
    else:
        seen = within(pairs, [pair.rounding(precision) for pair in pairs], prefix)
    if seen == HELD:
        filled = [pair for pair in pairs if pair.got.size]
        return ONLY_NAN if filled and all(pair.is_only_nan for pair in filled) and example.is_void else HELD
    if equation.tolerance is not None or example.error is not None:
        return seen

    view = partial(observed, example) if _aligns(example.result, equation.expected) else lambda side: side
    got = view(equation.got)
    pairs = align(got, view(equation.expected))
    if blank := nothing_in(example, got):
        return blank
    sides = Sides(example, mark_padding(example, pairs) if is_about_result else pairs, precision, restate, view)
    if is_about_result:
        seen = judge_against_eager(example, sides.pairs, precision, prefix)
    else:
        seen = judge_own_sides(sides, prefix)
    if seen != HELD:
        return seen
    return find_persistent_difference(sides, prefix) or seen


def _aligns(one: Tree, other: Tree) -> bool:
    with contextlib.suppress(Misaligned):
        return bool(align(one, other))
    return False


def _is_result(example: Example, side: Tree) -> bool:
    """By identity, since other values can equal the result by chance, as zeros do."""
    own = [id(leaf) for leaf in jax.tree.leaves(example.result)]
    known = set(own)
    return [id(x) for x in jax.tree.leaves(side) if id(x) in known] == own and _aligns(example.result, side)
