"""Drives Hypothesis.

Our strategies answer from a plan, and all others from Hypothesis. Each example starts with a drawn token,
and each new token gets the next plan. So every plan is tried, and the same choices still give the same example.
"""

import contextlib
import itertools
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, given
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable

from .._compat import hypothesis_internals
from .._compat.compat import with_value
from .._compat.hypothesis_internals import Choices
from .._errors import UsageError
from .call import Arguments, Call
from .pool import (
    CURRENT_RECORD,
    DrawPlan,
    DrawRecord,
    Edits,
    Requirements,
    RequirementsGrew,
    Slot,
    make_plans,
    plan_retry,
)

MAX_RESTARTS = 200
_TOKENS = st.binary(min_size=3, max_size=3)


@dataclass(frozen=True)
class Sample:
    """Arguments, what our strategies and Hypothesis answered for them, and their place in the order of generation."""

    search: "Search"
    arguments: Arguments | Call
    record: DrawRecord
    choices: Choices
    number: int = 0

    @property
    def call(self) -> Call:
        """It knows the structure of each array that has reached it as it was drawn."""
        call = Call.of(self.arguments)
        if any(isinstance(leaf, st.DataObject) for leaf in call.leaves):
            advice = "Draw in an @st.composite."
            raise UsageError(f"st.data() cannot be an argument, since each input is used again. {advice}")
        structured = [x for x in self.record.arrays if x.elements.structure]
        drawn = {(x.values.shape, x.values.tobytes()): x.elements.structure for x in structured}
        found = (drawn.get((x.shape, x.tobytes())) if isinstance(x, np.ndarray) else None for x in call.arrays)
        return replace(call, structures={i: each for i, each in enumerate(found) if each}) if drawn else call


class _Enough(BaseException):
    """Ends a Hypothesis run at once. Not an Exception, which would start it shrinking."""


class _Found(Exception):
    """Tells Hypothesis that the example fails, so that it shrinks it."""


@dataclass
class Search:
    """The examples of one strategy and seed. `extra` is the number of further shapes in the pool.

    `sizes` replace those of the pool's usual shape, which with `has_one_shape` is its only one.
    `is_guess` says that nobody has vouched for what the strategy draws.
    """

    strategy: st.SearchStrategy[Arguments | Call]
    seed: int
    count: int
    extra: int = 0
    sizes: Mapping[str, int] = field(default_factory=dict)
    has_one_shape: bool = False
    is_guess: bool = False
    requirements: Requirements = field(default_factory=Requirements)
    zeros: dict[object, Sample | None] = field(default_factory=dict, repr=False)  # kept by the boundary search

    def examples(self) -> list[Sample]:
        for _ in range(MAX_RESTARTS):
            with contextlib.suppress(RequirementsGrew):
                return self._generate()
        raise UsageError(f"The strategies use more than {MAX_RESTARTS} named sizes and dtype choices.")

    def _generate(self) -> list[Sample]:
        if plain := self._without_choices():
            return plain
        found: list[Sample] = []
        wanted = len(self._plans())

        def keep(token: bytes, example: Sample) -> None:
            if not any(example.record.plan is earlier.record.plan for earlier in found):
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

    def _without_choices(self) -> list[Sample]:
        """Where our strategies answer everything and no filter objects, Hypothesis's engine has nothing to add."""
        found = []
        for number, plan in enumerate(self._plans()):
            if (sample := self._draw_again(plan, (), number)) is None:
                return []
            found.append(sample)
        return found

    def shrink_choices(
        self, failing: Sample, still_fails: Callable[[Sample], bool], exhausted: Callable[[], bool]
    ) -> Sample:
        """Let Hypothesis shrink its own choices."""
        found: dict[bytes, Sample] = {}
        simplest = failing

        def test(token: bytes, sample: Sample) -> None:
            nonlocal simplest
            if exhausted() or (not found and sample.number > failing.number):
                raise _Enough
            if (token in found or sample.number == failing.number) and still_fails(sample):
                found[token] = simplest = sample
                raise _Found

        if failing.choices:  # a stateful function need not fail twice, nor a strategy survive simpler choices
            with contextlib.suppress(_Enough, RequirementsGrew, Exception):
                self._run(test)
        return simplest

    def replay(self, sample: Sample, plan: DrawPlan) -> Sample | None:
        """The sample's own choices, drawn with another plan."""
        with contextlib.suppress(RequirementsGrew):
            return self._draw_again(plan, sample.choices)
        return None

    def _draw_again(self, plan: DrawPlan, choices: Choices, number: int = 0) -> Sample | None:
        with with_value(CURRENT_RECORD, DrawRecord(plan, self.requirements)) as record:
            arguments = hypothesis_internals.replay(self.strategy, choices)
        return None if arguments is None else Sample(self, arguments, record, choices, number)

    def _plans(self) -> list[DrawPlan]:
        if self.has_one_shape:
            plans = [DrawPlan(self.seed, Slot("odd"), turn) for turn in range(self.count)]
        else:
            plans = make_plans(self.requirements, self.seed, self.count, self.extra)
        return [replace(each, edits=Edits(self.sizes)) if each.slot.kind == "odd" else each for each in plans]

    def _run(self, test: Callable[[bytes, Sample], None]) -> None:
        waiting = deque(planned := self._plans())
        assigned: dict[bytes, DrawPlan] = {}
        numbers = itertools.count()
        accepted: list[Mapping[str, int]] = []  # the sizes that a filter has let through on a later try

        def run(data: st.DataObject) -> None:
            token, number = data.draw(_TOKENS), next(numbers)
            if is_new := token not in assigned:
                assigned[token] = (waiting or deque(planned)).popleft()
                waiting.append(plan_retry(assigned[token], accepted))  # for the case that a filter rejects it
            with with_value(CURRENT_RECORD, DrawRecord(assigned[token], self.requirements)) as record:
                arguments = data.draw(self.strategy)
            if is_new:
                waiting.pop()
                if record.plan.tries and record.sizes not in accepted:
                    accepted.append(record.sizes)
            test(token, Sample(self, arguments, record, hypothesis_internals.choices_of(data)[1:], number))

        with hypothesis_internals.isolated():
            _settings(10 * len(planned))(hypothesis.seed(self.seed)(given(st.data())(run)))()


def draw_one_call(strategy: st.SearchStrategy[Arguments | Call]) -> Call:
    """A small one with ordinary values, and always the same."""
    return Search(strategy, 0, 1, has_one_shape=True).examples()[0].call


def _settings(max_examples: int) -> hypothesis.settings:
    return hypothesis.settings(
        database=None,
        deadline=None,
        derandomize=False,
        backend="hypothesis",
        phases=[Phase.generate, Phase.shrink],
        print_blob=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
        max_examples=max_examples,
    )
