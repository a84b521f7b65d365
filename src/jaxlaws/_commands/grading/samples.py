"""Samples of a model, one JSON object a line, as HumanEval and EvalPlus write them."""

import ast
import hashlib
import json
import re
import textwrap
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from markdown_it import MarkdownIt

from ..._errors import UsageError, attempted, shown, summary, unknown
from .files import File


@dataclass(frozen=True)
class Sampled:
    """One sample. Equal ones have one `path`. A bad one has a `problem`, and a `task` if it names one."""

    label: str
    task: str | None = None
    path: Path | None = None
    problem: str = ""


def samples_in(file: File, tasks: Collection[str], scratch: Path, most_bytes: int) -> Iterator[Sampled]:
    try:
        with file.path.open(encoding="utf-8-sig", errors="replace") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    sample = (
                        _sample(line, tasks, scratch)
                        if len(line) <= most_bytes
                        else Sampled("", problem="is too long (--max-file-size)")
                    )
                    yield replace(
                        sample,
                        label=f"{file.label}:{number}",
                        problem=sample.problem and f"line {number} {sample.problem}",
                    )
    except OSError as error:
        raise UsageError(f"{file.label} cannot be read: {error.strerror}.") from None


def _sample(line: str, tasks: Collection[str], scratch: Path) -> Sampled:
    if isinstance(record := attempted(json.loads, line), Exception):
        return Sampled("", problem=f"is not JSON in UTF-8 ({summary(record)})")
    if not isinstance(record, dict) or "task_id" not in record:
        return Sampled("", problem='is no object with a "task_id"')
    if (task := str(record["task_id"]).rpartition("/")[2]) not in tasks:
        return Sampled("", problem=f"has the task_id {shown(record['task_id'])}. {unknown('exercise', task, tasks)}")
    text = record.get("solution") or record.get("completion")
    if not isinstance(text, str):
        return Sampled("", task, problem='has no text under "completion" or "solution"')
    code = code_in(text, task)
    if isinstance(prompt := record.get("prompt"), str) and not _defines(code, task):
        code = prompt + code
    data = code.encode(errors="backslashreplace")
    path = scratch / hashlib.sha256(task.encode() + b"\0" + data).hexdigest()[:32] / "sample.py"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return Sampled("", task, path)


def code_in(text: str, task: str) -> str:
    """Of an answer in Markdown: the last fenced block that defines the task, after the helpers before it."""
    for plain in text, textwrap.dedent(text), text.lstrip():  # a completion often starts with a space
        if _is_python(plain) and (plain is text or _defines(plain, task)):
            return plain
    fences = [token for token in MarkdownIt().parse(text) if token.type == "fence"]
    blocks = [each.content for each in fences if each.info.strip().lower() in ("", "py", "python", "python3")]
    if fences and fences[0].map:  # a completion may only close the fence that its prompt opened
        blocks.insert(0, "\n".join(text.split("\n")[: fences[0].map[0]]))
    last = max((i for i, block in enumerate(blocks) if _defines(block, task)), default=None)
    if last is None:
        return blocks[-1] if blocks else text
    return "\n".join([*filter(_is_python_that_defines, blocks[:last]), blocks[last]])


def _defines(code: str, task: str) -> bool:
    return bool(re.search(rf"^(def {task}\b|{task} *[:=])", code, re.M))


def _is_python(text: str) -> bool:
    with warnings.catch_warnings(action="ignore"):
        return not isinstance(attempted(ast.parse, text), Exception)


def _is_python_that_defines(block: str) -> bool:
    return _is_python(block) and bool(re.search(r"^(def|class|import|from) |^\w+ *=", block, re.M))
