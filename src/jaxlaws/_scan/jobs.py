"""What a scan asks of a worker, and the notes that come back."""

from dataclasses import dataclass

from .._reports.report import Report, Result
from .._workers.jobs import Advanced, Job, Note

WORKER = f"{__package__}.worker"
RUNS = "runs"  # the one law of a test or a docstring, while it is recorded
END = "the end of the recording"  # a last subject, so that a recording is not complete before it


@dataclass(frozen=True)
class Scan(Job):
    """List the subjects of a module or file, or check those in `names`. `like` is a module of the catalogue.

    `calls_from` are the tests and scripts whose calls are recorded. With `is_partial`, only some subjects are wanted.
    """

    reference: str | None = None
    like: str | None = None
    laws: tuple[str, ...] = ()
    calls_from: tuple[str, ...] = ()
    is_partial: bool = False
    writes_tests: bool = False
    names: tuple[str, ...] = ()
    entry_point = f"{WORKER}:do_scan"
    timed_unit = Result | Advanced


@dataclass(frozen=True)
class Record(Job):
    """Run the tests in `source`, or that script, and record their calls to `names` in `module`.

    Jobs that differ only in `share` divide the tests among them.
    """

    module: str
    names: tuple[str, ...]
    share: int
    environment: tuple[tuple[str, str], ...]
    entry_point = f"{__package__}.recording.running:do_record"
    worker_class = "jaxlaws._workers.process:WorkerProcess"
    timed_unit = Report


@dataclass(frozen=True)
class Collected(Note):
    """How many tests the source of a recording has."""

    count: int


@dataclass(frozen=True)
class RecordDocstrings(Job):
    """Run the examples in the module's docstrings, and record their calls to `names`."""

    names: tuple[str, ...]
    entry_point = f"{__package__}.recording.docstrings:do_record"
    timed_unit = Report


@dataclass(frozen=True)
class TakeFingerprints(Job):
    """Take the fingerprint of each of these `names` in a `scan`."""

    scan: Scan
    names: tuple[str, ...]
    entry_point = f"{__package__}.cache.fingerprints:do_take"
    timed_unit = Report


@dataclass(frozen=True)
class Fingerprint(Note):
    """Digests of all that a subject's result depends on, and of its line numbers. `sources` has each file's time.

    The `length` of its program says about how long its check will take.
    """

    subject: str
    content: str
    lines: str
    sources: dict[str, int]
    length: int = 0


@dataclass(frozen=True)
class WrittenTest:
    """Source for one `jl.conforms`: its arguments, the function first, and what must stand before it.

    `definitions` are this test's own. `imports`, `helpers` and the `folders` for `sys.path` may be shared with others.
    """

    arguments: tuple[str, ...]
    definitions: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    helpers: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()


@dataclass(frozen=True)
class Assumed(Note):
    """The domain of a subject for people to read, and the tests that repeat its check."""

    subject: str
    domain: str
    tests: tuple[WrittenTest, ...]
    is_recorded: bool = False
