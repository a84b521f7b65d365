"""Sorts files by student, as Moodle and Canvas export them."""

import re
import shutil
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .._errors import UsageError
from . import canvas
from .files import NO_CODE, File, Found

Identity = tuple[str, str]  # a name, and the platform's ID if there is one
_MOODLE = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+(_(?P<file>.*))?", re.DOTALL)
_PAGES = {"link.html": "a link, which is not followed", "text.html": "text that was typed into Canvas"}


@dataclass(frozen=True)
class Student:
    """`files` are from the earliest upload to the latest. `others` names what else came, and why it is of no use."""

    name: str
    source: str
    files: Sequence[File] = ()
    others: Sequence[str] = ()
    id: str | None = None


def as_one(found: Found, source: str) -> list[Student]:
    return [replace(_make_part(_everything(found), found), name="submission", source=source)]


def by_folder(found: Found) -> list[Student]:
    parts: dict[Identity, list[Student]] = {}
    folders: dict[Identity, Path] = {}
    for top, files in _group_by_top(found, _MOODLE.fullmatch, stops_at_code=True).items():
        part = _make_part(files, found)
        if match := _MOODLE.fullmatch(top):
            identity = match["name"], match["id"]
            if match["file"]:  # an export without folders
                folders[identity] = folders.get(identity) or _new_folder(found)
                part = _copy_upload(part, files[0], [folders[identity] / match["file"]])
        elif len(files) > 1 or files[0] in found.files or files[0] in found.unreadable or files[0].path.is_dir():
            identity = re.sub(r"\.(zip|py|ipynb)$", "", top, flags=re.I), ""
        else:
            continue
        parts.setdefault(identity, []).append(part)
    return _join_parts(parts)


def by_canvas(found: Found) -> list[Student]:
    tops = _group_by_top(found, canvas.parse_name, stops_at_code=False)
    if not (uploads := canvas.parse_export(tops)):
        raise UsageError("No file is named as Canvas does it, such as lastfirst_123_456_solution.py.")
    for file in (file for top in tops if top not in uploads for file in tops[top] if file.path.is_file()):
        found.passed_over[file.label] = "not named as Canvas names an upload"
    students: dict[Identity, dict[canvas.Upload, list[File]]] = {}
    for top, upload in sorted(uploads.items(), key=lambda item: item[1].attachment or 0):
        identity = upload.student or upload.user, upload.user.removeprefix("anon_")
        students.setdefault(identity, {})[upload] = tops[top]
    return _join_parts({identity: _canvas_parts(own, found) for identity, own in students.items()})


def _canvas_parts(uploads: Mapping[canvas.Upload, Sequence[File]], found: Found) -> list[Student]:
    """Canvas adds -1 to a name that the student has used before, and students number their own files too.

    So a file is there under both names, unless another has the shorter one.
    """
    folder, parts = _new_folder(found), []
    owners = {re.sub(r"-\d+(?=\.\w+$)", "", each.file): each for each in uploads}
    owners |= {each.file: each for each in uploads}
    for upload, files in uploads.items():
        part = _make_part(files, found)
        if upload.attachment is None:
            parts.append(replace(part, others=[_PAGES[upload.file]]))
            continue
        places = [folder / name for name in sorted(owners, key=len) if owners[name] == upload]
        parts.append(_copy_upload(part, files[0], places or [_new_folder(found) / upload.file]))
    return parts


def _everything(found: Found) -> list[File]:
    return list(dict.fromkeys([*found.others, *found.files, *found.unreadable]))


def _group_by_top(found: Found, is_platforms: Callable[[str], object], *, stops_at_code: bool) -> dict[str, list[File]]:
    """By the first part of the path, below any one folder that only wraps them all. That part's own entry is first.

    With `stops_at_code`, a folder that holds code under the student's own names is no wrapper.
    """
    files, level = [file for file in _everything(found) if file.parts], 0
    while len(tops := {file.parts[level] for file in files if len(file.parts) > level}) == 1:
        inside = [file for file in files if len(file.parts) == level + 2]
        is_export = any(is_platforms(file.parts[-1]) for file in inside)
        has_code = stops_at_code and any(file in found.files for file in inside)
        if not inside or (not is_export and (has_code or is_platforms(min(tops)))):
            break
        level += 1
    groups: dict[str, list[File]] = {}
    for file in sorted((each for each in files if len(each.parts) > level), key=lambda each: len(each.parts)):
        groups.setdefault(file.parts[level], []).append(file)
    return groups


def _make_part(files: Sequence[File], found: Found) -> Student:
    """Some of a student's work, as yet without a name."""
    known = set(found.files)
    code = sorted((x for x in files if x in known), key=lambda x: x.path.stat().st_mtime if x.path.exists() else 0)
    unusable = [file for file in files if file in found.unreadable or found.passed_over.get(file.label) == NO_CODE]
    others = [f"{file.parts[-1]} ({found.unreadable.get(file, NO_CODE)})" for file in unusable]
    return Student("", files[0].label if files else "", code, others)


def _new_folder(found: Found) -> Path:
    return Path(tempfile.mkdtemp(dir=found.unpacker.scratch))


def _copy_upload(part: Student, upload: File, places: Sequence[Path]) -> Student:
    """Uploads go side by side under their original names, so that one can import another. The first place is graded."""
    if not upload.path.is_file() or upload.path.suffix.lower() == ".zip":
        return part
    try:
        for place in places:
            shutil.copy(upload.path, place)
    except OSError as error:
        raise UsageError(f"{upload.label} cannot be copied for grading: {error.strerror}.") from None
    return replace(part, files=[replace(file, path=places[0]) for file in part.files])


def _join_parts(parts: Mapping[Identity, Sequence[Student]]) -> list[Student]:
    """Two students of one name get their IDs too."""
    names = Counter(unicodedata.normalize("NFC", name) for name, _ in parts)
    students = []
    for (given, number), own in sorted(parts.items(), key=lambda item: item[0]):
        name = unicodedata.normalize("NFC", given)
        files = [file for part in own for file in part.files]
        others = [other for part in own for other in part.others]
        unique = f"{name} ({number})" if names[name] > 1 else name
        students.append(Student(unique, own[-1].source, files, others, number or None))
    return students
