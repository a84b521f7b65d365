"""What the commands keep between runs, in the user's cache folder."""

import contextlib
from pathlib import Path

import platformdirs

MAX_BYTES = 500 * 2**20  # in each folder


def cache_folder(name: str) -> Path:
    return platformdirs.user_cache_path("jaxlaws") / name


def prune(folder: Path) -> None:
    """Keeps the entries that were used last."""
    with contextlib.suppress(OSError):
        files, size = (
            sorted(
                ((file.stat(), file) for file in folder.iterdir()),
                key=lambda each: -max(each[0].st_atime, each[0].st_mtime),
            ),
            0,
        )
        for status, file in files:
            if (size := size + status.st_size) > MAX_BYTES:
                file.unlink()
