"""`jaxlaws scan`: every function of a module in a process of its own, and the methods of each class in one."""

import fnmatch
import os
import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from .._caches import prune
from .._environment import names_a_file, stopping_gently
from .._errors import UsageError
from .._reports import storage
from .._reports.files import check_writable, keep_aside, write
from .._reports.outputs import Outputs
from .._reports.report import Report, Result, Status, breaks, has_compared, ungraded
from .._reports.views import terminal
from .._workers.jobs import Planned, RunOptions, Trying
from .._workers.outcome import Outcome, Timeout
from .._workers.supervisor import Supervisor, supervising
from .cache.results import Checked, ResultCache, open_cache
from .jobs import WORKER, Assumed, RecordDocstrings, Scan
from .recording.command import check_paths, record_calls
from .recording.store import Store
from .reports import Changes, broken_laws, changes_since, unchecked
from .views import render_scan
from .written_tests import render_tests

CATALOGUED = "jax", "jax.numpy", "jax.scipy", "jax.nn", "jax.lax", "jax.random", "jax.ops", "jax.image"
PRELOADED = "scipy.signal", "scipy.stats", "scipy.ndimage", "scipy.interpolate", "jax.scipy.stats", "jax.scipy.signal"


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
    recording: str  # how the recorded tests ended
    cached: list[str]  # the subjects that have the result of an earlier scan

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
    check_paths(job.calls_from)
    variables = dict(os.environ)
    interrupted, prefix = threading.Event(), Path(job.source).stem if names_a_file(job.source) else job.source
    with stopping_gently(interrupted.set):
        with supervising(options, interrupted, preload=[WORKER, *(PRELOADED if job.like else ())]) as supervisor:
            listing = supervisor.survey(job)
            names = _select(list(listing.laws), prefix, request)
            job = replace(job, is_partial=len(names) < len(listing.laws), writes_tests=tests is not None)
            inside = [name for name in listing.lacks if name.rpartition(".")[0] in names]  # they show a class's objects
            recording = _record(job, list(dict.fromkeys([*names, *inside])), variables, supervisor, request.jobs)
            store = Store(Path(supervisor.scratch))
            lacks = {name: reason for name, reason in listing.lacks.items() if not store.has(name)}
            wanted = [name for name in names if name not in lacks]
            cache = open_cache(job, wanted, supervisor, request.jobs)
            checked = {name: earlier for name in wanted if (earlier := cache.load(name))}
            cached, changed = [f"{prefix}.{name}" for name in checked], [name for name in wanted if name not in checked]
            checked |= _check_all(_group_jobs(job, changed, listing), cache, supervisor, request.jobs)
        found = {name: unchecked(name, job.source, reason) for name, reason in lacks.items()}
        found |= {name: each.report for name, each in checked.items()}
        reports = [replace(found[name], name=f"{prefix}.{name}") for name in names]
        kept = keep_aside([outputs.json, outputs.html]) if interrupted.is_set() else []
        index, count = request.share
        environment = supervisor.environment(share=f"{index}/{count}" if count > 1 else None, cached=cached)
        outputs.save(storage.Stored(environment, tuple(reports)), partial(render_scan, cached=cached))
        if tests:
            assumed = {f"{prefix}.{name}": each.assumed for name, each in checked.items()}
            write(tests, render_tests(job, tests, reports, assumed))
        if options.cache:
            prune(options.cache / "compiled")
            prune(cache.folder)
    changes = None if baseline is None else changes_since(baseline, reports)
    return Scanned(reports, changes, kept, interrupted.is_set(), recording, cached)


def _with_catalogue(job: Scan) -> Scan:
    def is_catalogued(module: str) -> bool:
        return ".".join(module.split(".")[:2]) in CATALOGUED and not module.endswith(".py")

    if job.like and not is_catalogued(job.like):
        raise UsageError(f"--like {job.like} is not in the catalogue, which has {', '.join(CATALOGUED[1:])}.")
    if job.like and job.reference:
        raise UsageError("--like brings its own references. Leave out --reference.")
    if job.like and job.calls_from:
        raise UsageError("--like brings its own domains. Leave out --calls-from.")
    has_own_source = job.like or job.reference or job.calls_from
    return replace(job, like=job.source) if not has_own_source and is_catalogued(job.source) else job


