"""Every use of a name that Hypothesis does not make public."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import hypothesis.core
from hypothesis import strategies as st
from hypothesis.control import BuildContext, _current_build_context
from hypothesis.errors import StopTest
from hypothesis.internal.conjecture import providers
from hypothesis.internal.conjecture.choice import ChoiceT
from hypothesis.internal.conjecture.data import ConjectureData
from hypothesis.internal.constants_ast import Constants
from hypothesis.internal.entropy import deterministic_PRNG
from hypothesis.reporting import with_reporter

from .._arrays.pytrees import Function

T = TypeVar("T")
_NO_CONSTANTS = Constants()
_OWN_CACHE = type(providers.CONSTANTS_CACHE)(1024)
_BLANK = ConjectureData.for_choices(())
Made = tuple[ChoiceT, ...]  # the choices behind one example


def forced_seed() -> object:
    """That of --hypothesis-seed."""
    return hypothesis.core.global_force_seed


def choices_of(data: st.DataObject) -> Made:
    return data.conjecture_data.choices


def drawn_again(strategy: st.SearchStrategy[T], choices: Made) -> T | None:
    """What the strategy gives for these choices, if they suit it."""
    data = ConjectureData.for_choices(choices)
    context = BuildContext(data, wrapped_test=drawn_again)
    with contextlib.suppress(StopTest, Exception), on_our_own(), deterministic_PRNG(), context:
        return data.draw(strategy)
    return None


@contextlib.contextmanager
def on_our_own() -> Iterator[None]:
    """Outside any `@given` of the user's, and blind to the constants that Hypothesis finds in loaded source.

    Those would make the inputs depend on the text of the solution, and of whatever else was imported.
    """
    scope = vars(providers)
    ours = {"_get_local_constants": lambda: _NO_CONSTANTS, "CONSTANTS_CACHE": _OWN_CACHE}
    before = {name: scope[name] for name in ours}
    scope.update(ours)
    try:
        with _current_build_context.with_value(None):
            yield
    finally:
        scope.update(before)


@dataclass(frozen=True)
class Remarks:
    """What `hypothesis.note` and `hypothesis.event` were told."""

    notes: list[object]
    events: Mapping[str, object]


@contextlib.contextmanager
def as_a_test() -> Iterator[Remarks]:
    """A block in which `assume`, `note` and `event` work."""
    data = copy.copy(_BLANK)  # a new one takes as long as a whole comparison
    data.events, data.target_observations = {}, {}
    remarks = Remarks([], data.events)
    with BuildContext(data, is_final=True, wrapped_test=as_a_test), with_reporter(remarks.notes.append):
        yield remarks


def profile() -> hypothesis.settings:
    """The settings in force, other than those of an enclosing `@given`, which are about its own examples."""
    if hypothesis.currently_in_test_context():
        return hypothesis.settings.get_profile(hypothesis.settings.get_current_profile_name())
    return hypothesis.settings()


def take_decorations(test: Function) -> tuple[hypothesis.settings | None, int | None]:
    """What `@settings` and `@seed` put on a test. Taken off, or Hypothesis objects that it has no `@given`."""
    own = vars(test)
    is_applied = own.pop("_hypothesis_internal_settings_applied", False)
    return own["_hypothesis_internal_use_settings"] if is_applied else None, own.pop(
        "_hypothesis_internal_use_seed", None
    )
