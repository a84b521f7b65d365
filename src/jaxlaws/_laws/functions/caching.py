"""`cache`: new values compile nothing."""

from ..._compat.compiles import explain, recording, start_afresh
from ..._core.case import Case, example_of
from ..._core.law import declares, law
from ..._core.observation import HELD, Findings, advise, failed, skip_line, warned


@declares(reads_reference=False)
@law(sizes=["small"], per_shape=3)
def cache(case: Case) -> Findings:
    """New values of the same shape and dtype compile nothing."""
    example, _ = example_of(case), case.result  # an example on which it raises is left to `runs`
    first, *others = [(member.args, member.kwargs) for member in case.batch]
    if example.program.compiles_anew:  # each call costs a compile, and one shows it
        others = others[:1]
        if example.context.has_warned:
            return
    if case.trace_error:  # it may compile for each value, and earlier laws have shown it these
        start_afresh()
    case.f(*first[0], **first[1])
    with recording() as compiled:
        for args, kwargs in others:
            case.f(*args, **kwargs)
    if not compiled:
        yield HELD
        return
    calls = "a call" if len(others) == 1 else f"{len(others)} calls"
    found = f"{len(compiled)} compilation{'s' if len(compiled) > 1 else ''} in {calls} with new values:"
    found += f"\n{explain(compiled)}"
    if case.trace_error:
        yield advise(failed(found), skip_line("cache"))
    else:
        yield warned(f"{found}\nOnly eager calls pay this: under jit it compiles once.")
