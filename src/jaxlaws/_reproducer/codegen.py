"""Python source for values and functions, so that a reproducer needs nothing but itself."""

import ast
import base64
import dis
import enum
import functools
import inspect
import linecache
import math
import sys
import types
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cloudpickle
import jax
import numpy as np

from .._arrays import formatting
from .._arrays.pytrees import Array, Tree, is_array, is_key
from .._core.example import Reference
from .._core.law import Law
from .._core.subject import Adapter
from .._errors import shorten
from .._generation.call import StandIn
from .._subjects.isolation import SITE, home, is_installed

MAX_SHOWN = 400  # entries of an array, or entries that differ from its commonest
MAX_PICKLE = 1900  # characters
_PUBLIC = ("jax.numpy", "jax.nn", "jax.lax", "jax.scipy.special", "numpy", "scipy.special", "scipy.stats")


class TooLarge(Exception):
    """An array has too many entries to print."""


@dataclass(frozen=True)
class Code:
    """A value that is already written as source."""

    text: str
    value: object


@dataclass
class Script:
    """Collects the lines that must come before the expressions that it writes."""

    max_shown: int = MAX_SHOWN
    folders: dict[str, None] = field(default_factory=dict)
    imports: set[str] = field(default_factory=set)
    definitions: dict[str, str] = field(default_factory=dict)
    bound: dict[str, object] = field(default_factory=lambda: {"np": np, "jax": jax, "jl": sys.modules["jaxlaws"]})

    def text(self, last: str) -> str:
        path = ["import sys", f"sys.path += {list(self.folders)!r}"] if self.folders else []
        return "\n".join([*path, *sorted(self.imports), *self.definitions.values(), last])

    def write(self, value: Any) -> str:
        """An expression for the value: a literal, an import, its source, or at worst a pickle."""
        if isinstance(value, Code):
            return value.text
        if isinstance(value, StandIn):
            return value.to_source(self.write)
        if type(value) is float and not math.isfinite(value):
            return f'float("{value}")'
        if value is None or value is ... or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if type(value) in (list, tuple):
            items = ", ".join(map(self.write, value))
            return f"[{items}]" if type(value) is list else f"({items}{',' if len(value) == 1 else ''})"
        if isinstance(value, enum.Enum) and value.name in type(value).__members__:
            return f"{self.write(type(value))}.{value.name}"
        if type(value) is dict:
            return "{" + ", ".join(f"{self.write(k)}: {self.write(v)}" for k, v in value.items()) + "}"
        if isinstance(value, functools.partial):
            self.imports.add("import functools")
            return f"functools.partial({self.arguments((value.func, *value.args), value.keywords)})"
        if is_array(value):
            return self._array(value)
        if isinstance(value, Reference) and value.is_jax:
            return f"jl.jax_reference({self.write(value.call)})"
        if isinstance(value, Law | Adapter) and value.recipe:
            return f"jl.{value.recipe[0]}({self.arguments(value.recipe[1:], {})})"
        if isinstance(value, Adapter):  # every operand refers to it
            source = self._imported(value) or self._yours(value) or self._pickled(value)
            self.definitions.setdefault("adapter", f"adapter = {source}")
            return "adapter"
        return self._imported(value) or self.write_definition(value) or self._yours(value) or self._pickled(value)

    def arguments(self, args: Sequence[object], kwargs: Mapping[str, object]) -> str:
        return ", ".join([*map(self.write, args), *(f"{name}={self.write(value)}" for name, value in kwargs.items())])

    def _array(self, array: Array) -> str:
        self.imports |= {"import numpy as np", "import jax"} if isinstance(array, jax.Array) else {"import numpy as np"}
        if is_key(array):
            bits = self._array(np.asarray(jax.random.key_data(array)))
            return f"jax.random.wrap_key_data(jax.device_put({bits}), impl={str(jax.random.key_impl(array))!r})"
        if getattr(array, "weak_type", False):
            zero = np.zeros((), array.dtype).item()
            return f"jax.numpy.full({array.shape}, {zero!r}).at[...].set({self._array(np.asarray(array))})"
        if isinstance(array, jax.Array):
            device = f", jax.devices()[{min(each.id for each in array.devices())}]" if array.committed else ""
            return f"jax.device_put({self._array(np.asarray(array))}{device})"
        if array.dtype.kind == "V":
            self.imports.add("import jax")  # which teaches NumPy bfloat16
        if array.size > MAX_SHOWN // 20 and (mostly := self._mostly_one_value(np.asarray(array))):
            return mostly
        if array.size > self.max_shown:
            raise TooLarge
        if not array.size:
            return f'np.zeros({array.shape}, "{array.dtype}")'
        return f'np.array({self._entries(array)}, "{array.dtype}")'

    def _mostly_one_value(self, array: np.ndarray) -> str | None:
        flat = array.ravel()
        bits = flat.view(f"V{flat.itemsize}")
        _, first, counts = np.unique(bits, return_index=True, return_counts=True)
        usual, others = flat[first[counts.argmax()]], np.flatnonzero(bits != bits[first[counts.argmax()]])
        if others.size > min(MAX_SHOWN, flat.size // 4):
            return None
        full = f'np.full({array.shape}, {self._entries(usual)}, "{array.dtype}")'
        if not others.size:
            return full
        self.imports.add("import jax")
        places = ", ".join(str(each.tolist()) for each in np.unravel_index(others, array.shape))
        return f"np.array(jax.numpy.asarray({full}).at[{places}].set({self._array(flat[others])}))"

    def _entries(self, array: Tree) -> str:
        if array.ndim:
            return f"[{', '.join(map(self._entries, array))}]"
        if array.dtype.kind == "c":
            return f"complex({self._entries(array.real)}, {self._entries(array.imag)})"
        text = formatting.number(array)
        return {"nan": "np.nan", "inf": "np.inf", "-inf": "-np.inf", "-0": "-0.0"}.get(text, text)

    def _imported(self, value: Any) -> str | None:
        if inspect.ismethod(value):
            owner = self._imported(value.__self__)
            return owner and f"{owner}.{value.__name__}"
        inner = value.statement if isinstance(value, Law) else value.neighbour if isinstance(value, Adapter) else value
        for name in _homes(getattr(inner, "__module__", None) or ""):
            module = sys.modules.get(name)
            found = _name_in(vars(module), value) if module else None
            if module and found and name != "__main__" and module.__spec__:
                self.import_module(module)
                return f"{name}.{found}"
        scope = getattr(inspect.unwrap(inner), "__globals__", {})
        file, found = scope.get("__file__"), _name_in(scope, value)
        if found and file and scope["__name__"] != "__main__" and not is_installed(Path(file)):
            self.folders[str(Path(file).resolve().parent)] = None
            self.imports.add("import runpy")
            return f"runpy.run_path({str(Path(file).resolve())!r})[{found!r}]"
        return None

    def import_module(self, module: types.ModuleType) -> None:
        self._find(module.__name__)
        self.imports.add(f"import {module.__name__}")

    def _find(self, module: str) -> None:
        """Put a module that is not installed on the path."""
        top = module.partition(".")[0]
        folder = home(sys.modules[top].__spec__)
        if folder and top not in (*sys.stdlib_module_names, "jaxlaws") and folder not in SITE:
            self.folders[str(folder)] = None

    def write_definition(self, value: object) -> str | None:
        """A lambda as written, or a function's definition, after whatever it refers to."""
        function = value.statement if isinstance(value, Law) else value
        if not isinstance(function, types.FunctionType) or _is_wrapper(function):
            return None
        node = _node(function)
        if node is None or any(isinstance(each, ast.Nonlocal | ast.Global) for each in ast.walk(node)):
            return None
        cells = (cell.cell_contents for cell in function.__closure__ or ())
        scope = function.__globals__ | dict(zip(function.__code__.co_freevars, cells, strict=True))
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        sources = iter(ast.parse(self.write(default), mode="eval").body for default in defaults)
        node.args.defaults = [next(sources) for _ in node.args.defaults]
        node.args.kw_defaults = [each and next(sources) for each in node.args.kw_defaults]
        names = {name: scope[name] for name in _free_names(function.__code__) if name in scope}
        own = [(node.name, value)] if isinstance(node, ast.FunctionDef) else []
        if any(self.bound.get(name, names.get(name, each)) is not each for name, each in [*names.items(), *own]):
            return None  # two functions mean different things by one name
        if isinstance(node, ast.FunctionDef):
            self.bound[node.name] = value
        for name, each in names.items():
            self._bind(name, each)
        for dotted in (ast.unparse(each) for each in ast.walk(node) if isinstance(each, ast.Attribute)):
            first, _, rest = dotted.partition(".")
            if (module := f"{getattr(names.get(first), '__name__', '')}.{rest}") in sys.modules:
                self.imports.add(f"import {module}")
        if isinstance(node, ast.Lambda):
            return ast.unparse(node)
        for parameter in ast.walk(node.args):
            if isinstance(parameter, ast.arg):
                parameter.annotation = None
        node.returns, node.decorator_list = None, []
        law = f"@jl.law(needs={list(value.needs)}, advisory={value.advisory})\n" if isinstance(value, Law) else ""
        self.definitions[node.name] = law + ast.unparse(node)
        return node.name

    def _bind(self, name: str, value: object) -> None:
        is_new = name not in self.bound
        self.bound[name] = value
        if isinstance(value, types.ModuleType):
            self._find(value.__name__)
            self.imports.add(f"import {name}" if name == value.__name__ else f"import {value.__name__} as {name}")
        elif is_new and (source := self.write(value)) != name:
            self.definitions[name] = f"{name} = {source}"

    def _yours(self, value: object) -> str | None:
        """The name of what a script or notebook made and no pickle restores, such as a function with its own rules."""
        name = _name_in(vars(sys.modules["__main__"]), value)
        if name is None or isinstance(value, types.FunctionType) or not (callable(value) or isinstance(value, Adapter)):
            return None
        self.definitions[f"# {name}"] = f"# Run this where your own {name} is defined."
        return name

    def _pickled(self, value: object) -> str:
        leaves = jax.tree.leaves(value, is_leaf=lambda leaf: isinstance(leaf, Code))
        if any(leaf is not value and (isinstance(leaf, Code) or is_array(leaf)) for leaf in leaves):
            plain = jax.tree.map(lambda leaf: 0, value, is_leaf=lambda leaf: isinstance(leaf, Code))
            self.imports.add("import jax")
            return f"jax.tree.unflatten(jax.tree.structure({self._pickled(plain)}), {self.write(leaves)})"
        for kind in {type(value), *map(type, leaves)}:
            if getattr(sys.modules.get(kind.__module__), "__spec__", None):
                self._find(kind.__module__)
        pickled = cloudpickle.dumps(value)
        cloudpickle.loads(pickled)  # what cannot be restored is better said than printed
        packed = base64.b64encode(zlib.compress(pickled)).decode()
        if len(packed) > MAX_PICKLE:
            return self._placeholder(value)
        self.imports.add("import base64, pickle, zlib")
        return f"pickle.loads(zlib.decompress(base64.b64decode({packed!r})))"

    def _placeholder(self, value: object) -> str:
        name = getattr(value, "__name__", "")
        name = name if name.isidentifier() else type(value).__name__.lower()
        shown = shorten(" ".join(repr(value).split()), 80)
        self.definitions[f"# {name}"] = f"# Run this where `{name}` is your {shown}."
        return name


def _homes(defining: str) -> list[str]:
    """Where to look for a name. For what a private module defines, the public ones of its package come first."""
    if not _is_private(defining):
        return [defining, *_PUBLIC]
    top = defining.partition(".")[0]
    public = [name for name in list(sys.modules) if name.partition(".")[0] == top and not _is_private(name)]
    private = [] if top in ("jax", "jaxlaws", "numpy", "scipy") else [defining]
    return [*_PUBLIC, *sorted(public, key=len), *private]


def _is_wrapper(function: types.FunctionType) -> bool:
    return hasattr(function, "__wrapped__") or (function.__module__ or "").startswith("jax._")


def _is_private(module: str) -> bool:
    return any(part.startswith("_") for part in module.split("."))


def _name_in(scope: dict[str, object], value: object) -> str | None:
    names = [name for name, each in scope.items() if each is value]
    return min(names, key=lambda name: name != getattr(value, "__name__", None), default=None)


def _free_names(code: types.CodeType) -> list[str]:
    loaded = [step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    nested = [each for each in code.co_consts if isinstance(each, types.CodeType)]
    inner = [name for each in nested for name in _free_names(each) if name not in each.co_freevars]
    return [*loaded, *code.co_freevars, *inner]


def _node(function: types.FunctionType) -> ast.Lambda | ast.FunctionDef | None:
    """The smallest definition that starts on the function's line and spans all of its code."""
    code = function.__code__
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename, function.__globals__)))
    except SyntaxError:
        return None
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if a and b and c is not None and d]

    def fits(node: ast.Lambda | ast.FunctionDef) -> bool:
        if isinstance(node, ast.FunctionDef):
            first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            return node.name == code.co_name and first == code.co_firstlineno
        start = node.body.lineno, node.body.col_offset
        end = node.body.end_lineno or 0, node.body.end_col_offset or 0
        return node.lineno == code.co_firstlineno and all(start <= low and high <= end for low, high in spans)

    found = [node for node in ast.walk(tree) if isinstance(node, ast.Lambda | ast.FunctionDef) and fits(node)]
    return found[-1] if found else None
