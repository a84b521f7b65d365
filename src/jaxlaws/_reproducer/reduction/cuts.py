"""Smaller programs that may still fail, and the search among them.

As in delta debugging (Zeller and Hildebrandt, 2002), large cuts are tried before small ones. A cut at the front makes
the values that were computed there into inputs, so the rest computes just what it did before.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..._arrays.pytrees import Array, Function, is_inexact
from ..._errors import attempt
from ..codegen import MAX_SHOWN
from .source import Block, Statement, flatten, list_read, list_used, prune, rename, render, singly, walk

MAX_TRIES = 200
LARGE_CUTS = 7  # places, down to eighths, that are tried before any loop is opened
MAX_TURNS_RUN, MAX_TURNS_TRIED = 10_000, 16


@dataclass(frozen=True, eq=False)
class Candidate:
    """A function and its inputs. Those that are `fixed` are not differentiated."""

    block: Block
    inputs: Mapping[str, Array]
    fixed: frozenset[str]
    scope: Mapping[str, Any]
    types: Mapping[str, object]

    def compile(self, block: Block | None = None) -> Function:
        scope = dict(self.scope)
        exec(compile(render(block or self.block), "<reduced>", "exec"), scope)
        return scope[(block or self.block).name]

    @cached_property
    def values(self) -> dict[str, Array]:
        """Of every name outside the bodies."""
        names = [name for each in self.block.statements for name in flatten(each.targets)]
        every = self.compile(replace(self.block, results=singly([*names, "None", "None"])))
        return {**self.inputs, **dict(zip(names, every(*map(jnp.asarray, self.inputs.values())), strict=False))}

    @cached_property
    def constants(self) -> frozenset[str]:
        """The names that depend on no input which is differentiated."""
        varying = set(self.inputs) - self.fixed
        for statement in self.block.statements:
            if varying.intersection(list_used(statement)):
                varying.update(flatten(statement.targets))
        return frozenset(self.values.keys() - varying)

    @property
    def size(self) -> tuple[int, int]:
        return sum(1 for _ in walk(self.block)), len(self.block.results)

    def with_block(self, block: Block, more: Mapping[str, Array] | None = None) -> "Candidate":
        """Whatever the block reads and no longer computes becomes an input."""
        block, values = prune(block), {**self.values, **(more or {})}
        made = {name for each in block.statements for name in flatten(each.targets)}
        inputs = {name: values[name] for name in list_read(block) if name in values and name not in made}
        return replace(self, block=replace(block, parameters=singly(inputs)), inputs=inputs, fixed=self.constants)


def cut_down(start: Candidate, still_fails: Callable[[Candidate], bool]) -> Candidate:
    """The smallest that was found within the budget."""
    best, tried = start, set[object]()
    most_entries = max(_count_entries(start), MAX_SHOWN)

    def is_better(candidate: Candidate) -> bool:
        identity = render(candidate.block), *(str(x) for x in candidate.inputs.values())
        is_new = identity not in tried and candidate.size < best.size and _count_entries(candidate) <= most_entries
        if not (is_new and candidate.inputs and candidate.block.statements) or len(tried) >= MAX_TRIES:
            return False
        tried.add(identity)
        return still_fails(candidate)

    while len(tried) < MAX_TRIES and (smaller := next(filter(is_better, _list_cuts(best)), None)):
        best = smaller
    return best


def _count_entries(candidate: Candidate) -> int:
    return sum(x.size for x in candidate.inputs.values())


def _list_cuts(program: Candidate) -> Iterator[Candidate]:
    block, statements = program.block, program.block.statements
    yield from (program.with_block(replace(block, results=(each,))) for each in block.results)
    places = _list_by_halving(len(statements))
    yield from _cut_at(program, places[:LARGE_CUTS])
    for place in range(len(statements)):
        yield from _open(program, place)
    yield from _cut_at(program, places[LARGE_CUTS:])
    for place in range(len(statements)):
        yield program.with_block(replace(block, statements=statements[:place] + statements[place + 1 :]))
    yield from map(program.with_block, _list_bypasses(block, program.types))


def _list_by_halving(count: int) -> list[int]:
    """The middle, then the quarters, and so on."""
    shares = (i / 2**level for level in range(1, count.bit_length() + 2) for i in range(2**level - 1, 0, -2))
    return list(dict.fromkeys(int(count * share) for share in shares)) if count else []


def _cut_at(program: Candidate, places: Sequence[int]) -> Iterator[Candidate]:
    block = program.block
    for place in places:
        yield program.with_block(replace(block, statements=block.statements[place:]))
        for target in flatten(block.statements[place].targets):
            yield program.with_block(replace(block, results=((target,),)))


def _list_bypasses(block: Block, types: Mapping[str, object]) -> Iterator[Block]:
    """Without one statement, whose result is replaced by an operand of its type.

    This goes into loops and branches. A custom rule stays whole, since any cut would make it wrong for its function.
    """
    for place, statement in enumerate(block.statements):
        before, after, targets = block.statements[:place], block.statements[place + 1 :], flatten(statement.targets)
        for operand in flatten(statement.operands) if len(targets) == 1 else ():
            if types.get(operand) == types[targets[0]]:
                yield rename(replace(block, statements=before + after), {targets[0]: operand})
        for number, body in enumerate(statement.bodies if statement.kind != "rule" else ()):
            for smaller in _list_bypasses(body, types):
                bodies = (*statement.bodies[:number], smaller, *statement.bodies[number + 1 :])
                yield replace(block, statements=(*before, replace(statement, bodies=bodies), *after))


def _open(program: Candidate, place: int) -> Iterator[Candidate]:
    """A branch, a checkpoint or a custom rule becomes the body that runs. A loop becomes one of its turns."""
    block, statement = program.block, program.block.statements[place]
    if statement.kind in ("scan", "while"):
        turns = attempt(_list_turns, program, statement)
        step = replace(statement.bodies[0], name=block.name, results=singly(flatten(statement.bodies[0].results)))
        yield from (program.with_block(step, each) for each in (turns if isinstance(turns, list) else ()))
    elif statement.kind:
        taken = _read(program, statement.operands[0][0]) if statement.kind == "cond" else 0
        body = statement.bodies[int(np.clip(taken, 0, len(statement.bodies) - 1))]
        body = rename(body, dict(zip(flatten(body.parameters), flatten(statement.operands), strict=False)))
        rest = replace(block, statements=block.statements[place + 1 :])
        rest = rename(rest, dict(zip(flatten(statement.targets), flatten(body.results), strict=True)))
        yield program.with_block(replace(rest, statements=block.statements[:place] + body.statements + rest.statements))


def _read(program: Candidate, operand: str) -> jax.Array:
    return jnp.asarray(eval(operand, {**program.scope, **program.values}))


def _list_turns(program: Candidate, loop: Statement) -> list[dict[str, Array]]:
    """The inputs of the loop's body in some turns: around the first that is not finite, and others spread evenly."""

    def compile_body(body: Block) -> Function:
        flat = replace(
            body, parameters=singly(flatten(body.parameters)), results=singly([*flatten(body.results), "None"])
        )
        return jax.jit(replace(program, scope={**program.scope, **program.values}).compile(flat))

    step, *tests = map(compile_body, loop.bodies)
    carry, *rows = ([_read(program, name) for name in group] for group in loop.operands)
    turns: list[list[jax.Array]] = []
    for turn in itertools.islice(loop.turns if loop.kind == "scan" else itertools.count(), MAX_TURNS_RUN):
        if not all(test(*carry)[0] for test in tests):
            break
        turns.append([*carry, *(row[turn] for group in rows for row in group)])
        carry = list(map(jnp.asarray, step(*turns[-1])[: len(carry)]))
    lost = [i for i, each in enumerate(turns) if not all(np.isfinite(x).all() for x in each if is_inexact(x))]
    spread = np.linspace(0, len(turns) - 1, min(len(turns), MAX_TURNS_TRIED)).astype(int).tolist()
    chosen = dict.fromkeys([*(max(i - 1, 0) for i in lost[:1]), *spread])
    return [dict(zip(flatten(loop.bodies[0].parameters), turns[i], strict=True)) for i in chosen]
