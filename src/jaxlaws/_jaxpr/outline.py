"""What a program is like apart from its sizes, and how much work it is."""

import math
import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal

from .._arrays.pytrees import Tree
from .._compat import compat
from . import primitives, walker

_ABOUT_AXES = re.compile("axes|axis|dimension|permutation|reverse|lower")


@dataclass(frozen=True)
class Outline:
    """Programs with one `skeleton` differ only in their sizes and `constants`.

    `sides` are the lengths of the axes that it makes, and `work` counts the entries that it computes.
    """

    skeleton: Hashable
    constants: tuple[object, ...] = ()
    sides: frozenset[int] = frozenset()
    equations: int = 0
    work: float = 0


def outline_of(program: ClosedJaxpr) -> Outline:
    """Variables are numbered as they appear, so two programs with the same wiring get the same skeleton."""
    numbers = {variable: number for number, variable in enumerate(walker.opened(program).invars)}
    skeleton, constants, sides = [], [], set()

    def wire(atom: Tree) -> int:
        if isinstance(atom, Literal):
            constants.append(repr(atom.val) if np.ndim(atom.val) == 0 else None)
            return -1
        return numbers.setdefault(atom, len(numbers))

    for equation in walker.equations(program):
        axes = [repr(value) for name, value in equation.params.items() if _ABOUT_AXES.search(name)]
        made = [(wire(each), len(_shape(each)), str(getattr(each.aval, "dtype", ""))) for each in equation.outvars]
        skeleton.append((equation.primitive.name, *axes, *map(wire, equation.invars), *made))
        sides |= {side for each in equation.outvars for side in _shape(each)}
    results = tuple(map(wire, walker.opened(program).outvars))
    return Outline(hash((*skeleton, results)), tuple(constants), frozenset(sides), len(skeleton), work_of(program))


def is_entrywise(program: ClosedJaxpr) -> bool:
    """Whether it treats each entry alone. A loop may ask whether any entry is unfinished."""
    return all(map(_is_entrywise, walker.equations(program)))


def _is_entrywise(equation: JaxprEqn) -> bool:
    name, given, made = equation.primitive.name, set(map(_shape, equation.invars)), set(map(_shape, equation.outvars))
    if walker.nested(equation):
        return name == "while" or walker.name_of(equation) in walker.CALLS - {"custom_vmap_call"}
    if name in ("reduce_and", "reduce_or") or (name == "broadcast_in_dim" and given == {()}):
        return True
    if not compat.is_jaxs_own(equation.primitive) or name in primitives.ACCUMULATING or primitives.is_random(name):
        return False
    return given <= {(), *made} and not any(map(_ABOUT_AXES.search, equation.params))


def work_of(program: Jaxpr | ClosedJaxpr) -> float:
    return sum(map(_work, program.eqns))


def _work(equation: JaxprEqn) -> float:
    name, shapes = equation.primitive.name, list(map(_shape, (*equation.invars, *equation.outvars)))
    largest = max(map(math.prod, shapes), default=1)
    if inner := walker.nested(equation):
        turns = largest if name == "while" else equation.params.get("length", 1)  # a loop may visit every entry
        turns *= math.prod(n for n in getattr(equation.params.get("grid_mapping"), "grid", ()) if isinstance(n, int))
        return largest + turns * sum(map(work_of, inner))
    if name in ("dot_general", "dot_general_ext", "conv_general_dilated"):
        inner_length = math.sqrt(math.prod(shapes[0]) * math.prod(shapes[1]) / max(math.prod(shapes[-1]), 1))
        return largest + math.prod(shapes[-1]) * (math.prod(shapes[1]) if "conv" in name else inner_length)
    if name in primitives.DECOMPOSING or name == "triangular_solve":
        return largest * max(shapes[0][-2:], default=1)
    return largest * math.prod(equation.params.get("window_dimensions", ()))


def _shape(variable: Tree) -> tuple[int, ...]:
    return tuple(getattr(variable.aval, "shape", ()))
