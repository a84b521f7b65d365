"""Writes a jaxpr as statements, with its loops, branches and custom rules."""

import contextlib
import inspect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import jax.extend.core
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal

from ..._arrays import formatting
from ..._arrays.pytrees import Function, Tree, is_key
from ..._errors import attempt
from ..._jaxpr import walker
from ..._jaxpr.origins import Chain, function_at, line_of
from .public_calls import PublicCalls, write_arguments
from .source import Block, Statement, singly

SCOPE = {"jax": jax, "jnp": jnp, "lax": jax.lax, "np": np}
UNWRITTEN = "unwritten_"  # starts the name of an equation that runs, but has no source
MAX_RULE_DEPTH = 2  # a rule mostly calls its own function, and two levels give second derivatives
_OPERATORS = {"add": "+", "add_any": "+", "sub": "-", "mul": "*", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPERATORS |= {"eq": "==", "ne": "!=", "and": "&", "or": "|"}
_HOMES = {"lax": jax.lax, "lax.linalg": jax.lax.linalg, "jax.extend.core.primitives": jax.extend.core.primitives}


@dataclass
class Transcriber:
    """`types` has the shape and dtype of each name, and `scope` what the statements need in order to run."""

    calls: PublicCalls
    types: dict[str, object] = field(default_factory=dict)
    scope: dict[str, Any] = field(default_factory=lambda: dict(SCOPE))
    _functions: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    def write_program(self, program: ClosedJaxpr) -> Block:
        parameters = self._name_all(program.jaxpr.invars)
        statements, results = self._write_body(program, parameters, (), 0)
        return Block("f", singly(parameters), statements, singly(results))

    def _name_all(self, variables: Sequence[Tree]) -> tuple[str, ...]:
        names = tuple(f"v{len(self.types) + i}" for i in range(len(variables)))
        self.types |= {name: (x.aval.shape, x.aval.dtype) for name, x in zip(names, variables, strict=True)}
        return names

    def _write_body(
        self, program: Jaxpr | ClosedJaxpr, operands: Sequence[str], above: Chain, depth: int
    ) -> tuple[tuple[Statement, ...], tuple[str, ...]]:
        """Its statements, and the names of its results."""
        jaxpr = walker.opened(program)
        constants = self._name_all(jaxpr.constvars)
        values = getattr(program, "consts", ())
        statements = [Statement(((name,),), self.write_array(x), ()) for name, x in zip(constants, values, strict=True)]
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *operands], strict=True))

        def read(atom: Tree) -> str:
            return self._write_literal(atom) if isinstance(atom, Literal) else known[atom]

        for equation in jaxpr.eqns:
            made, results = self._write_equation((equation, *above), list(map(read, equation.invars)), depth)
            statements += made
            known |= zip(equation.outvars, results, strict=True)
        return tuple(statements), tuple(map(read, jaxpr.outvars))

    def write_array(self, array: Tree) -> str:
        if is_key(array):
            return self.calls.out.write(array)
        text = self.calls.out.write(np.asarray(array))
        return (
            f"j{text}" if text.startswith(("np.array([", "np.zeros(")) or not np.ndim(array) else f"jnp.asarray({text})"
        )

    def _write_literal(self, literal: Tree) -> str:
        """A Python number where that has the right dtype, so that the program runs in float64 too."""
        value = np.asarray(literal.val, literal.aval.dtype)
        if value.ndim or jax.dtypes.canonicalize_dtype(type(value.item())) != value.dtype or not np.isfinite(value):
            return self.write_array(value)
        return repr(float(formatting.number(value)) if value.dtype.kind == "f" else value.item())

    def _write_equation(
        self, chain: Chain, operands: list[str], depth: int
    ) -> tuple[Sequence[Statement], Sequence[str]]:
        equation, line = chain[0], line_of(chain)
        name, kind = walker.name_of(equation), walker.kind_of(equation)
        origin = f"{Path(line.file).name}:{line.number}" if line and not line.file.startswith("<") else ""
        public = self.calls.find(equation)
        if name == "convert_element_type" and _abstract(equation.invars[0]) == _abstract(equation.outvars[0]):
            return (), operands
        if kind == "call" and not public:
            if name.startswith(("custom_jvp", "custom_vjp")) and depth < MAX_RULE_DEPTH:
                with contextlib.suppress(Exception):  # a rule that raises is left out
                    statement = self._write_rule(chain, operands, depth + 1, origin)
                    return [statement], statement.targets[0]
            if not name.startswith(("checkpoint", "remat")):
                return self._write_body(*walker.callee(equation, operands), chain, depth)
        targets = self._name_all(equation.outvars)
        if public:
            return [
                Statement(singly(targets), public.template, singly(operands), (), "", public.function, origin)
            ], targets
        if kind:
            return [self._write_control_flow(chain, targets, operands, depth, origin)], targets
        return [Statement(singly(targets), self._write_primitive(equation), singly(operands), origin=origin)], targets

    def _write_function(
        self, word: str, program: Tree, held: Sequence[str], sizes: Sequence[int], chain: Chain, depth: int
    ) -> Block:
        """It takes its first operands, `held`, from the block around it. The others come in groups of these sizes."""
        parameters = self._name_all(walker.opened(program).invars[len(held) :])
        statements, results = self._write_body(program, [*held, *parameters], chain, depth)
        rest = iter(parameters)
        groups = tuple(tuple(itertools.islice(rest, size)) for size in sizes)
        return Block(f"{word}{next(self._functions)}", groups, statements, (results,))

    def _write_control_flow(
        self, chain: Chain, targets: tuple[str, ...], operands: list[str], depth: int, origin: str
    ) -> Statement:
        equation, kind = chain[0], walker.kind_of(chain[0])
        params = equation.params
        if kind == "scan":
            held, carry, rows = map(tuple, walker.scan_operands(equation, operands))
            step = self._write_function("step", params["jaxpr"], held, [len(carry), len(rows)], chain, depth)
            (results,), count = step.results, len(carry)
            step = Block(step.name, step.parameters, step.statements, (results[:count], results[count:]))
            template = f"lax.scan($f0, $a0, $a1, {params['length']}{', reverse=True' if params['reverse'] else ''})"
            turns = range(params["length"])[:: -1 if params["reverse"] else 1]
            return Statement(
                (targets[:count], targets[count:]), template, (carry, rows), (step,), kind, "", origin, turns
            )
        if kind == "while":
            for_test, for_step, carry = map(tuple, walker.while_operands(equation, operands))
            test = self._write_function("goes_on", params["cond_jaxpr"], for_test, [len(carry)], chain, depth)
            step = self._write_function("step", params["body_jaxpr"], for_step, [len(carry)], chain, depth)
            return Statement((targets,), "lax.while_loop($f1, $f0, $a0)", (carry,), (step, test), kind, "", origin)
        if kind == "cond":
            bodies = tuple(
                self._write_function("branch", x, operands[1:], [], chain, depth) for x in params["branches"]
            )
            template = f"lax.switch($a0, [{', '.join(f'$f{i}' for i in range(len(bodies)))}])"
            return Statement((targets,), template, ((operands[0],),), bodies, kind, "", origin)
        body = self._write_function("part", walker.nested(equation)[0], operands, [], chain, depth)
        return Statement((targets,), "jax.checkpoint($f0)()", (), (body,), "call", "", origin)

    def _write_rule(self, chain: Chain, operands: list[str], depth: int, origin: str) -> Statement:
        """A jaxpr does not show a custom rule. So the equation is differentiated, and what that gives is the rule."""
        equation, count = chain[0], len(operands)
        given, made = ([_abstract(x) for x in variables] for variables in (equation.invars, equation.outvars))
        floats = [i for i, x in enumerate(given) if jnp.issubdtype(x.dtype, jnp.inexact)]

        def by_floats(primals: Sequence[Tree]) -> tuple[Function, list[Tree]]:
            def f(*values: Tree) -> Tree:
                new = dict(zip(floats, values, strict=True))
                return list(walker.bind(equation, [new.get(i, x) for i, x in enumerate(primals)]))

            return f, [primals[i] for i in floats]

        primal = walker.nested(equation)[0]
        name = next((function_at(each) for each in walker.opened(primal).eqns), "")
        body = self._write_function(
            f"{name if name.isidentifier() else 'custom'}_", primal, [], [1] * count, chain, depth
        )
        if walker.name_of(equation).startswith("custom_jvp"):
            program = jax.make_jaxpr(lambda xs, ts: jax.jvp(*by_floats(xs), [ts[i] for i in floats]))(given, given)
            rule = self._write_function("rule", program, [], [1] * 2 * count, chain, depth)
            groups = rule.results[0][: len(made)], rule.results[0][len(made) :]
            setup = "$f0 = jax.custom_jvp($f0)\n$f0.defjvp(lambda primals, tangents: $f1(*primals, *tangents))"
        else:
            program = jax.make_jaxpr(lambda xs, ts: jax.vjp(by_floats(xs)[0], *by_floats(xs)[1])[1](ts))(given, made)
            rule = self._write_function("rule", program, [], [*[1] * count, len(made)], chain, depth)
            cotangents = dict(zip(floats, rule.results[0], strict=True))
            groups = singly(cotangents.get(i, "None") for i in range(count))  # type: ignore[assignment]
            backward = "($f1(*args, g),)" if count == 1 else "$f1(*args, g)"
            setup = (
                f"$f0 = jax.custom_vjp($f0)\n$f0.defvjp(lambda *args: ($f0(*args), args), lambda args, g: {backward})"
            )
        rule = Block(rule.name, rule.parameters, rule.statements, groups)
        template = f"{setup}\n$f0({', '.join(f'$a{i}' for i in range(count))})"
        return Statement(
            (self._name_all(equation.outvars),), template, singly(operands), (body, rule), "rule", "", origin
        )

    def _write_primitive(self, equation: JaxprEqn) -> str:
        name = equation.primitive.name
        is_operator = name in _OPERATORS or (name == "div" and _abstract(equation.outvars[0]).dtype.kind in "fc")
        if is_operator and not all(isinstance(each, Literal) for each in equation.invars):
            return f"$a0 {_OPERATORS.get(name, '/')} $a1"
        single = "[0]" if equation.primitive.multiple_results and len(equation.outvars) == 1 else ""
        for template in self._list_spellings(equation, single):
            if attempt(_traces_to, template, equation) is True:
                return template
        unwritten = f"{UNWRITTEN}{name.replace('-', '_')}_{next(self._functions)}"
        self.scope[unwritten] = lambda *operands: walker.bind(equation, list(operands))
        operands = ", ".join(f"$a{i}" for i in range(len(equation.invars)))
        return f"{unwritten}({operands})" + ("[0]" if len(equation.outvars) == 1 else "")

    def _list_spellings(self, equation: JaxprEqn, single: str) -> Iterator[str]:
        """The function of the same name, and then the primitive itself."""
        name, params = equation.primitive.name.replace("-", "_"), equation.params
        operands = [f"$a{i}" for i in range(len(equation.invars))]

        def join(keywords: dict[str, Any]) -> str | None:
            written = attempt(write_arguments, self.calls.out, (), keywords)
            return None if isinstance(written, Exception) else ", ".join(filter(None, [*operands, written]))

        for home, module in _HOMES.items():
            if inspect.isfunction(f := vars(module).get(name)):
                parameters = inspect.signature(f).parameters
                shared = {key: x for key, x in params.items() if key in parameters and x is not parameters[key].default}
                for keywords in {key: x for key, x in shared.items() if "sharding" not in key}, shared:
                    yield f"{home}.{name}({join(keywords)})"
        for home, module in _HOMES.items():
            for attribute in (key for key, x in vars(module).items() if x is equation.primitive):
                keywords = {key: None if "sharding" in key else x for key, x in params.items()}
                yield f"{home}.{attribute}.bind({join(keywords)}){single}"


def _abstract(variable: Tree) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(variable.aval.shape, variable.aval.dtype)


def _traces_to(template: str, equation: JaxprEqn) -> bool:
    """Whether the text gives this very equation again."""

    def describe(each: JaxprEqn) -> object:
        params = {name: str(value) for name, value in each.params.items() if "sharding" not in name}
        return each.primitive, params, list(map(_abstract, each.outvars))

    names = [f"a{i}" for i in range(len(equation.invars))]
    f = eval(f"lambda {', '.join(names)}: {template.replace('$', '')}", dict(SCOPE))
    traced = jax.make_jaxpr(f)(*map(_abstract, equation.invars))
    is_in_order = list(traced.eqns[0].invars) == list(traced.jaxpr.invars)
    return is_in_order and list(map(describe, traced.eqns)) == [describe(equation)]
