"""The runs that check one subject: a main one, and one for each further program that its calls and options give."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from hypothesis import strategies as st
from jax.extend.core import ClosedJaxpr

from .._arrays.pytrees import Function
from .._compat import hypothesis_internals
from .._core.contract import Contract
from .._core.options import Options
from .._core.program import Program
from .._errors import attempt
from .._generation.call import Arguments, Call
from .._generation.generalising import CallDomain, generalise, trace
from .._jaxpr import primitives, walker
from .._jaxpr.outline import outline_of
from .._runner.contracts import make_contract
from .._runner.run import Run
from .objects import list_parts
from .options import list_other_values, read_options, read_signature, set_option
from .replay import MAX_SMALL, Replay

MIN_RUNS, MAX_RUNS, MAX_EQUATIONS = 2, 8, 400  # besides the main one; and the equations of those runs together
MAX_REPEATS, MAX_OPTIONS_TRACED = 2, 32
MAX_SHORT = 100  # equations; a longer program gets one shape
MAX_PINNED_ENTRIES = 20_000  # of one run, unless one call has more. Finite differences pass over them many times
ONE_SHAPE_SHARE = 0.17  # of the profile's examples. By default that is one for each pattern of values
# These ask more of shapes and devices than of the computation, and cost several compiles each.
ONLY_IN_THE_MAIN_RUN = "placement", "sharding", "export", "backend"
FOR_REPEATS = "reference", "jit", "grad", "finite"
RAISING = {"runs": "every recorded call has returned, and any other input on which it raises is outside the domain"}
_CONTROL_FLOW = "cond", "scan", "while"
_COSTLY, COSTLY_WEIGHT = primitives.DECOMPOSING | {"conv_general_dilated", "gather", "sort", "while"}, 10
_BOOKKEEPING = primitives.MOVING | walker.CALLS | {"convert_element_type"}


@dataclass(frozen=True)
class Variant:
    """One run. `call` is like those that it draws, `domain` is that of recorded calls, and `option` was varied."""

    contract: Contract
    call: Call | None = None
    domain: CallDomain | None = None
    option: tuple[str, object] | None = None
    changes: tuple[str, ...] = ()  # what sets it apart from the entry of the catalogue
    is_repeat: bool = False  # another run has the same program, at other sizes or for other numbers


def plan_recorded(f: Function, replays: Sequence[Replay], options: Options) -> list[Variant]:
    """Every call that does something new is checked, as far as the limits go, and a few that do the same."""
    replays = [each for each in replays if not _has_huge_result(each)] or replays[:1]
    kinds = [_find_kind(f, each) for each in replays]
    first, *new = (each for place, each in enumerate(replays) if kinds[place] not in kinds[:place])
    known = (each for place, each in enumerate(replays) if kinds[place] in kinds[:place])
    repeats = [each for each in known if each.pins and each.call.size <= MAX_SMALL]
    whole, room = _make_variant(f, first, options), _count_affordable(first.program)
    main = _without_large_pins(whole)
    if _has_huge_result(first):
        main, room = replace(main, contract=replace(main.contract, has_one_shape=True, examples=2)), 0
    elif _is_slow_eagerly(first.program):
        main = replace(main, contract=replace(main.contract, has_one_shape=True, examples=2 * _count_for_one_shape()))
    variants = [main]
    if len(main.contract.pinned) < len(whole.contract.pinned):
        variants.append(_as_repeat(replace(whole, contract=replace(whole.contract, calls=None))))
    for replay in [*new, *repeats[:MAX_REPEATS]][:room]:
        variant = _without_large_pins(_make_variant(f, replay, options))
        variant = replace(variant, contract=_for_one_shape(variant.contract))
        variants.append(variant if any(replay is each for each in new) else _as_repeat(variant))
    return variants


def _has_huge_result(replay: Replay) -> bool:
    """As when a test draws many samples. Smaller inputs would not make that cheap."""
    results = () if isinstance(replay.program, Exception) else replay.program.out_avals
    return sum(each.size for each in results) > MAX_PINNED_ENTRIES + 10 * replay.call.size


def _without_large_pins(variant: Variant) -> Variant:
    """Where smaller inputs can be drawn, they show as much for far less."""
    assert variant.domain
    is_large = variant.domain.sizes and variant.domain.call.size > MAX_SMALL
    return replace(variant, contract=replace(variant.contract, pinned=())) if is_large else variant


def _as_repeat(variant: Variant) -> Variant:
    laws = tuple(law for law in variant.contract.laws if law.name in FOR_REPEATS)
    return replace(variant, contract=replace(variant.contract, laws=laws), is_repeat=True)


def _is_slow_eagerly(program: ClosedJaxpr | Exception) -> bool:
    """An eager call compiles each equation for each shape, and a loop or a branch outside `jit` each time."""
    has_control_flow = not isinstance(program, Exception) and any(
        walker.name_of(e) in _CONTROL_FLOW for e in program.eqns
    )
    return has_control_flow or count_equations(program) > MAX_SHORT


def count_equations(program: ClosedJaxpr | Exception) -> int:
    """One that XLA expands into many counts as several."""
    names = () if isinstance(program, Exception) else map(walker.name_of, walker.equations(program))
    return sum(COSTLY_WEIGHT if name in _COSTLY else 1 for name in names)


def _count_affordable(program: ClosedJaxpr | Exception) -> int:
    """How many further runs a program of this length gets, for recorded calls and again for options."""
    return min(max(MAX_EQUATIONS // (count_equations(program) + 1), MIN_RUNS), MAX_RUNS)


def _find_kind(f: Function, replay: Replay) -> object:
    """Equal for calls with the same options and dtypes whose programs compute with the same primitives."""
    options = [repr(x) for x in read_options(f, replay.call).values() if isinstance(x, str | bool | enum.Enum)]
    if isinstance(replay.program, Exception):
        return type(replay.program), *options
    return list_primitives(replay.program), frozenset(x.dtype for x in replay.call.arrays), *options


def list_primitives(program: ClosedJaxpr) -> frozenset[str]:
    """Those that compute something."""
    return frozenset(map(walker.name_of, walker.equations(program))) - _BOOKKEEPING


def _make_variant(f: Function, replay: Replay, options: Options) -> Variant:
    call = replay.call
    constants = [x for each in list_parts(call.treedef.unflatten(call.leaves)) for x in each.layout.constants]
    domain = generalise(f, call, replay.alike, widens=True, constants=constants)
    affordable = replay.pins[: max(MAX_PINNED_ENTRIES // max(call.size, 1), 1)]
    pins = tuple(replace(pin, structures=domain.structures) for pin in affordable)
    contract = make_contract(f, (), {**options, "pinned": [Arguments(())], "skip": RAISING})
    calls = domain.strategy() if any(domain.specs) or not pins else None
    contract = replace(contract, calls=calls, pinned=pins, sizes=_choose_sizes(domain), is_guess=True)
    return Variant(contract, replace(call, structures=domain.structures), domain)


def _choose_sizes(domain: CallDomain) -> dict[str, int]:
    """The recorded ones, which share their compiles with the recorded calls, unless those are large."""
    if domain.call.size <= MAX_SMALL:
        return dict(domain.sizes)
    return {name: min(size, domain.min_side + 1 + i) for i, (name, size) in enumerate(domain.sizes.items())}


def _for_one_shape(contract: Contract) -> Contract:
    laws = tuple(law for law in contract.laws if law.name not in ONLY_IN_THE_MAIN_RUN)
    return replace(contract, laws=laws, has_one_shape=True, examples=_count_for_one_shape())


def _count_for_one_shape() -> int:
    return max(round(hypothesis_internals.profile().max_examples * ONE_SHAPE_SHARE), 1)


def vary_options(f: Function, main: Run, variants: Sequence[Variant]) -> Iterator[Variant]:
    """The main run's inputs with one option changed, wherever that gives a program which no run has yet."""
    if (sample := main.find_small_sample()) is not None:
        call, sizes = sample.call, dict(sample.record.sizes)
    elif main.context.pool:
        call, sizes = main.context.pool[0].call, {}
    else:
        return
    given = [each.call for each in variants if each.call and not each.is_repeat] or _list_variants_drawn(main)
    tried = {(name, repr(value)) for each in given for name, value in read_options(f, each).items()}
    others = [(name, x) for name, x in list_other_values(f, call) if (name, repr(x)) not in tried][:MAX_OPTIONS_TRACED]
    if not others:
        return
    programs, room = [_identify(program := trace(f, call))], _count_affordable(program)
    for name, value in others:
        change = partial(set_option, f, name, value)
        if len(programs) > room:
            return
        program = trace(f, changed := change(call))
        is_refused = isinstance(program, Exception) and _raises(f, changed)
        if not is_refused and _identify(program) not in programs:
            programs.append(_identify(program))
            contract = _with_option(main.contract, name, change, call, sizes)
            yield Variant(contract, changed, variants[0].domain, (name, value))


def _list_variants_drawn(run: Run) -> list[Call]:
    return list({each.call.variant: each.call for each in run.context.pool}.values())


def _identify(program: ClosedJaxpr | Exception) -> object:
    return type(program) if isinstance(program, Exception) else (str(program), outline_of(program).constants)


def _raises(f: Function, call: Call) -> bool:
    return isinstance(attempt(Program(f, call).eager, call.arrays), Exception)


def _with_option(main: Contract, name: str, change: partial[Call], call: Call, sizes: dict[str, int]) -> Contract:
    """The recorded values are not vouched for under another option, so they are not pinned."""
    signature = main.reference and read_signature(main.reference.call)
    reference = main.reference if signature and name in signature.parameters else None
    calls = (st.just(call) if main.calls is None else main.calls).map(change)
    contract = replace(main, calls=calls, pinned=(), reference=reference, skip={**main.skip, **RAISING}, is_guess=True)
    return _for_one_shape(replace(contract, sizes=sizes))
