"""A stored report holds no absolute path of the machine."""

import os
from pathlib import Path

import numpy as np
import pytest

import jaxlaws as jl
from jaxlaws._reports import storage
from jaxlaws._reports.paths import without_machine_paths
from tests.support import write

pytestmark = pytest.mark.fast


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("at {here}/lib/a.py:3: x / y", "at lib/a.py:3: x / y"),
        ('File "{here}/gone/a.py", line 3', 'File "gone/a.py", line 3'),
        ("sys.path.append('{here}')", "sys.path.append('.')"),
        ("grade a.py --suite={here}/lib --seed=1", "grade a.py --suite=lib --seed=1"),
        ("it is in {here}/lib.", "it is in lib."),
        ("{here}/a.py and {here} too/b.py", "a.py and ../my work too/b.py"),
        ("'one\\n{here}/a.py'", "'one\\na.py'"),
        ("{numpy}:1", "site-packages/numpy/__init__.py:1"),
    ],
)
def test_paths_become_relative(text, expected, tmp_path):
    here = write(tmp_path, {"my work/lib/a.py": "", "my work too/b.py": ""}) / "my work"
    assert without_machine_paths(text.format(here=here, numpy=np.__file__), here) == expected


@pytest.mark.parametrize("text", ["a /b/ c", "x /tmp", "https://example.org/tmp/a.py", "/no/such/a.py", "/dev/null"])
def test_other_text_stays(text, tmp_path):
    assert without_machine_paths(text, tmp_path) == text


def test_a_run_in_a_folder_at_the_top_of_the_disk(tmp_path):
    here = Path(*tmp_path.parts[:2])
    assert without_machine_paths(f"in {here} and '{here}'", here) == "in . and '.'"


def test_distant_files_stay_apart(tmp_path):
    files = [str(write(tmp_path, {f"{name}/a.py": ""}) / name / "a.py") for name in ("ann", "bo")]
    reports = [jl.Report("f", each, (jl.Result("runs", jl.Status.FAILED, location=f"{each}:1"),)) for each in files]
    stored = storage.Stored({"passed_over": {str(tmp_path / "x.pdf"): "no code"}}, tuple(reports))
    found = storage.portable(stored, Path(os.__file__).parent)
    assert [(each.source, each.results[0].location) for each in found.reports] == [
        (".../ann/a.py", ".../ann/a.py:1"),
        (".../bo/a.py", ".../bo/a.py:1"),
    ]
    assert found.environment == {"passed_over": {".../x.pdf": "no code"}}
    assert found.reports[0].results[0].status is jl.Status.FAILED
