"""Source for a check of recorded calls: a function of their arrays alone, which builds the objects and calls."""

import keyword
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import jax

from .._arrays.pytrees import Array, Tree, is_array
from .._core.program import Program
from .._environment import names_a_file
from .._errors import attempt
from .._generation.call import Arguments, Call, Marked
from .._generation.generalising import CallDomain
from .._reports.report import Result, Status
from .._reproducer.codegen import Code, Script
from .._reproducer.script import write_pin, write_script
from .._runner.run import Run
from .._workers.jobs import RunOptions
from . import objects
from .jobs import Scan, WrittenTest
from .listing import look_up
from .variants import RAISING, Variant

MAX_PINNED_CHARACTERS = 2000
_HELPERS = "build", "list_arrays"  # of objects.py


@dataclass
class ObjectScript(Script):
    """It writes an object by its attributes. `names` holds what the scanned module defines, by identity."""

    names: dict[int, str] = field(default_factory=dict)
    helpers: dict[str, str] = field(default_factory=dict)

    def write(self, value: Any) -> str:
        if callable(value) and id(value) in self.names:
            return self.names[id(value)]
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return f"{self.write(type(value))}({self.arguments((), value._asdict())})"  # type: ignore[attr-defined]
        if not isinstance(value, Code) and not is_array(value) and objects.has_attributes(value):
            return f"{self.use('build')}({self.arguments((type(value),), objects.read_fields(value))})"
        return super().write(value)

    def use(self, helper: str) -> str:
        apart = Script()
        apart.write_definition(getattr(objects, helper))
        self.imports |= apart.imports
        self.helpers |= apart.definitions
        return helper

    @property
    def is_complete(self) -> bool:
        """Whether nothing is left for the reader to fill in."""
        return not any(name.startswith("#") for name in self.definitions)


@dataclass(frozen=True)
class CallWriter:
    """Writes the tests and reproducers of the subject `name`."""

    job: Scan
    module: ModuleType
    name: str

    def _start(self, alias: str, call: Call) -> ObjectScript:
        """A script that defines `call`."""
        f = look_up(self.module, self.name)
        out = ObjectScript(names={id(x): f"{alias}.{name}" for name, x in vars(self.module).items()})
        parameters, args, kwargs = name_arrays(out, call, f, alias)
        source = f"{alias}.{self.name}({out.arguments(args, kwargs)})"
        if _returns_objects(f, call):
            source = f"{out.use('list_arrays')}({source})"
        out.definitions["call"] = f"def call({', '.join(parameters)}):\n    return {source}"
        return out

    def write_test(self, variant: Variant) -> WrittenTest | None:
        """None if some argument cannot be written."""
        if variant.call is None or variant.domain is None:
            return None
        try:
            out = self._start("library", variant.call)
            arguments = ["call", *write_strategies(out, variant.domain)]
        except Exception:
            return None
        pins = [attempt(write_pin, out, _flatten(Call.of(each))) for each in variant.contract.pinned]
        if short := [each for each in pins if isinstance(each, str) and len(each) <= MAX_PINNED_CHARACTERS]:
            arguments.append(f"pinned=[{', '.join(short)}]")
        if variant.contract.reference:
            head, _, body = out.definitions["call"].partition("\n")
            out.definitions["answer"] = (
                head.replace("call", "answer", 1) + "\n" + body.replace("library.", "references.", 1)
            )
            arguments.append("reference=answer")
        if jax.config.values["jax_enable_x64"]:
            out.imports |= {"import jax", 'jax.config.update("jax_enable_x64", True)'}
        arguments += [
            write_laws([x for x in self.job.laws if x in (*variant.contract.offered, "all")]),
            f"skip={RAISING}",
        ]
        parts = arguments, out.definitions.values(), out.imports, out.helpers.values(), out.folders
        return WrittenTest(*map(tuple, parts)) if out.is_complete else None

    def write_reproducer(self, run: Run, result: Result, options: RunOptions) -> str:
        """A script that has been seen to fail, or else the command that repeats the recording."""
        is_class = isinstance(look_up(self.module, self.name), type)
        script = None if is_class else attempt(self._write_script, run, result)
        if isinstance(script, str) and isinstance(attempt(exec, script, {"__name__": "reproducer"}), AssertionError):
            return script
        job = self.job
        command = ["jaxlaws", "scan", job.source, *(word for path in job.calls_from for word in ("--calls-from", path))]
        command += ["--reference", job.reference] if job.reference else []
        command += ["--only", self.name, "--laws", result.law]
        command += ["--seed", str(options.seed)] if options.seed else []
        return shlex.join([*command, *(["--profile", options.profile] if options.profile != "default" else [])])

    def _write_script(self, run: Run, result: Result) -> str:
        """Without objects the function is called as it is, so that what it does to a dict shows too."""
        finding, f = run.findings[result.law], look_up(self.module, self.name)
        calls, is_file = finding.calls, names_a_file(self.job.source)
        alias = "library" if is_file else self.job.source
        out = self._start(alias, calls[0])
        has_objects = objects.list_parts(calls[0].treedef.unflatten(calls[0].leaves)) or out.helpers
        if has_objects:
            calls = [_flatten(each) for each in calls if each.variant == calls[0].variant]
        else:
            out = ObjectScript(names=out.names)
        if is_file:
            out.imports |= {"import runpy", "import types"}
            out.folders[str(Path(self.job.source).resolve().parent)] = None
            loading = f"library = types.SimpleNamespace(**runpy.run_path({str(Path(self.job.source).resolve())!r}))"
            out.definitions = {"library": loading} | out.definitions
        else:
            out.import_module(self.module)
        out.definitions = out.helpers | out.definitions
        called = Code("call" if has_objects else f"{alias}.{self.name}", f)
        contract = replace(run.contract, reference=None) if has_objects else run.contract
        return write_script(
            contract, called, run.laws[result.law], calls, strict=result.status is Status.WARNED, out=out
        )


