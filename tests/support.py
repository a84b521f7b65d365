"""Ways to run the product as its users do."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import jaxlaws as jl
from jaxlaws._workers.jobs import RunOptions, SharedInputBuffer
from jaxlaws._workers.worker import Worker

ROOT = Path(__file__).parent.parent
VECTORS = jl.arrays("n", min_value=-10, max_value=10)
FILLED = jl.arrays("n", min_value=-10, max_value=10, min_side=1)
needs_mesh_in_types = pytest.mark.skipif(not hasattr(jax, "typeof"), reason="this JAX keeps no mesh in an array's type")
RIGHT_SUM = "import jax.numpy as jnp\n\ndef polymorphic_sum(x):\n    return jnp.sum(x)\n"
WRONG_SUM = RIGHT_SUM.replace("jnp.sum(x)", "jnp.sum(x[1:])")


def python(*arguments, cwd=ROOT, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True, text=True, timeout=500)


def jaxlaws(*arguments, **options):
    return python("-m", "jaxlaws", *arguments, **options)


def pytest_run(*arguments, **options):
    return python("-m", "pytest", "-p", "no:cacheprovider", *arguments, **options)


def worker_here(folder, send=id):
    """A worker's side that runs in this process."""
    buffer = SharedInputBuffer(SimpleNamespace(), SimpleNamespace())
    return Worker(SimpleNamespace(send=send), RunOptions(), (), folder, buffer)


def write(folder, files):
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
    return folder


def subjects(report_file):
    return json.loads(Path(report_file).read_text())["subjects"]


def statuses(report):
    return {result.law: str(result.status) for result in report.results}


def findings(report):
    """The laws that did anything but pass or skip."""
    return {law: status for law, status in statuses(report).items() if status not in ("passed", "skipped", "refused")}


def result(report, law):
    return next(each for each in report.results if each.law == law)


def only(law, f, *strategies, **options):
    """The result of one law, run alone."""
    return result(jl.check(f, *strategies, laws=[law], **options), getattr(law, "name", law))


def at(law, f, *values, dtype="float32", **options):
    """The result of one law on one input."""
    return only(law, f, pinned=[jl.arguments(*(np.array(each, dtype) for each in values))], **{"examples": 0} | options)


def cases_of(f, *strategies, **options):
    """Every example, as a law is given it."""
    seen = []
    jl.check(f, *strategies, laws=[jl.law(lambda case: seen.append(case) or [jl.holds(True, "")])], **options)
    return seen
