"""Notes the files that a solution and its suite read, since a result holds only while those are unchanged."""

import os
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import FrameType
from typing import Any

_STANDARD = sysconfig.get_path("stdlib") + os.sep
_LIBRARIES = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
_INSTALLED = tuple(f"{folder}{os.sep}" for folder in (*_LIBRARIES, Path(__file__).parents[1]))
_NO_DATA = ("/dev/", "/proc/", "/sys/")


def watch_reads(ignored: Iterable[str]) -> set[str]:
    """A set that grows by each file read and each folder listed from now on, outside the `ignored` folders."""
    found: set[str] = set()
    outside = (*_INSTALLED, *_NO_DATA, *(f"{Path(folder).absolute()}{os.sep}" for folder in ignored))

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            is_read = not arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
        elif event in ("os.listdir", "os.scandir"):
            is_read = _is_called_by_user(sys._getframe(1))
        else:
            return
        if is_read and not isinstance(arguments[0], int):
            path = str(Path(os.fsdecode(arguments[0] or ".")).absolute())
            if not path.startswith(outside) and "__pycache__" not in path:
                found.add(path)

    sys.addaudithook(hear)
    return found


def _is_called_by_user(frame: FrameType | None) -> bool:
    """An import lists the solution's folder too, and a classmate's late file there changes nothing."""
    while frame:
        file = frame.f_code.co_filename
        is_standard = file.startswith(("<frozen", _STANDARD)) and "site-packages" not in file
        if "importlib" in file or not is_standard:
            return "importlib" not in file and not file.startswith(_INSTALLED)
        frame = frame.f_back
    return False
