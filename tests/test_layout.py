"""What import-linter cannot see: the folders at the root use public names alone."""

import re

import pytest

import jaxlaws as jl
from tests.support import ROOT

pytestmark = pytest.mark.fast

FOLDERS = "impl", "properties", "reference", "strategies", "examples", "benchmarks"


def test_the_root_uses_only_the_public_api():
    files = [ROOT / "conftest.py", *(file for folder in FOLDERS for file in (ROOT / folder).rglob("*.py"))]
    private = re.compile(r"\b(jaxlaws|jl)(\.\w+)*(\.| import )_")
    assert len(files) > len(FOLDERS)
    assert [file.name for file in files if private.search(file.read_text(encoding="utf-8"))] == []


def test_every_public_name_is_there():
    assert [name for name in jl.__all__ if getattr(jl, name, None) is None] == []
