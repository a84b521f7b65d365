"""`jaxlaws scan`: every function of a module, each in a process of its own."""

import fnmatch
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .._caches import prune
from .._environment import names_a_file, stopping_gently
from .._errors import UsageError
from .._reports import storage
from .._reports.files import check_writable, keep_aside, write
from .._reports.outputs import Outputs
from .._reports.report import Report, Result, Status, breaks, has_compared, ungraded
from .._reports.views import terminal
from .._workers.jobs import RunOptions
from .._workers.outcome import Outcome
from .._workers.supervisor import Supervisor, supervising
from .jobs import WORKER, Assumed, Scan
from .reports import Changes, broken_laws, changes_since, unchecked
from .views import render_scan
from .written_tests import render_tests

CATALOGUED = "jax", "jax.numpy", "jax.scipy", "jax.nn"
PRELOADED = "scipy.signal", "scipy.stats", "scipy.ndimage", "jax.scipy.stats", "jax.scipy.signal"


@dataclass(frozen=True)
class ScanRequest:
    """What to scan, and where the findings go. `share` is I and N, and `tests` is the file of --write-tests."""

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
        results = [result for report in self.reports for result in report.results]
        return not broken and any(has_compared(result) or breaks(result) for result in results)


def parse_share(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.strip())
    if not (match and 1 <= int(match[1]) <= int(match[2])):
        raise UsageError(f"--share {text} is not I/N with I from 1 to N, such as 2/4.")
    return int(match[1]), int(match[2])


def run_scan(request: ScanRequest, options: RunOptions) -> Scanned:
    job, outputs, tests = _with_catalogue(request.job), request.outputs, request.tests
    baseline = storage.load(request.baseline).reports if request.baseline else None
    check_writable([outputs.json, outputs.html, tests], inputs=[Path(x) for x in (job.source, job.reference) if x])
    if tests and tests.exists():
        raise UsageError(f"{tests} is there already, and may hold your own changes. Name another file.")
    interrupted, prefix = threading.Event(), Path(job.source).stem if names_a_file(job.source) else job.source
    with stopping_gently(interrupted.set):
        with supervising(options, interrupted, preload=[WORKER, *PRELOADED] if job.like else [WORKER]) as supervisor:
            listing = supervisor.survey(job)
            names = _select(list(listing.laws), prefix, request)
            jobs = [replace(job, name=name) for name in names if name not in listing.lacks]
            outcomes = _check_all(jobs, supervisor, request.jobs)
        found = {name: unchecked(name, job.source, reason) for name, reason in listing.lacks.items()}
        found |= {name: _build_report(name, outcome) for name, outcome in outcomes.items()}
        reports = [replace(found[name], name=f"{prefix}.{name}") for name in names]
        kept = keep_aside([outputs.json, outputs.html]) if interrupted.is_set() else []
        index, count = request.share
        environment = supervisor.environment(share=f"{index}/{count}" if count > 1 else None)
        outputs.save(storage.Stored(environment, tuple(reports)), render_scan)
        if tests:
            arguments = {f"{prefix}.{name}": _assumed(outcome) for name, outcome in outcomes.items()}
            write(tests, render_tests(job, tests, reports, arguments))
        if options.cache:
            prune(options.cache)
    return Scanned(reports, None if baseline is None else changes_since(baseline, reports), kept, interrupted.is_set())


def _with_catalogue(job: Scan) -> Scan:
    def is_catalogued(module: str) -> bool:
        return ".".join(module.split(".")[:2]) in CATALOGUED and not module.endswith(".py")

    if job.like and not is_catalogued(job.like):
        raise UsageError(f"--like {job.like} is not in the catalogue, which has {', '.join(CATALOGUED[1:])}.")
    if job.like and job.reference:
        raise UsageError("--like brings its own references. Leave out --reference.")
    return replace(job, like=job.source) if not (job.like or job.reference) and is_catalogued(job.source) else job


def _select(names: Sequence[str], prefix: str, request: ScanRequest) -> list[str]:
    """Those that --only matches and that fall into this share."""

    def is_wanted(name: str) -> bool:
        aliases = name, f"{prefix}.{name}", name.rpartition(".")[2]
        return any(fnmatch.filter(aliases, pattern) for pattern in request.only or ["*"])

    wanted = list(filter(is_wanted, names))
    if not wanted:
        matching = " that --only matches" if names else ""
        raise UsageError(f"{request.job.source} has no public function of its own{matching}.")
    index, count = request.share
    return wanted[index - 1 :: count]


def _check_all(jobs: Sequence[Scan], supervisor: Supervisor, at_a_time: int) -> dict[str, Outcome]:
    outcomes = {}
    with terminal.progress(len(jobs), "scanning") as advance:
        for job, outcome in supervisor.run_all(jobs, at_a_time):
            outcomes[job.name] = outcome
            if not supervisor.interrupted.is_set():
                advance(job.name)
    return outcomes


def _assumed(outcome: Outcome) -> tuple[str, ...]:
    """The arguments of the last guess."""
    notes = outcome.notes_of(Assumed)
    return notes[-1].arguments if notes else ()


def _build_report(name: str, outcome: Outcome) -> Report:
    source, report = outcome.job.source, outcome.reports.get(name)
    if report is not None:
        is_checked = report.domain != ""
        return replace(report, domain=", ".join(_assumed(outcome)[1:]) or "not yet guessed") if is_checked else report
    if outcome.refused:
        return Report(name, source, (Result("loads", Status.ERROR, message=outcome.refused.message),), domain="")
    if outcome.error:
        return replace(ungraded(name, source, outcome.error), domain="")
    return unchecked(name, source, "the scan was interrupted")
