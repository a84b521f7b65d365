"""The entries of the catalogue: a plain domain and a reference for each of JAX's functions."""

import ast
import importlib.resources
import inspect
import linecache
import re
import tomllib
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from ..._arrays.pytrees import Function
from ..._generation.domain import Domain
from ..._generation.notation import parse_domain
from . import references

_FOLDER = importlib.resources.files(__package__) / "entries"
_REFERENCE_PACKAGES = {"jax.numpy": "np", "jax.scipy": "scipy"}
_HELPERS = dict(inspect.getmembers(references, inspect.isfunction))


@dataclass(frozen=True)
class Difference:
    """A difference by design, and the place where it is `documented`. What it lists is left out."""

    why: str
    documented: str
    laws: Sequence[str] = ()
    inputs: Sequence[str] = ()  # kinds of wider input, such as "complex"
    options: Sequence[str] = ()  # a name, or NAME=VALUE


@dataclass(frozen=True)
class Entry:
    """`reference`, `call`, `follows` and `observe` are Python.

    In `call`, F stands for the function and its reference in turn, and M for the module or class that holds each.
    """

    args: Sequence[str]
    reference: str = ""
    call: str = "F"
    follows: str = ""
    observe: str = ""
    tolerance: float | None = None
    differences: Sequence[Difference] = ()
    why: str = ""  # the reason for an `observe`, a `tolerance`, or what `leave_out` names
    leave_out: Sequence[str] = ()  # wider inputs and options on which the reference cannot be trusted

    @property
    def domain(self) -> Domain:
        return parse_domain(self.args)

    @property
    def left_out(self) -> set[str]:
        return {*self.leave_out, *(name for each in self.differences for name in (*each.inputs, *each.options))}

    def write_function(self, name: str) -> str:
        """Source for what is checked, where `library` is the scanned module."""
        return self._write_call(f"library.{name}")

    def write_options(self, laws: Sequence[str]) -> dict[str, str]:
        """Source for the options of `jl.conforms`. Without `laws`, it has all."""
        chosen = [repr(name) for name in laws or ["all"] if name != "follows"]
        if self.follows and (not laws or "follows" in laws):
            chosen.append(f"jl.follows({self.follows})")
        skip = {law: each.why for each in self.differences for law in each.laws}
        options = {
            "reference": self.reference and self._write_call(self.reference),
            "observe": self.observe,
            "tolerance": self.tolerance and repr(self.tolerance),
            "skip": skip and repr(skip),
            "laws": f"[{', '.join(chosen)}]",
        }
        return {name: source for name, source in options.items() if source}

    def _write_call(self, function: str) -> str:
        """The lambda hands any further keywords on to F."""
        if self.call == "F":
            return function
        tree = ast.parse(self.call, mode="eval")
        assert isinstance(tree.body, ast.Lambda)
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "F":
                node.keywords.append(ast.keyword(None, ast.Name("options")))
                tree.body.args.kwarg = ast.arg("options")
        names = {"F": f"({function})" if " " in function else function, "M": function.rpartition(".")[0]}
        return re.sub(r"\b[FM]\b", lambda match: names[match[0]], ast.unparse(tree))


def evaluate(source: str, library: ModuleType) -> Any:
    """The text is kept as if it were a file, so that a reproducer can show a lambda as it was written."""
    scope = {"np": np, "library": library, "jl": importlib.import_module("jaxlaws"), **_HELPERS}
    for name in re.findall(r"\bscipy\.\w+", source):
        scope["scipy"] = __import__(name)
    file = f"{_FOLDER / str(zlib.crc32(source.encode()))}.py"  # one of ours, so that no finding is laid at its door
    linecache.cache[file] = len(source), None, [source], file
    return eval(compile(source, file, "eval"), scope)


def list_helpers(source: str) -> list[Function]:
    """The functions of references.py that the source calls."""
    return [helper for name, helper in _HELPERS.items() if re.search(rf"(?<![.\w]){name}\b", source)]


@cache
def load_shared() -> dict[str, Any]:
    return tomllib.loads((_FOLDER / "shared.toml").read_text("utf-8"))


@cache
def load_entries() -> dict[str, Entry]:
    """By the function's full name."""
    paths = [path for path in _FOLDER.iterdir() if path.name.endswith(".toml") and path.name != "shared.toml"]
    files = [tomllib.loads(path.read_text("utf-8")) for path in sorted(paths, key=str)]
    tables = (each for file in files for each in file.items())
    return {f"{module}.{name}": _read(module, name, given) for module, table in tables for name, given in table.items()}


def _read(module: str, name: str, given: str | Mapping[str, Any]) -> Entry:
    fields: dict[str, Any] = {"args": given} if isinstance(given, str) else dict(given)
    family, shared = ".".join(module.split(".")[:2]), load_shared()
    if family in _REFERENCE_PACKAGES:
        fields.setdefault("reference", f"{_REFERENCE_PACKAGES[family]}{module.removeprefix(family)}.{name}")
    fields["args"] = [expand(text.strip()) for text in fields["args"].split(";")]
    names = [fields.pop("skip", ""), *(x for prefix, x in shared["modules"].items() if module.startswith(prefix))]
    fields["differences"] = [Difference(**shared["differences"][each]) for each in " ".join(names).split()]
    fields["leave_out"] = fields.get("leave_out", "").split()
    return Entry(**fields)


def expand(text: str) -> str:
    """Put the domain from shared.toml in place of its name, which may follow a keyword or `nondiff`."""
    domains = load_shared()["domains"]
    return re.sub(r"^((?:\w+=|nondiff )*)(\w+)(?= |$)", lambda match: match[1] + domains.get(match[2], match[2]), text)


def entries_under(module: str) -> dict[str, Entry]:
    """The entries of a module and its submodules, by their names within it."""
    prefix = f"{module}."
    return {name.removeprefix(prefix): entry for name, entry in load_entries().items() if name.startswith(prefix)}
