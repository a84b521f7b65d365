"""Arranges four CPU devices and the Hypothesis profiles, and makes impl/ the default implementation."""

import pytest
from hypothesis import settings

import jaxlaws as jl

jl.arrange_devices()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.option.jaxlaws_impl = config.option.jaxlaws_impl or ["impl"]
    jl.register_profiles(derandomize=config.getoption("--hypothesis-seed") is None)
    settings.load_profile("default")  # --hypothesis-profile is applied after this
