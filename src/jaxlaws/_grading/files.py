"""Finds the files to grade, and names all that it passes over."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._errors import UsageError
from .archives import BadArchive, Unpacker

SUFFIXES = (".py", ".ipynb")
NO_CODE = f"not a {' or '.join(SUFFIXES)} file"
_NOT_HANDED_IN = {"__pycache__", "__MACOSX", "node_modules", "site-packages"}


@dataclass(frozen=True)
class File:
    """`label` is its path as the user would write it, through any zip. `parts` lead to it from the given path."""

    label: str
    path: Path
    parts: tuple[str, ...] = ()
    archives: int = 0  # that it lies in

    def __truediv__(self, name: str) -> "File":
        return File(str(Path(self.label, name)), self.path / name, (*self.parts, name), self.archives)


@dataclass
class Found:
    """`others` are the files without code and the folders. `passed_over` says why a path is left out."""

    unpacker: Unpacker
    files: list[File] = field(default_factory=list)
    others: list[File] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)
    unreadable: dict[File, str] = field(default_factory=dict)


def find_submissions(paths: Sequence[Path], scratch: Path) -> Found:
    """The files named, and those in the folders and zips named, each once."""
    found = Found(Unpacker(scratch))
    for path in dict.fromkeys(paths):
        given = File(str(path), path.absolute())
        if not path.exists():
            raise UsageError(f"There is no file or folder {path}.")
        if path.is_dir():
            _walk(given, found, ())
        elif path.suffix.lower() == ".zip":
            _unpack(given, found)
        else:
            found.files.append(replace(given, parts=(path.name,)))
        if given in found.unreadable and not path.is_dir():
            raise UsageError(f"{path} cannot be used: {found.unreadable[given]}.")
    found.files = list({file.path: file for file in reversed(found.files)}.values())[::-1]
    return found


def nothing_in(paths: Sequence[Path], found: Found) -> UsageError:
    reasons = found.passed_over | {file.label: why for file, why in found.unreadable.items()}
    others = "".join(f"\n  {path}: {why}" for path, why in reasons.items())
    return UsageError(f"There is no {' or '.join(SUFFIXES)} file in {', '.join(map(str, paths))}.{others}")


def _unpack(archive: File, found: Found) -> None:
    try:
        folder, outside = found.unpacker.unpack(archive.path, archive.archives)
    except BadArchive as reason:
        found.unreadable[archive] = f"this zip is not unpacked: {reason}"
        return
    found.passed_over |= {f"{archive.label}: {name}": "it would lie outside the zip's folder" for name in outside}
    _walk(replace(archive, path=folder, archives=archive.archives + 1), found, ())


def _walk(folder: File, found: Found, above: tuple[Path, ...]) -> None:
    """Files come before folders. `above` are the real places of the folders that lead here."""
    above = (*above, folder.path.resolve())
    try:
        entries = sorted((x.is_dir(), x.name, _reason_to_pass_over(x, above)) for x in folder.path.iterdir())
    except OSError as error:
        found.unreadable[folder] = f"this folder cannot be read: {error.strerror}"
        return
    for is_folder, name, reason in entries:
        entry, is_archive = folder / name, name.lower().endswith(".zip")
        if reason == NO_CODE or (not reason and (is_folder or is_archive)):
            found.others.append(entry)
        if reason:
            found.passed_over[entry.label] = reason
        elif is_folder:
            _walk(entry, found, above)
        elif is_archive:
            _unpack(entry, found)
        else:
            found.files.append(entry)


def _reason_to_pass_over(entry: Path, above: Sequence[Path]) -> str | None:
    if entry.name.startswith("."):
        return "hidden"
    if not entry.is_dir():
        if entry.suffix.lower() not in (*SUFFIXES, ".zip"):
            return NO_CODE
        return "a device or pipe" if entry.exists() and not entry.is_file() else None
    if any(place.is_relative_to(entry.resolve()) for place in above):
        return "a link to a folder that holds it"
    is_environment = any(os.path.exists(entry / mark) for mark in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110
    return "made by a tool" if entry.name in _NOT_HANDED_IN or is_environment else None
