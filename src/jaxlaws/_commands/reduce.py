"""`jaxlaws reduce`: the first failing check of a script, cut down in a worker."""

import threading
from dataclasses import dataclass
from pathlib import Path

from .._errors import UsageError
from .._reports.files import check_writable, write
from .._workers.jobs import Advanced, Job, Note, RunOptions
from .._workers.supervisor import supervising

WORKER = f"{__package__}.reduce_worker"


@dataclass(frozen=True)
class Reduced(Note):
    script: str
    summary: str


class Reduce(Job):
    """Run the script in `source`, and reduce the first law that fails."""

    entry_point = f"{WORKER}:reduce_script"
    timed_unit = Advanced


def run_reduce(script: Path, out: Path, options: RunOptions) -> str:
    """Writes the file, and returns some lines on what is left."""
    check_writable([out], inputs=[script])
    with supervising(options, threading.Event(), preload=[WORKER]) as supervisor:
        outcome = supervisor.run(Reduce(str(script)))
    if not (found := outcome.notes_of(Reduced)):
        raise UsageError(outcome.refused.message if outcome.refused else outcome.error or f"{script} was not reduced.")
    write(out, found[0].script)
    return f"{found[0].summary}\nWrote {out}."
