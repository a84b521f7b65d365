"""Applies the laws for functions to a function that is made of an object, such as its `log_prob`."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ..._arrays.pytrees import Function
from ..._core.cache import Cache
from ..._core.case import Case, example_of
from ..._core.example import Example
from ..._core.law import Law
from ..._core.observation import Equation, Observation, Unjudged, skipped
from ..._generation.call import Arguments, Call
from ..._oracle.equations import judge

Derive = Callable[[Example], Example]  # it raises Unjudged where the object has no such part


def derive_example(example: Example, name: str, f: Function, arrange: Callable[[Example], Arguments]) -> Example:
    """An example of `f`, whose arguments `arrange` makes of this one. `name` keeps its programs apart."""

    def list_siblings() -> list[Example]:
        return [derive_example(each, name, f, arrange) for each in example.siblings]

    own = example.context.subject
    subject = replace(own, f=f, origin=None, scope=contextlib.nullcontext)
    subject, shared = example.context.cache.fetch(name, lambda: (subject, Cache()))
    context = replace(example.context, subject=subject, reference=None, pool=[], cache=shared, programs=shared)
    call, cache = example.cache.fetch(name, lambda: (Call.of(arrange(example)), Cache()))
    return Example(context, call, list_siblings, cache=cache)


def lift(law: Law, parts: Sequence[tuple[str, Derive]]) -> Law:
    """The law, held to each of these parts in turn. A finding starts with the part's name, if it has one."""

    def statement(case: Case) -> Iterator[Observation | Equation]:
        for name, derive in parts:
            try:
                example = derive(example_of(case))
                for item in law.statement(Case(example)):
                    is_own = example == example_of(case)  # then the runner can judge it, and state it again nearby
                    seen = judge(example, item) if isinstance(item, Equation) and not is_own else item
                    if isinstance(seen, Observation) and name and seen.message:
                        seen = replace(seen, message=f"{name}: {seen.message}", fault=(name, *seen.fault))
                    yield seen
            except Unjudged as reason:
                yield skipped(str(reason))

    return replace(law, statement=statement)
