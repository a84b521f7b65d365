"""Unpacks zip files, within limits."""

import contextlib
import os
import tempfile
import time
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from .._errors import summary

MAX_FILES, MAX_BYTES, MAX_DEPTH = 20_000, 2 * 2**30, 4  # for a whole run
MAX_INNER_FILES, MAX_INNER_BYTES = 2000, 200 * 2**20  # for one zip inside another, or in a folder


class BadArchive(Exception):
    """The message says why it is not unpacked."""


@dataclass
class Unpacker:
    scratch: Path
    files: int = 0
    size: int = 0

    def unpack(self, archive: Path, depth: int) -> tuple[Path, list[str]]:
        """A new folder with its contents, and the entries that would have been written outside it."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        try:
            with zipfile.ZipFile(archive) as opened:
                self._admit(opened.infolist(), depth)
                outside = [entry.filename for entry in opened.infolist() if not _extract(opened, entry, folder)]
        except BadArchive:
            raise
        except Exception as error:  # zipfile has no one type for a damaged, encrypted or unknown entry
            raise BadArchive(f"it is no zip file, or it is damaged or encrypted ({summary(error)})") from None
        return folder, outside

    def _admit(self, entries: Sequence[zipfile.ZipInfo], depth: int) -> None:
        """By the sizes that it declares, which is all that zipfile will read."""
        size = sum(entry.file_size for entry in entries)
        max_files = min(MAX_FILES - self.files, MAX_INNER_FILES if depth else MAX_FILES)
        max_bytes = min(MAX_BYTES - self.size, MAX_INNER_BYTES if depth else MAX_BYTES)
        if depth > MAX_DEPTH:
            raise BadArchive(f"it lies inside {depth} others, and the limit is {MAX_DEPTH}")
        if len(entries) > max_files:
            raise BadArchive(f"it holds {len(entries):,} files, and the limit is {max_files:,}")
        if size > max_bytes:
            raise BadArchive(f"it unpacks to {size // 2**20:,} MiB, and the limit is {max_bytes // 2**20:,}")
        self.files, self.size = self.files + len(entries), self.size + size


def _extract(opened: zipfile.ZipFile, entry: zipfile.ZipInfo, folder: Path) -> bool:
    name = PureWindowsPath(entry.filename)  # which knows both kinds of separator
    if name.anchor or ".." in name.parts or not name.parts:
        return False
    entry.filename = f"{name.as_posix()}/" if entry.filename.endswith(("/", "\\")) else name.as_posix()
    path = opened.extract(entry, folder)
    with contextlib.suppress(ValueError, OverflowError):
        moment = time.mktime((*entry.date_time, 0, 0, -1))
        os.utime(path, (moment, moment))  # of a student's two files, the later counts
    return True
