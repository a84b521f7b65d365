"""The search over releases. Some cannot be tried, so each step takes the nearest one that can."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..._errors import UsageError


@dataclass(frozen=True)
class Verdict:
    """`detail` is the last line of a failure, or why the release was passed over."""

    kind: Literal["passes", "fails", "passed over"]
    detail: str = ""

    @property
    def error(self) -> str:
        """The name of the exception."""
        return self.detail.partition(":")[0]


@dataclass
class Search:
    """`releases` are in order, the oldest first. `announce` hears of each verdict."""

    releases: Sequence[str]
    try_release: Callable[[str], Verdict]
    announce: Callable[[str, Verdict], None]
    verdicts: dict[int, Verdict] = field(default_factory=dict)

    def find_change(self, *, starts_at_the_oldest: bool) -> tuple[int, int]:
        """The two nearest releases whose verdicts differ. If none do, the oldest and the newest that could be tried.

        Without `starts_at_the_oldest`, it goes back in steps that double, and so finds the latest change.
        """
        new = self._first_usable(reversed(range(len(self.releases))))
        if new is None:
            raise UsageError("No release could be tried.")
        old, newest, step = new, new, len(self.releases) if starts_at_the_oldest else 1
        while self._is_alike(old, newest):
            new, target, step = old, max(old - step, 0), 2 * step
            older = self._first_usable(range(target, old))
            if older is None and target == 0:
                return old, newest
            old = old if older is None else older
        while True:
            between = _list_from_the_middle(old, new)
            if (middle := self._first_usable(between)) is None:
                return old, new
            old, new = (middle, new) if self._is_alike(middle, old) else (old, middle)

    def _is_alike(self, one: int, other: int) -> bool:
        return self.verdicts[one].kind == self.verdicts[other].kind

    def _first_usable(self, places: Iterable[int]) -> int | None:
        return next((place for place in places if self._judge(place).kind != "passed over"), None)

    def _judge(self, place: int) -> Verdict:
        """A release that fails with another exception than the first did says nothing of that fault."""
        if place not in self.verdicts:
            verdict = self.try_release(self.releases[place])
            first = next((each for each in self.verdicts.values() if each.kind == "fails"), verdict)
            if verdict.kind == "fails" and verdict.error != first.error:
                verdict = Verdict("passed over", f"it fails in another way, with {verdict.detail}")
            self.verdicts[place] = verdict
            self.announce(self.releases[place], verdict)
        return self.verdicts[place]


def _list_from_the_middle(old: int, new: int) -> list[int]:
    return sorted(range(old + 1, new), key=lambda place: abs(2 * place - old - new))
