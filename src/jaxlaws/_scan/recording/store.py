"""The folder of recorded calls. Each call is a file, written as it returns, so a later crash loses none of them."""

import hashlib
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._errors import attempt


@dataclass(frozen=True)
class RecordedCall:
    """`rest` and `leaves` are a snapshot of `(args, kwargs)`. `is_direct` is false if the module itself made the call.

    `module` is the name under which the module was imported, and `path` was `sys.path`.
    """

    rest: bytes
    leaves: tuple[Any, ...]
    is_direct: bool
    is_x64: bool
    is_from_docstring: bool
    module: str
    path: tuple[str, ...]


@dataclass(frozen=True)
class Store:
    """It lies in the run's temporary folder."""

    folder: Path

    def _folder_of(self, subject: str) -> Path:
        return self.folder / "calls" / _digest(subject)

    def save(self, subject: str, label: str, call: RecordedCall) -> int:
        """Returns its size. The `label` is the same in every run, so the calls come back in the same order."""
        return self._write(subject, f"{_digest(label)}.pickle", pickle.dumps(call))

    def save_reason(self, subject: str, reason: str) -> None:
        """Why a call could not be kept."""
        self._write(subject, "reason.txt", reason.encode(errors="backslashreplace"))

    def _write(self, subject: str, name: str, data: bytes) -> int:
        self._folder_of(subject).mkdir(parents=True, exist_ok=True)
        return (self._folder_of(subject) / name).write_bytes(data)

    def has(self, subject: str) -> bool:
        return self._folder_of(subject).exists()

    def load(self, subject: str, max_bytes: int) -> list[RecordedCall]:
        """A file that a crash has cut short is passed over."""
        calls = []
        for file in sorted(self._folder_of(subject).glob("*.pickle")):
            if (max_bytes := max_bytes - file.stat().st_size) < 0:
                break
            calls.append(attempt(pickle.loads, file.read_bytes()))
        return [each for each in calls if isinstance(each, RecordedCall)]

    def load_reason(self, subject: str) -> str:
        return "".join(file.read_text("utf-8") for file in self._folder_of(subject).glob("reason.txt"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:20]
