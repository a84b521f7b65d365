"""Keeps what became of each file as soon as it is known, for `--resume`."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from .._caches import cache_folder
from .._errors import UsageError
from .._reports import storage
from .._reports.files import write
from .._reports.report import Status
from .._reports.storage import Json, as_json
from .._workers.jobs import Planned, RunOptions
from .._workers.outcome import Outcome
from .jobs import FilesUsed, Grade, imported_files

_FILE_NAME = re.compile(rb"""(?<=["'])[^"'\\\n]{1,200}\.[A-Za-z]\w{0,9}(?=\\?["'])""")  # in quotes, and with a suffix


@dataclass(frozen=True)
class Journal:
    """An entry holds while the file, its helpers and data, the suite, the options and the installation are the same."""

    folder: Path
    run: str

    @classmethod
    def of(cls, options: RunOptions, graded: Collection[Path]) -> "Journal":
        package = Path(__file__).parents[1]
        own_suite = [package.parents[1] / name for name in ("properties", "reference", "strategies")]
        suite = [options.suite] if options.suite else own_suite
        code = sorted(file for folder in (package, *suite) for file in folder.rglob("*.py") if file not in graded)
        of_the_suite = [file for file in code if not file.is_relative_to(package)]
        data = {path for file in of_the_suite for path in _files_named_in(file, file.parent)}
        variables = sorted(each for each in os.environ.items() if each[0].startswith(("JAX_", "XLA_")))
        if options.model:  # whose suite is written anew in every run
            code = [file for file in code if file not in of_the_suite]
            data, options = {options.model}, replace(options, suite=None)
        facts = options, storage.environment(options.seed), variables, list(map(_digest, [*code, *sorted(data)]))
        return cls(cache_folder() / "graded", repr(facts))

    def _entry(self, job: Grade) -> Path:
        key = repr((self.run, job.source, job.only, _digest(job.path)))
        return self.folder / hashlib.sha256(key.encode()).hexdigest()

    def keep(self, job: Grade, outcome: Outcome) -> None:
        """Only a whole result is kept, and not one that a file still to come or a less busy machine could change."""
        results = [each for report in outcome.reports.values() for each in report.results]
        may_change = any(each.status is Status.ERROR or "No module named" in each.message for each in results)
        if not outcome.planned or outcome.refused or not outcome.is_complete or outcome.was_stopped or may_change:
            return
        helpers = imported_files(outcome)
        read = {Path(name) for note in outcome.notes_of(FilesUsed) for name in note.read}
        named = {path for code in (job.path, *helpers) for path in _files_named_in(code, job.path.parent)}
        entry = {
            "planned": asdict(outcome.planned),
            "helpers": _digests(helpers, job.path.parent),
            "data": _digests((read | named) - {job.path}, job.path.parent),
            "reports": list(map(as_json, outcome.reports.values())),
        }
        with contextlib.suppress(OSError, UsageError):  # grading does not depend on the cache
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            write(self._entry(job), json.dumps(entry))

    def recall(self, job: Grade) -> Outcome | None:
        with contextlib.suppress(OSError, ValueError, KeyError):
            entry: Json = json.loads(self._entry(job).read_bytes())
            digests = entry["helpers"] | entry["data"]
            if all(_digest(job.path.parent / name) == digest for name, digest in digests.items()):
                reports = {each["name"]: storage.report_of(each) for each in entry["reports"]}
                helpers = {str(job.path.parent / name) for name in entry["helpers"]}
                return Outcome(job, Planned(**entry["planned"]), reports, [FilesUsed(helpers)])
        return None


def _files_named_in(code: Path, folder: Path) -> set[Path]:
    """A worker sees what Python opens, but not what HDF5 or SQLite do, nor a look whether a file exists."""
    with contextlib.suppress(OSError):
        return {folder / os.fsdecode(name) for name in _FILE_NAME.findall(code.read_bytes())}
    return set()


def _digests(paths: Iterable[Path], folder: Path) -> dict[str, str]:
    """By paths relative to the solution's folder, since a zip is unpacked elsewhere each time."""
    return {str(path.relative_to(folder) if path.is_relative_to(folder) else path): _digest(path) for path in paths}


def _digest(path: Path) -> str:
    """Of a file's contents or a folder's names. It is empty for anything else, and for what is not there."""
    with contextlib.suppress(OSError, ValueError):
        if path.is_dir():
            return hashlib.sha256(ascii(sorted(each.name for each in path.iterdir())).encode()).hexdigest()
        if path.is_file():
            with path.open("rb") as opened:
                return hashlib.file_digest(opened, "sha256").hexdigest()
    return ""
