"""File names that Windows, macOS and Linux all accept."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

LONGEST_NAME = 200  # bytes, which leaves room for a number and a suffix
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]|[. ]\Z')
_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[0-9¹²³])(?= *(\.|\Z))", re.IGNORECASE)


def portable_paths(wanted: Iterable[Sequence[str]], suffix: str) -> list[Path]:
    """A relative path for each sequence of names. No two are one file, even where case is ignored."""
    paths: dict[str, Path] = {}
    for names in wanted:
        stem = "/".join(map(_portable, names))
        numbered = (f"{stem} ({n}){suffix}" if n > 1 else stem + suffix for n in itertools.count(1))
        path = next(each for each in numbered if _folded(each) not in paths)
        paths[_folded(path)] = Path(path)
    return list(paths.values())


def _portable(name: str) -> str:
    short = name.encode(errors="replace")[:LONGEST_NAME].decode(errors="ignore")
    allowed = _FORBIDDEN.sub("_", short) or "_"
    return f"_{allowed}" if _DEVICE.match(allowed) else allowed


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()
