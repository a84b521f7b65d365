"""Looks for the line at fault in the finding that is reported. It never changes a verdict."""

import contextlib
from collections.abc import Hashable
from typing import cast

import jax
import numpy as np
from jax.extend.core import JaxprEqn

from .._arrays import formatting
from .._compat import compat
from .._core.example import Example
from .._core.observation import Cause, cause_at
from .._diagnosis.ties import blame_tie
from .._jaxpr import walker
from .._jaxpr.origins import JAX_ITSELF, Chain, function_at, line_of, owner
from .._jaxpr.rewriting import Rewriting
from .regions import move_off_ties
from .trial import Finding, Trial

MAX_RULES = 6


def cause_of(trial: Trial, finding: Finding) -> Cause | None:
    clue = finding.observation.clue or (lambda: _custom_rule(trial, finding) or _tie(trial, finding))
    with contextlib.suppress(Exception), np.errstate(all="ignore"):
        return clue()
    return None


def _tie(trial: Trial, finding: Finding) -> Cause | None:
    """For a derivative that is right on inputs nearby: the comparison whose two sides are equal here."""
    example = finding.example
    if "custom_jvp" not in trial.law.rules or example.program.trace_error:
        return None
    if any(
        trial.observe(Example(example.context, call), False).is_like(finding) for call in move_off_ties(example.call)
    ):
        return None
    return blame_tie(example.program.apply, example.call.arrays)


def _custom_rule(trial: Trial, finding: Finding) -> Cause | None:
    """The one custom rule without which the fault is gone. Each is replaced in turn by the body that it wraps."""
    example = finding.example
    if not trial.law.rules or example.program.trace_error:
        return None

    def is_rule(equation: JaxprEqn) -> bool:
        return walker.name_of(equation).startswith(trial.law.rules)

    def name(equation: JaxprEqn) -> Hashable:
        body = [chain[0] for chain in walker.chains(walker.nested(equation)[0])][:1]
        return line_of((equation,)), line_of(tuple(body))

    def persists(without: Hashable) -> bool:
        def enters(equation: JaxprEqn) -> bool:
            return name(equation) == without if is_rule(equation) else not walker.has_own_rules(equation)

        rewriting = Rewriting(enters=enters)
        rewritten = example.derived(object(), lambda f, call: lambda *arrays: rewriting.of(f, *arrays)[0])
        return trial.observe(rewritten, False).is_like(finding)

    rules = {name(chain[0]): chain for chain in walker.chains(example.program.jaxpr) if is_rule(chain[0])}
    if not 0 < len(rules) <= MAX_RULES or not persists(None):
        return None
    guilty = [chain for key, chain in rules.items() if not persists(key)]
    return _blame(guilty[0]) if len({line_of(chain) for chain in guilty}) == 1 else None


def _blame(chain: Chain) -> Cause | None:
    """The author's line that calls it, or the function's own first line where only JAX calls it."""
    body = next(walker.chains(walker.nested(chain[0])[0]), ())
    line, inside = line_of(chain), line_of(body)
    if line is None or owner(line.file) >= JAX_ITSELF:
        line = inside or line
    function = (body and function_at(body[0])) or compat.traced_name(walker.opened(walker.nested(chain[0])[0]))
    kind = walker.name_of(chain[0]).partition("_call")[0]
    operands = " and ".join(formatting.array_type(cast(jax.core.ShapedArray, each.aval)) for each in chain[0].invars)
    story = f"the fault is gone without the {kind} rule of {function}, on {operands}"
    return cause_at(line, f"{kind} of {function}", story)
