"""`jaxlaws bisect`: the search on made-up verdicts, and the command on small local packages."""

import os
import zipfile

import pytest

from jaxlaws._errors import UsageError
from jaxlaws._reproducer.bisection.search import Search, Verdict
from tests.support import jaxlaws, write

VERDICTS = {
    ".": Verdict("passes"),
    "x": Verdict("fails", "AssertionError: wrong"),
    "a": Verdict("fails", "AttributeError: no such function yet"),
    "?": Verdict("passed over", "it cannot be installed"),
}


def search(history, starts_at_the_oldest):
    found = Search(range(len(history)), lambda place: VERDICTS[history[place]], lambda *verdict: None)
    return found.find_change(starts_at_the_oldest=starts_at_the_oldest), len(found.verdicts)


@pytest.mark.parametrize("starts_at_the_oldest", [False, True])
@pytest.mark.parametrize(
    ("history", "change"),
    [
        ("...xxxx", (2, 3)),
        ("xxxxxx.", (5, 6)),
        (".x", (0, 1)),
        ("?..??xx?", (2, 5)),
        ("aa.xxxxxxx", (2, 3)),
        ("aaxxx", (2, 4)),
        ("??.", (2, 2)),
        ("....", (0, 3)),
    ],
)
def test_the_change_is_found(history, change, starts_at_the_oldest):
    assert search(history, starts_at_the_oldest)[0] == change


def test_few_releases_are_tried():
    assert search("." * 37 + "x" * 163, True) == ((36, 37), 9)
    assert search("x" * 190 + "." * 10, False)[1] < 10


def test_no_release_can_be_tried():
    with pytest.raises(UsageError, match="No release"):
        search("???", True)


def make_wheel(folder, version, code, needs=""):
    info = f"tiny_example-{version}.dist-info"
    with zipfile.ZipFile(folder / f"tiny_example-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny_example.py", code)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: tiny-example\nVersion: {version}\n{needs}")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


def test_the_command(tmp_path):
    for version, answer in ("1.0", 4), ("1.2", 4), ("1.10", 5), ("2.0", 5), ("2.1", 4):
        make_wheel(tmp_path, version, f"answer = {answer}")
    make_wheel(tmp_path, "1.9", "answer = 5", "Requires-Dist: absent-example\n")
    write(tmp_path, {"it.py": "import tiny_example\nassert tiny_example.answer == 4, 'not 4'\n"})
    local = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path), "PIP_CONFIG_FILE": os.devnull}
    local |= {"UV_OFFLINE": "1", "UV_FIND_LINKS": str(tmp_path), "UV_NO_CONFIG": "1"}

    def bisect(*options):
        done = jaxlaws("bisect", "it.py", "--package=tiny-example", *options, cwd=tmp_path, **local)
        return done.returncode, done.stdout + done.stderr

    status, text = bisect("--between", "1.0", "2.0")
    assert status == 0 and "The first release that fails is tiny-example 1.10. It passes on 1.2." in text, text
    assert "1.9: passed over (it cannot be installed" in text and "AssertionError: not 4" in text
    assert "The first release that is mended is tiny-example 2.1" in bisect()[1]
    assert bisect("--between", "1.0", "two") == (2, "Error: --between: 'two' is no version, such as 0.4.38.\n")
