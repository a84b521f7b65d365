"""Looks for the simplest example that shows the same fault."""

from collections.abc import Callable
from dataclasses import replace

import hypothesis

from .._compat.compiles import recording
from .._core.example import Example, is_inside
from .._generation.pool import DrawRecord, Edits
from .._generation.search import Sample
from .._generation.shrink import shrink_arrays
from .._reports.report import Status
from .examples import Examples
from .guesses import is_outside
from .trial import Finding, Trial

# The budget is counted and never timed, so that every machine ends at the same example.
TRIES, COMPILES = 1000, 80
SCAN_SHARE = 4  # a scan has many findings, and gives each a budget this many times smaller
READABLE_ENTRIES, COSTLY_EQUATIONS = 200, 40
ENTRIES_A_TRY = 2000  # a larger example counts as several tries


def shrink(trial: Trial, finding: Finding, examples: Examples) -> Finding:
    """The simplest finding within the budget."""
    if hypothesis.Phase.shrink not in trial.contract.hypothesis_settings().phases:
        return finding
    if (drawn := examples.sample_of(finding.example)) is None:
        return finding
    if finding.status is Status.WARNED and finding.example.program.compiles_anew:
        return finding  # every try would cost a compile
    search, context = drawn.search, finding.example.context
    best, plan, tries = finding, drawn.record.plan, 0
    is_guess = search.is_guess and not (
        finding.example.is_pinned and is_outside(finding.example, allows_infinity=False)
    )

    is_scan = trial.contract.is_guess or context.is_widened
    keeps_shapes = is_scan and _is_small_and_costly(finding)

    def still_fails(sample: Sample, siblings: Callable[[], list[Example]] | None = None) -> bool:
        nonlocal best, tries
        example = Example(context, sample.call, siblings, is_guess=is_guess)
        tries += 1 + sum(getattr(x, "size", 0) for x in example.call.arrays) // ENTRIES_A_TRY
        if not is_inside(example) or trial.known(example):
            return False
        simpler = trial.observe(example, False)
        if not simpler.is_like(finding) or trial.left_to(example):
            return False
        best = simpler
        return True

    def exhausted() -> bool:
        share = SCAN_SHARE if is_scan else 1
        return tries * share >= TRIES or len(compiled) * share >= COMPILES

    def attempt(edits: Edits) -> DrawRecord | None:
        def siblings() -> list[Example]:
            plans = [replace(plan, seed=plan.seed + i, turn=0, edits=replace(edits, values={})) for i in (1, 2)]
            samples = filter(None, (search.replay(simplest, each) for each in plans))
            return list(filter(is_inside, (Example(context, each.call) for each in samples)))

        if keeps_shapes and edits.sizes != simplest.record.sizes:
            return None
        candidate = None if exhausted() else search.replay(simplest, replace(plan, edits=edits))
        return candidate.record if candidate and still_fails(candidate, siblings) else None

    with recording() as compiled:
        simplest = search.shrink_choices(drawn, still_fails, exhausted)
        shrink_arrays(simplest.record, attempt, saves_compiles=context.is_widened)
    return best


def _is_small_and_costly(finding: Finding) -> bool:
    """Each smaller shape is traced and compiled anew, and would make such an example little easier to read."""
    example = finding.example
    return example.call.size <= READABLE_ENTRIES and example.program.traits.equations > COSTLY_EQUATIONS
