"""`jaxlaws audit`: grades the wrong variants of a model solution, and shows those that get full marks."""

import ast
import difflib
import tempfile
import textwrap
import threading
import tokenize
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue

from ..._errors import UsageError, summary
from ..._reports.report import Report, is_ungraded
from ..._reports.views import terminal
from ..._workers.jobs import RunOptions
from ..._workers.supervisor import Supervisor, supervising
from ..jobs import WORKER, Difference, ListExercises, TellApart
from ..models.command import draft_suite
from ..warm.session import Session
from .variants import Variant, list_variants


def run_audit(model: Path, options: RunOptions, jobs: int) -> bool:
    """Prints each survivor, and then the counts. Returns whether there is none."""
    text = _read(model)
    interrupted = threading.Event()
    with supervising(options, interrupted, preload=[WORKER]) as supervisor, ThreadPoolExecutor(jobs) as pool:
        audit = _start(model, text, supervisor)
        asks_for_gradients = any("grad" in audit.session.suite.laws[name] for name in audit.names)
        variants = [each for each in list_variants(text) if asks_for_gradients or not each.stops_gradient]
        verdicts = []
        with terminal.progress(len(variants), "auditing") as advance:
            try:
                for variant, verdict in zip(variants, pool.map(audit.judge, variants), strict=True):
                    verdicts.append(verdict)
                    advance(variant.function)
            finally:
                interrupted.set()
    survivors = [(variant, verdict) for variant, verdict in zip(variants, verdicts, strict=True) if verdict]
    for variant, difference in survivors:
        diff = difflib.unified_diff(
            text.splitlines(), variant.text.splitlines(), str(model), "variant", n=1, lineterm=""
        )
        terminal.say("\n".join([*diff, "It gets full marks, although it differs from the model:"]))
        terminal.say(textwrap.indent(difference, "  ") + "\n")
    caught, alike = verdicts.count(None), verdicts.count("")
    terminal.say(
        f"Of {len(variants)} variants, {caught} lose marks and {len(survivors)} get full marks although they are wrong."
    )
    if alike:
        terminal.say(f"{alike} could not be told from the model on any input, and are left out.")
    return not survivors


def _read(model: Path) -> str:
    try:
        with tokenize.open(model) as file:
            ast.parse(text := file.read(), str(model))
    except (SyntaxError, ValueError) as error:
        raise UsageError(f"{model} is no Python file: {summary(error)}") from None
    return text


@dataclass(frozen=True)
class _Audit:
    """`names` are the exercises that the model defines, and `neighbours` the files beside it that it imports."""

    model: Path
    session: Session
    names: Sequence[str]
    neighbours: dict[str, bytes]

    def grade(self, text: str, name: str) -> Report:
        if is_ungraded(report := self.session.grade(text, name, self.neighbours)):
            raise UsageError(report.results[0].message)
        return report

    def judge(self, variant: Variant) -> str | None:
        """None if it loses marks. Otherwise how it differs from the model, which may be nothing."""
        names = sorted(self.names, key=lambda name: name != variant.function)
        for report in (self.grade(variant.text, name) for name in names):
            if not (report.score == report.max_score if report.max_score else report.ok):
                return None
        with tempfile.TemporaryDirectory(dir=self.session.supervisor.scratch) as folder:
            for name, data in {**self.neighbours, "variant.py": variant.text.encode()}.items():
                Path(folder, name).write_bytes(data)
            job = TellApart(str(self.model), Path(folder, "variant.py"), tuple(names))
            outcome = replace(self.session.supervisor, idle=SimpleQueue()).run(job)
        if problem := outcome.error or (outcome.refused and outcome.refused.message):
            return f"it could not be compared with the model: {problem}"
        return "".join(each.message for each in outcome.notes_of(Difference))


def _start(model: Path, text: str, supervisor: Supervisor) -> _Audit:
    """Without a suite, the built-in exercises are used if the model defines one, and otherwise it gives its own."""
    words = {
        getattr(node, field, None) for node in ast.walk(ast.parse(text)) for field in ("name", "id", "asname", "module")
    }
    suite = supervisor.survey(ListExercises("JAX or the suite", False))
    if words.isdisjoint(suite.laws) and not supervisor.options.suite:
        folder = Path(tempfile.mkdtemp(dir=supervisor.scratch))
        terminal.say(draft_suite(model, folder, supervisor).summary + "\n")
        supervisor = replace(supervisor, options=replace(supervisor.options, suite=folder, model=model))
        suite = supervisor.survey(ListExercises("the model's suite", False))
    if not (names := [name for name in suite.laws if name in words]):
        raise UsageError(f"{model} defines none of the suite's exercises, which are {', '.join(suite.laws)}.")
    neighbours = {x.name: x.read_bytes() for x in model.parent.glob("*.py") if x.stem in words and x != model}
    audit = _Audit(model, Session(supervisor, suite), names, neighbours)
    for name in names:
        if not (report := audit.grade(text, name)):
            raise UsageError(f"The model itself does not pass, so its variants would show nothing.\n\n{report}")
    return audit
