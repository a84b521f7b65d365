"""Drives Hypothesis, through its public interface alone.

Our strategies answer from a plan, and all others from Hypothesis. Each example starts with a drawn token,
and each new token gets the next plan. So every plan is tried, and the same choices still give the same example.
"""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, given
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable

from .._call import Arguments
from .._errors import UsageError
from .pool import TAPE, Needs, NeedsGrew, Plan, Tape, plans

MOST_RESTARTS = 200
_TOKENS = st.binary(min_size=3, max_size=3)


@dataclass(frozen=True)
class Example:
    """Arguments, what our strategies answered for them, and their place in the order of generation."""

    arguments: Arguments
    tape: Tape
    number: int = 0


Replay = Callable[[Plan], Example | None]


class _Enough(BaseException):
    """Ends a Hypothesis run at once. Not an Exception, which would start it shrinking."""


class _Found(Exception):
    pass


@dataclass
class Search:
    """The examples of one strategy and seed. `extra` is the number of further shapes in the pool."""

    strategy: st.SearchStrategy[Arguments]
    seed: int
    count: int
    extra: int = 0
    needs: Needs = field(default_factory=Needs)

    def examples(self) -> list[Example]:
        for _ in range(MOST_RESTARTS):
            with contextlib.suppress(NeedsGrew):
                return self._generate()
        raise UsageError(f"The strategies use more than {MOST_RESTARTS} named sizes and dtype choices.")

    def _generate(self) -> list[Example]:
        found: list[Example] = []
        wanted = len(self._plans())

        def keep(token: bytes, example: Example) -> None:
            if not any(example.tape.plan is earlier.tape.plan for earlier in found):
                found.append(example)
            if len(found) == wanted:
                raise _Enough

        try:
            self._run(keep)
        except _Enough:
            pass
        except Unsatisfiable:
            raise UsageError("The strategies gave no example: every draw was filtered out.") from None
        return found

    def shrink_choices(
        self, failing: Example, still_fails: Callable[[Example], bool], exhausted: Callable[[], bool]
    ) -> Replay:
        """Let Hypothesis shrink its own choices. The result draws an example again from those and any plan."""
        tokens: list[bytes] = []

        def test(token: bytes, example: Example) -> None:
            if exhausted() or (not tokens and example.number > failing.number):
                raise _Enough
            if (token in tokens or example.number == failing.number) and still_fails(example):
                tokens.append(token)
                raise _Found

        try:
            self._run(test)
        except _Found as found:
            if blob := re.search(r"reproduce_failure\('(.+?)', b'(.+?)'\)", "\n".join(getattr(found, "__notes__", []))):
                return self._replay(blob[1], blob[2].encode())
        except (_Enough, NeedsGrew, Exception):
            pass  # A stateful function need not fail twice, nor a strategy survive simpler choices.
        return lambda plan: None

    def _plans(self) -> list[Plan]:
        return plans(self.needs, self.seed, self.count, self.extra)

    def _run(self, test: Callable[[bytes, Example], None]) -> None:
        planned = self._plans()
        assigned: dict[bytes, Plan] = {}
        numbers = iter(range(10**9))

        @_settings(Verbosity.normal, max_examples=10 * len(planned))
        @hypothesis.seed(self.seed)
        @given(st.data())
        def run(data: st.DataObject) -> None:
            token, number = data.draw(_TOKENS), next(numbers)
            # Plans come round again, for those whose first draw a filter rejected.
            plan = assigned.setdefault(token, planned[len(assigned) % len(planned)])
            test(token, self._draw(data, plan, number))

        run()

    def _replay(self, version: str, blob: bytes) -> Replay:
        wanted: list[Plan] = []
        drawn: list[Example] = []

        @hypothesis.reproduce_failure(version, blob)
        @_settings(Verbosity.quiet)
        @given(st.data())
        def run(data: st.DataObject) -> None:
            data.draw(_TOKENS)
            drawn.append(self._draw(data, wanted.pop(), 0))
            raise _Enough

        def replay(plan: Plan) -> Example | None:
            wanted.append(plan)
            with contextlib.suppress(_Enough, NeedsGrew, Exception):  # the choices need not suit another plan
                run()
            return drawn.pop() if drawn else None

        return replay

    def _draw(self, data: st.DataObject, plan: Plan, number: int) -> Example:
        with _playing(Tape(plan, self.needs)) as tape:
            return Example(data.draw(self.strategy), tape, number)


@contextlib.contextmanager
def _playing(tape: Tape) -> Iterator[Tape]:
    token = TAPE.set(tape)
    try:
        yield tape
    finally:
        TAPE.reset(token)


def _settings(verbosity: Verbosity, **options: Any) -> hypothesis.settings:
    return hypothesis.settings(
        database=None,
        deadline=None,
        derandomize=False,
        backend="hypothesis",
        phases=[Phase.generate, Phase.shrink],
        print_blob=True,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=verbosity,
        **options,
    )
