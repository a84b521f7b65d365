"""`jaxlaws check`: one function, contract or adapter, in a worker."""

import threading
from dataclasses import dataclass
from pathlib import Path

from .._errors import UsageError
from .._reports.files import check_writable
from .._reports.outputs import Outputs
from .._reports.report import Report
from .._reports.storage import Stored
from .._workers.jobs import Job, RunOptions
from .._workers.supervisor import supervising

WORKER = f"{__package__}.check_worker"


class ProbeBackend(Job):
    """See that JAX computes, so that a broken installation is not blamed on the function."""

    entry_point = f"{WORKER}:probe_backend"


@dataclass(frozen=True)
class Check(Job):
    """Check what `source` names as MODULE:NAME or FILE:NAME."""

    arguments: tuple[str, ...] = ()
    reference: str | None = None
    strict: bool = False
    laws: tuple[str, ...] = ()
    entry_point = f"{WORKER}:check_target"


def run_check(job: Check, options: RunOptions, outputs: Outputs) -> list[Report]:
    check_writable([outputs.json, outputs.html], inputs=[Path(job.source.rpartition(":")[0])])
    with supervising(options, threading.Event(), preload=[WORKER]) as supervisor:
        supervisor.survey(ProbeBackend("JAX"))
        outcome = supervisor.run(job)
    if outcome.refused:
        raise UsageError(outcome.refused.message)
    if outcome.our_error:
        raise UsageError(outcome.our_error)
    outputs.save(Stored(supervisor.environment(), tuple(outcome.reports.values())))
    return list(outcome.reports.values())
