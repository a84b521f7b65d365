"""The supervisor's side of a recording: shares the tests out, shows their progress, and says how they ended."""

import multiprocessing
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..._environment import names_a_file
from ..._errors import UsageError
from ..._reports.report import Report, Status
from ..._reports.views import terminal
from ..._workers.jobs import Event, Job
from ..._workers.outcome import Outcome
from ..._workers.supervisor import Supervisor
from ..jobs import END, Collected, Record, Scan
from .store import Store

MAX_CAUSES = 5


def check_paths(paths: Sequence[str]) -> None:
    for path in (Path(each.partition("::")[0]) for each in paths):
        if not path.exists():
            raise UsageError(f"--calls-from {path}: there is no such file or folder.")
        if not (path.is_dir() or path.suffix == ".py"):
            raise UsageError(f"--calls-from {path} is neither a Python file nor a folder of tests.")


def record_calls(
    scan: Scan, names: Sequence[str], environment: Mapping[str, str], supervisor: Supervisor, at_a_time: int
) -> str:
    """Fill the store, and return some lines on how the tests ended. `environment` holds the user's own variables."""
    module = str(Path(scan.source).resolve()) if names_a_file(scan.source) else scan.source
    counts = {path: at_a_time if Path(path).is_dir() else 1 for path in scan.calls_from}
    shares = [(path, share) for path, count in counts.items() for share in range(count)]
    jobs = [Record(path, module, tuple(names), share, tuple(environment.items())) for path, share in shares]
    planned: dict[str, int] = {}
    with terminal.growing_progress("recording") as advance:

        def listen(job: Job, event: Event) -> None:
            if isinstance(event, Collected):
                planned[job.source] = event.count
            elif isinstance(event, Report) and event.name != END:
                advance(event.name.partition("::")[0], sum(planned.values()))

        fresh = replace(supervisor, context=multiprocessing.get_context("spawn"), listen=listen)
        outcomes = dict(fresh.run_all(jobs, at_a_time))
    lines = _summarise([outcomes[job] for job in jobs])
    store = Store(Path(supervisor.scratch))
    if not (any(map(store.has, names)) or supervisor.interrupted.is_set() or scan.is_partial):
        paths = " and ".join(scan.calls_from)
        raise UsageError(f"{paths} made no call to a public function or method of {scan.source}.\n{lines}")
    return lines


def _summarise(outcomes: Sequence[Outcome]) -> str:
    by_name = {name: report for each in outcomes for name, report in each.reports.items() if name != END}
    tests = [by_name[name] for name in sorted(by_name)]
    failed = [report for report in tests if report.results[0].status is not Status.PASSED]
    causes = Counter(report.results[0].message.partition("\n")[0] for report in failed)
    first = {report.results[0].message.partition("\n")[0]: report.name for report in reversed(failed)}
    count = "1 test" if len(tests) == 1 else f"{len(tests)} tests"
    lines = [f"Recorded {count}, of which {len(failed)} did not pass." if failed else f"Recorded {count}."]
    for cause, times in causes.most_common(MAX_CAUSES):
        lines.append(f"  {first[cause]}{f' and {times - 1} more' if times > 1 else ''}: {cause}")
    problems = (each.refused.message if each.refused else each.error for each in outcomes)
    return "\n".join([*lines, *dict.fromkeys(filter(None, problems))])
