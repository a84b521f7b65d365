"""The pytest plugin. In a suite that does not use it, it imports neither JAX nor NumPy and changes nothing."""

import argparse
import contextlib
from collections.abc import Generator
from pathlib import Path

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
            group.addoption(
                "--impl",
                action="append",
                dest="jaxlaws_impl",
                metavar="FILE|MODULE",
                help="hold this implementation to the exercises' laws (repeatable; write it with an equals sign)",
            )


def pytest_configure(config: pytest.Config) -> None:
    if path := getattr(config.option, "jaxlaws_json", None):
        from .recording import Recorder

        config.pluginmanager.register(Recorder(config, path), "jaxlaws-recorder")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "jaxlaws_law" in metafunc.fixturenames:
        from .items import Items

        manager = metafunc.config.pluginmanager
        if not manager.has_plugin("jaxlaws-items"):
            manager.register(Items(metafunc.config), "jaxlaws-items")
        manager.get_plugin("jaxlaws-items").parametrize(metafunc)  # type: ignore[union-attr]
