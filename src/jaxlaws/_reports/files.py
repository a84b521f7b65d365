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
        draft.touch(0o600 if path.exists() else 0o666)
        draft.write_text(text, encoding=encoding, errors="backslashreplace", newline="")
        if path.exists():
            _take_rights(draft, path)
        draft.replace(path.resolve())
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _take_rights(new: Path, old: Path) -> None:
    with contextlib.suppress(OSError, AttributeError):  # only some users, on some systems, can give a file away
        os.chown(new, -1, old.stat().st_gid)
        os.chown(new, old.stat().st_uid, -1)
    shutil.copymode(old, new)


def keep_aside(path: Path | None) -> Path | None:
    """Copy an earlier output to a free name beside it, such as marks.earlier.csv."""
    if path is None or not path.exists() or not path.stat().st_size:
        return None
    names = (path.with_name(f"{path.stem}.earlier{f'-{n}' * (n > 1)}{path.suffix}") for n in itertools.count(1))
    return Path(shutil.copy2(path, next(name for name in names if not name.exists())))


def _draft(path: Path) -> Path:
    return path.resolve().with_name(f".jaxlaws-{os.getpid()}.tmp")
