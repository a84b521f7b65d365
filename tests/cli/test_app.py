"""The command line itself."""

import pytest

from tests.support import jaxlaws, write


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--json=absent/r.json", "absent/r.json cannot be written"),
        ("--html=.", "it is a folder"),
        ("--csv=mine.py", "it is an input"),
        ("--feedback=mine.py/notes", "cannot be written"),
        ("--skip-law=purty", "The nearest is 'purity'"),
        ("--require=sum", "The nearest is 'polymorphic_sum'"),
    ],
)
def test_a_bad_option_is_refused_before_any_file_runs(option, words, tmp_path):
    run = jaxlaws("grade", "mine.py", option, cwd=write(tmp_path, {"mine.py": "open('ran', 'w')"}))
    assert (run.returncode, words in run.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.py"]


def test_a_terminal_gets_a_bar(tmp_path):
    run = jaxlaws("grade", ".", cwd=write(tmp_path, {"a.py": ""}), FORCE_COLOR="1", TERM="xterm")
    assert "grading" in run.stderr
    assert "[1/1]" not in run.stderr


def test_help_imports_no_jax():
    run = jaxlaws("--help", PYTHONPROFILEIMPORTTIME="1")
    assert "grade" in run.stdout
    assert not {"jax", "numpy"} & {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
