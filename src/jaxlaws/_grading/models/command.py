"""The supervisor's side of `--model`."""

from pathlib import Path

from ..._errors import UsageError
from ..._reports.files import write
from ..._scan.written_tests import render_import
from ..._workers.supervisor import Supervisor
from ..jobs import Drafted, DraftSuite

HEAD = '''"""Exercises that were assumed from a model solution. Read them, and add `points=` and `jl.uses`."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from hypothesis import strategies as st

import jaxlaws as jl
'''


def draft_suite(model: Path, folder: Path, supervisor: Supervisor) -> Drafted:
    """Writes it into the folder."""
    outcome = supervisor.run(DraftSuite(str(model)))
    if not (notes := outcome.notes_of(Drafted)):
        stops = (f"{each.name}: {result}" for each in outcome.reports.values() for result in each.results[:1])
        raise UsageError(outcome.refused.message if outcome.refused else outcome.error or "\n".join(stops))
    save_suite(notes[0], model, folder / "test_model.py")
    return notes[0]


def save_suite(drafted: Drafted, model: Path, path: Path) -> None:
    write(path, f"{HEAD}\n{render_import('model', str(model), path)}\n{drafted.tests}\n")
