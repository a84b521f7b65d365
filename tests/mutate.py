"""Mutation testing of the comparator and the laws: `python -m tests.mutate [--share K/N] [WORDS...]`.

A mutant replaces one function's code inside a running pytest, so JAX is imported once for each file of source.
Only the tests that reach the changed line run, the quickest first. WORDS keeps the mutants whose name has one of them,
or whose file ends in one.
"""

import argparse
import ast
import collections
import copy
import gc
import itertools
import multiprocessing
import sys
import time
import tomllib
import types
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

ROOT = Path(__file__).parent.parent
REASONS = tomllib.loads((ROOT / "tests/specimens/survivors.toml").read_text())
ORACLE = "tests/oracle tests/numerics tests/laws/functions tests/runner/test_shortcuts.py"
RUNNER = "tests/runner tests/suite/test_exercise_laws.py tests/diagnosis"
# By the files of source, the tests that should notice. A mutant does not reach a process that a test starts.
COVERED = {
    "src/jaxlaws/_oracle/*.py": ORACLE,
    "src/jaxlaws/_numerics/*.py": ORACLE,
    "src/jaxlaws/_laws/functions/*.py": f"{ORACLE} tests/core",
    "src/jaxlaws/_laws/steps/laws.py": "tests/laws/steps",
    "src/jaxlaws/_laws/array_types/*.py": "tests/laws/array_types",
    "src/jaxlaws/_boundaries/*.py": "tests/boundaries tests/jaxpr",
    "src/jaxlaws/_diagnosis/*.py": "tests/diagnosis",
    "src/jaxlaws/_runner/*.py": RUNNER,
    "src/jaxlaws/_core/selection.py": "tests/core tests/laws/functions tests/boundaries",
    "properties/[ct][oe]*.py": "tests/suite/test_exercise_laws.py",
    "properties/quax_bridge/test_bridge.py": "tests/hijax/test_bridge_parts.py",
}
TESTS = {
    file.relative_to(ROOT).as_posix(): tests
    for pattern, tests in COVERED.items()
    for file in sorted(ROOT.glob(pattern))
}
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
    repeat: int = 1

    @property
    def name(self):
        is_yield = isinstance(self.node, ast.Expr)
        change = f"no {ast.unparse(self.node)}" if is_yield else ast.unparse(changed(self.node))
        return f"{Path(self.path).stem}.{self.function.name}: {change[:90]}{f' #{self.repeat}' * (self.repeat > 1)}"

    def codes(self):
        """By name, the changed function's code and that of the functions defined in it."""
        memo = {id(self.node): copy.deepcopy(changed(self.node))}
        module = compile(ast.fix_missing_locations(copy.deepcopy(self.tree, memo)), self.path, "exec")
        first = min(node.lineno for node in [self.function, *self.function.decorator_list])
        (code,) = (c for c in nested(module) if (c.co_name, c.co_firstlineno) == (self.function.name, first))
        return {each.co_qualname: each for each in nested(code) if each.co_name.isidentifier()}


def nested(code):
    yield code
    for each in code.co_consts:
        yield from nested(each) if isinstance(each, types.CodeType) else ()


def mutants():
    """Each with a name of its own."""
    seen = collections.Counter()
    for mutant in unnumbered():
        seen[mutant.name] += 1
        yield replace(mutant, repeat=seen[mutant.name])


def unnumbered():
    for path in (str(ROOT / name) for name in TESTS):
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


def kills(item, changes):
    """It fails with this code in these functions, and passes once the old code is back."""
    originals = {f: f.__code__ for f in changes}
    for f, code in changes.items():
        f.__code__ = code
    has_failed = not passes(item)
    for f, code in originals.items():
        f.__code__ = code
    return has_failed and passes(item)


def first_to_kill(items, changes, seconds):
    deadline = time.perf_counter() + seconds
    return next((item for item in items if time.perf_counter() < deadline and kills(item, changes)), None)


def lines_reached(item, path):
    lines = set()

    def trace(frame, event, _):
        if frame.f_code.co_filename == path:
            lines.add(frame.f_lineno)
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
        path = self.chosen[0].path
        assert not session.testsfailed, "the tests cannot be collected"
        tests = sorted((lines_reached(item, path) for item in session.items), key=lambda test: test[0])
        functions = [f for f in gc.get_objects() if type(f) is types.FunctionType and f.__code__.co_filename == path]
        killer, survivors = {}, []
        for mutant in self.chosen:
            codes, function = mutant.codes(), mutant.function.lineno
            changes = {f: codes[name] for f in functions if (name := f.__code__.co_qualname) in codes}
            reaching = [item for _, lines, item in tests if mutant.node.lineno in lines]
            reaching.sort(key=lambda item: item is not killer.get(function))  # what killed a neighbour goes first
            print("trying", mutant.name, file=sys.stderr, flush=True)
            if found := first_to_kill(reaching, changes, self.seconds):
                killer[function] = found
            else:
                survivors.append(mutant.name)
                print("explained" if mutant.name in REASONS else "SURVIVED", mutant.name, flush=True)
        session.testsfailed = len(set(survivors) - REASONS.keys())
        counts = f"{len(self.chosen)} mutants, {len(survivors)} survived, {session.testsfailed} without a reason"
        print(f"{Path(path).relative_to(ROOT)}: {counts}")
        return True


def try_all(chosen, tests, seconds):
    """The mutants of one file."""
    files = tests or [str(ROOT / name) for name in TESTS[Path(chosen[0].path).relative_to(ROOT).as_posix()].split()]
    sys.exit(pytest.main([*files, "-qs", "--tb=no", "-W=ignore"], plugins=[Plugin(chosen, seconds)]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--tests", nargs="+", help="the tests to run, if not all that may notice")
    parser.add_argument("--share", default="1/1", help="every Nth mutant, from the Kth on")
    parser.add_argument("--seconds", type=float, default=20, help="a mutant that lasts this long has survived")
    options = parser.parse_args()
    first, step = map(int, options.share.split("/"))
    words = options.words or [""]
    chosen = [each for each in mutants() if any(w in each.name or each.path.endswith(w) for w in words)][
        first - 1 :: step
    ]
    if not chosen:
        parser.error("no mutant has one of these words in its name")
    codes = []
    for _, same in itertools.groupby(chosen, lambda each: each.path):  # JAX's caches grow, so each gets a new process
        arguments = list(same), options.tests, options.seconds
        process = multiprocessing.get_context("spawn").Process(target=try_all, args=arguments)
        process.start()
        process.join()
        codes.append(process.exitcode)
    sys.exit(any(codes))
