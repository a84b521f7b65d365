"""Text that repeats a failure."""

import shlex
from typing import Any

from ._setup import PROFILES


def reproducer(contract: Any, subject: Any, law: Any, case: Any, seed: int, count: int, status: Any) -> str:
    profile = next((name for name, examples in PROFILES.items() if examples == count), "default")
    options = [f"--hypothesis-seed={seed}"] * bool(seed) + [f"--hypothesis-profile={profile}"] * (profile != "default")
    return shlex.join(["jaxlaws", "grade", subject.source, *options])
