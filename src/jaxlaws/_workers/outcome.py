"""What a supervisor makes of the events of one job."""

from dataclasses import dataclass, field
from typing import Literal, TypeVar

from .._reports.report import Report, Result, Status, blocked, is_ungraded
from .jobs import Aborted, Event, Job, Loading, Note, Planned, Refused, Starting, Trying

N = TypeVar("N", bound=Note)
Timeout = Literal["slow", "stuck"]


class Stopped(Exception):
    """The worker did not finish. The message says what happened to it."""

    def __init__(self, message: str, timeout: Timeout | None = None) -> None:
        super().__init__(message)
        self.timeout = timeout


@dataclass
class Outcome:
    """All that is known of one job so far. `error` says why it was left undone through no fault of the file's."""

    job: Job
    planned: Planned | None = None
    reports: dict[str, Report] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    refused: Refused | None = None
    trying: Trying | None = None
    results: list[Result] = field(default_factory=list)
    error: str = ""
    is_starting: bool = True
    was_stopped: bool = False
    timeouts: dict[Trying, Timeout] = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        return bool(self.refused or (self.planned and self.planned.laws.keys() <= self.reports.keys()))

    @property
    def our_error(self) -> str:
        """The first, whether of the whole job or of one subject."""
        ungraded = (each.results[0].message for each in self.reports.values() if is_ungraded(each))
        return self.error or next(ungraded, "")

    def notes_of(self, kind: type[N]) -> list[N]:
        return [note for note in self.notes if isinstance(note, kind)]

    def record(self, event: Event) -> None:
        match event:
            case Starting():
                self.is_starting = True
            case Loading():
                self.is_starting = False
            case Planned():
                self.planned, self.is_starting = event, False
            case Trying():
                self.trying = event
            case Result():
                self.results.append(event)
            case Report():
                self.reports[event.name], self.results, self.trying = event, [], None
            case Note():
                self.notes.append(event)
            case Refused():
                self.refused = event
            case Aborted():
                self.error = event.message

    def stop(self, cause: Stopped, last_input: str) -> None:
        """Blame the law that was running, and keep the results before it."""
        self.was_stopped = True
        if self.is_starting:
            self.error = f"while it started JAX, the worker {cause}"
        elif self.trying and self.planned:
            name, law = self.trying.subject, self.trying.law
            message = f"{cause}\ninput: {last_input}" if last_input else str(cause)
            failure = Result(law, Status.FAILED, message=message, region="ordinary")
            if cause.timeout:
                self.timeouts[self.trying] = cause.timeout
            known = {result.law: result for result in self.results} | {law: failure}
            results = [known.get(each) or blocked(each, law) for each in self.planned.laws[name]]
            self.record(Report(name, self.job.source, tuple(results)))
        else:
            self.refused = self.refused or Refused(f"{self.job.source} cannot be loaded: it {cause}")
