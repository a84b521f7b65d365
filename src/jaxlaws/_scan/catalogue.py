"""The conformance catalogue: the documented domain and the reference of each of JAX's functions."""

import importlib.resources
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from .._arrays.pytrees import Function
from .._generation.domain import Domain
from .._generation.notation import parse_domain

_FOLDER = importlib.resources.files("jaxlaws._scan") / "entries"
_REFERENCE_PACKAGES = {"jax.numpy": "np", "jax.scipy": "scipy"}
SCIPY_MODULES = [f"scipy.{name}" for name in ("special", "stats", "linalg", "signal", "fft", "integrate", "ndimage")]


@dataclass(frozen=True)
class Entry:
    """`reference`, `call` and `observe` are Python. In `call`, F stands for the function and its reference in turn."""

    args: Sequence[str]
    reference: str
    call: str = "F"
    observe: str = ""
    tolerance: float | None = None
    skip: Mapping[str, str] = field(default_factory=dict)
    why: str = ""  # the reason for an `observe`, a `tolerance`, or a domain that is narrower than the documented one

    @property
    def domain(self) -> Domain:
        return parse_domain(self.args)

    def compile(self, f: Function) -> tuple[Function, dict[str, Any]]:
        """What to check in place of `f`, and the options of `jl.conforms`."""
        for module in SCIPY_MODULES:
            importlib.import_module(module)
        scope = {"np": importlib.import_module("numpy"), "scipy": importlib.import_module("scipy")}
        reference = eval(self.call, scope | {"F": eval(self.reference, scope)})
        return eval(self.call, scope | {"F": f}), self._options(reference, self.observe and eval(self.observe, scope))

    def source(self, function: str) -> list[str]:
        """The same, with the domain, as the arguments of `jl.conforms`."""
        options = self._options(self._call_source(self.reference), self.observe)
        return [self._call_source(function), *self.domain.source(), *(f"{name}={x}" for name, x in options.items())]

    def _options(self, reference: object, observe: object) -> dict[str, Any]:
        options = {"reference": reference, "observe": observe, "tolerance": self.tolerance, "skip": dict(self.skip)}
        return {name: value for name, value in options.items() if value}

    def _call_source(self, function: str) -> str:
        needs_brackets = self.call != "F" and " " in function
        return re.sub(r"\bF\b", f"({function})" if needs_brackets else function, self.call)


@cache
def load_entries() -> dict[str, Entry]:
    """By the function's full name."""
    paths = [path for path in _FOLDER.iterdir() if path.name.endswith(".toml")]
    files = {path.name: tomllib.loads(path.read_text("utf-8")) for path in paths}
    shared = files.pop("shared.toml")
    found = {}
    for module, table in (each for _, file in sorted(files.items()) for each in file.items()):
        for name, given in table.items():
            options = {"args": given} if isinstance(given, str) else dict(given)
            family = ".".join(module.split(".")[:2])
            options.setdefault("reference", f"{_REFERENCE_PACKAGES.get(family)}{module.removeprefix(family)}.{name}")
            options["args"] = [_expand(text.strip(), shared["domains"]) for text in options["args"].split(";")]
            options["skip"] = shared["differences"][options["skip"]] if "skip" in options else {}
            found[f"{module}.{name}"] = Entry(**options)
    return found


def _expand(text: str, domains: Mapping[str, str]) -> str:
    """Put the domain from shared.toml in place of its name, which may follow a keyword or `nondiff`."""
    return re.sub(r"^((?:\w+=|nondiff )*)(\w+)(?= |$)", lambda match: match[1] + domains.get(match[2], match[2]), text)


def entries_under(module: str) -> dict[str, Entry]:
    """The entries of a module and its submodules, by their names within it."""
    prefix = f"{module}."
    return {name.removeprefix(prefix): entry for name, entry in load_entries().items() if name.startswith(prefix)}
