"""Mutation testing of the comparator and the laws: `python -m tests.mutate [--share K/N] [WORDS...]`.

A mutant replaces one function's code inside a running pytest, so JAX is imported once and its caches stay warm.
Only the tests that reach the changed line run, the quickest first. WORDS keeps the mutants whose name has one of them.
"""

import argparse
import ast
import copy
import gc
import sys
import time
import tomllib
import types
from dataclasses import dataclass
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

ROOT = Path(__file__).parent.parent
ENGINE = ROOT / "src/jaxlaws"
TARGETS = {
    str(path) for name in ("_compare", "_verdict", "_differences", "_laws/[!_]*") for path in ENGINE.glob(f"{name}.py")
}
TESTS = [
    f"tests/test_{name}.py" for name in ("compare", "verdicts", "function_laws", "gradients", "rules", "law_parts")
]
SWAPS = {
    **{ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Gt: ast.LtE, ast.GtE: ast.Lt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq},
    **{ast.And: ast.Or, ast.Or: ast.And, ast.BitAnd: ast.BitOr, ast.BitOr: ast.BitAnd},
    **{ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult},
}


def changed(node):
    """The node with one fault, or None."""
    new = copy.copy(node)
    if isinstance(node, ast.Compare) and type(node.ops[0]) in SWAPS:
        new.ops = [SWAPS[type(node.ops[0])](), *node.ops[1:]]
    elif isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign) and type(node.op) in SWAPS:
        new.op = SWAPS[type(node.op)]()
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not | ast.Invert):
        return node.operand
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Yield | ast.YieldFrom):
        new.value = ast.YieldFrom(ast.Tuple([], ast.Load()))
    else:
        return None
    return new


@dataclass
class Mutant:
    path: str
    tree: ast.Module
    function: ast.FunctionDef
    node: ast.AST

    @property
    def name(self):
        return f"{Path(self.path).stem}.{self.function.name}: {ast.unparse(changed(self.node))[:90]}" + (
            f" for {ast.unparse(self.node)[:40]}" if isinstance(self.node, ast.Expr) else ""
        )

    def code(self):
        memo = {}
        memo[id(self.node)] = copy.deepcopy(changed(self.node))
        waiting = [compile(ast.fix_missing_locations(copy.deepcopy(self.tree, memo)), self.path, "exec")]
        first = min(node.lineno for node in [self.function, *self.function.decorator_list])
        while (waiting[0].co_name, waiting[0].co_firstlineno) != (self.function.name, first):
            waiting += [each for each in waiting.pop(0).co_consts if isinstance(each, types.CodeType)]
        return waiting[0]


def mutants():
    for path in sorted(TARGETS):
        tree = ast.parse(Path(path).read_text())
        members = [each for top in tree.body for each in (top.body if isinstance(top, ast.ClassDef) else [top])]
        for function in (each for each in members if isinstance(each, ast.FunctionDef)):
            nodes = [node for statement in function.body for node in ast.walk(statement)]
            types_ = {id(n) for node in nodes if is_type(node) for n in ast.walk(is_type(node))}
            yield from (Mutant(path, tree, function, n) for n in nodes if id(n) not in types_ and changed(n))


def is_type(node):
    """The part of a node that names a type, whose `|` is no logic."""
    is_isinstance = isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance"
    return node.args[1] if is_isinstance else getattr(node, "annotation", None) or getattr(node, "returns", None)


def passes(item):
    """With the session as the next item, its fixtures stay up."""
    return not any(report.failed for report in runtestprotocol(item, log=False, nextitem=item.session))


def first_to_fail(items, seconds):
    deadline = time.perf_counter() + seconds
    return next((item for item in items if time.perf_counter() < deadline and not passes(item)), None)


def lines_reached(item):
    lines = set()

    def trace(frame, event, _):
        if frame.f_code.co_filename in TARGETS:
            lines.add((frame.f_code.co_filename, frame.f_lineno))
            return trace

    started = time.perf_counter()
    sys.settrace(trace)
    is_right = passes(item)
    sys.settrace(None)  # tracing keeps frames alive, which can look like a leaked tracer
    assert is_right or passes(item), f"{item.nodeid} fails without a mutant"
    return time.perf_counter() - started, lines, item


@dataclass(eq=False)
class Plugin:
    chosen: list[Mutant]
    seconds: float

    def pytest_runtestloop(self, session):
        reasons = tomllib.loads((ROOT / "tests/specimens/survivors.toml").read_text())
        tests = sorted(map(lines_reached, session.items), key=lambda test: test[0])
        functions = [f for f in gc.get_objects() if type(f) is types.FunctionType and f.__code__.co_filename in TARGETS]
        killer, survivors = {}, []
        for mutant in self.chosen:
            code, line = mutant.code(), (mutant.path, mutant.node.lineno)
            (function,) = (
                f for f in functions if (f.__code__.co_filename, f.__qualname__) == (mutant.path, code.co_qualname)
            )
            reaching = [item for _, lines, item in tests if line in lines]
            reaching.sort(key=lambda item: item is not killer.get(function))  # what killed a neighbour goes first
            print("trying", mutant.name, file=sys.stderr, flush=True)
            original, function.__code__ = function.__code__, code
            found = first_to_fail(reaching, self.seconds)
            function.__code__ = original
            if found:
                killer[function] = found
            else:
                survivors.append(mutant.name)
                print("explained" if mutant.name in reasons else "SURVIVED", mutant.name, flush=True)
        session.testsfailed = len(set(survivors) - reasons.keys())
        print(f"{len(self.chosen)} mutants, {len(survivors)} survived, {session.testsfailed} without a reason")
        return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--tests", nargs="+", default=TESTS, help="the tests to run, if not all that may notice")
    parser.add_argument("--share", default="1/1", help="every Nth mutant, from the Kth on")
    parser.add_argument("--seconds", type=float, default=20, help="a mutant that lasts this long has survived")
    options = parser.parse_args()
    first, step = map(int, options.share.split("/"))
    chosen = [each for each in mutants() if any(word in each.name for word in options.words or [""])][first - 1 :: step]
    sys.exit(pytest.main([*options.tests, "-qs", "--tb=no", "-W=ignore"], plugins=[Plugin(chosen, options.seconds)]))
