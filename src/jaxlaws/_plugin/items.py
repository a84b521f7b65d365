"""Turns a contract into pytest items, one per law and implementation."""

import functools
import os
import warnings
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from .._core.contract import Contract
from .._core.subject import Exercise
from .._reports.report import NOTHING_COMPARED, Report, Result, Status, breaks, has_compared
from .._runner.as_tests import ITEM, LawWarning, contracts_of, find_pending_test
from .._runner.run import Run
from .._subjects.isolation import suite_folders
from .._subjects.loading import Loaded, LoadError, Source
from .._subjects.subject import BoundSubject
from .recording import LAW


@dataclass(eq=False)
class Implementation:
    """One --impl. `wanted` are the exercises that were collected, and `found` those that it defines."""

    source: Source
    loaded: Loaded | None = None
    error: str = ""
    wanted: set[str] = field(default_factory=set)
    found: bool = False

    def subject(self, exercise: Exercise) -> BoundSubject | str:
        """Its solution, or the reason why there is none."""
        if not (self.loaded or self.error):
            try:
                self.loaded = self.source.load()
            except LoadError as error:
                self.error = str(error)
        self.wanted.add(exercise.name)
        subject = self.loaded and exercise.subject(self.loaded)
        self.found |= bool(subject)
        return subject or f"{self.source.label} does not define {exercise.name}"

    @property
    def problem(self) -> str:
        if self.loaded and not self.found:
            return f"{self.source.label} {self.loaded.describe_missing(self.wanted)}"
        return self.error


@dataclass(eq=False)
class LawItem:
    """What one test does. `subject` is the reason for a skip where there is nothing to check."""

    contract: Contract
    subject: BoundSubject | str
    law: str
    implementation: Implementation | None = None
    command: tuple[str, ...] = ()
    label: str = ""
    result: Result | None = None

    def __repr__(self) -> str:
        return self.law

    def report(self, item: pytest.Function) -> Report:
        """A implementation-in subject is named as `grade` names it, and any other after its test."""
        result = self.result or Result(self.law, Status.ERROR, message="the test was stopped")
        if isinstance(self.subject, str):
            result = Result(self.law, Status.SKIPPED, message=self.subject)
        source, name = str(item.nodeid).partition("::")[0], item.originalname
        if self.implementation:
            source, name = self.implementation.source.label, self.contract.target.name
        elif self.label:
            name += f"[{self.label}]"
        return Report(name, source, (result,), self.contract.strict)

    def __call__(self) -> None:
        __tracebackhide__ = True
        if isinstance(self.subject, str):
            pytest.skip(self.subject)
        run = _run(self.contract, self.subject, self.command)
        self.result = result = run.result(self.law)
        if breaks(result, self.contract.strict):
            pytest.fail(str(result), pytrace=False)
        if result.status is Status.WARNED:
            warnings.warn(LawWarning(f"{self.subject.name}: {result}"), stacklevel=2)
        if result.status is Status.KNOWN:
            pytest.xfail(result.message)
        if result.status in (Status.SKIPPED, Status.REFUSED):
            if not any(has_compared(r) or breaks(r) for r in map(run.result, run.laws)):
                pytest.fail(f"{NOTHING_COMPARED}\n{result}", pytrace=False)
            pytest.skip(f"{self.law} {result.status}: {result.message}")


@functools.lru_cache(maxsize=2)
def _run(contract: Contract, subject: BoundSubject, command: tuple[str, ...]) -> Run:
    return Run(contract, subject, command=command)


def law_item(item: pytest.Item) -> LawItem | None:
    return item.callspec.params.get("jaxlaws_law") if hasattr(item, "callspec") else None


class Items:
    """The hooks that are registered once a suite has used `conforms`."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        given = dict.fromkeys(getattr(config.option, "jaxlaws_impl", None) or ())
        self.implementations = [Implementation(Source.of(text, config.invocation_params.dir)) for text in given]

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        name, test = metafunc.definition.name, metafunc.definition.nodeid.partition("::")[2]
        test = f"{metafunc.definition.path}::{test}".removeprefix(f"{Path.cwd()}{os.sep}")
        contracts = contracts_of(metafunc.function).items()
        subjects = [(label, one, *each) for label, one in contracts for each in self._subjects_of(one.target)]

        def item(number: int, law: str) -> object:
            label, contract, subject, implementation = subjects[number]
            command = ("pytest", test, f"--impl={implementation.source.label}") if implementation else ()
            value = LawItem(contract, subject, law, implementation, command, label)
            item_id = "-".join(filter(None, [label, implementation.source.label if implementation else "", law]))
            return pytest.param(value, id=item_id, marks=self._group(f"{name}-{number}" if number else name))

        metafunc.fixturenames.append("jaxlaws_law")
        items = [item(number, law.name) for number, each in enumerate(subjects) for law in each[1].laws]
        metafunc.parametrize("jaxlaws_law", items)

    def _subjects_of(self, target: BoundSubject | Exercise) -> list[tuple[BoundSubject | str, Implementation | None]]:
        if not isinstance(target, Exercise):
            return [(target, None)]
        suite_folders.add(self.config.rootpath)
        missing = Implementation(Source(""), error=f"Nothing implements {target.name}. Name a file with --impl=FILE.")
        return [(each.subject(target), each) for each in self.implementations or [missing]]

    def _group(self, name: str) -> list[pytest.MarkDecorator]:
        """Under --dist=loadgroup, one subject's laws share a worker and so their compiles."""
        return [pytest.mark.xdist_group(name)] if self.config.pluginmanager.has_plugin("xdist") else []

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """An implementation that cannot be used is one error, not one for every law."""
        first = {_unusable(item): item for item in reversed(items)}
        items[:] = [item for item in items if _unusable(item) is None or first[_unusable(item)] is item]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Function) -> Generator[None, None, None]:
        __tracebackhide__ = True
        law, pending = law_item(item), find_pending_test(getattr(item, "function", None))
        token = ITEM.set((pending, law) if law and pending else None)
        try:
            return (yield)
        finally:
            ITEM.reset(token)
            if law:
                item.stash[LAW] = law.report(item), [each.name for each in law.contract.laws].index(law.law)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if implementation := _unusable(item):
            pytest.fail(implementation.problem, pytrace=False)


def _unusable(item: pytest.Item) -> Implementation | None:
    law = law_item(item)
    return law.implementation if law and law.implementation and law.implementation.problem else None
