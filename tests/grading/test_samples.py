"""Samples as models write them, and files of samples as programs do."""

import json

import pytest

from jaxlaws._errors import UsageError
from jaxlaws._grading.completions import assemble
from jaxlaws._grading.files import File
from jaxlaws._grading.samples import pass_at, read_samples

pytestmark = pytest.mark.fast

PROMPT = 'import math\n\ndef twice(x):\n    return 2 * x\n\ndef f(x):\n    """Twice the root."""\n'
BODY = "    y = math.sqrt(x)\n    return twice(y)\n"
WHOLE = f"def f(x):\n{BODY}"
PROMPTS = [
    PROMPT,
    PROMPT.rstrip(),
    PROMPT.replace("\n", "\r\n"),
    PROMPT.replace('    """Twice the root."""\n', ""),
    PROMPT.replace("def f", "@(lambda g: g)\ndef f"),
    f"Complete this function.\n\n{PROMPT}",
    f"Complete this:\n\n```python\n{PROMPT}",
    f"Complete this:\n\n```python\n{PROMPT}```\nBe brief.",
]
COMPLETIONS = [
    BODY,
    BODY.strip(),
    BODY.replace("    ", ""),
    f"{BODY}```\nThat is all.",
    f"{BODY.rstrip()}```",
    f"{BODY}    ```\n\nUse it so:\n```python\nf(data)\n```",
    f"Here is the body:\n```python\n{BODY}```",
    f"{BODY}\ndef other():\n    return 1\n",
    WHOLE,
    f" {WHOLE}",
    f"{WHOLE}```\nUse it so:\n```python\nf(data)\n```",
    f"from __future__ import annotations\n{WHOLE}",
    f"Not so:\n```python\ndef f(x):\n    return 0\n```\nBut so:\n```py\n{WHOLE}```",
    "1. So:\n\n   ```python\n   def f(x):\n       return twice(math.sqrt(x))\n   ```",
    'def f(x):\n    """As in\n```\nf(9)\n```\n"""\n' + BODY,
]


def answer(code):
    exec(code, names := {})
    return names["f"](9)


@pytest.mark.parametrize("completion", COMPLETIONS)
def test_a_right_completion_is_right_after_any_prompt(completion):
    assert [answer(assemble(completion, prompt, "f")) for prompt in PROMPTS] == [6] * len(PROMPTS)


@pytest.mark.parametrize("prompt", ["", "Solve", "Write f(x), which is twice the root."])
def test_prose_is_not_run(prompt):
    assert answer(assemble(PROMPT + BODY, prompt, "f")) == 6


def test_a_helper_below_the_task_is_kept_and_a_test_is_not():
    prompt = "import math\ndef f(x): ...\ndef twice(x): return 2 * x\nassert f(1) == 2\ny = f(4)\n"
    assert answer(assemble(WHOLE, prompt, "f")) == 6


def read(folder, *texts):
    files = [File(f"{number}.jsonl", folder / f"{number}.jsonl") for number in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.path.write_text(text)
    return read_samples(files, ["f", "g"], folder, 1000)


def line(**fields):
    return json.dumps({"task_id": "course/f"} | fields) + "\n"


@pytest.mark.parametrize("body", [BODY, f"{BODY}```\nDone.", "```python\nreturn x\n```"])
def test_a_body_without_a_prompt_is_refused(body, tmp_path):
    with pytest.raises(UsageError, match=r'0\.jsonl:2 is only a function\'s body, and no "prompt"'):
        read(tmp_path, line(solution=WHOLE) + line(completion=body))


@pytest.mark.parametrize("text", ["", "I cannot.", "def other(x):\n    return x\n", "def f(x:\n    return x\n"])
def test_a_wrong_answer_is_graded_and_not_refused(text, tmp_path):
    assert read(tmp_path, line(completion=text))[0].path.read_text() == text


def test_a_prompt_may_be_on_another_line_or_in_another_file(tmp_path):
    samples = read(tmp_path, line(completion=BODY) + line(completion=WHOLE, prompt=PROMPT))
    samples += read(tmp_path, line(completion=BODY), line(prompt=PROMPT))
    assert [answer(each.path.read_text()) for each in samples] == [6, 6, 6]


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array(indent, tmp_path):
    text = json.dumps([{"task_id": "f", "solution": PROMPT + BODY}, {"task_id": "g"}], indent=indent)
    right, empty = read(tmp_path, text)
    assert (answer(right.path.read_text()), empty.task, empty.problem[:19]) == (6, "g", "entry 2 has no text")
    with pytest.raises(UsageError, match="neither a JSON array nor"):
        read(tmp_path, text[:-5])


def test_a_line_that_cannot_be_read_fails_for_each_task_that_it_names(tmp_path):
    good = line(solution=WHOLE)
    bad = [good[:-9] + "\n", good.strip() + line(task_id="g"), line(solution="#" * 1000), line(prompt=PROMPT), "{"]
    samples = read(tmp_path, good + "".join(bad))[1:]
    assert [(each.task, each.path) for each in samples] == [(task, None) for task in ("f", "f", "g", "f", "f", None)]


def test_a_required_task_without_a_sample_has_no_chance():
    assert pass_at(2, [("f", True), ("f", False)], ["f", "g"]) == 0.5
