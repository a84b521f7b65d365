"""Writes the JSON report of a pytest run. Results travel with test reports, so xdist's workers bring them home."""

import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .._errors import UsageError, shorten
from .._reports import storage
from .._reports.files import check_writable
from .._reports.paths import without_checkout_paths
from .._reports.report import Report, Result, Status
from .._reports.storage import Json, as_json

LAW = pytest.StashKey[tuple[Report, int]]()  # the one result of a law's item, and its place among the contract's laws
_MILDEST_FIRST = "skipped", "refused", "passed", "warned", "known", "error", "failed"


class Recorder:
    """Runs in every process, and writes in the one that has no `workerinput`."""

    def __init__(self, config: pytest.Config, path: Path) -> None:
        self.config, self.path = config, config.invocation_params.dir / path
        self.is_worker = hasattr(config, "workerinput")
        self.rows: dict[str, Json] = {}
        try:
            check_writable([] if self.is_worker else [self.path])
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        outcome = yield
        if outcome.when == "call" or not outcome.passed:
            report, place = item.stash.get(LAW, None) or (_as_report(outcome), 0)
            if outcome.when == "teardown" or (outcome.failed and report.ok):
                report, place = _as_report(outcome), 0
            seed = self.config.getoption("--hypothesis-seed", None)
            report = without_checkout_paths(report, self.config.invocation_params.dir)
            outcome.jaxlaws = {"report": as_json(report), "place": place, "environment": storage.environment(seed)}
            if compat := sys.modules.get("jaxlaws._compat.compat"):
                outcome.jaxlaws["backend"] = compat.backend()
            if jax := sys.modules.get("jax"):
                outcome.jaxlaws["environment"]["x64"] = bool(jax.config.jax_enable_x64)
        return outcome

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if str(report.outcome) == "rerun":  # pytest-rerunfailures will try it again
            self.rows.pop(report.nodeid, None)
        elif hasattr(report, "jaxlaws"):
            self._keep_worst(report.nodeid, report.jaxlaws)
        elif report.failed:  # its worker crashed
            self.pytest_collectreport(report)

    def pytest_collectreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if not report.passed:
            self._keep_worst(report.nodeid, {"report": as_json(_as_report(report)), "place": 0})

    def _keep_worst(self, test: str, row: Json) -> None:
        """Subtests are reported under their test's ID, and the test itself may pass after they have failed."""
        if test not in self.rows or _severity(row) > _severity(self.rows[test]):
            self.rows[test] = row

    def pytest_sessionfinish(self) -> None:
        if self.is_worker:
            return
        rows = sorted(self.rows.values(), key=lambda row: (row["place"], row["report"]["results"][0]["law"]))
        merged: dict[tuple[str, str], Json] = {}
        for subject in (row["report"] for row in rows):
            whole = merged.setdefault((subject["source"], subject["name"]), subject | {"results": []})
            whole["results"] += subject["results"]
        backend: Json = next((row["backend"] for row in rows if row.get("backend")), {})
        known = [row["environment"] | (row.get("backend") or backend) for row in rows if "environment" in row]
        environments = known or [storage.environment(None)]
        others = [each for i, each in enumerate(environments) if each not in environments[:i]][1:]
        reports = tuple(storage.report_of(subject) for _, subject in sorted(merged.items()))
        stored = storage.Stored(environments[0] | ({"others": others} if others else {}), reports)
        storage.save(self.path, storage.portable(stored, self.config.invocation_params.dir))


def _severity(row: Json) -> int:
    return _MILDEST_FIRST.index(row["report"]["results"][0]["status"])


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
        result = Result(name or "loads", status, 0, shorten(outcome.longreprtext[::-1])[::-1])  # the end says the most
    return Report(Path(file).stem, file, (result,))
