"""Sorts files by student, as Moodle and Canvas export them."""

import operator
import re
import shutil
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from ..._errors import UsageError
from .files import NO_CODE, File, Found

T = TypeVar("T")
_MOODLE = re.compile(r"(?P<name>.+)_(?P<id>\d+)_assignsubmission_[a-z]+_?")
_CANVAS = re.compile(r"(?P<name>.+?)(_(LATE|late))?_(?P<id>\d+)_(?P<upload>\d+)_(?P<file>.+)")


@dataclass
class Student:
    """`files` are from the earliest upload to the latest. `others` names what else came, and why it is of no use."""

    name: str
    source: str
    files: list[File] = field(default_factory=list)
    others: list[str] = field(default_factory=list)


def as_one(found: Found, source: str) -> list[Student]:
    return [_student("submission", source, _everything(found), found)]


def by_folder(found: Found) -> list[Student]:
    groups = _tops(found, _MOODLE)

    def identity(top: str) -> tuple[str, str]:
        match = _MOODLE.fullmatch(top)
        return (match["name"], match["id"]) if match else (re.sub(r"\.(zip|py|ipynb)$", "", top, flags=re.I), "")

    students: dict[tuple[str, str], list[File]] = {}
    for top, files in groups.items():
        if len(files) > 1 or files[0] in found.files or not files[0].path.is_file() or _MOODLE.match(top):
            students.setdefault(identity(top), []).extend(files)
    return [_student(name, files[0].label, files, found) for name, files in _named(students).items()]


def by_canvas(found: Found) -> list[Student]:
    uploads: dict[tuple[str, str], dict[str, tuple[int, list[File]]]] = {}
    for top, files in _tops(found, _CANVAS).items():
        if not (match := _CANVAS.fullmatch(top)):
            found.passed_over |= {
                file.label: "not named as Canvas names an upload" for file in files if file.path.is_file()
            }
            continue
        own, name = uploads.setdefault((match["name"], match["id"]), {}), re.sub(r"-\d+(?=\.\w+$)", "", match["file"])
        *earlier, own[name] = sorted(
            [(int(match["upload"]), files), *([own[name]] if name in own else [])], key=operator.itemgetter(0)
        )
        found.passed_over |= {each[0].label: "a later upload has its name" for _, each in earlier}
    if not uploads:
        raise UsageError("No file is named as Canvas does it, such as lastfirst_123_456_solution.py.")
    return [_staged(name, own, found) for name, own in _named(uploads).items()]


def _everything(found: Found) -> list[File]:
    return list(dict.fromkeys([*found.others, *found.files, *found.unreadable]))


def _tops(found: Found, pattern: re.Pattern[str]) -> dict[str, list[File]]:
    """By the first part of the path, below any one folder that only wraps them all. That part's own entry is first."""
    files, level = [file for file in _everything(found) if file.parts], 0
    while len(tops := {file.parts[level] for file in files if len(file.parts) > level}) == 1 and not pattern.fullmatch(
        min(tops)
    ):
        inside = [file for file in files if len(file.parts) == level + 2]
        if not inside or (pattern is _MOODLE and any(file in found.files for file in inside)):
            break
        level += 1
    groups: dict[str, list[File]] = {}
    for file in sorted((each for each in files if len(each.parts) > level), key=lambda each: len(each.parts)):
        groups.setdefault(file.parts[level], []).append(file)
    return groups


def _named(students: Mapping[tuple[str, str], T]) -> dict[str, T]:
    """Two of one name get their numbers too."""
    names = Counter(name for name, _ in students)
    return {
        unicodedata.normalize("NFC", f"{name} ({number})" if names[name] > 1 else name): each
        for (name, number), each in sorted(students.items(), key=operator.itemgetter(0))
    }


def _student(name: str, source: str, files: Sequence[File], found: Found) -> Student:
    known = set(found.files)
    code = sorted(
        (file for file in files if file in known),
        key=lambda file: file.path.stat().st_mtime if file.path.exists() else 0,
    )
    others = [
        f"{file.parts[-1]} ({found.unreadable.get(file, NO_CODE)})"
        for file in files
        if file in found.unreadable or found.passed_over.get(file.label) == NO_CODE
    ]
    return Student(name, source, code, others)


def _staged(name: str, uploads: Mapping[str, tuple[int, list[File]]], found: Found) -> Student:
    """The uploads side by side under their original names, so that one can import another."""
    folder = Path(tempfile.mkdtemp(dir=found.unpacker.scratch))
    student = Student(name, "")
    for original, (_, files) in sorted(uploads.items(), key=lambda item: item[1][0]):
        part = _student(name, files[0].label, files, found)
        if files[0].path.is_file() and Path(original).suffix.lower() != ".zip":
            shutil.copy(files[0].path, folder / original)
            part.files = [replace(file, path=folder / original) for file in part.files]
        student = Student(name, part.source, student.files + part.files, student.others + part.others)
    return student
