"""The pytest plugin. In a suite that does not use it, it imports neither JAX nor NumPy and changes nothing."""

import argparse
import contextlib
import sys
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import cast

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser) -> Generator[None, None, None]:
    """Add the options after the suite's own conftest.py has, so that a suite with its own --impl keeps it."""
    try:
        return (yield)
    finally:
        group = parser.getgroup("jaxlaws")
        group.addoption("--jaxlaws-json", metavar="FILE", type=Path, help="write every law's result as a JSON report")
        with contextlib.suppress(ValueError, argparse.ArgumentError):
            meaning = "hold this implementation to the exercises' laws (repeatable; write it with an equals sign)"
            group.addoption("--impl", action="append", dest="jaxlaws_impl", metavar="FILE|MODULE", help=meaning)


def pytest_configure(config: pytest.Config) -> None:
    if path := getattr(config.option, "jaxlaws_json", None):
        from .recording import Recorder

        config.pluginmanager.register(Recorder(config, path), "jaxlaws-recorder")


def _is_contract(test: object) -> bool:
    as_tests = sys.modules.get("jaxlaws._runner.as_tests")  # which is there if anyone has called `conforms`
    return bool(as_tests and as_tests.find_pending_test(test))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if _is_contract(metafunc.function):
        from .items import Items

        manager = metafunc.config.pluginmanager
        if not manager.has_plugin("jaxlaws-items"):
            manager.register(Items(metafunc.config), "jaxlaws-items")
        manager.get_plugin("jaxlaws-items").parametrize(metafunc)  # type: ignore[union-attr]


def pytest_pycollect_makeitem(collector: pytest.Module | pytest.Class, name: str, obj: object) -> list[object] | None:
    """A list or dict of contracts under a test's name is a test for each."""
    if type(obj) not in (list, tuple, dict) or not collector.funcnamefilter(name):
        return None
    members = obj.items() if isinstance(obj, dict) else enumerate(cast(Sequence[object], obj))
    found = []
    for label, test in [(f"{name}_{key}", each) for key, each in members if _is_contract(each)]:
        setattr(collector.obj, label, test)  # where pytest will look for it
        found += collector.ihook.pytest_pycollect_makeitem(collector=collector, name=label, obj=test)
    return found or None


def pytest_itemcollected(item: pytest.Item) -> None:
    """Inside a TestCase a contract is one item, and pytest asks nobody to parametrize it."""
    if _is_contract(test := getattr(item, "function", None)):
        sys.modules["jaxlaws._runner.as_tests"].contracts_of(test)
