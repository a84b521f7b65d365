"""Loads an implementation from a file or a module, as often as a law needs a fresh copy."""

import contextlib
import difflib
import functools
import importlib
import importlib.util
import sys
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from .._environment import names_a_file
from .._errors import UsageError, summary, with_user_frames
from .isolation import IsolatedState, home
from .notebooks import run_cells
from .reloading import Reloader

_LASTING_SCOPES = contextlib.ExitStack()  # never closed: see `load_module`
_HINTS = {
    "EOFError": "No keyboard is there for input() to read.",
    "null bytes": "It is saved as UTF-16, or it is no text file. Save it as UTF-8.",
    "can't decode": "It is not UTF-8, and has no coding line. Save it as UTF-8.",
}


class LoadError(UsageError):
    """The file or module cannot be loaded. `state` is what it got as far as changing."""

    def __init__(self, message: str, state: IsolatedState) -> None:
        super().__init__(message)
        self.state = state


@dataclass(frozen=True)
class Loaded:
    """`warnings` says which cells of a notebook failed."""

    source: "Source"
    module: ModuleType
    state: IsolatedState
    warnings: tuple[str, ...] = ()

    def scope(self) -> contextlib.AbstractContextManager[object]:
        return self.state.entered()

    def reload(self, *, asserts: bool) -> tuple["Loaded", list[Exception]]:
        """A fresh copy, and the errors that only the second load met."""
        reloader = Reloader({**self.state.modules, self.module.__name__: self.module}, asserts)
        return self.source.load(reloader), reloader.errors

    def describe_missing(self, names: Collection[str], taken: Collection[str] = ()) -> str:
        """Says that none of these names is defined, and which defined one comes closest, other than those taken."""
        defined = {name for name, x in vars(self.module).items() if callable(x)}
        own = defined - {"get_ipython", "display", *names, *taken}
        pairs = [(mine, wanted) for mine in sorted(own) for wanted in sorted(names)]
        near = max(pairs, key=lambda pair: difflib.SequenceMatcher(None, *pair).ratio(), default=None)
        hint = f" The nearest name that it defines is {near[0]!r}, for {near[1]!r}." if near else ""
        return f"defines no function named {' or '.join(sorted(names))}.{hint}"


@dataclass(frozen=True)
class Source:
    """A file or a module, as the user wrote it."""

    label: str
    path: Path | None = None

    @classmethod
    def of(cls, text: str, base: Path | None = None) -> "Source":
        return cls(text, ((base or Path.cwd()) / text).resolve() if names_a_file(text) else None)

    def load(self, reloader: Reloader | None = None) -> Loaded:
        state = IsolatedState(Path())
        try:
            state = self._new_state()
            with state.entered(), reloader.importing() if reloader else contextlib.nullcontext():
                if self.path is None:
                    return Loaded(self, importlib.import_module(self.label), state)
                return self._run_file(self.path, state, reloader)
        except UsageError as error:
            cause = str(error)
        except SystemExit as leaving:
            cause = f"it exits early, with {with_user_frames(leaving)}"
        except Exception as error:
            cause = with_user_frames(error)
            cause += "".join(f"\n{hint}" for words, hint in _HINTS.items() if words in summary(error))
        raise LoadError(f"{self.label} cannot be loaded: {cause}", state)

    def _run_file(self, path: Path, state: IsolatedState, reloader: Reloader | None) -> Loaded:
        module = ModuleType(f"_solution_{zlib.crc32(bytes(path)):08x}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module  # dataclasses and pickle look it up
        if path.suffix.lower() == ".ipynb":
            return Loaded(self, module, state, run_cells(path, module, reloader))
        if reloader:
            reloader.exec_module(module)
        else:
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        return Loaded(self, module, state)

    def _new_state(self) -> IsolatedState:
        if self.path is not None:
            if not self.path.is_file():
                raise UsageError("it is a folder." if self.path.is_dir() else "there is no such file.")
            return IsolatedState.beside(self.path.parent)
        top = self.label.partition(".")[0]
        spec = importlib.util.find_spec(top)
        # These register types and rules, and cannot be imported a second time.
        return IsolatedState.beside(home(spec) or Path.cwd(), "" if top in ("jax", "jaxlaws", "numpy", "quax") else top)


@functools.cache
def load_module(place: str) -> ModuleType:
    """A file or module, for a process that checks nothing else. What a file sets up stays in force."""
    source = Source.of(place)
    if source.path:
        loaded = source.load()
        _LASTING_SCOPES.enter_context(loaded.scope())
        return loaded.module
    sys.path.append(str(Path.cwd()))
    try:
        return importlib.import_module(place)
    except Exception as error:
        raise UsageError(f"{place} cannot be loaded: {with_user_frames(error)}") from None
