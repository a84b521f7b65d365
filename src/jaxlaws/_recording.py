"""Writes the JSON report of a pytest run. Results travel with test reports, so xdist's workers bring them home."""

from collections.abc import Generator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pytest

from . import _storage
from ._errors import UsageError, clipped
from ._report import Report, Result, Status

LAW = pytest.StashKey[tuple[Report, int]]()  # the one result of a law's item, and its place among the contract's laws


class Recorder:
    """Runs in every process, and writes in the one that has no `workerinput`."""

    def __init__(self, config: pytest.Config, path: Path) -> None:
        self.config, self.path = config, config.invocation_params.dir / path
        self.is_worker = hasattr(config, "workerinput")
        self.rows: dict[str, dict[str, Any]] = {}
        try:
            _storage.check_writable([] if self.is_worker else [self.path])
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        outcome = yield
        if outcome.when == "call" or not outcome.passed:
            report, place = item.stash.get(LAW, None) or (_as_report(outcome), 0)
            if outcome.when == "teardown" or (outcome.failed and report.results[0].status is Status.PASSED):
                report, place = _as_report(outcome), 0
            seed = self.config.getoption("--hypothesis-seed", None)
            outcome.jaxlaws = {"report": asdict(report), "place": place, "environment": _storage.environment(seed)}
            outcome.jaxlaws["report"]["results"] = [
                vars(each) | {"status": str(each.status)} for each in report.results
            ]
        return outcome

    def pytest_runtest_logreport(self, report: Any) -> None:
        if hasattr(report, "jaxlaws"):
            self.rows[report.nodeid] = report.jaxlaws
        elif report.failed:  # its worker crashed
            self.pytest_collectreport(report)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.rows[report.nodeid] = {"report": asdict(_as_report(report)), "place": 0}

    def pytest_sessionfinish(self) -> None:
        if self.is_worker:
            return
        rows = sorted(self.rows.values(), key=lambda row: (row["place"], row["report"]["results"][0]["law"]))
        merged: dict[tuple[str, str], dict[str, Any]] = {}
        for subject in (row["report"] for row in rows):
            whole = merged.setdefault((subject["source"], subject["name"]), subject | {"results": []})
            whole["results"] += subject["results"]
        environments = [row["environment"] for row in rows if "environment" in row] or [_storage.environment(None)]
        others = [each for i, each in enumerate(environments) if each not in environments[:i]][1:]
        reports = tuple(_storage.report_of(subject) for _, subject in sorted(merged.items()))
        _storage.save(self.path, _storage.Stored(environments[0] | ({"others": others} if others else {}), reports))


def _as_report(outcome: Any) -> Report:
    """An ordinary test as a law of its module: one example, which is the test."""
    file, _, name = str(outcome.nodeid).partition("::")
    name = name.rpartition("@")[0] if name.rfind("@") > name.rfind("]") else name  # xdist adds the group
    if hasattr(outcome, "wasxfail") and outcome.skipped:
        result = Result(name, Status.KNOWN, 1, outcome.wasxfail)
    elif outcome.skipped:
        result = Result(name or "loads", Status.SKIPPED, 0, str(outcome.longrepr[-1]).removeprefix("Skipped: "))
    elif outcome.passed:
        result = Result(name, Status.PASSED, 1)
    else:
        status = Status.FAILED if getattr(outcome, "when", "") == "call" else Status.ERROR
        result = Result(name or "loads", status, 0, clipped(outcome.longreprtext[-1400:]))
    return Report(Path(file).stem, file, (result,))
