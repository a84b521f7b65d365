"""`jaxlaws check` and `jaxlaws report`, and where every command writes its reports."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._errors import UsageError
from .._reports import storage
from .._reports.files import check_writable, write
from .._reports.paths import without_machine_paths
from .._reports.report import Report, breaks
from .._reports.scans import merged
from .._reports.storage import Stored
from .._reports.views import page
from .._workers.jobs import Check, Choices, Survey
from .._workers.supervisor import Supervisor, supervising


@dataclass(frozen=True)
class Outputs:
    """`keeps_paths` is for `jl.grade`, whose reports are shown on this machine and not stored."""

    json: Path | None = None
    html: Path | None = None
    keeps_paths: bool = False

    def save(
        self,
        reports: Sequence[Report],
        supervisor: Supervisor,
        pass_at_k: Mapping[str, float] | None = None,
        **more: object,
    ) -> None:
        """What is in `more` and not empty is added to the environment."""
        environment = storage.environment(supervisor.choices.seed) | supervisor.backend
        stored = Stored(environment | {k: v for k, v in more.items() if v}, tuple(reports), dict(pass_at_k or {}))
        if not self.keeps_paths:
            stored = storage.portable(stored, Path.cwd())
        if self.json:
            storage.save(self.json, stored)
        if self.html:
            write(self.html, page.of_reports(stored.reports))


def run_check(job: Check, choices: Choices, outputs: Outputs) -> list[Report]:
    check_writable([outputs.json, outputs.html], inputs=[Path(job.source.rpartition(":")[0])])
    with supervising(choices, threading.Event()) as supervisor:
        supervisor.survey(Survey(reads_suite=False))
        outcome = supervisor.run(job)
    if outcome.refused:
        raise UsageError(outcome.refused.message)
    if outcome.our_error:
        raise UsageError(outcome.our_error)
    found = list(outcome.reports.values())
    outputs.save(found, supervisor)
    return found


def run_report(files: Sequence[Path], outputs: Outputs) -> tuple[list[tuple[str, Stored]], bool]:
    """The runs, with the shares of a scan merged, and whether all of them are sound."""
    check_writable([outputs.html, outputs.json], inputs=files)
    runs = merged([(str(file), storage.load(file)) for file in files])
    written = [(without_machine_paths(name, Path.cwd()), storage.portable(run, Path.cwd())) for name, run in runs]
    if outputs.json:
        if len(runs) > 1:
            raise UsageError("--json takes the shares of one scan, and these reports are of several runs.")
        storage.save(outputs.json, written[0][1])
    if outputs.html:
        write(outputs.html, page.of_runs(written))
    is_broken = any(breaks(result, each.strict) for _, run in runs for each in run.reports for result in each.results)
    return runs, not is_broken and all(any(run.reports) for _, run in runs)