def name_arrays(out: Script, call: Call, f: object, alias: str) -> tuple[list[str], Tree, Tree]:
    """A name for each traced array, and then `args` and `kwargs` with those names in their places."""
    parameters = _name_parameters(call, f, taken={alias.partition(".")[0], *_HELPERS})
    out.bound |= dict.fromkeys(["call", *parameters])  # so that no helper of a test takes one of these names
    given = iter(parameters)
    leaves = [
        _define_static(out, x) if role == "static" else Code(next(given), x)
        for x, role in zip(call.leaves, call.roles, strict=True)
    ]
    args, kwargs = objects.put_together(call.treedef.unflatten(leaves))
    return parameters, args, kwargs


def write_laws(laws: Sequence[str]) -> str:
    return f"laws={list(laws)}" if laws else 'laws="all"'


def write_strategies(out: Script, domain: CallDomain) -> list[str]:
    roles = [role for role in domain.call.roles if role != "static"]
    pairs = zip(domain.specs, domain.call.arrays, strict=True)
    drawn = [spec.source() if spec else f"jl.pooled([{out.write(x)}])" for spec, x in pairs]
    return [f"jl.nondiff({each})" if role else each for each, role in zip(drawn, roles, strict=True)]


def write_option_test(main: WrittenTest, variant: Variant) -> WrittenTest | None:
    """The test of a guessed or catalogued domain, with this variant's option. None if the domain has that argument."""
    assert variant.option and variant.call
    out, (name, value), (function, *others) = Script(), variant.option, main.arguments
    if name not in variant.call.treedef.unflatten(variant.call.leaves)[1] or f'"{name}": ' in "".join(others):
        return None
    setting = f"{name}={out.write(value)}"
    arguments = [f"functools.partial({function}, {setting})"]
    for argument in others:
        if not argument.startswith(("reference=", "skip=")):
            arguments.append(argument)
        elif argument.startswith("reference=") and variant.contract.reference:
            arguments.append(f"reference=functools.partial({argument.removeprefix('reference=')}, {setting})")
    arguments.append(f"skip={dict(variant.contract.skip)}")
    return WrittenTest(tuple(arguments), (), ("import functools", *out.imports), (), tuple(out.folders))


def _define_static(out: Script, value: Any) -> Any:
    """A lambda is made once, outside `call`, or a `jit` inside would compile on every call."""
    if not callable(value) or not (source := out.write(value)).startswith(("lambda", "functools.partial")):
        return value
    name = f"function_{len(out.definitions) + 1}"
    out.definitions[name] = f"{name} = {source}"
    return Code(name, value)


def _name_parameters(call: Call, f: Any, taken: set[str]) -> list[str]:
    names: list[str] = []
    for path in (path for path, role in zip(call.names(f), call.roles, strict=True) if role != "static"):
        name = "_".join(re.findall(r"[^\W_]+", path.removeprefix("self.")))
        while name in (*taken, *names, "call", "np", "jax", "jl") or keyword.iskeyword(name) or not name.isidentifier():
            name = f"{name}_" if name.isidentifier() else f"x_{name}"
        names.append(name)
    return names


def _returns_objects(f: Any, call: Call) -> bool:
    def find(*args: Tree, **kwargs: Tree) -> bool:
        found.append(objects.has_objects(f(*objects.put_together(args), **objects.put_together(kwargs))))
        return True

    found: list[bool] = []
    if isinstance(attempt(jax.eval_shape, Program(find, call).apply, *call.arrays), Exception):
        attempt(Program(find, call).eager, call.arrays)
    return any(found)


def _flatten(call: Call) -> Call:
    """The same arrays, as the arguments of the written function."""
    roles = [role for role in call.roles if role != "static"]
    arrays: Sequence[Array] = call.arrays
    return Call.of(Arguments(tuple(Marked(x, role) if role else x for x, role in zip(arrays, roles, strict=True))))
