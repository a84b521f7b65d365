"""The source of one exercise in a written suite."""

import textwrap
from collections.abc import Sequence

from ..._arrays.pytrees import Function
from ..._errors import attempt
from ..._generation.call import Arguments, Call
from ..._generation.generalising import CallDomain
from ..._reproducer.codegen import Code, Script
from ..._reproducer.script import write_pin
from ..._scan import objects
from ..._scan.call_source import MAX_PINNED_CHARACTERS, name_arrays, write_strategies

MAX_PINNED = 3


def write_inputs(out: Script, f: Function, domains: Sequence[CallDomain]) -> list[str]:
    """The strategies, as arguments of `jl.conforms`."""
    if len(domains) == 1 and (plain := _write_plainly(out, f, domains[0])):
        return plain
    by_strategies: dict[tuple[str, ...], list[str]] = {}
    for domain in domains:
        parameters, args, kwargs = name_arrays(out, domain.call, f, "model")
        make = f"lambda {', '.join(parameters)}: jl.arguments({out.arguments(args, kwargs)})"
        by_strategies.setdefault(tuple(write_strategies(out, domain)), []).append(make)
    calls = [_write_calls(makers, strategies) for strategies, makers in by_strategies.items()]
    return calls if len(calls) == 1 else [f"jl.pooled([{_list_lines(calls)}]).flatmap(lambda call: call)"]


def _list_lines(items: Sequence[str]) -> str:
    return "\n" + textwrap.indent("".join(f"{each},\n" for each in items), "    ")


def _write_plainly(out: Script, f: Function, domain: CallDomain) -> list[str] | None:
    """A strategy for each argument, unless some are trees."""
    parameters, args, kwargs = name_arrays(out, domain.call, f, "model")
    strategies = dict(zip(parameters, write_strategies(out, domain), strict=True))
    given = [*args, *kwargs.values()]
    if sum(isinstance(x, Code) and x.text in strategies for x in given) < len(strategies):
        return None
    texts = [strategies.get(x.text) if isinstance(x, Code) else None for x in given]
    texts = [text or f"jl.static({out.write(x)})" for text, x in zip(texts, given, strict=True)]
    named = ", ".join(f'"{name}": {text}' for name, text in zip(kwargs, texts[len(args) :], strict=True))
    return [*map(str, texts[: len(args)]), *([f"kwargs={{{named}}}"] if kwargs else [])]


def _write_calls(makers: Sequence[str], strategies: Sequence[str]) -> str:
    """Each of the `makers` builds a call of the arrays that the strategies draw."""
    first = (
        makers if len(makers) == 1 else ["lambda make, *arrays: make(*arrays)", f"jl.pooled([{_list_lines(makers)}])"]
    )
    return f"st.builds({_list_lines([*first, *strategies])})"


def write_pins(out: Script, calls: Sequence[Call]) -> list[str]:
    """The first recorded calls that are short, as `pinned=`."""
    whole = (Call.of(Arguments(*objects.put_together((x.args, dict(x.kwargs))))) for x in map(Call.to_arguments, calls))
    pins = [attempt(write_pin, out, call) for call in whole]
    short = [each for each in pins if isinstance(each, str) and len(each) <= MAX_PINNED_CHARACTERS][:MAX_PINNED]
    return [f"pinned=[{', '.join(short)}]"] if short else []


def write_test(name: str, arguments: Sequence[str]) -> str:
    exercise = f'jl.exercise("{name}")'
    return f"test_{name} = jl.conforms({_list_lines([exercise, *arguments])})"
