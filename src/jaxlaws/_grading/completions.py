"""Makes a Python file of what a model wrote, and of the prompt that it was given."""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterator

from markdown_it import MarkdownIt

from .._errors import attempt

_FUTURE = re.compile(r"^from __future__ import [\w ,]+$", re.M)


class NeedsPrompt(Exception):
    """The text is only a function's body."""


def assemble(text: str, prompt: str, task: str) -> str:
    """Text that holds no function comes back as it is, and then fails to load with Python's own message."""
    prompt = _code_of_prompt(prompt.replace("\r\n", "\n"), task)
    has_signature = _defines(prompt, task)
    opening = prompt if has_signature else f"def {task}():\n"
    blocks = _blocks(text.replace("\r\n", "\n"), opening, task)
    for index in reversed(range(len(blocks))):
        if definition := _as_definition(blocks[index], task):
            return _join([_preamble(prompt, task), *filter(_has_definitions, blocks[:index]), definition])
    for block in blocks:
        if whole := _continue_prompt(opening, block, task):
            if not has_signature:
                raise NeedsPrompt
            return whole
    broken = next((block for block in reversed(blocks) if _defines(block, task)), None)
    return broken or (prompt if has_signature else "") + blocks[-1]


def _blocks(text: str, opening: str, task: str) -> list[str]:
    """The pieces of code in an answer. It may begin inside a fence that its prompt opened, and only close that."""

    def is_code(piece: str) -> bool:
        return bool(_has_definitions(piece) or _as_definition(piece, task) or _continue_prompt(opening, piece, task))

    if is_code(text):
        return [text]
    for fence in re.finditer(r"(`{3,}|~{3,})(?![`~\w])", text):
        if is_code(head := text[: fence.start()]):
            return [head, *_fenced_blocks(text[fence.end() :])]
    head = re.split(r"^ *```", text, maxsplit=1, flags=re.M)[0]
    return [head, *_fenced_blocks(text)]


def _fenced_blocks(text: str) -> list[str]:
    fences = (token for token in MarkdownIt().parse(text) if token.type == "fence")
    return [each.content for each in fences if each.info.strip().lower() in ("", "py", "python", "python3")]


def _code_of_prompt(prompt: str, task: str) -> str:
    """A prompt is Python, perhaps after some prose, or else Markdown whose last fence may be left open."""
    if _is_python(prompt) or _has_definitions(_preamble_before(prompt, task)):
        return prompt
    if not (blocks := _fenced_blocks(prompt)):
        code = re.search(r"^(import |from \S+ import |def |class |@|\w+ *=)", prompt, re.M)
        return prompt[code.start() :] if code else prompt
    last = max((i for i, block in enumerate(blocks) if _defines(block, task)), default=len(blocks))
    return "\n".join([*filter(_has_definitions, blocks[:last]), *blocks[last : last + 1]])


def _as_definition(block: str, task: str) -> str | None:
    """A completion often starts with a space, or is indented as a whole."""
    variants = block, textwrap.dedent(block), block.lstrip()
    return next((each for each in variants if _defines(each, task) and _is_python(each)), None)


def _continue_prompt(prompt: str, body: str, task: str) -> str | None:
    """The prompt with this body, if they make a function that returns something."""
    for whole in _ways_to_join(prompt, body) if body.strip() else ():
        functions = (each for each in _statements(whole) if isinstance(each, ast.FunctionDef) and each.name == task)
        if any(map(_returns, functions)):
            return whole
    return None


def _returns(node: ast.AST) -> bool:
    """What a function inside it returns does not count."""
    own = (each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef))
    return isinstance(node, ast.Return) or any(map(_returns, own))


def _ways_to_join(prompt: str, body: str) -> Iterator[str]:
    """Chat models and `strip()` take away the indentation of a body, or that of its first line."""
    yield prompt + body
    for indented in body, textwrap.indent(textwrap.dedent(body), "    "), f"    {body.lstrip()}":
        yield f"{prompt.rstrip()}\n{indented}"


def _preamble(prompt: str, task: str) -> str:
    """The prompt's imports, constants and helpers, without its own unfinished definition of the task."""
    before = _preamble_before(prompt, task)
    kinds = ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Assign
    later = _statements(prompt[len(before) :])
    after = [ast.unparse(each) for each in later if isinstance(each, kinds) and not _runs_or_defines(each, task)]
    if not _has_definitions(before):  # prose, perhaps with imports among it
        before = "\n".join(filter(_is_python, re.findall(r"^(?:import|from) .*", before, re.M)))
    return "\n".join([before, *after])


def _preamble_before(prompt: str, task: str) -> str:
    """Up to the task's `def` and its decorators."""
    start = re.search(rf"^(@.*\n([ \t)].*\n)*)*def {re.escape(task)}\b", prompt, re.M)
    return prompt[: start.start()] if start else prompt


def _runs_or_defines(statement: ast.stmt, task: str) -> bool:
    if isinstance(statement, ast.FunctionDef):
        return statement.name == task
    return any(isinstance(node, ast.Name) and node.id == task for node in ast.walk(statement))


def _join(pieces: list[str]) -> str:
    """An import from `__future__` has to come first."""
    *earlier, last = filter(str.strip, pieces)
    if not earlier:
        return last
    code = "\n".join([*earlier, last])
    return "\n".join([*_FUTURE.findall(code), _FUTURE.sub("", code)])


def _defines(code: str, task: str) -> bool:
    name = re.escape(task)
    return bool(re.search(rf"^(def {name}\b|{name} *[:=]|from .* import .*\b{name}\b)", code, re.M))


def _has_definitions(block: str) -> bool:
    return _is_python(block) and bool(re.search(r"^(def|class|import|from) |^\w+ *(:.*)?=", block, re.M))


def _is_python(text: str) -> bool:
    with warnings.catch_warnings(action="ignore"):
        return not isinstance(attempt(compile, text, "sample.py", "exec"), Exception)


def _statements(text: str) -> list[ast.stmt]:
    """None of them, if it is not Python."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text).body if _is_python(text) else []
