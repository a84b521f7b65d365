"""Finds the files to grade, and names all that it passes over."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .._errors import UsageError

SUFFIXES = (".py", ".ipynb")
_NOT_HANDED_IN = {"__pycache__", "__MACOSX", "node_modules", "site-packages"}


@dataclass
class Found:
    """`passed_over` holds a reason for each other path."""

    files: list[Path] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)
    unreadable: dict[Path, str] = field(default_factory=dict)


def submissions(paths: Sequence[Path]) -> Found:
    """The files named, and those in the folders named, each once."""
    found = Found()
    for path in paths:
        if not path.exists():
            raise UsageError(f"There is no file or folder {path}.")
        if path.is_dir():
            _walk(path, found, ())
        else:
            found.files.append(path)
    found.files = list({file.absolute(): file for file in reversed(found.files)}.values())[::-1]
    if not found.files:
        others = "".join(f"\n  {path}: {why}" for path, why in (found.passed_over | found.unreadable).items())
        raise UsageError(f"There is no {' or '.join(SUFFIXES)} file in {', '.join(map(str, paths))}.{others}")
    return found


def _walk(folder: Path, found: Found, above: tuple[Path, ...]) -> None:
    """Files come before folders. `above` are the real places of the folders that lead here."""
    above = (*above, folder.resolve())
    try:
        entries = sorted((entry.is_dir(), entry.name, entry, _why_not(entry, above)) for entry in folder.iterdir())
    except OSError as error:
        found.unreadable[folder] = f"this folder cannot be read: {error.strerror}"
        return
    for is_folder, _, entry, reason in entries:
        if reason:
            found.passed_over[str(entry)] = reason
        elif is_folder:
            _walk(entry, found, above)
        else:
            found.files.append(entry)


def _why_not(entry: Path, above: Sequence[Path]) -> str | None:
    if entry.name.startswith("."):
        return "hidden"
    if not entry.is_dir():
        if entry.suffix.lower() not in SUFFIXES:
            return f"not a {' or '.join(SUFFIXES)} file"
        return "a device or pipe" if entry.exists() and not entry.is_file() else None
    if any(place.is_relative_to(entry.resolve()) for place in above):
        return "a link to a folder that holds it"
    is_environment = any(os.path.exists(entry / mark) for mark in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110
    return "made by a tool" if entry.name in _NOT_HANDED_IN or is_environment else None
