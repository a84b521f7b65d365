"""A program as lines of Python. The reduction runs this very text, so what it writes is what it has tested.

Every name is assigned once in the whole program. So a statement can be moved or dropped with no thought of scopes.
"""

import itertools
import string
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

Groups = tuple[tuple[str, ...], ...]  # names or literals. A group of several is written as a tuple


@dataclass(frozen=True)
class Block:
    """A function. It may use the names of the blocks around it."""

    name: str
    parameters: Groups
    statements: tuple["Statement", ...]
    results: Groups


@dataclass(frozen=True)
class Statement:
    """In `template`, $a0 is the first group of operands and $f0 the first body. Its last line gives the targets.

    `kind` is "call", "cond", "scan", "while" or "rule" if it has bodies. `function` is the public function of JAX that
    it calls, and `origin` the line that it came from.
    """

    targets: Groups
    template: str
    operands: Groups
    bodies: tuple[Block, ...] = ()
    kind: str = ""
    function: str = ""
    origin: str = ""
    turns: range = range(0)  # of a scan, in the order in which it takes them


def singly(names: Iterable[str]) -> Groups:
    return tuple((name,) for name in names)


def flatten(groups: Groups) -> list[str]:
    return list(itertools.chain(*groups))


def walk(block: Block) -> Iterator[Statement]:
    for statement in block.statements:
        yield statement
        for body in statement.bodies:
            yield from walk(body)


def list_used(statement: Statement) -> list[str]:
    """All that it or its bodies read."""
    inner = (name for body in statement.bodies for name in list_read(body))
    return [*flatten(statement.operands), *inner]


def list_read(block: Block) -> list[str]:
    return [*(name for each in block.statements for name in list_used(each)), *flatten(block.results)]


def prune(block: Block) -> Block:
    """Without the statements that no result depends on."""
    needed, kept = set(flatten(block.results)), []
    for statement in reversed(block.statements):
        if needed.intersection(flatten(statement.targets)):
            kept.append(replace(statement, bodies=tuple(map(prune, statement.bodies))))
            needed.update(list_used(kept[-1]))
    return replace(block, statements=tuple(reversed(kept)))


def rename(block: Block, names: Mapping[str, str]) -> Block:
    def change(groups: Groups) -> Groups:
        return tuple(tuple(names.get(name, name) for name in group) for group in groups)

    statements = tuple(
        replace(
            each,
            targets=change(each.targets),
            operands=change(each.operands),
            bodies=tuple(rename(body, names) for body in each.bodies),
        )
        for each in block.statements
    )
    return Block(block.name, change(block.parameters), statements, change(block.results))


def render(block: Block) -> str:
    parameters, lines = [], []
    for number, group in enumerate(block.parameters):
        parameters.append(group[0] if len(group) == 1 else f"group{number}")
        if len(group) > 1:
            lines.append(f"{', '.join(group)} = group{number}")
    for statement in block.statements:
        lines += [*map(render, statement.bodies), _render_statement(statement)]
    lines.append(f"return {', '.join(map(_pack, block.results))}")
    return f"def {block.name}({', '.join(parameters)}):\n" + textwrap.indent("\n".join(lines), "    ")


def _render_statement(statement: Statement) -> str:
    fields = {f"a{i}": _pack(group) for i, group in enumerate(statement.operands)}
    fields |= {f"f{i}": body.name for i, body in enumerate(statement.bodies)}
    *setup, value = string.Template(statement.template).safe_substitute(fields).splitlines()
    targets = ", ".join(_pack(group, "_") for group in statement.targets)
    return "\n".join([*setup, f"{targets} = {value}" + (f"  # {statement.origin}" if statement.origin else "")])


def _pack(group: Sequence[str], nothing: str = "None") -> str:
    if len(group) > 1:
        return f"({', '.join(group)})"
    return group[0] if group else nothing
