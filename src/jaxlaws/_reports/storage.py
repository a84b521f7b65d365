"""Reports as JSON files. docs/reports.md gives the format."""

import functools
import importlib.metadata
import json
import numbers
import os
import platform
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from .._errors import UsageError, show
from .files import write
from .paths import without_machine_paths
from .report import Picture, Report, Result, Status

SCHEMA = 1
T = TypeVar("T")
Json = dict[str, Any]


@dataclass(frozen=True)
class Stored:
    """One run: where it took place, and what it found."""

    environment: Json
    reports: tuple[Report, ...]
    pass_at_k: Json = field(default_factory=dict)


def environment(seed: int | str | None) -> Json:
    x64 = os.environ.get("JAX_ENABLE_X64", "").lower() in ("1", "true", "yes", "on")
    return _versions() | {"python": platform.python_version(), "system": platform.system(), "x64": x64, "seed": seed}


@functools.cache
def _versions() -> Json:
    return {name: importlib.metadata.version(name) for name in ("jax", "jaxlib", "numpy", "hypothesis", "jaxlaws")}


def as_json(report: Report) -> Json:
    """In plain types alone, since xdist carries nothing else."""
    fields = {name: value for name, value in asdict(report).items() if value is not None}
    return json.loads(json.dumps({"ok": report.ok} | fields))


def portable(stored: Stored, here: Path) -> Stored:
    """Without this machine's absolute paths. `here` is the folder in which the run took place."""
    passed_over = stored.environment.get("passed_over") or ()
    return without_machine_paths(stored, here, [*(report.source for report in stored.reports), *passed_over])


def save(path: Path, stored: Stored) -> None:
    whole = {"schema": SCHEMA, "environment": stored.environment, "subjects": list(map(as_json, stored.reports))}
    write(path, json.dumps(whole | ({"pass_at_k": stored.pass_at_k} if stored.pass_at_k else {}), indent=1) + "\n")


def load(path: Path) -> Stored:
    try:
        data = json.loads(path.read_bytes())
        schema = _field(data, "schema", int)
        if schema > SCHEMA:
            raise ValueError(f"its schema is {schema}, and this jaxlaws reads up to {SCHEMA}. Upgrade jaxlaws")
        place, subjects = _field(data, "environment", dict), _field(data, "subjects", list)
        return Stored(place, tuple(map(report_of, subjects)), _field(data, "pass_at_k", dict, {}))
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise UsageError(f"{path} cannot be read: it is not JSON, or it is cut short ({error}).") from None
    except ValueError as error:
        raise UsageError(f"{path} cannot be read as a report: {error}.") from None


def report_of(subject: Json) -> Report:
    results = tuple(map(_result_of, _field(subject, "results", list)))
    optional: Json = {name: _optional(subject, name) for name in ("domain", "student", "student_id")}
    optional |= {name: _optional(subject, name, numbers.Real) for name in ("score", "max_score")}
    strict, output = _field(subject, "strict", bool, False), _field(subject, "output", str, "")
    return Report(_field(subject, "name", str), _field(subject, "source", str), results, strict, output, **optional)


def _result_of(stored: Json) -> Result:
    law, status = _field(stored, "law", str), Status(_field(stored, "status", str))
    message = _field(stored, "message", str, "")
    stored = stored if "asks" in stored else _migrated(status, message) | stored
    fields: Json = {name: _field(stored, name, str, "") for name in ("reproducer", "asks", "reason", "cause")}
    fields |= {name: _optional(stored, name) for name in ("blocked_by", "waived_by", "location", "region")}
    fields |= {name: tuple(map(str, _field(stored, name, list, []))) for name in ("not_judged", "unreached", "options")}
    if picture := _optional(stored, "picture", dict):
        rows = _field(picture, "rows", list)
        if not all(isinstance(row, list) and all(isinstance(x, int | float) for x in row) for row in rows):
            raise ValueError('the "rows" of a picture are not lists of numbers')
        fields["picture"] = Picture.of(_field(picture, "kind", str), _field(picture, "caption", str), rows)
    fields["exemptions"] = _field(stored, "exemptions", dict, {})
    return Result(law, status, _field(stored, "compared", int, 0), message, **fields)


def _migrated(status: Status, message: str) -> Json:
    """The fields of a result that was stored without them, which only its message held."""
    blocker = re.match(r"cannot be judged until .*?`(.+?)`", message) if status is Status.SKIPPED else None
    return {
        "asks": "".join(re.findall(r"^asks: (.*)", message, re.M)[-1:]),
        "blocked_by": blocker and blocker[1],
        "waived_by": "--skip-law" if message == "waived by --skip-law" else None,
    }


def _optional(holder: Json, name: str, kind: type = str) -> Any:
    return None if holder.get(name) is None else _field(holder, name, kind)


def _field(holder: object, name: str, kind: type[T], default: T | None = None) -> T:
    if not isinstance(holder, dict):
        raise ValueError(f'found {show(holder)} where an object with "{name}" should be')
    if not isinstance(value := holder.get(name, default), kind):
        problem = f"{show(value)}, not of type {kind.__name__}" if name in holder else "missing"
        raise ValueError(f'"{name}" is {problem}')
    return value
