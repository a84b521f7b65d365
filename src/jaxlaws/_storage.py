"""Reports as JSON files. docs/reports.md gives the format."""

import contextlib
import functools
import importlib.metadata
import json
import os
import platform
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ._errors import UsageError
from ._report import Report, Result, Status

SCHEMA = 1


@dataclass(frozen=True)
class Stored:
    """One run: where it took place, and what it found."""

    environment: Mapping[str, Any]
    reports: tuple[Report, ...]


def environment(seed: Any) -> dict[str, Any]:
    x64 = os.environ.get("JAX_ENABLE_X64", "").lower() in ("1", "true", "yes", "on")
    return _versions() | {"python": platform.python_version(), "system": platform.system(), "x64": x64, "seed": seed}


@functools.cache
def _versions() -> dict[str, Any]:
    return {name: importlib.metadata.version(name) for name in ("jax", "jaxlib", "numpy", "hypothesis", "jaxlaws")}


def save(path: Path, stored: Stored) -> None:
    subjects = [{"ok": report.ok} | asdict(report) for report in stored.reports]
    write(
        path, json.dumps({"schema": SCHEMA, "environment": stored.environment, "subjects": subjects}, indent=1) + "\n"
    )


def load(path: Path) -> Stored:
    try:
        data = json.loads(path.read_bytes())
        schema = _field(data, "schema", int)
        if schema > SCHEMA:
            raise ValueError(f"its schema is {schema}, and this jaxlaws reads up to {SCHEMA}. Upgrade jaxlaws")
        return Stored(_field(data, "environment", dict), tuple(map(report_of, _field(data, "subjects", list))))
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise UsageError(f"{path} cannot be read: it is not JSON, or it is cut short ({error}).") from None
    except ValueError as error:
        raise UsageError(f"{path} cannot be read as a report: {error}.") from None


def report_of(subject: Any) -> Report:
    results = [
        Result(
            _field(result, "law", str),
            Status(_field(result, "status", str)),
            _field(result, "compared", int, 0),
            _field(result, "message", str, ""),
            _field(result, "reproducer", str, ""),
        )
        for result in _field(subject, "results", list)
    ]
    more = _field(subject, "strict", bool, False), _field(subject, "output", str, "")
    return Report(_field(subject, "name", str), _field(subject, "source", str), tuple(results), *more)


def _field(holder: Any, name: str, kind: type, default: Any = None) -> Any:
    if not isinstance(holder, dict):
        raise ValueError(f'found {holder!r:.40} where an object with "{name}" should be')
    if not isinstance(value := holder.get(name, default), kind):
        problem = f"{value!r:.40}, not of type {kind.__name__}" if name in holder else "missing"
        raise ValueError(f'"{name}" is {problem}')
    return value


def check_writable(paths: Iterable[Path | None], inputs: Iterable[Path] = (), folder: Path | None = None) -> None:
    """Refuse now what could only fail, or destroy something, after the work is done. `folder` is made."""
    taken = {path.resolve() for path in inputs}
    for path in filter(None, [folder, *paths]):
        if path.resolve() in taken:
            raise UsageError(f"{path} cannot be written: it is an input, or another output.")
        if path.exists() and not path.is_file() and path is not folder:
            raise UsageError(f"{path} cannot be written: it is a {'folder' if path.is_dir() else 'device or pipe'}.")
        taken.add(path.resolve())
        try:
            if path is folder:
                path.mkdir(parents=True, exist_ok=True)
            draft = _draft(path / "any" if path is folder else path)
            draft.touch()
            draft.unlink()
        except OSError as error:
            raise UsageError(f"{path} cannot be written: {error.strerror}.") from None


def write(path: Path, text: str, encoding: str = "utf-8") -> None:
    """All or nothing: a reader never sees half a file, and a failed write leaves the old one."""
    draft = _draft(path)
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding=encoding, errors="backslashreplace", newline="")
        draft.replace(path.resolve())
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _draft(path: Path) -> Path:
    return path.resolve().with_name(f".jaxlaws-{os.getpid()}.tmp")