def _select(names: Sequence[str], prefix: str, request: ScanRequest) -> list[str]:
    """Those that --only matches and that fall into this share."""

    def is_wanted(name: str) -> bool:
        aliases = name, f"{prefix}.{name}", name.rpartition(".")[2], name.rpartition(".")[0] or name
        return any(fnmatch.filter(aliases, pattern) for pattern in request.only or ["*"])

    wanted = list(filter(is_wanted, names))
    if not wanted:
        matching = " that --only matches" if names else ""
        raise UsageError(f"{request.job.source} has no public function or method of its own{matching}.")
    index, count = request.share
    return wanted[index - 1 :: count]


def _record(
    job: Scan, names: Sequence[str], variables: Mapping[str, str], supervisor: Supervisor, at_a_time: int
) -> str:
    if not job.like:
        supervisor.run(RecordDocstrings(job.source, tuple(names)))
    return record_calls(job, names, variables, supervisor, at_a_time) if job.calls_from else ""


def _group_jobs(job: Scan, names: Sequence[str], listing: Planned) -> list[Scan]:
    """The methods of a class compile much the same, so they share a process."""
    groups: dict[str, list[str]] = {}
    for name in names:
        is_method = name in listing.lacks  # it is checked although there is no guess for it
        groups.setdefault(name.rpartition(".")[0] if is_method else name, []).append(name)
    return [replace(job, names=tuple(each)) for each in groups.values()]


def _check_all(jobs: Sequence[Scan], cache: ResultCache, supervisor: Supervisor, at_a_time: int) -> dict[str, Checked]:
    """Each result is kept at once, so a scan that is stopped goes on from there. A hang or a crash is tried again."""
    checked: dict[str, Checked] = {}
    lengths = {name: each.length for name, each in cache.fingerprints.items()}
    longest_first = sorted(jobs, key=lambda job: -sum(lengths.get(name, 0) for name in job.names))  # so none ends alone
    with terminal.progress(len(jobs), "scanning") as advance:
        for done, outcome in supervisor.run_all(longest_first, at_a_time):
            for name in done.names:
                checked[name] = Checked(_build_report(name, outcome), _find_assumed(name, outcome))
                if name in outcome.reports and not outcome.was_stopped:
                    cache.save(name, checked[name])
            if not supervisor.interrupted.is_set():
                advance(", ".join(done.names))
    return checked


def _find_assumed(name: str, outcome: Outcome) -> Assumed | None:
    """The last guess."""
    return next((each for each in reversed(outcome.notes_of(Assumed)) if each.subject == name), None)


def _build_report(name: str, outcome: Outcome) -> Report:
    source, report, assumed = outcome.job.source, outcome.reports.get(name), _find_assumed(name, outcome)
    if report is not None and report.domain == "":
        return report
    if report is not None:
        is_recorded = assumed is not None and assumed.is_recorded
        results = (
            _excuse_timeout(each, outcome.timeouts.get(Trying(name, each.law)), is_recorded) for each in report.results
        )
        return replace(report, results=tuple(results), domain=assumed.domain if assumed else "not yet guessed")
    if outcome.refused:
        return Report(name, source, (Result("loads", Status.ERROR, message=outcome.refused.message),), domain="")
    if outcome.error:
        return replace(ungraded(name, source, outcome.error), domain="")
    return unchecked(name, source, "the scan was interrupted")


def _excuse_timeout(result: Result, timeout: Timeout | None, is_recorded: bool) -> Result:
    """To be slow breaks no law. The recorded calls have all returned, so an input beyond them may just be invalid."""
    if timeout == "slow":
        return Result(result.law, Status.SKIPPED, message=result.message.partition("\n")[0])
    return replace(result, status=Status.WARNED) if timeout and is_recorded else result
