"""The built wheel works far from the checkout."""

import zipfile

from tests.support import RIGHT_SUM, WRONG_SUM, jaxlaws, python, subjects, write


def test_the_wheel_grades_with_its_own_copy_of_the_suite(tmp_path):
    assert python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path).returncode == 0
    site, work = tmp_path / "site", write(tmp_path / "work", {"right.py": RIGHT_SUM, "wrong.py": WRONG_SUM})
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["jaxlaws"]
    where = python("-c", "from jaxlaws._grading.suite import *; print(own_suite())", cwd=work, PYTHONPATH=str(site))
    assert where.stdout.strip() == str(site.resolve() / "jaxlaws" / "_suite")

    assert jaxlaws("grade", ".", "--json", "report.json", cwd=work, PYTHONPATH=str(site)).returncode == 1
    assert {s["source"]: s["ok"] for s in subjects(work / "report.json")} == {"right.py": True, "wrong.py": False}
