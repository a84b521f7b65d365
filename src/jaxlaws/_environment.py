"""What a conftest.py and the command line arrange before a run. `check` never does. Imports no JAX."""

import contextlib
import itertools
import os
import signal
from collections.abc import Callable, Iterator
from typing import Any

DEVICE_FLAG = "--xla_force_host_platform_device_count"
DEVICES = 4
RUN_VARIABLE = "JAXLAWS_RUN"  # in a worker and in all that it starts: the temporary folder of the run
PROFILES = {"quick": 25, "default": 100, "thorough": 1000}


def arrange_devices() -> None:
    """Ask for four CPU devices, keeping the user's own flags and count. No effect on a started backend.

    The laws about placement and sharding need several devices. Call it in conftest.py, before JAX makes an array.

    Example:
        >>> import os
        >>> jl.arrange_devices()
        >>> "--xla_force_host_platform_device_count" in os.environ["XLA_FLAGS"]
        True
    """
    share_the_accelerator()
    flags = os.environ.get("XLA_FLAGS", "")
    if DEVICE_FLAG not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {DEVICE_FLAG}={DEVICES}".strip()


def share_the_accelerator() -> None:
    """JAX reserves most of a GPU's memory as it starts, which leaves none for the next worker."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def register_profiles(*, derandomize: bool = True) -> None:
    """Register the Hypothesis profiles "quick", "default" and "thorough", of 25, 100 and 1,000 examples.

    None has a deadline, which would time the compiler. Call it in conftest.py, and choose with --hypothesis-profile.

    Args:
        derandomize: Whether every run draws the same examples.

    Example:
        >>> import subprocess, sys
        >>> code = "import hypothesis, jaxlaws as jl; jl.register_profiles(); "  # it changes the whole process
        >>> code += "print(hypothesis.settings.get_profile('thorough').max_examples)"
        >>> int(subprocess.check_output([sys.executable, "-c", code]))
        1000
    """
    from hypothesis import HealthCheck, settings

    common: dict[str, Any] = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
    for name, examples in PROFILES.items():
        settings.register_profile(name, max_examples=examples, derandomize=derandomize, **common)


STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextlib.contextmanager
def stopping_gently(stop: Callable[[], None]) -> Iterator[None]:
    """Inside the block a signal to stop only calls `stop`, however often it comes. One that is ignored stays so."""
    heeded = [each for each in STOPPING if signal.getsignal(each) is not signal.SIG_IGN]
    calls = itertools.count()  # a second call could interrupt the first while it holds a lock
    before = {each: signal.signal(each, lambda *_: None if next(calls) else stop()) for each in heeded}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def names_a_file(text: str) -> bool:
    """Whether what the user wrote is a file, and not a module."""
    return not all(part.isidentifier() for part in text.split(".")) or text.endswith((".py", ".ipynb"))
