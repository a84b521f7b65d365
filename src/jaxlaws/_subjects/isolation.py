"""Keeps what a loaded file does to its process to itself: its modules, its patches and its JAX settings.

They are in force while its code runs, and at no other time.
"""

import contextlib
import operator
import sys
import sysconfig
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from .._compat.settings import Setting, restore, watch

GUARDED = ("jax", "jax.numpy", "jax.lax", "jax.tree", "jax.tree_util", "numpy", "numpy.testing", "builtins")
SITE = {Path(sysconfig.get_path(name)).resolve() for name in ("purelib", "platlib", "stdlib")}
_ABSENT = object()

suite_folders: set[Path] = set()  # their modules are hidden, so that a solution's own reference.py is found
answer_keys: set[str] = set()  # modules of the suite that a graded file cannot import


@dataclass
class IsolatedState:
    """What one file has changed. `folder` holds the modules that are its own."""

    folder: Path
    modules: dict[str, ModuleType] = field(default_factory=dict)
    patches: dict[tuple[str, str], object] = field(default_factory=dict)
    settings: dict[Setting, object] = field(default_factory=dict)
    hidden: list[str] = field(default_factory=list)
    path: list[str] = field(default_factory=list)  # what the file has added to sys.path

    @classmethod
    def beside(cls, folder: Path, own_package: str = "") -> "IsolatedState":
        def is_hidden(name: str) -> bool:
            top = name.partition(".")[0]
            return top == own_package or top in answer_keys or (top in local and _home(top) in {folder, *suite_folders})

        local = set() if folder in SITE else {path.stem for path in folder.iterdir()} - {"jaxlaws", "__main__"}
        return cls(folder, hidden=list(filter(is_hidden, list(sys.modules))))

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        with self._own_modules(), self._own_patches(), self._own_settings():
            yield

    @property
    def chose_platform(self) -> bool:
        return any(name in ("jax_platforms", "jax_platform_name") for _, name in self.settings)

    def imported_files(self) -> set[str]:
        return {file for module in self.modules.values() if (file := vars(module).get("__file__"))}

    @contextlib.contextmanager
    def _own_modules(self) -> Iterator[None]:
        path = sys.path[:]
        aside = {name: sys.modules.pop(name) for name in (*self.hidden, *self.modules) if name in sys.modules}
        known = sys.modules.copy()
        sys.modules.update(self.modules)
        # The folder comes last, so that a neighbour called jax.py or random.py shadows nothing.
        usual = [*(entry for entry in path if entry not in map(str, suite_folders)), str(self.folder)]
        sys.path[:] = [*self.path, *usual]
        try:
            yield
        finally:
            self.path = [entry for entry in sys.path if entry not in usual]
            sys.path[:] = path
            new = sys.modules.keys() - known.keys() if len(sys.modules) != len(known) else ()
            own = [name for name in new if self._owns(name, new)]
            self.modules = {name: sys.modules.pop(name) for name in own}
            sys.modules.update(aside)

    def _owns(self, name: str, new: Collection[str]) -> bool:
        """Its neighbours are its own, and so is a helper of plain Python that nothing had imported or installed."""
        top = name.partition(".")[0]
        if top in self.modules or top in self.hidden:
            return True
        folder = _home(top)
        if top == "jaxlaws" or folder is None or is_installed(folder):
            return False
        files = [vars(sys.modules[each]).get("__file__") or ".py" for each in new if each.partition(".")[0] == top]
        return folder == self.folder or (top in new and all(file.endswith(".py") for file in files))

    @contextlib.contextmanager
    def _own_patches(self) -> Iterator[None]:
        before = {name: vars(sys.modules[name]).copy() for name in GUARDED if name in sys.modules}
        for (module, name), value in self.patches.items():
            setattr(sys.modules[module], name, value)
        try:
            yield
        finally:
            for module, clean in before.items():
                now = vars(sys.modules[module])
                if len(now) == len(clean) and all(map(operator.is_, now.values(), clean.values())):
                    continue  # the usual case, and this runs around every call
                for name in [name for name, value in clean.items() if now.get(name, _ABSENT) is not value]:
                    if name in now:
                        self.patches[module, name] = now[name]
                    now[name] = clean[name]

    @contextlib.contextmanager
    def _own_settings(self) -> Iterator[None]:
        changes = watch()
        restore(self.settings)
        try:
            yield
        finally:
            changed = changes()
            self.settings |= {name: now for name, (_, now) in changed.items()}
            restore({name: before for name, (before, _) in changed.items()})


def is_installed(folder: Path) -> bool:
    return folder in SITE or folder.parent in SITE or not {"site-packages", "dist-packages"}.isdisjoint(folder.parts)


def home(spec: ModuleSpec | None) -> Path | None:
    """The folder from which a top-level module is imported."""
    if spec is None:
        return None
    location = next(iter(spec.submodule_search_locations or ()), spec.origin if spec.has_location else None)
    return Path(location).resolve().parent if location else None


def _home(name: str) -> Path | None:
    return home(getattr(sys.modules.get(name), "__spec__", None))
