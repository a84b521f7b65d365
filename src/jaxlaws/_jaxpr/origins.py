"""The line of source that an equation came from."""

import itertools
import linecache
import sysconfig
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jax
from jax.extend.core import JaxprEqn

from .._compat import compat, private_names
from .._errors import shorten
from .walker import Site

Chain = tuple[JaxprEqn, ...]  # an equation, and then each that holds it, from the inside out
_JAX, _OURS = Path(jax.__file__).parent, Path(__file__).parent.parent
_STANDARD = Path(sysconfig.get_path("stdlib"))
_FAMILIES = {"scipy", "nn", "numpy", "random", "random.py", "image", "ops", "third_party"}  # where JAX has formulas
_PLUMBING = {"array_methods.py", "ufunc_api.py", "ufuncs.py", "util.py", "vectorize.py", "indexing.py"}
_BRANCHING = {"where", "_where", "select", "select_n", "cond", "_cond", "switch", "piecewise"}
USERS, LIBRARY, JAX_ITSELF, NOBODY = range(4)


@dataclass(frozen=True)
class Line:
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"

    @property
    def text(self) -> str:
        return shorten(linecache.getline(self.file, self.number).strip(), 200)


@cache
def owner(file: str) -> int:
    """Whose line a finding should name first: the user's own, then a library's, then one of JAX's formulas."""
    path = Path(file)
    if path.is_relative_to(_JAX):
        parts = path.relative_to(_JAX).parts
        return JAX_ITSELF if _FAMILIES.intersection(parts[1:2]) and path.name not in _PLUMBING else NOBODY
    if path.is_relative_to(_OURS) and "_suite" not in path.parts:
        return NOBODY
    if {"site-packages", "dist-packages"}.intersection(path.parts):
        return LIBRARY
    return NOBODY if path.is_relative_to(_STANDARD) or file.startswith("<frozen") else USERS


def own_frames(equation: JaxprEqn) -> list[tuple[str, int, str]]:
    """Its frames up to the start of its trace.

    A nested program is traced once and then reused, so beyond its own frames its traceback is some earlier caller's.
    """
    return list(itertools.takewhile(lambda frame: not _starts_a_trace(*frame), compat.frames_of(equation)))


def _starts_a_trace(file: str, number: int, function: str) -> bool:
    return function.startswith(private_names.TRACING_FRAME) and Path(file).is_relative_to(_JAX)


def _frames(chain: Chain) -> Iterator[tuple[Line, str]]:
    """Lines and function names, innermost first."""
    return ((Line(file, number), function) for each in chain for file, number, function in own_frames(each))


def nearest_line(lines: Iterable[Line]) -> Line | None:
    """Among lines from the inside out, the first of those whose owner is nearest to the user."""
    return min((line for line in lines if owner(line.file) < NOBODY), key=lambda line: owner(line.file), default=None)


def line_of(chain: Chain) -> Line | None:
    return nearest_line(line for line, _ in _frames(chain))


def is_authors_call(chain: Chain, functions: Collection[str]) -> bool:
    """Whether the equation comes from the author's own call of one of these, and not from deep inside JAX."""
    called = ""
    for line, function in _frames(chain):
        if owner(line.file) < JAX_ITSELF:
            return called in functions
        called = called if "traceback" in function else function
    return False


def branching_line(chain: Chain) -> Line | None:
    return line_of(chain) if is_authors_call(chain, _BRANCHING) else None


def function_at(equation: JaxprEqn) -> str:
    """The name of the function that was traced to make the equation, and not of a helper that it called."""
    frames = [(line, function) for line, function in _frames((equation,)) if owner(line.file) < NOBODY]
    return min(reversed(frames), key=lambda frame: owner(frame[0].file))[1] if frames else ""


def chain_at(met: Mapping[Site, JaxprEqn], site: Site) -> Chain:
    """`met` holds the equations that a rewriting has come to."""
    return tuple(met[site[:end]] for end in range(len(site), 0, -1) if site[:end] in met)
