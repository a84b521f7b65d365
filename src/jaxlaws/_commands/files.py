"""Finds the files to grade."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._errors import UsageError

SUFFIXES = (".py", ".ipynb")
_NOT_HANDED_IN = {"__pycache__", "__MACOSX", "node_modules", "site-packages"}


def submissions(paths: Sequence[Path]) -> list[Path]:
    """The files named, and those in the folders named, each once."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise UsageError(f"There is no file or folder {path}.")
        for file in _walk(path) if path.is_dir() else [path]:
            found.setdefault(file.absolute(), file)
    if not found:
        raise UsageError(f"There is no {' or '.join(SUFFIXES)} file in {', '.join(map(str, paths))}.")
    return list(found.values())


def _walk(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not _is_passed_over(Path(folder, name)))
        files = [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
        yield from (file for file in files if file.suffix.lower() in SUFFIXES)


def _is_passed_over(folder: Path) -> bool:
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").is_dir()
    return folder.name.startswith(".") or folder.name in _NOT_HANDED_IN or is_environment
