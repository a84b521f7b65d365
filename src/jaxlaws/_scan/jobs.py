"""What a scan asks of a worker, and the note that comes back."""

from dataclasses import dataclass

from .._workers.jobs import Job, Note

WORKER = f"{__package__}.worker"


@dataclass(frozen=True)
class Scan(Job):
    """List the functions of a module or file, or with `name` check one of them. `like` is a module of the catalogue."""

    reference: str | None = None
    like: str | None = None
    laws: tuple[str, ...] = ()
    name: str = ""
    entry_point = f"{WORKER}:do_scan"


@dataclass(frozen=True)
class Assumed(Note):
    """For people to read: the arguments of `jl.conforms` that repeat a check. The first is the function."""

    arguments: tuple[str, ...]
