"""Runs a notebook's Python, and none of its shell lines."""

import ast
import linecache
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._errors import UsageError, summary

HOLD_PYTHON = ("time", "timeit", "capture", "prun", "memit")


@dataclass
class Shell:
    """Stands in for IPython, whose transformer turns magics and shell lines into calls of these methods."""

    namespace: dict[str, Any]
    asserts: bool
    name: str = ""
    failures: list[BaseException] = field(default_factory=list)

    def run(self, source: str) -> None:
        """A failure ends the cell, as in Jupyter. A failed import does not: it may have worked on Colab."""
        from IPython.core.inputtransformer2 import TransformerManager

        python = TransformerManager().transform_cell(source)
        linecache.cache[self.name] = len(python), None, python.splitlines(keepends=True), self.name
        for statement in ast.parse(python, self.name).body:
            try:
                code = compile(ast.Module([statement], []), self.name, "exec", optimize=not self.asserts)
                exec(code, self.namespace)
            except (Exception, SystemExit) as failure:
                self.failures.append(failure)
                if not isinstance(self.failures[0], ImportError):
                    return

    def run_cell_magic(self, name: str, line: str, body: str) -> None:
        if name in HOLD_PYTHON:
            self.run(body)

    def run_line_magic(self, name: str, line: str, **_: object) -> object:
        if name == "time":
            try:
                expression = compile(line, self.name, "eval")
            except SyntaxError:
                self.run(line)
            else:
                return eval(expression, self.namespace)
        return None

    def system(self, command: str) -> None:
        pass

    def getoutput(self, command: str) -> list[str]:
        return []


def run_cells(path: Path, namespace: dict[str, Any], asserts: bool) -> tuple[str, ...]:
    """Run the code cells in order, and say which of them failed."""
    try:
        import IPython.display
        import nbformat
    except ImportError as error:
        raise UsageError(f"a notebook needs {error.name}. Install jaxlaws with its notebooks extra.") from None
    try:
        cells = nbformat.reads(path.read_bytes(), as_version=4).cells
        sources = [(number, cell.source) for number, cell in enumerate(cells, 1) if cell.cell_type == "code"]
    except Exception as error:
        raise UsageError(f"it is not a notebook, or it is cut short ({summary(error.__cause__ or error)}).") from None
    shell, warnings = Shell(namespace, asserts), []
    namespace.update(get_ipython=lambda: shell, display=IPython.display.display)
    for number, source in sources:
        shell.name, shell.failures = f"{path.name}, cell {number}", []
        try:
            shell.run(source)
        except (SyntaxError, ValueError) as failure:
            shell.failures.append(failure)
        warnings += [f"cell {number} failed with {summary(failure)}" for failure in shell.failures[:1]]
    return tuple(warnings)
