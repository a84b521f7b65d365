"""Takes this machine's absolute paths out of reports, since stored ones get committed and shared."""

import dataclasses
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

T = TypeVar("T")
Shorten = Callable[[Path], str | None]  # how to write a folder, or None to leave it

_ROOT = re.compile(r"(?:(?<![\w.)\]/\\~])|(?<=file://)|(?<=\\[nt]))(?:[A-Za-z]:(?:\\+|/)|/(?!/))")
_NAME = re.compile(r"([^/\\\n]{1,255})(/|\\+|)")
_END_OF_NAME = re.compile(r"(?=[\s'\"`:;,)\]}>]|\.(\s|$))|$")
_PACKAGES = "site-packages", "dist-packages"
_STANDARD = Path(os.__file__).parent
_ON_EVERY_MACHINE = {Path("/dev"), Path("/proc"), Path("/sys")}


def without_machine_paths(value: T, here: Path, sources: Iterable[str] = ()) -> T:
    """Paths become relative to `here`. A distant one starts with dots, and keeps what tells the `sources` apart."""
    roots = _common_folders(sources)

    def shorten(folder: Path) -> str:
        near = _inside(folder, here) or _beside(folder, here)
        root = next(filter(folder.is_relative_to, roots), folder)
        return near or Path("...", folder.relative_to(root)).as_posix()

    return _map_strings(value, lambda text: _rewrite_paths(text, shorten))


def without_checkout_paths(value: T, here: Path) -> T:
    """Only those under `here` and in installed packages, which a remote worker alone can recognise."""
    return _map_strings(value, lambda text: _rewrite_paths(text, lambda folder: _inside(folder, here)))


def _inside(folder: Path, here: Path) -> str | None:
    if starts := [i for i, part in enumerate(folder.parts) if part in _PACKAGES]:
        return "/".join(folder.parts[starts[-1] :])
    if folder.is_relative_to(_STANDARD):
        return folder.relative_to(_STANDARD.parent).as_posix()
    within = (each for each in (folder, folder.resolve()) if each.is_relative_to(here))
    return next((each.relative_to(here).as_posix() for each in within), None)


def _beside(folder: Path, here: Path) -> str | None:
    """Two folders that share only /home or /tmp are not neighbours."""
    return Path(os.path.relpath(folder, here)).as_posix() if folder.parts[:3] == here.parts[:3] else None


def _common_folders(sources: Iterable[str]) -> list[Path]:
    """One for each folder at the top of a disk."""
    groups: dict[Sequence[str], list[Path]] = {}
    for folder in (Path(source).parent for source in sources if Path(source).is_absolute()):
        groups.setdefault(folder.parts[:2], []).append(folder)
    return [Path(os.path.commonpath(folders)) for folders in groups.values()]


def _rewrite_paths(text: str, shorten: Shorten) -> str:
    pieces, done = [], 0
    for root in _ROOT.finditer(text):
        if root.start() < done:
            continue
        folder, end = _folder_at(text, root)
        short = shorten(folder) if len(folder.parts) > 1 and Path(*folder.parts[:2]) not in _ON_EVERY_MACHINE else None
        may_be_a_division = len(folder.parts) == 2 and text[end - 1] not in "/\\" and text[: root.start()].endswith(" ")
        if short and (short == "." or not may_be_a_division):
            is_followed = text[end - 1] in "/\\" and not _END_OF_NAME.match(text, end)
            pieces += [text[done : root.start()], f"{short}/".removeprefix("./") if is_followed else short]
            done = end
    return "".join([*pieces, text[done:]])


def _folder_at(text: str, root: re.Match[str]) -> tuple[Path, int]:
    """The deepest folder that exists, and where it ends. Only the disk can tell whether a space belongs to a name."""
    folder, end = Path(root[0]), root.end()
    while name := _NAME.match(text, end):
        if name[2] and _is_folder(folder / name[1]):
            folder, end = folder / name[1], name.end()
            continue
        beginnings = [name[1][: each.start()] for each in _END_OF_NAME.finditer(name[1])]
        last = max((each for each in beginnings if each.strip(".") and _is_folder(folder / each)), key=len, default="")
        return folder / last, end + len(last)
    return folder, end


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112  (Path.is_dir raises for a name that is too long)


def _map_strings(value: T, change: Callable[[str], str]) -> T:
    found: Any = value
    if type(value) is str:  # a Status stays one
        found = change(str(value))
    elif isinstance(value, tuple | list):
        found = type(value)(_map_strings(each, change) for each in value)
    elif isinstance(value, dict):
        found = {_map_strings(key, change): _map_strings(each, change) for key, each in value.items()}
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        found = dataclasses.replace(value, **_map_strings(vars(value), change))
    return cast(T, found)
