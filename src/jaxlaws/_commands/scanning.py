"""`jaxlaws scan`: every function of a module, each in a process of its own."""

import fnmatch
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from .._environment import names_a_file, stopping_gently
from .._errors import UsageError
from .._reports import storage
from .._reports.files import check_writable, keep_aside, write
from .._reports.report import Report, Result, Status, breaks, has_compared, unchecked, ungraded
from .._reports.scans import Changes, broken_laws, changes_since
from .._reports.views import terminal
from .._workers.jobs import Choices, Scan
from .._workers.outcome import Outcome
from .._workers.supervisor import Supervisor, supervising
from .caches import prune
from .checking import Outputs
from .writing import module_of_tests

CATALOGUED = "jax", "jax.numpy", "jax.scipy", "jax.nn"
PRELOADED = "scipy.signal", "scipy.stats", "scipy.ndimage", "jax.scipy.stats", "jax.scipy.signal"


@dataclass(frozen=True)
class Scanning:
    """`share` is I and N."""

    job: Scan
    only: Sequence[str]
    share: tuple[int, int]
    jobs: int
    outputs: Outputs
    baseline: Path | None
    tests: Path | None


@dataclass(frozen=True)
class Scanned:
    reports: list[Report]
    changes: Changes | None
    kept: list[Path]
    is_interrupted: bool

    @property
    def is_ok(self) -> bool:
        broken = self.changes.new if self.changes else broken_laws(self.reports)
        return not broken and any(
            has_compared(result) or breaks(result) for each in self.reports for result in each.results
        )


def share_of(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.strip())
    if not (match and 1 <= int(match[1]) <= int(match[2])):
        raise UsageError(f"--share {text} is not I/N with I from 1 to N, such as 2/4.")
    return int(match[1]), int(match[2])


def run_scan(scanning: Scanning, choices: Choices) -> Scanned:
    job, outputs = _with_catalogue(scanning.job), scanning.outputs
    earlier = scanning.baseline and storage.load(scanning.baseline).reports
    check_writable(
        [outputs.json, outputs.html, scanning.tests], inputs=[Path(x) for x in (job.source, job.reference) if x]
    )
    if scanning.tests and scanning.tests.exists():
        raise UsageError(f"{scanning.tests} is there already, and may hold your own changes. Name another file.")
    interrupted, prefix = threading.Event(), Path(job.source).stem if names_a_file(job.source) else job.source
    with stopping_gently(interrupted.set):
        with supervising(choices, interrupted, preload=PRELOADED if job.like else ()) as supervisor:
            listing = supervisor.survey(job)
            names = _chosen(list(listing.laws), prefix, scanning)
            outcomes = _outcomes(
                [replace(job, name=name) for name in names if name not in listing.lacks], supervisor, scanning.jobs
            )
        reports = [
            replace(
                _report(outcomes[name]) if name in outcomes else unchecked(name, job.source, listing.lacks[name]),
                name=f"{prefix}.{name}",
            )
            for name in names
        ]
        kept = [aside for path in (outputs.json, outputs.html) if interrupted.is_set() and (aside := keep_aside(path))]
        outputs.save(reports, supervisor, share="/".join(map(str, scanning.share)) if scanning.share[1] > 1 else None)
        if scanning.tests:
            calls = {name: outcome.assumed for name, outcome in outcomes.items()}
            write(
                scanning.tests,
                module_of_tests(
                    job,
                    scanning.tests,
                    [(report, calls.get(name, ())) for name, report in zip(names, reports, strict=True)],
                ),
            )
        if choices.cache:
            prune(choices.cache)
    return Scanned(
        reports, changes_since(earlier or (), reports) if scanning.baseline else None, kept, interrupted.is_set()
    )


def _with_catalogue(job: Scan) -> Scan:
    def is_catalogued(module: str) -> bool:
        return ".".join(module.split(".")[:2]) in CATALOGUED and not module.endswith(".py")

    if job.like and not is_catalogued(job.like):
        raise UsageError(f"--like {job.like} is not in the catalogue, which has {', '.join(CATALOGUED[1:])}.")
    if job.like and job.reference:
        raise UsageError("--like brings its own references. Leave out --reference.")
    return replace(job, like=job.source) if not (job.like or job.reference) and is_catalogued(job.source) else job


def _chosen(names: Sequence[str], prefix: str, scanning: Scanning) -> list[str]:
    def is_wanted(name: str) -> bool:
        spellings = name, f"{prefix}.{name}", name.rpartition(".")[2]
        return any(fnmatch.filter(spellings, pattern) for pattern in scanning.only or ["*"])

    if not (wanted := list(filter(is_wanted, names))):
        raise UsageError(
            f"{scanning.job.source} has no public function of its own" + " that --only matches" * bool(names) + "."
        )
    return wanted[scanning.share[0] - 1 :: scanning.share[1]]


def _outcomes(jobs: Sequence[Scan], supervisor: Supervisor, at_a_time: int) -> dict[str, Outcome]:
    outcomes = {}
    with terminal.progress(len(jobs), "scanning") as advance:
        for job, outcome in supervisor.run_all(jobs, at_a_time):
            outcomes[job.name] = outcome
            if not supervisor.interrupted.is_set():
                advance(job.name)
    return {job.name: outcomes[job.name] for job in jobs}


def _report(outcome: Outcome) -> Report:
    job = cast(Scan, outcome.job)
    if (report := outcome.reports.get(job.name)) is not None:
        return (
            report
            if report.domain == ""
            else replace(report, domain=", ".join(outcome.assumed[1:]) or "not yet guessed")
        )
    if outcome.refused:
        return Report(
            job.name, job.source, (Result("loads", Status.ERROR, message=outcome.refused.message),), domain=""
        )
    if outcome.error:
        return replace(ungraded(job.name, job.source, outcome.error), domain="")
    return unchecked(job.name, job.source, "the scan was interrupted")
