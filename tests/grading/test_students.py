"""Who handed in what, by the names in an export, and where their marks go."""

import csv
import io
from pathlib import Path

import pytest

import jaxlaws as jl
from jaxlaws._grading import handouts
from jaxlaws._grading.canvas import parse_export
from jaxlaws._grading.files import find_submissions
from jaxlaws._grading.students import by_canvas, by_folder
from jaxlaws._reports import storage
from tests.support import write

pytestmark = pytest.mark.fast


def sorted_by(reader, folder, names):
    export = write(folder / "export", {name: name for name in names})
    (folder / "scratch").mkdir()
    return reader(find_submissions([export], folder / "scratch"))


def summary(students):
    return {each.name: (each.id, len(each.files)) for each in students}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lee_40417_901_hw.py", ("lee", "40417", "hw.py")),
        ("lee_11_901_1_hw.py", ("lee", "11", "1_hw.py")),
        ("lee_11_901_01_hw.py", ("lee", "11", "01_hw.py")),
        ("lee_11_901_hw_2_3_final.py", ("lee", "11", "hw_2_3_final.py")),
        ("lee_40417_9012345_20231234_hw.py", ("lee", "40417", "20231234_hw.py")),
        ("team_1_11_901_hw.py", ("team_1", "11", "hw.py")),
        ("team_12_40417_901_hw.py", ("team_12", "40417", "hw.py")),
        ("team_1_LATE_11_901_2_hw.py", ("team_1", "11", "2_hw.py")),
        ("team_1_11_link.html", ("team_1", "11", "link.html")),
        ("lee_LATE_11_text.html", ("lee", "11", "text.html")),
        ("anon_a1B2c_901_hw.py", ("", "anon_a1B2c", "hw.py")),
        ("LATE_anon_12345_901_2_hw.py", ("", "anon_12345", "2_hw.py")),
        ("anon_a1B2c_link.html", ("", "anon_a1B2c", "link.html")),
        ("LATE_11_901_hw.py", ("", "11", "hw.py")),
        ("11_901_hw.py", ("", "11", "hw.py")),
    ],
)
def test_a_name_from_canvas(name, expected):
    upload = parse_export([name])[name]
    assert (upload.student, upload.user, upload.file) == expected


@pytest.mark.parametrize(
    ("names", "users"),
    [
        (["lee_11_901_2024_a.py", "lee_11_902_b.py"], ["11", "11"]),
        (["lee_11_901_2024_a.py", "lee_11_902_2024_b.py"], ["11", "11"]),
        (["lee_11_901_2024_a.py", "kim_12_902_2024_a.py", "roy_13_903_a.py"], ["11", "12", "13"]),
        (["team_101_40417_9000001_a.py", "kim_40500_9000002_a.py"], ["40417", "40500"]),
    ],
)
def test_the_rest_of_the_export_settles_an_ambiguous_name(names, users):
    assert [each.user for each in parse_export(names).values()] == users


def test_everyone_in_a_canvas_export_is_a_student(tmp_path):
    names = ["lee_11_901_part-1.py", "lee_11_902_part-2.py", "kim_12_link.html", "roy_LATE_13_text.html", "notes.py"]
    students = sorted_by(by_canvas, tmp_path, [*names, "team_1_14_903_a.py", "anon_a1B2c_904_a.py"])
    assert summary(students) == {
        "anon_a1B2c": ("a1B2c", 1),
        "kim": ("12", 0),
        "lee": ("11", 2),
        "roy": ("13", 0),
        "team_1": ("14", 1),
    }
    assert students[1].others == ["a link, which is not followed"]


def test_an_upload_is_there_under_its_own_name_and_without_its_number(tmp_path):
    names = ["lee_11_901_a.py", "lee_11_902_a-1.py", "lee_11_903_data-2.csv"]
    (student,) = sorted_by(by_canvas, tmp_path, names)
    beside = {path.name: path.read_text() for path in student.files[0].path.parent.iterdir()}
    assert beside == {"a.py": names[0], "a-1.py": names[1], "data.csv": names[2], "data-2.csv": names[2]}


@pytest.mark.parametrize("wrapper", ["", "Homework_1_2_all/"])
def test_moodle_without_folders(wrapper, tmp_path):
    names = [
        "Ann Lee_21_assignsubmission_file_q1.py",
        "Ann Lee_21_assignsubmission_file_my_helper.py",
        "Ann Lee_21_assignsubmission_onlinetext_onlinetext.html",
        "Bo Kim_22_assignsubmission_file_essay.pdf",
    ]
    students = sorted_by(by_folder, tmp_path, [wrapper + name for name in names])
    assert summary(students) == {"Ann Lee": ("21", 2), "Bo Kim": ("22", 0)}
    assert {path.name for path in students[0].files[0].path.parent.glob("*.py")} == {"q1.py", "my_helper.py"}


def test_a_student_whose_zip_is_damaged_is_still_a_student(tmp_path):
    assert summary(sorted_by(by_folder, tmp_path, ["ann/a.py", "bo.zip"])) == {"ann": (None, 1), "bo": (None, 0)}


def test_the_id_reaches_the_gradebook_and_the_stored_report():
    report = jl.Report("f", "a.py", (), score=1, max_score=2, student="lee", student_id="40417")
    headings, line = csv.reader(io.StringIO(handouts.gradebook([report])))
    assert headings[-5:] == ["student", "f", "student_id", "score", "max_score"]
    assert line[-5:] == ["lee", "1", "40417", "1", "2"]
    assert storage.report_of(storage.as_json(report)) == report


def test_feedback_files_have_names_that_windows_accepts():
    names = {
        'Al "Bo" <C>?*|': "Al _Bo_ _C____.txt",
        "a\\b": "a_b.txt",
        "a/b": "a_b (2).txt",
        "Con": "_Con.txt",
        "lpt1.x": "_lpt1.x.txt",
        "Conrad": "Conrad.txt",
        "conrad": "conrad (2).txt",
        "é" * 200: "é" * 100 + ".txt",
    }
    files = handouts.feedback_files([jl.Report("f", "a.py", (), student=name) for name in names], Path())
    assert {own[0].student: path.name for path, own in files.items()} == names
    files = handouts.feedback_files([jl.Report("f", each, ()) for each in ("in/s.jsonl:1", "in/aux/b./c.py")], Path())
    assert [path.as_posix() for path in files] == ["s.jsonl_1.txt", "_aux/b_/c.py.txt"]
