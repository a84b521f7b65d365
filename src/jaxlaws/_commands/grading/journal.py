"""Keeps what became of each file as soon as it is known, for `--resume`."""

import contextlib
import hashlib
import json
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from ..._errors import UsageError
from ..._reports import storage
from ..._reports.files import write
from ..._reports.report import Status
from ..._reports.storage import Json, as_json
from ..._workers.jobs import Choices, Grade, Planned
from ..._workers.supervisor import Outcome
from ..caches import cache_folder


@dataclass(frozen=True)
class Journal:
    """An entry holds as long as the file, its helpers, the suite, the options and the installation are the same."""

    folder: Path
    run: str

    @classmethod
    def of(cls, choices: Choices, graded: Collection[Path]) -> "Journal":
        package = Path(__file__).parents[2]
        suite = (
            [choices.suite]
            if choices.suite
            else [package.parents[1] / name for name in ("properties", "reference", "strategies")]
        )
        code = sorted(file for folder in (package, *suite) for file in folder.rglob("*.py") if file not in graded)
        facts = choices, storage.environment(choices.seed), os.environ.get("XLA_FLAGS"), list(map(_digest, code))
        return cls(cache_folder("graded"), repr(facts))

    def _entry(self, job: Grade) -> Path:
        key = repr((self.run, job.source, job.only, _digest(job.path)))
        return self.folder / hashlib.sha256(key.encode()).hexdigest()

    def keep(self, outcome: Outcome) -> None:
        """Only a whole result is kept, and not one that a file still to come could change."""
        job, results = (
            cast(Grade, outcome.job),
            [each for report in outcome.reports.values() for each in report.results],
        )
        may_change = any(each.status is Status.ERROR or "No module named" in each.message for each in results)
        if not outcome.planned or outcome.refused or not outcome.is_complete or may_change:
            return
        helpers = {
            os.path.relpath(name, job.path.parent) if Path(name).is_relative_to(job.path.parent) else name: _digest(
                Path(name)
            )
            for name in outcome.imported
        }
        entry = {
            "laws": outcome.planned.laws,
            "lacks": outcome.planned.lacks,
            "helpers": helpers,
            "reports": list(map(as_json, outcome.reports.values())),
        }
        with contextlib.suppress(OSError, UsageError):  # grading does not depend on the cache
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            write(self._entry(job), json.dumps(entry))

    def recall(self, job: Grade) -> Outcome | None:
        with contextlib.suppress(OSError, ValueError, KeyError):
            entry: Json = json.loads(self._entry(job).read_bytes())
            helpers = {job.path.parent / name: digest for name, digest in entry["helpers"].items()}
            if all(_digest(path) == digest for path, digest in helpers.items()):
                reports = {each["name"]: storage.report_of(each) for each in entry["reports"]}
                return Outcome(job, Planned(entry["laws"], entry["lacks"]), reports, set(map(str, helpers)))
        return None


def _digest(path: Path) -> str:
    with contextlib.suppress(OSError), path.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
    return ""
