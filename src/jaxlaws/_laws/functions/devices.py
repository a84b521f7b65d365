"""`placement`, `sharding` and `backend`: where the inputs lie changes no value, and the result stays with them."""

import contextlib
from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..._arrays import formatting, pytrees
from ..._arrays.pytrees import Array, Function, Tree, box, is_array, is_key, on_device, on_host, paths_of
from ..._compat import compat
from ..._compat.settings import without_a_mesh
from ..._core.case import Case, example_of
from ..._core.example import Example, per_run
from ..._core.law import declares, law
from ..._core.observation import Equation, Findings, Observation, Unjudged, equal, failed, raised, skipped, soften
from ..._core.selection import select_compiled_boundaries
from ..._environment import DEVICE_FLAG, DEVICES
from ..._errors import attempt, summary
from ..._oracle.equations import judge
from ..._oracle.shortcuts import spared
from ..._reports.report import Status
from .tracing import require_result, untraceable

Spec = tuple[str | None, ...]


def _require(case: Case, devices: int) -> None:
    require_result(case)
    if not example_of(case).call.arrays:
        raise Unjudged("no argument is an array")
    if jax.device_count() < devices:
        raise Unjudged(f"needs {devices} devices, and JAX has {jax.device_count()}. {_how_to_get_devices()}")


def _how_to_get_devices() -> str:
    """The flag multiplies CPU devices, and those are not JAX's default devices where it has an accelerator."""
    flag = f'os.environ["XLA_FLAGS"] = "{DEVICE_FLAG}={DEVICES}"'
    if compat.accelerator() is None:
        return f"Before JAX starts, add: {flag}"
    return f'To check this on CPU devices, add before JAX is imported: os.environ["JAX_PLATFORMS"] = "cpu"; {flag}'


@declares(needs_devices=True, reads_reference=False)
@law(sizes=["small"], variants=2, per_shape=4, after=["purity"])
def placement(case: Case) -> Findings:
    """When the inputs are committed to a device, the result is on that device."""
    _require(case, 2)
    may_move = case.trace_error or case.traits.names_a_device
    first, last = jax.devices()[0], jax.devices()[-1]
    for device in [last, first] if may_move else [last]:  # a moved result cannot suit both
        with _own_placement(case):
            result = case.apply(*(on_device(array, device) for array in case.arrays))
        yield equal(result, case.result, f"on device {device.id}")
        for number, (path, leaf) in enumerate(zip(paths_of(result), jax.tree.leaves(result), strict=True)):
            if not is_array(leaf) or (isinstance(leaf, jax.Array) and leaf.devices() == {device}):
                continue
            if getattr(leaf, "committed", False) or _varies(case, number):  # a constant follows whatever it meets
                where = formatting.placement(leaf) if isinstance(leaf, jax.Array) else "a NumPy array"
                yield failed(f"the inputs are on device {device.id}, but the result{path} is {where}")


@contextlib.contextmanager
def _own_placement(case: Case) -> Iterator[None]:
    """Leave the user's ambient mesh, unless the function needs it."""
    with without_a_mesh() as had_one:
        if had_one and isinstance(case.once("without a mesh", lambda: attempt(case.apply, *case.arrays)), Exception):
            raise Unjudged("it runs only under the ambient mesh, which leaves no other placement to try")
        yield


def _varies(case: Case, leaf: int) -> bool:
    first, *others = (jax.tree.leaves(box(member.result))[leaf : leaf + 1] for member in case.batch)
    return any(judge(example_of(case), equal(other, first, tolerance=0)).status is Status.FAILED for other in others)


@declares(boundary=select_compiled_boundaries, needs_devices=True, reads_reference=False)
@law(sizes=["even"], variants=2, per_shape=10, after=["purity", "jit", "placement"])
def sharding(case: Case) -> Findings:
    """Inputs that are sharded over several devices give what they give on one."""
    _require(case, DEVICES)
    square, given = compat.mesh((2, 2), explicit=False), example_of(case).call.arrays
    if not _can_split_any(example_of(case), square):
        yield skipped("no axis has an even length, so the inputs were replicated and never split")
    yield _run_sharded(case, square, _specs(given, square), "eagerly", lambda arrays: case.apply(*arrays))
    yield from untraceable(case)
    if note := spared(example_of(case), "it was compiled for one mesh"):
        yield note
        yield _under_jit(case, compat.mesh((DEVICES,), explicit=False), False)
        return
    for shape, explicit in _meshes(given, square):
        yield _unless_old_keys(case, _under_jit(case, compat.mesh(shape, explicit=explicit), explicit))
    leaves = jax.tree.leaves(box(case.result))
    outputs = [_spec(np.asarray(x), square, backwards=True) if is_array(x) and not is_key(x) else () for x in leaves]
    if any(map(any, outputs)):
        yield _unless_old_keys(case, _under_jit(case, square, False, outputs))


@per_run
def _can_split_any(example: Example, mesh: Mesh) -> bool:
    return any(any(_spec(x, mesh)) for each in example.context.examples for x in each.call.arrays)


