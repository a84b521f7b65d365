"""The inputs of an exercise: from the model's recorded calls or its signature, with other options and wider values."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..._arrays.pytrees import Function
from ..._errors import attempt
from ..._generation.call import Call
from ..._generation.domain import ArraySpec, Domain, StaticSpec
from ..._generation.generalising import CallDomain, generalise, trace
from ..._generation.search import Search
from ..._scan.guessing import avoid_nan, guess_domain, list_narrowings
from ..._scan.options import list_other_values, read_options, set_option
from ..._scan.replay import Replay
from ..._scan.roles import NoGuess, suggests_a_range

MAX_RECORDED, MAX_DOMAINS = 4, 8  # ways to call one function; each costs its own compiles
REACHES = 100, 1e4  # beyond the first, an exponential overflows. The second is for a function of one or two arrays
MAX_WIDENED_ALONE = 4  # arrays; more are widened together
Test = Callable[[CallDomain], bool]


def find_recorded_domains(f: Function, replays: Sequence[Replay], runs: Test) -> list[CallDomain]:
    """Each is narrowed until the model runs on it, and at worst it is the recorded call alone."""
    domains = []
    for replay in list({each.call.variant: each for each in reversed(replays)}.values())[::-1][:MAX_RECORDED]:
        tries = (generalise(f, replay.call, replay.alike, widens=widens, grows=True) for widens in (True, False))
        alone = CallDomain(replay.call, (None,) * len(replay.call.arrays), {}, 1)
        domains.append(next(filter(runs, tries), alone))
    return domains


def guess_domains(f: Function, runs: Test) -> list[CallDomain]:
    """One for each value that a static argument was guessed to take."""
    for domain in list_narrowings(avoid_nan(f, guess_domain(f, None))):
        count = max(len(getattr(spec, "choices", [None])) for spec in domain.specs)
        if accepted := list(filter(runs, (_as_call_domain(domain, choice) for choice in range(count)))):
            return accepted
    raise NoGuess("it rejects some inputs of every guess")


def _as_call_domain(domain: Domain, choice: int) -> CallDomain:
    one = domain.map(lambda x: StaticSpec((x.choices[choice % len(x.choices)],)) if isinstance(x, StaticSpec) else x)
    (sample,) = Search(one.calls(), 0, 1, has_one_shape=True).examples()
    args, kwargs = one.bind(lambda spec: spec)
    specs = (*args, *(kwargs[name] for name in sorted(kwargs)))
    return CallDomain(sample.call, tuple(x for x in specs if not isinstance(x, StaticSpec)), sample.record.sizes, 1)


def vary_static_values(f: Function, domains: Sequence[CallDomain], runs: Test) -> Iterator[CallDomain]:
    """The first domain with one option or number changed, so that no solution passes with a constant in its place."""
    first = domains[0]
    seen = [read_options(f, each.call) for each in domains]
    is_fixed = {name: len({repr(each.get(name)) for each in seen}) == 1 for name in seen[0]}
    numbers = [
        (name, _other_number(x)) for name, x in seen[0].items() if type(x) in (int, float) and "axis" not in name
    ]
    programs = [str(trace(f, first.call))]
    changes = (each for each in [*numbers, *list_other_values(f, first.call)] if is_fixed[each[0]])
    for name, value in changes:
        call = attempt(set_option, f, name, value, first.call)
        program = trace(f, call) if isinstance(call, Call) else None
        if isinstance(call, Call) and str(program) not in programs and runs(changed := replace(first, call=call)):
            programs.append(str(program))
            yield changed


def _other_number(x: float) -> float:
    """A count grows, and a rate stays between 0 and 1. An epsilon grows until it shows."""
    if isinstance(x, int):
        return x + 1
    return 0.01 if 0 <= x < 1e-3 else float(f"{0.75 * x:.3g}")


def widen(f: Function, domain: CallDomain, is_accurate: Test) -> CallDomain:
    """Each array gets both signs and then larger values, as far as the model stays accurate."""
    names = [name for name, role in zip(domain.call.names(f), domain.call.roles, strict=True) if role != "static"]
    places = [i for i, spec in enumerate(domain.specs) if _may_widen(spec, names[i])]
    groups = [[place] for place in places] if len(places) <= MAX_WIDENED_ALONE else [places]
    for reach, group in itertools.product((0, *REACHES[: 2 if len(places) <= 2 else 1]), groups):
        specs = tuple(_reach(spec, reach) if i in group else spec for i, spec in enumerate(domain.specs))  # type: ignore[arg-type]
        if specs != domain.specs and is_accurate(wider := replace(domain, specs=specs)):
            domain = wider
    return domain


def _may_widen(spec: object, name: str) -> bool:
    is_float = isinstance(spec, ArraySpec) and spec.dtypes[0] in ("float32", "float64") and not spec.cast
    is_free = isinstance(spec, ArraySpec) and "structure" not in dict(spec.options) and None not in spec.bounds
    return is_float and is_free and not suggests_a_range(re.findall(r"[A-Za-z]\w*", name)[-1])


def _reach(spec: ArraySpec, reach: float) -> ArraySpec:
    """With 0 it only gets both signs. A range that has not got them grows away from zero, unless it ends at 1."""
    low, high = map(float, spec.bounds)  # type: ignore[arg-type]
    top = max(abs(low), abs(high), reach)
    if not reach or low < 0 < high:
        options = dict(spec.options) | {"min_magnitude": dict(spec.options).get("min_magnitude", 1e-6)}
        return replace(spec, bounds=(-top, top), options=tuple(options.items())) if top > max(-low, 0) else spec
    if np.abs([low, high]).max() <= 1:
        return spec
    return replace(spec, bounds=(low, top) if high > 0 else (-top, high))
