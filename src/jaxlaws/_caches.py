"""What the commands keep between runs, in the user's cache folder."""

import contextlib
from pathlib import Path

import platformdirs

MAX_BYTES = 500 * 2**20  # in each folder


def cache_folder() -> Path:
    return platformdirs.user_cache_path("jaxlaws")


def prune(folder: Path) -> None:
    """Keeps the entries that were used last."""
    with contextlib.suppress(OSError):
        statuses = {file: file.stat() for file in folder.iterdir()}
        size = 0
        for file, status in sorted(statuses.items(), key=lambda each: -max(each[1].st_atime, each[1].st_mtime)):
            size += status.st_size
            if size > MAX_BYTES:
                file.unlink()
