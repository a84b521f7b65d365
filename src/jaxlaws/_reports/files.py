"""Writes outputs so that nothing is lost."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from .._errors import UsageError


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
            temporary = _temporary_beside(path / "any" if path is folder else path)
            temporary.touch()
            temporary.unlink()
        except OSError as error:
            raise UsageError(f"{path} cannot be written: {error.strerror}.") from None


def write(path: Path, text: str, encoding: str = "utf-8") -> None:
    """All or nothing: a reader never sees half a file, and a failed write leaves the old one."""
    temporary = _temporary_beside(path)
    try:
        temporary.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(0o600 if path.exists() else 0o666)
        temporary.write_text(text, encoding=encoding, errors="backslashreplace", newline="")
        if path.exists():
            _copy_permissions(temporary, path)
        temporary.replace(path.resolve())
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _copy_permissions(new: Path, old: Path) -> None:
    with contextlib.suppress(OSError, AttributeError):  # only some users, on some systems, can give a file away
        os.chown(new, -1, old.stat().st_gid)
        os.chown(new, old.stat().st_uid, -1)
    shutil.copymode(old, new)


def keep_aside(paths: Iterable[Path | None]) -> list[Path]:
    """Copy each earlier output to a free name beside it, such as marks.earlier.csv, and return the copies."""
    copies = []
    for path in paths:
        if path and path.exists() and path.stat().st_size:
            marks = (f"earlier-{n}" if n > 1 else "earlier" for n in itertools.count(1))
            names = (path.with_name(f"{path.stem}.{mark}{path.suffix}") for mark in marks)
            copies.append(Path(shutil.copy2(path, next(name for name in names if not name.exists()))))
    return copies


def _temporary_beside(path: Path) -> Path:
    return path.resolve().with_name(f".jaxlaws-{os.getpid()}.tmp")
