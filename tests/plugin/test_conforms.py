"""`conforms` wherever people put tests. A wrong function never passes in silence."""

import re

import pytest

from tests.support import pytest_run, python, subjects, write

HEAD = """
import unittest, hypothesis, numpy as np, pytest, jaxlaws as jl
from absl.testing import absltest
def laws(f): return jl.conforms(f, jl.arrays("1"), reference=np.negative, laws=["runs", "reference"])
right, wrong = lambda x: -x, lambda x: x + 1
class Plain(unittest.TestCase):
    test_right, test_wrong = laws(right), laws(wrong)
class Absl(absltest.TestCase):
    test_wrong = laws(wrong)
"""
MORE = """
class TestClass:
    test_right, test_wrong = laws(right), laws(wrong)
test_list = [laws(right), laws(wrong)]
test_several = laws({"right": right, "wrong": wrong})
test_few = hypothesis.seed(3)(hypothesis.settings(max_examples=7)(laws(right)))
def test_forgets(): laws(wrong)
def test_calls(): laws(wrong)()
"""


def test_under_pytest(tmp_path):
    run = pytest_run("--jaxlaws-json=r.json", cwd=write(tmp_path, {"test_it.py": HEAD + MORE}))
    assert set(re.findall(r"^FAILED test_it.py::(\S+)", run.stdout, re.M)) == {
        "Plain::test_wrong",
        "Absl::test_wrong",
        "TestClass::test_wrong[reference]",
        "test_list_1[reference]",
        "test_several[wrong-reference]",
        "test_calls",
    }
    assert "6 failed, 13 passed, 1 warning" in run.stdout
    assert "jl.conforms(...) was never run" in run.stdout
    found = {subject["name"]: subject for subject in subjects(tmp_path / "r.json")}
    assert (found["test_several[right]"]["ok"], found["test_few"]["results"][0]["compared"]) == (True, 7)


@pytest.mark.parametrize("options", [(), ("-n1",)])
def test_a_failed_subtest_is_stored_as_failed_and_without_the_machines_paths(options, tmp_path):
    suite = """
        import unittest
        class Parts(unittest.TestCase):
            def test_parts(self):
                for i in 0, 1:
                    with self.subTest(i=i):
                        self.assertEqual(i, 1, __file__)
    """
    pytest_run("--jaxlaws-json=r.json", *options, cwd=write(tmp_path, {"test_it.py": suite}))
    (subject,) = subjects(tmp_path / "r.json")
    assert (subject["ok"], "0 != 1 : test_it.py" in subject["results"][0]["message"]) == (False, True)


def test_under_unittest(tmp_path):
    run = python("-m", "unittest", cwd=write(tmp_path, {"test_it.py": HEAD}))
    assert ("Ran 3 tests" in run.stderr, "failures=2" in run.stderr, run.stderr.count("reference failed")) == (
        True,
        True,
        2,
    )
