"""The script that a reduction ends in. It is run before it is handed over."""

import platform
import re
import textwrap
from collections.abc import Collection, Sequence
from importlib.metadata import version

import jax
import numpy as np

from ..._arrays.pytrees import is_inexact
from ..._environment import DEVICE_FLAG, DEVICES
from ..._errors import UsageError, attempt, printable
from .assertions import ASSERTIONS, Failing
from .cuts import Candidate
from .source import Block, flatten, rename, render, walk
from .transcribing import UNWRITTEN, Transcriber


def write_reduced(
    program: Candidate, writer: Transcriber, law: str, errors: Collection[object], expected: Sequence[np.ndarray]
) -> str:
    """`errors` holds the name of an exception, if the law fails by one. `expected` is the reference's answer."""
    names = _choose_names(program)
    inputs = {names[name]: x for name, x in program.inputs.items()}
    function = render(rename(program.block, names))
    if found := re.search(rf"{UNWRITTEN}(\w+)_\d+", function):
        raise UsageError(f"The fault needs the primitive {found[1]}, which cannot be written with JAX's public names.")
    body = function + "\n\n\n" + "".join(f"{name} = {writer.write_array(x)}\n" for name, x in inputs.items())
    scope = dict(program.scope)
    exec(body, scope)
    free = [names[name] for name, x in program.inputs.items() if name not in program.fixed and is_inexact(x)]
    failing = Failing(scope, inputs, free, [writer.calls.out.write(np.asarray(x)) for x in expected])
    for lines in ASSERTIONS[law](failing):
        error = attempt(exec, lines, dict(scope))
        if isinstance(error, Exception) and type(error).__name__ in errors:
            return _add_head(body + _expect_no_error(lines), law)
        if isinstance(error, AssertionError):
            return _add_head(body + lines, law)
    raise UsageError(f"No plain assertion shows why `{law}` fails. The smallest program that was found is:\n\n{body}")


def _choose_names(program: Candidate) -> dict[str, str]:
    def list_made(block: Block) -> list[str]:
        inner = (name for each in walk(block) for body in each.bodies for name in flatten(body.parameters))
        return [*(name for each in walk(block) for name in flatten(each.targets)), *inner]

    count = len(program.inputs)
    inputs = {name: "xyz"[i] if count <= 3 else f"x{i}" for i, name in enumerate(program.inputs)}
    return inputs | {name: f"a{i}" for i, name in enumerate(list_made(program.block), 1)}


def _expect_no_error(lines: str) -> str:
    handler = 'except Exception as error:\n    raise AssertionError("it should not raise") from error'
    return f"try:\n{textwrap.indent(lines, '    ')}\n{handler}"


def _add_head(body: str, law: str) -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in ("jax", "jaxlib", "numpy"))
    lines = [f"# Fails with {versions} and Python {platform.python_version()}, on {jax.default_backend()}."]
    if law == "sharding":
        lines += ["import os", "", f'os.environ["XLA_FLAGS"] = "{DEVICE_FLAG}={DEVICES}"']
    modules = sorted({*re.findall(r"\b(jax\.(?:scipy\.\w+|extend\.core))", body)})
    lines += ["import jax", "import jax.numpy as jnp", *(f"import {name}" for name in modules), "import numpy as np"]
    lines += ["from jax import lax"] if re.search(r"(?<![.\w])lax\.", body) else []
    lines += ["", 'jax.config.update("jax_enable_x64", True)'] if jax.config.values["jax_enable_x64"] else []
    return printable("\n".join([*lines, "", "", body, ""]))
