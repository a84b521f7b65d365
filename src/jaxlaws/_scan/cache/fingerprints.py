"""The worker that takes the fingerprint of each subject: its versions, options, code, domain and traced programs."""

import importlib.util
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Literal

from ..._arrays.pytrees import Function
from ..._compat import compat
from ..._compat.settings import out_of_the_way
from ..._core.program import Program
from ..._environment import names_a_file
from ..._errors import attempt
from ..._generation.call import Call
from ..._generation.domain import Domain
from ..._generation.generalising import trace
from ..._generation.search import draw_one_call
from ..._jaxpr import walker
from ..._oracle.derivatives import pull_back
from ..._reports.report import Report
from ..._subjects.loading import load_module
from ..._workers.jobs import Loading, Planned, Trying
from ..._workers.worker import Worker
from ..catalogue.loading import entries_under, evaluate
from ..guessing import guess_domain
from ..jobs import RUNS, Fingerprint, Scan, TakeFingerprints
from ..listing import is_method, look_up
from ..objects import adapt
from ..recording.store import RecordedCall, Store
from ..replay import HOLDINGS, load_records, restore_call
from ..variants import count_equations
from .reachable import Digest, is_editable


def do_take(job: TakeFingerprints, worker: Worker) -> None:
    """A subject that hangs, crashes or cannot be read gets none, and is checked."""
    worker.send(Loading())
    module, setting = load_module(job.source), Digest()
    if job.scan.reference:
        load_module(job.scan.reference)  # its version counts too
    setting.add(repr(replace(job.scan, is_partial=False)), repr(worker.options), *_list_versions(job.scan))
    worker.send(Planned({name: [RUNS] for name in job.names}))
    for name in (each for each in job.names if each not in worker.done):
        worker.send(Trying(name, RUNS))
        digest, is_x64 = Digest(setting.content.copy()), jax.config.values["jax_enable_x64"]
        with out_of_the_way():
            length = attempt(_add_subject, digest, job.scan, module, name, Store(worker.scratch))
        jax.config.update("jax_enable_x64", is_x64)  # recorded calls bring their own
        if isinstance(length, int):
            digests = digest.content.hexdigest(), digest.lines.hexdigest()
            worker.send(Fingerprint(name, *digests, _stamp_sources(), length))
        worker.send(Report(name, job.source, ()))


def _list_versions(scan: Scan) -> Iterator[object]:
    """The files of JAX, of jaxlaws and of an installed subject count too, since people patch them."""
    yield sys.version, str(Path.cwd()), os.environ.get("XLA_FLAGS"), repr(jax.devices()), compat.backend()
    yield sorted((name, repr(value)) for name, value in jax.config.values.items())
    yield sorted(each.name for folder in sys.path for each in Path(folder).glob("*.*-info"))
    given = (each for each in (scan.source, scan.reference) if each and not names_a_file(each))
    for package in sorted({"jax", "jaxlaws", *(each.partition(".")[0] for each in given)}):
        spec = importlib.util.find_spec(package)
        if spec and not is_editable(sys.modules[package]):
            folders = map(Path, spec.submodule_search_locations or ())
            files = [file for folder in folders for file in folder.rglob("*") if file.suffix in (".py", ".toml")]
            yield repr([(file, file.stat().st_mtime_ns) for file in sorted(files or [Path(spec.origin or "")])])


def _stamp_sources() -> dict[str, int]:
    modules = (each for each in list(sys.modules.values()) if isinstance(each, ModuleType) and is_editable(each))
    files = (Path(vars(each).get("__file__") or "") for each in modules)
    return {str(file): file.stat().st_mtime_ns for file in files if file.is_file()}


def _add_subject(digest: Digest, scan: Scan, module: ModuleType, name: str, store: Store) -> int:
    """It is traced first, which carries out the imports inside its functions. Returns its program's length."""
    digest.add(name, scan.reference and look_up(load_module(scan.reference), name))
    f, records, length = look_up(module, name), load_records(store, name, module), 0
    if scan.like:
        entry = entries_under(scan.like)[name]
        called = evaluate(entry.write_function(name), module)
        length += _add_programs(digest, called, [draw_one_call(entry.domain.calls())])
    elif isinstance(f, type):  # it is checked on the objects whose methods were called
        records += [each for member in dir(f) for each in load_records(store, f"{name}.{member}", module)]
    else:
        if records:
            length += _add_programs(digest, adapt(f), [attempt(restore_call, records[0], each) for each in HOLDINGS])
        if not is_method(name, module) and all(each.is_from_docstring for each in records):
            domain = attempt(guess_domain, f, None)
            digest.add(repr(domain))
            length += _add_programs(digest, f, [draw_one_call(domain.calls())] if isinstance(domain, Domain) else [])
    digest.add(f, *map(_restore, records))
    return length


def _restore(record: RecordedCall) -> object:
    """The arguments are made again, so that their classes and callables can be followed."""
    given = attempt(restore_call, record, HOLDINGS[0])
    if isinstance(given, Exception):
        return record.rest, record.leaves, repr(given)
    return record.leaves, record.is_direct, given.treedef.unflatten(given.leaves)


def _add_programs(digest: Digest, f: Function, calls: Sequence[Call | Exception]) -> int:
    """Those of the first call that traces, and of its gradient. They show data that is read as the function runs."""
    for call in (each for each in calls if isinstance(each, Call)):
        digest.add(*_describe(program := trace(f, call)))
        if not isinstance(program, Exception):
            weights = [each for each in program.out_avals if jax.numpy.issubdtype(each.dtype, np.inexact)]
            gradient = jax.make_jaxpr(partial(pull_back, Program(f, call).apply, call.differentiable))
            digest.add(*_describe(attempt(gradient, call.arrays, weights)))
            return count_equations(program)
    return 0


def _describe(program: ClosedJaxpr | Exception) -> Iterator[object]:
    if isinstance(program, Exception):
        yield type(program).__name__
        return
    yield from program.consts
    for equation in walker.equations(program):
        inner = walker.nested(equation)
        yield from (each for nested in inner for each in getattr(nested, "consts", ()))
        yield from (np.asarray(each.val) for each in equation.invars if isinstance(each, Literal))
    yield re.sub(r"0x[0-9a-f]+", "", str(program))  # the address of a rule is another in each process
