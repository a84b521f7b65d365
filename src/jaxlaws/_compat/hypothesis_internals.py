"""What the engine needs of Hypothesis beyond its public interface."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import hypothesis
from hypothesis import strategies as st

from .._arrays.pytrees import Function
from .private_names import DECORATION, get, replacing

T = TypeVar("T")
Choices = tuple[object, ...]  # what Hypothesis chose for one example
_NO_CONSTANTS = get("Constants")()
_OWN_CACHE = type(get("CONSTANTS_CACHE"))(1024)
_BLANK = get("ConjectureData").for_choices(())


def forced_seed() -> object:
    """That of --hypothesis-seed."""
    return get("global_force_seed")


def choices_of(data: st.DataObject) -> Choices:
    return data.conjecture_data.choices


def replay(strategy: st.SearchStrategy[T], choices: Choices) -> T | None:
    """What the strategy gives for these choices, if they suit it."""
    data = get("ConjectureData").for_choices(choices)
    context = get("BuildContext")(data, wrapped_test=replay)
    with contextlib.suppress(get("StopTest"), Exception), isolated(), _seeded(), context:
        return data.draw(strategy)
    return None


@contextlib.contextmanager
def _seeded() -> Iterator[None]:
    """Seeds the global generators, as `@given` does. Hypothesis's own way to that first searches the whole heap."""
    seed_all, restore_all = get("get_seeder_and_restorer")(0)
    seed_all()
    try:
        yield
    finally:
        restore_all()


@contextlib.contextmanager
def isolated() -> Iterator[None]:
    """Outside any `@given` of the user's, and blind to the constants that Hypothesis finds in loaded source.

    Those would make the inputs depend on the text of the solution, and of whatever else was imported.
    """
    no_constants = replacing("_get_local_constants", lambda _: lambda: _NO_CONSTANTS)
    own_cache = replacing("CONSTANTS_CACHE", lambda _: _OWN_CACHE)
    with no_constants, own_cache, get("_current_build_context").with_value(None):
        yield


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
    with get("BuildContext")(data, is_final=True, wrapped_test=as_a_test), get("with_reporter")(remarks.notes.append):
        yield remarks


def profile() -> hypothesis.settings:
    """The settings in force, other than those of an enclosing `@given`, which are about its own examples."""
    if hypothesis.currently_in_test_context():
        return hypothesis.settings.get_profile(hypothesis.settings.get_current_profile_name())
    return hypothesis.settings()


def take_decorations(test: Function) -> tuple[hypothesis.settings | None, int | None]:
    """What `@settings` and `@seed` put on a test. Taken off, or Hypothesis objects that it has no `@given`."""
    own = vars(test)
    has_settings = own.pop(f"{DECORATION}settings_applied", False)
    settings = own.get(f"{DECORATION}use_settings") if has_settings else None
    return settings, own.pop(f"{DECORATION}use_seed", None)
