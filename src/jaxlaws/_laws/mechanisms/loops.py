"""`no_python_loop`."""

from dataclasses import replace

from ..._jax import compat, walker, words
from ..._model.case import Case, example_of
from ..._model.choosing import size_of
from ..._model.example import Example
from ..._model.law import Law, law
from ..._model.observation import HELD, Findings, failed, raised, skipped

SLACK = 20  # equations that a program may gain with the size, as for padding, without having a loop


def no_python_loop() -> Law:
    """The law that the function can be traced, and that its trace does not grow with the input."""

    @law(needs=["runs"], sizes=["small"], variants=1, per_shape=1)
    def no_python_loop(case: Case) -> Findings:
        """Leave loops over the data to JAX: the function can be traced, and its trace does not grow with the input."""
        own = example_of(case)
        kin = [each for each in map(example_of, (case, *case.others)) if each.call.variant == own.call.variant]
        kin = sorted((each for each in kin if size_of(each) not in ("empty", "one") or each is own), key=_entries)
        records: list[tuple[int, Example]] = []
        for example in kin:
            if error := example.program.trace_error:
                yield raised(error, "cannot be traced: ", brief=True)
            count = _length(example)
            if not records or count > records[-1][0]:
                records.append((count, example))
            if len(records) > 3 or records[-1][0] > records[0][0] + SLACK:
                sizes = [
                    f"{n} equations for {', '.join(map(words.array_type, x.call.arrays))}"
                    for n, x in (records[0], records[-1])
                ]
                yield failed(f"the trace grows with the input, from {sizes[0]} to {sizes[1]}")
        yield HELD
        if len(kin) < 2:
            yield skipped("the inputs have one shape, so a loop over it cannot be seen")

    return replace(no_python_loop, recipe=("no_python_loop",), shrinks=False)


def _entries(example: Example) -> int:
    return sum(array.size for array in example.call.arrays)


def _length(example: Example) -> int:
    """`associative_scan` recurses in Python, but that is JAX's own loop."""
    chains = walker.chains(example.program.jaxpr)
    return sum(
        not any(frame[2] == "associative_scan" for each in chain for frame in compat.frames_of(each))
        for chain in chains
    )
