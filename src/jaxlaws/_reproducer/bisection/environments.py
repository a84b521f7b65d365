"""Lists a package's releases with pip, and runs a script beside one of them in an environment that uv makes."""

import ast
import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..._errors import UsageError, attempt, shorten
from .search import Verdict

INSTALL_SECONDS = 600
_OURS = Path(__file__).parents[2]
_EXCEPTION = re.compile(r"^Traceback \(most recent call last\):\n(?: .*\n|\n)*(\S.*)\n*(\S.*)?", re.M)


def list_releases(package: str) -> list[str]:
    """The oldest first. Those for other versions of Python are among them, so that they can be named."""
    options = "--json", "--ignore-requires-python", "--disable-pip-version-check"
    listed = _run([sys.executable, "-m", "pip", "index", "versions", *options, "--", package], INSTALL_SECONDS)
    if listed.returncode:
        raise UsageError(f"pip finds no release of {package}: {_last_line(listed.stderr)}")
    return sorted(json.loads(listed.stdout)["versions"], key=Version)


@dataclass(frozen=True)
class Trial:
    """One script. `others` are further requirements, and `seconds` is its time limit."""

    script: Path
    package: str
    others: Sequence[str]
    seconds: float

    def list_imports(self) -> list[str]:
        """The packages that the script imports at its top level."""
        if isinstance(tree := attempt(ast.parse, self.script.read_bytes(), str(self.script)), Exception):
            raise UsageError(f"{self.script} is no Python script: {tree}")
        modules = [alias.name for node in tree.body if isinstance(node, ast.Import) for alias in node.names]
        modules += [node.module or "" for node in tree.body if isinstance(node, ast.ImportFrom) and not node.level]
        return list(dict.fromkeys(name.partition(".")[0] for name in modules))

    def _list_requirements(self) -> list[str]:
        """What provides those imports here, in whichever release suits the one that is tried."""
        providers, imports = importlib.metadata.packages_distributions(), self.list_imports()
        names = [providers[name][0] for name in imports if name in providers and name != _OURS.name]
        if _OURS.name in imports:
            ours = map(Requirement, importlib.metadata.requires(_OURS.name) or ())
            names += [each.name for each in ours if not each.marker and each.name not in ("pip", "uv")]
        return [*(name for name in names if canonicalize_name(name) != canonicalize_name(self.package)), *self.others]

    def run(self, release: str) -> Verdict:
        with tempfile.TemporaryDirectory(prefix="jaxlaws-") as folder:
            python, uv = Path(folder, "Scripts" if os.name == "nt" else "bin", "python"), [sys.executable, "-m", "uv"]
            install = [*uv, "pip", "install", "-q", "--python", str(python), "--", f"{self.package}=={release}"]
            for command in (
                [*uv, "venv", "-q", "--python", sys.executable, folder],
                [*install, *self._list_requirements()],
            ):
                if (done := _run(command, INSTALL_SECONDS)).returncode:
                    return Verdict(
                        "passed over", f"it cannot be installed: {shorten(' '.join(done.stderr.split()), 300)}"
                    )
            shutil.copytree(_OURS, Path(folder, "ours", _OURS.name))
            variables = {**os.environ, "PYTHONPATH": str(Path(folder, "ours")), "PYTHONDONTWRITEBYTECODE": "1"}
            imports = f"import sys; sys.path.insert(0, sys.argv[1]); import {', '.join(['os', *self.list_imports()])}"
            if (
                done := _run([str(python), "-Pc", imports, str(self.script.parent)], self.seconds, variables)
            ).returncode:
                return Verdict("passed over", f"the script's imports fail: {_describe_failure(done)}")
            done = _run([str(python), str(self.script.resolve())], self.seconds, variables)
        return Verdict("fails", _describe_failure(done)) if done.returncode else Verdict("passes")


def _run(
    command: Sequence[str], seconds: float, variables: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=seconds, env=variables
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(
            command, 1, "", f"Traceback (most recent call last):\nTimeout: over {seconds:g} s"
        )


def _describe_failure(done: subprocess.CompletedProcess[str]) -> str:
    """The last exception. NumPy's assertions begin their message on a new line."""
    if not (found := _EXCEPTION.findall(done.stderr)):
        return f"exit status {done.returncode}: {_last_line(done.stderr)}".removesuffix(": ")
    first, second = (line.strip() for line in found[-1])
    return shorten(f"{first} {second}" if first.endswith(":") else first, 200)


def _last_line(text: str) -> str:
    return shorten("".join(text.strip().splitlines()[-1:]), 200)
