"""`cache`: new values compile nothing."""

from collections.abc import Iterator

from .._case import Case
from .._compiles import explain, recording, start_afresh
from .._law import HELD, Observation, failed, skip_line, stated, warned
from .choosing import covering
from .tracing import batch_of


@stated(select=covering("small", variants=3, each=3))
def cache(case: Case) -> Iterator[Observation]:
    """New values of the same shape and dtype compile nothing."""
    _, program = case._result, case._program
    first, *others = batch_of(case)
    if program.trace_error:  # it may compile for each value, and earlier laws have shown it these
        start_afresh()
    program.eager(first._call.arrays)
    with recording() as compiled:
        for other in others:
            program.eager(other._call.arrays)
    if not compiled:
        yield HELD
        return
    found = f"{len(compiled)} compilations in {len(others)} calls with new values:\n{explain(compiled)}"
    if program.trace_error:
        yield failed(f"{found}\n{skip_line('cache')}")
    else:
        yield warned(f"{found}\nOnly eager calls pay this: under jit it compiles once.")
