"""`cache`: new values compile nothing."""

from ..._jax.compiles import explain, recording, start_afresh
from ..._model.case import Case
from ..._model.law import declares, law
from ..._model.observation import HELD, Findings, failed, skip_line, warned


@declares(reads_reference=False)
@law(sizes=["small"], per_shape=3)
def cache(case: Case) -> Findings:
    """New values of the same shape and dtype compile nothing."""
    _, (first, *others) = case.result, [member.arrays for member in case.batch]
    if case.trace_error:  # it may compile for each value, and earlier laws have shown it these
        start_afresh()
    case.apply(*first)
    with recording() as compiled:
        for other in others:
            case.apply(*other)
    if not compiled:
        yield HELD
        return
    found = f"{len(compiled)} compilations in {len(others)} calls with new values:\n{explain(compiled)}"
    if case.trace_error:
        yield failed(f"{found}\n{skip_line('cache')}")
    else:
        yield warned(f"{found}\nOnly eager calls pay this: under jit it compiles once.")
