"""`grade` agrees with the labels of a batch of solutions that were written without sight of the laws."""

import tomllib

import pytest

from tests.support import ROOT, jaxlaws, subjects, write

SOLUTIONS = tomllib.loads((ROOT / "tests/specimens/solutions.toml").read_text())["solution"]
EXERCISES = sorted({solution["exercise"] for solution in SOLUTIONS})


@pytest.mark.parametrize("exercise", EXERCISES)
def test_verdicts_match_labels(exercise, tmp_path):
    batch = {f"{s['id']}.py": s for s in SOLUTIONS if s["exercise"] == exercise}
    write(tmp_path, {name: solution["source"].encode() for name, solution in batch.items()})
    assert jaxlaws("grade", ".", "--json", "report.json", cwd=tmp_path).returncode == 1
    failed = {
        subject["source"]: [r["law"] for r in subject["results"] if r["status"] in ("failed", "error")]
        for subject in subjects(tmp_path / "report.json")
        if subject["name"] == exercise
    }
    # One mistake is one finding.
    assert {name: len(laws) for name, laws in failed.items()} == {
        name: int(solution["verdict"] == "wrong") for name, solution in batch.items()
    }
