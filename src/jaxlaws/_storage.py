"""Reports as JSON files. docs/reports.md gives the format."""

import importlib.metadata
import json
import os
import platform
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ._errors import UsageError
from ._report import Report

SCHEMA = 1


@dataclass(frozen=True)
class Stored:
    """One run: where it took place, and what it found."""

    environment: Mapping[str, Any]
    reports: tuple[Report, ...]


def environment(**more: Any) -> dict[str, Any]:
    versions = {name: importlib.metadata.version(name) for name in ("jax", "jaxlib", "numpy", "hypothesis", "jaxlaws")}
    return versions | {"python": platform.python_version(), "system": platform.system()} | more


def as_json(stored: Stored) -> str:
    subjects = [{"ok": report.ok} | asdict(report) for report in stored.reports]
    return json.dumps({"schema": SCHEMA, "environment": stored.environment, "subjects": subjects}, indent=1) + "\n"


def check_writable(paths: Iterable[Path | None]) -> None:
    """Refuse now what could only fail after the work is done."""
    for path in filter(None, paths):
        if path.is_dir():
            raise UsageError(f"{path} cannot be written: it is a folder.")
        try:
            _draft(path).touch()
            _draft(path).unlink()
        except OSError as error:
            raise UsageError(f"{path} cannot be written: {error.strerror}.") from None


def write(path: Path, text: str, encoding: str = "utf-8") -> None:
    """All or nothing: a reader never sees half a file, and a failed write leaves the old one."""
    draft = _draft(path)
    try:
        draft.write_text(text, encoding=encoding, errors="backslashreplace", newline="")
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)


def _draft(path: Path) -> Path:
    return path.resolve().with_name(f".jaxlaws-{os.getpid()}.tmp")
