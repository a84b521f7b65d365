"""Runs a contract in a worker, and tells the supervisor of each law and input before it is tried."""

import functools
import io
from collections.abc import Callable, Sequence
from dataclasses import replace

import jax

from .._compat.settings import out_of_the_way
from .._core.contract import Contract
from .._core.example import Example
from .._errors import UsageError, summary
from .._reports.report import Report
from .._runner.run import Run
from .._subjects.subject import BoundSubject
from .jobs import Choices, Event, SharedInputBuffer, Trying

Send = Callable[[Event], None]
Start = Callable[..., Run]


class Output(io.RawIOBase):
    """Keeps the first bytes that are printed, and drops the rest."""

    def __init__(self, limit: int) -> None:
        self.limit, self.kept = limit, bytearray()

    def writable(self) -> bool:
        return True

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.kept += data[: self.limit - len(self.kept)]
        return len(data)

    def fileno(self) -> int:
        return 1

    def __str__(self) -> str:
        return self.kept.decode(errors="replace")


def compute_once() -> None:
    """Start the backend, and see that it works."""
    try:
        with out_of_the_way():
            jax.jit(jax.numpy.negative)(1).item()
    except Exception as error:
        raise UsageError(f"JAX cannot compute here: {summary(error)}") from None


def start_run(
    choices: Choices,
    send: Send,
    input_buffer: SharedInputBuffer,
    contract: Contract,
    subject: BoundSubject,
    command: Sequence[str] = (),
) -> Run:
    describe = functools.lru_cache(2000)(lambda example: str(example.call) if example else "")
    tell_of_a_change = functools.lru_cache(1)(lambda law: send(Trying(subject.name, law)))

    def announce(law: str, example: Example | None) -> None:
        tell_of_a_change(law)
        input_buffer.write(describe(example))

    seed = choices.seed if contract.seed is None else contract.seed
    return Run(replace(contract, seed=seed, waived=choices.waived), subject, announce, command)


def run_laws(run: Run, send: Send, output: Output) -> Report:
    for law in run.laws:
        run.announce(law, None)
        send(run.result(law))
    report = run.report()
    return replace(report, output="" if report.ok else str(output))


def law_names(contract: Contract) -> list[str]:
    return [law.name for law in contract.laws]
