"""The Python on each page runs as a test module, and every link leads somewhere."""

import re

import pytest

from tests.support import ROOT, pytest_run, write

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def python_of(page):
    return "\n\n".join(re.findall(r"^```python\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.S | re.M))


@pytest.mark.parametrize("page", [page for page in PAGES if python_of(page)])
def test_the_examples_run(page, tmp_path):
    if "import quax" in python_of(page):
        pytest.importorskip("quax", exc_type=ImportError)
    run = pytest_run("-W", "error::jaxlaws.LawWarning", cwd=write(tmp_path, {"test_page.py": python_of(page)}))
    assert run.returncode in (0, pytest.ExitCode.NO_TESTS_COLLECTED), run.stdout


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", PAGES[page].read_text(encoding="utf-8")):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
