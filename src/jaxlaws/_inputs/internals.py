"""Every use of a name that Hypothesis does not make public."""

import contextlib
from typing import TypeVar

import hypothesis.core
from hypothesis import strategies as st
from hypothesis.control import BuildContext
from hypothesis.errors import StopTest
from hypothesis.internal.conjecture.choice import ChoiceT
from hypothesis.internal.conjecture.data import ConjectureData

T = TypeVar("T")
Made = tuple[ChoiceT, ...]  # the choices behind one example


def forced_seed() -> object:
    """That of --hypothesis-seed."""
    return hypothesis.core.global_force_seed


def choices_of(data: st.DataObject) -> Made:
    return data.conjecture_data.choices


def drawn_again(strategy: st.SearchStrategy[T], choices: Made) -> T | None:
    """What the strategy gives for these choices, if they suit it."""
    data = ConjectureData.for_choices(choices)
    with contextlib.suppress(StopTest, Exception), BuildContext(data, wrapped_test=drawn_again):
        return data.draw(strategy)
    return None
