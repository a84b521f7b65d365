"""The folder of results that earlier scans have kept. Imports no JAX."""

import contextlib
import math
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..._errors import attempt
from ..._reports.report import Report, Status
from ..._workers.supervisor import Supervisor
from ..jobs import Assumed, Fingerprint, Scan, TakeFingerprints

MAX_SECONDS = 30  # for one fingerprint, since a function that hangs will do so again in its check
SUBJECTS_A_WORKER = 20  # at least, since each imports the module


@dataclass(frozen=True)
class Checked:
    """What came of one subject. `assumed` is its last domain."""

    report: Report
    assumed: Assumed | None


@dataclass(frozen=True)
class ResultCache:
    """A subject without a fingerprint is neither loaded nor saved."""

    folder: Path
    fingerprints: Mapping[str, Fingerprint]

    def load(self, name: str) -> Checked | None:
        """A file that is cut short is passed over."""
        for file in self._list_files(name):
            if isinstance(found := attempt(lambda each: pickle.loads(each.read_bytes()), file), Checked):
                return found
        return None

    def save(self, name: str, checked: Checked) -> None:
        """An error may not come again, and a file that was edited during the scan is not what was fingerprinted."""
        if name not in self.fingerprints or any(each.status is Status.ERROR for each in checked.report.results):
            return
        anywhere, at_these_lines = self._list_files(name)
        names_a_line = any(each.location or ".py" in each.message for each in checked.report.results)
        with contextlib.suppress(OSError):  # the folder may be read-only
            if all(Path(file).stat().st_mtime_ns == time for file, time in self.fingerprints[name].sources.items()):
                self.folder.mkdir(parents=True, exist_ok=True)
                (at_these_lines if names_a_line else anywhere).write_bytes(pickle.dumps(checked))

    def _list_files(self, name: str) -> list[Path]:
        found = self.fingerprints.get(name)
        return [self.folder / found.content, self.folder / f"{found.content}-{found.lines}"] if found else []


def open_cache(scan: Scan, names: Sequence[str], supervisor: Supervisor, at_a_time: int) -> ResultCache:
    """It is empty under --no-cache."""
    options = supervisor.options
    if options.cache is None:
        return ResultCache(Path(), {})
    count = min(at_a_time, math.ceil(len(names) / SUBJECTS_A_WORKER))
    jobs = [TakeFingerprints(scan.source, scan, tuple(names[share::count])) for share in range(count)]
    limits = replace(options.limits, seconds=min(options.limits.seconds, MAX_SECONDS))
    outcomes = replace(supervisor, options=replace(options, limits=limits)).run_all(jobs, at_a_time)
    found = (each for _, outcome in outcomes for each in outcome.notes_of(Fingerprint))
    return ResultCache(options.cache / "results", {each.subject: each for each in found})
