"""The conformance catalogue: the documented domain and the twin of each of JAX's functions."""

import importlib.resources
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from .._generation.notation import in_python

_FOLDER = importlib.resources.files("jaxlaws._scan") / "entries"
_TWINS = {"jax.numpy": "np", "jax.scipy": "scipy"}
LIBRARIES = (
    "scipy.special",
    "scipy.stats",
    "scipy.linalg",
    "scipy.signal",
    "scipy.fft",
    "scipy.integrate",
    "scipy.ndimage",
)


@dataclass(frozen=True)
class Entry:
    """`twin`, `call` and `observe` are Python. In `call`, F stands for the function and for its twin in turn."""

    args: Sequence[str]
    twin: str
    call: str = "F"
    observe: str = ""
    tolerance: float | None = None
    skip: Mapping[str, str] = field(default_factory=dict)
    why: str = ""  # the reason for an `observe`, a `tolerance`, or a domain that is narrower than the documented one

    def arguments(self, function: str) -> list[str]:
        """Those of `jl.conforms`, in Python."""
        f, twin = (
            re.sub(r"\bF\b", each if self.call == "F" or " " not in each else f"({each})", self.call)
            for each in (function, self.twin)
        )
        options = {"reference": twin, "observe": self.observe, "tolerance": self.tolerance, "skip": dict(self.skip)}
        return [f, *in_python(self.args), *(f"{name}={value}" for name, value in options.items() if value)]


@cache
def entries() -> dict[str, Entry]:
    """By the function's full name."""
    files = {
        file.name: tomllib.loads(file.read_text("utf-8")) for file in _FOLDER.iterdir() if file.name.endswith(".toml")
    }
    shared = files.pop("shared.toml")
    found = {}
    for module, table in (each for _, file in sorted(files.items()) for each in file.items()):
        for name, given in table.items():
            options = {"args": given} if isinstance(given, str) else dict(given)
            family = ".".join(module.split(".")[:2])
            options.setdefault("twin", f"{_TWINS.get(family)}{module.removeprefix(family)}.{name}")
            options["args"] = [_expanded(text.strip(), shared["domains"]) for text in options["args"].split(";")]
            options["skip"] = shared["differences"][options["skip"]] if "skip" in options else {}
            found[f"{module}.{name}"] = Entry(**options)
    return found


def _expanded(text: str, domains: Mapping[str, str]) -> str:
    return re.sub(r"^((?:\w+=|nondiff )*)(\w+)(?= |$)", lambda match: match[1] + domains.get(match[2], match[2]), text)


def under(module: str) -> dict[str, Entry]:
    """The entries of a module and its submodules, by their names within it."""
    return {
        name.removeprefix(f"{module}."): entry for name, entry in entries().items() if name.startswith(f"{module}.")
    }
