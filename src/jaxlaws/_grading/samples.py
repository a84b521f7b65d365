"""Samples of a model: JSON objects as HumanEval and EvalPlus write them, one a line or all in an array."""

import hashlib
import json
import math
import re
import statistics
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .._errors import UsageError, attempt, show, summary, unknown
from .completions import NeedsPrompt, assemble
from .files import File

_ANSWERS = "solution", "completion"
_TASK_ID = re.compile(r"""["']task_id["']\s*:\s*["']([^"'\n]*)["']""")


@dataclass(frozen=True)
class Sample:
    """One line or entry. `text` is what the model wrote, and `path` the file that is made of it, one for equal ones.

    A bad sample has a `problem` and no path, and a `task` if it names one.
    """

    label: str = ""
    task: str | None = None
    prompt: str = ""
    text: str = ""
    problem: str = ""
    is_prompt_only: bool = False
    path: Path | None = None


def holds_samples(file: File) -> bool:
    return file.path.suffix.lower() in (".jsonl", ".json")


def read_samples(files: Sequence[File], tasks: Collection[str], scratch: Path, max_bytes: int) -> list[Sample]:
    """A sample without a prompt takes one that its task has elsewhere. A file of prompts alone holds no sample."""
    by_file = [list(_read_file(file, tasks, max_bytes)) for file in files]
    prompts = {each.task: each.prompt for samples in by_file[::-1] for each in samples[::-1] if each.prompt}
    answers = [each for samples in by_file if not all(x.is_prompt_only for x in samples) for each in samples]
    return [_write_code(replace(each, prompt=each.prompt or prompts.get(each.task, "")), scratch) for each in answers]


def _read_file(file: File, tasks: Collection[str], max_bytes: int) -> Iterator[Sample]:
    unit, entries = _split_entries(file)
    for number, entry in entries.items():
        for sample in _parse_entry(entry, tasks, max_bytes):
            problem = sample.problem and f"{unit} {number} {sample.problem}"
            yield replace(sample, label=f"{file.label}:{number}", problem=problem)


def _split_entries(file: File) -> tuple[str, dict[int, str]]:
    """What one is called, and the JSON of each by its number."""
    try:
        text = file.path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise UsageError(f"{file.label} cannot be read: {error.strerror}.") from None
    whole = attempt(json.loads, text)
    if isinstance(whole, list):
        return "entry", dict(enumerate(map(json.dumps, whole), 1))
    if isinstance(whole, dict):
        return "line", {1: text}
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    is_array = text.lstrip().startswith("[") and isinstance(attempt(json.loads, lines[min(lines)]), Exception)
    if lines and (is_array or not any(isinstance(attempt(json.loads, line), dict) for line in lines.values())):
        cause = f" ({summary(whole)})" if isinstance(whole, Exception) else ""
        raise UsageError(f"{file.label} is neither a JSON array nor one JSON object a line, in UTF-8{cause}.")
    return "line", lines


def _parse_entry(entry: str, tasks: Collection[str], max_bytes: int) -> list[Sample]:
    """One that cannot be read is a failed sample of each task that it names."""
    if len(entry) > max_bytes:
        problem = "is too long (--max-file-size)"
    elif isinstance(fields := attempt(json.loads, entry), Exception):
        problem = f"is not JSON in UTF-8 ({summary(fields)})"
    elif not isinstance(fields, dict) or "task_id" not in fields:
        problem = 'is no object with a "task_id"'
    else:
        return [_read_fields(fields, tasks)]
    named = [_task_of(each) for each in _TASK_ID.findall(entry)] or [""]
    return [Sample(task=task if task in tasks else None, problem=problem) for task in named]


def _read_fields(fields: dict[str, object], tasks: Collection[str]) -> Sample:
    prompt = given if isinstance(given := fields.get("prompt"), str) else ""
    sample = Sample(prompt=prompt, is_prompt_only=bool(prompt) and fields.keys().isdisjoint(_ANSWERS))
    if (task := _task_of(fields["task_id"])) not in tasks:
        problem = f"has the task_id {show(fields['task_id'])}. {unknown('exercise', task, tasks)}"
        return replace(sample, problem=problem)
    if not isinstance(text := fields.get("solution") or fields.get("completion"), str):
        return replace(sample, task=task, problem='has no text under "completion" or "solution"')
    return replace(sample, task=task, text=text)


def _task_of(task_id: object) -> str:
    return str(task_id).rpartition("/")[2].strip()


def _write_code(sample: Sample, scratch: Path) -> Sample:
    if sample.problem or sample.task is None:
        return sample
    try:
        data = assemble(sample.text, sample.prompt, sample.task).encode(errors="backslashreplace")
    except NeedsPrompt:
        raise UsageError(
            f'Nothing was graded: {sample.label} is only a function\'s body, and no "prompt" holds the def of '
            f"{sample.task}. Add the prompt to a sample of that task, or name the file of prompts too."
        ) from None
    path = scratch / hashlib.sha256(sample.task.encode() + b"\0" + data).hexdigest()[:32] / "sample.py"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return replace(sample, path=path)


def pass_at(k: int, samples: Sequence[tuple[str, bool]], required: Collection[str] = ()) -> float | None:
    """The chance that one of k samples of a task passes, averaged over the tasks. None if a task has fewer than k.

    Of the comb(n, k) ways to pick k of n samples, comb(n - passes, k) hold no pass. That is the unbiased estimator
    of Chen et al., "Evaluating Large Language Models Trained on Code" (2021).
    A required task without any sample has no chance.
    """
    counts, passes = Counter(task for task, _ in samples), Counter(task for task, is_ok in samples if is_ok)
    if not counts or min(counts.values()) < k:
        return None
    chances = [1 - math.comb(n - passes[task], k) / math.comb(n, k) for task, n in counts.items()]
    return statistics.fmean(chances + [0 for task in required if task not in counts])