def _meshes(arrays: Sequence[Array], square: Mesh) -> list[tuple[tuple[int, ...], bool]]:
    """Each by its shape, and by whether its axes are Explicit. Each costs a compile."""
    used = {name for spec in _matching_specs(arrays, square) for name in spec if name}
    shapes = [(2, 2), (DEVICES,)] if used else [(2, 2)]  # where nothing divides, every mesh only replicates
    explicit = shapes[0 if len(used) > 1 else -1]  # the one that splits the arrays most
    return [(shape, False) for shape in shapes] + ([(explicit, True)] if compat.HAS_EXPLICIT_AXES else [])


def _unless_old_keys(case: Case, found: Observation | Equation) -> Observation | Equation:
    """Only partitionable keys give the same numbers under every sharding, and older releases do not use them."""
    is_partitionable = jax.config.values.get("jax_threefry_partitionable", True)
    if case.traits.is_random and not is_partitionable and isinstance(found, Equation):
        seen = judge(example_of(case), found)
        if seen.status is Status.FAILED:
            return soften(seen, "\nRandom numbers depend on sharding unless jax_threefry_partitionable is set.")
    return found


def _under_jit(case: Case, mesh: Mesh, explicit: bool, outputs: Sequence[Spec] = ()) -> Observation | Equation:
    """`outputs` are the specs that the leaves of the result are asked to have."""

    def compiled(arrays: list[jax.Array]) -> jax.stages.Compiled:
        if not outputs:
            return case.jitted.lower(*arrays).compile()
        asked = jax.tree.unflatten(jax.tree.structure(box(case.result)), [_named(mesh, spec) for spec in outputs])
        return jax.jit(case.apply, out_shardings=asked).lower(*arrays).compile()

    def run(arrays: list[jax.Array]) -> Tree:
        with compat.use_mesh(mesh) if explicit else contextlib.nullcontext():
            found = case.once((mesh.devices.shape, explicit, *outputs), lambda: attempt(compiled, arrays))
            if not isinstance(found, Exception):
                return found(*arrays)
        if explicit:
            raise Unjudged(f"JAX refuses it under Explicit axes: {summary(found)}")
        raise found

    how = f"under jit with {'Explicit' if explicit else 'Auto'} axes"
    if outputs:
        how += f" and out_shardings {', '.join(map(str, outputs))}"
    specs = (_matching_specs if explicit else _specs)(example_of(case).call.arrays, mesh)
    return _run_sharded(case, mesh, specs, how, run)


def _run_sharded(case: Case, mesh: Mesh, specs: Sequence[Spec], how: str, run: Function) -> Observation | Equation:
    where = f"{how}, sharded as {', '.join(map(str, specs))} on a mesh of shape {mesh.devices.shape}"
    given, expected = example_of(case).call.arrays, case.result
    try:  # every device is waited for, so that no two collective programs are in flight
        with _own_placement(case):
            arrays = [on_device(array, _named(mesh, spec)) for array, spec in zip(given, specs, strict=True)]
            result = jax.block_until_ready(run(jax.block_until_ready(arrays)))
        return equal(jax.tree.map(on_host, result), expected, where)
    except Unjudged as refusal:
        return skipped(str(refusal))
    except Exception as error:
        return raised(error, f"{where}: raised ", brief=True)


def _named(mesh: Mesh, spec: Spec) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec(*spec))


def _specs(arrays: Sequence[Array], mesh: Mesh) -> list[Spec]:
    """Each array on its own. Under Auto axes the compiler has to reconcile them, which is where it goes wrong."""
    return [_spec(array, mesh) for array in arrays]


def _spec(array: Array, mesh: Mesh, *, backwards: bool = False) -> Spec:
    """Each axis of the mesh goes to the next axis of the array that it divides."""
    names = list(reversed(mesh.axis_names) if backwards else mesh.axis_names)
    return tuple(names.pop(0) if names and n and n % mesh.shape[names[0]] == 0 else None for n in _sides(array))


def _matching_specs(arrays: Sequence[Array], mesh: Mesh) -> list[Spec]:
    """Axes of one length that broadcasting would pair get one axis of the mesh, as Explicit axes demand."""
    keyed = [[(side, sides[i:].count(side)) for i, side in enumerate(sides)] for sides in map(_sides, arrays)]
    names, given = list(mesh.axis_names), {}
    for side, count in dict.fromkeys(key for keys in sorted(keyed, key=len, reverse=True) for key in keys):
        if names and side and side % mesh.shape[names[0]] == 0:
            given[side, count] = names.pop(0)
    return [tuple(map(given.get, keys)) for keys in keyed]


def _sides(array: Array) -> tuple[int, ...]:
    """The lengths that may be split. A raw key's two words stay together."""
    return (*array.shape[:-1], 0) if pytrees.may_be_raw_keys(array) else array.shape


@declares(boundary=select_compiled_boundaries, reads_reference=False)
@law(sizes=["small", "long"], after=["purity"])
def backend(case: Case) -> Findings:
    """The default device gives what the CPU does."""
    if compat.accelerator() is None:
        raise Unjudged("the default device is a CPU")
    require_result(case)
    if isinstance(cpus := attempt(jax.devices, "cpu"), Exception):
        raise Unjudged("JAX was started without its CPU backend")
    with jax.default_device(cpus[-1]):
        on_cpu = attempt(case.apply, *(on_device(array, cpus[-1]) for array in case.arrays))
    if isinstance(on_cpu, Exception):
        raise Unjudged(f"it does not run on the CPU: {summary(on_cpu)}")
    yield equal(jax.tree.map(on_host, on_cpu), case.result, "on the CPU, beside the default device")
