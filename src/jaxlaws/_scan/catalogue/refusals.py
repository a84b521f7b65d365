"""Tells an error with which a function declines an input from one with which it stumbles over it."""

import re
import traceback
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ..._core.case import Case, example_of
from ..._core.law import Law
from ..._core.observation import Findings, skipped
from ..._errors import summary
from ..._generation.call import Call
from ..._laws import FOR_FUNCTIONS

_NOT_OFFERED = re.compile(
    r"not (yet |currently )?(supported|implemented)|unsupported|only support|does not support", re.I
)
_ABOUT_DTYPES = re.compile(r"dtype|complex|\breal\b|float|integer|\bu?int\d*\b|\bbool|inexact", re.I)


def is_refusal(error: Exception, call: Call, usual_dtypes: Collection[object]) -> bool:
    """A refusal says what it refuses: a dtype, an option, or at least the function."""
    if isinstance(error, NotImplementedError | OverflowError):
        return True
    if not isinstance(error, TypeError | ValueError):
        return False
    _, options = call.treedef.unflatten(call.leaves)
    has_other_dtype = "dtype" in options or [x.dtype for x in call.arrays][: len(usual_dtypes)] != list(usual_dtypes)
    text = str(error)
    if _NOT_OFFERED.search(text) or (has_other_dtype and _ABOUT_DTYPES.search(text)):
        return True
    return _is_raised_by_the_function_itself(error, options)


def _is_raised_by_the_function_itself(error: Exception, options: Collection[str]) -> bool:
    """By a `raise` statement in the file of the function that was called, or anywhere with the name of an option."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [each.filename for each in frames if _is_a_formula(Path(each.filename))]
    names_an_option = any(re.search(rf"\b{name}\b", str(error)) for name in options)
    return (frames[-1].line or "").startswith("raise") and (own[:1] == [frames[-1].filename] or names_an_option)


def _is_a_formula(file: Path) -> bool:
    return not {"numpy", "scipy", "nn", "lax", "image", "ops"}.isdisjoint(file.parts[-3:-1])


def make_lenient_runs(usual_dtypes: Collection[object]) -> Law:
    """`runs`, for inputs that the function need not offer."""

    def runs(case: Case) -> Findings:
        if case.error and is_refusal(case.error, example_of(case).call, usual_dtypes):
            yield skipped(f"it declines some inputs that the reference takes ({summary(case.error)})")
        else:
            yield from FOR_FUNCTIONS["runs"].statement(case)

    return replace(FOR_FUNCTIONS["runs"], statement=runs)
