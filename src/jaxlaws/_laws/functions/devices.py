"""`placement` and `sharding`: where the inputs lie changes no value, and the result stays with them."""

import contextlib
from collections.abc import Callable

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..._environment import DEVICE_FLAG, DEVICES
from ..._errors import attempted, summary, with_user_frames
from ..._jax import compat, words
from ..._jax.arrays import Array, Tree, boxed, is_array, on_device, on_host
from ..._judging.values import judge
from ..._model.case import Case, example_of
from ..._model.law import declares, law
from ..._model.observation import Equation, Findings, Observation, Unjudged, equal, failed, skipped, warned
from ..._reports.report import Status
from .tracing import require_result, untraceable


def _require(case: Case, devices: int) -> None:
    require_result(case)
    if not case.arrays:
        raise Unjudged("no argument is an array")
    if jax.device_count() < devices:
        raise Unjudged(
            f"needs {devices} devices, and JAX has {jax.device_count()}. Before JAX starts, "
            f'add: os.environ["XLA_FLAGS"] = "{DEVICE_FLAG}={DEVICES}"'
        )


@declares(needs_devices=True, reads_reference=False)
@law(sizes=["small"], variants=2, per_shape=4, after=["purity"])
def placement(case: Case) -> Findings:
    """When the inputs are committed to a device, the result is on that device."""
    _require(case, 2)
    device = jax.devices()[-1]
    result = case.apply(*(on_device(array, device) for array in case.arrays))
    yield equal(result, case.result, f"on device {device.id}")
    for number, (path, leaf) in enumerate(jax.tree_util.tree_leaves_with_path(result)):
        if not is_array(leaf) or (isinstance(leaf, jax.Array) and leaf.devices() == {device}):
            continue
        if getattr(leaf, "committed", False) or _varies(case, number):  # a constant follows whatever it meets
            where = words.placement(leaf) if isinstance(leaf, jax.Array) else "a NumPy array"
            yield failed(f"the inputs are on device {device.id}, but the result{jax.tree_util.keystr(path)} is {where}")


def _varies(case: Case, leaf: int) -> bool:
    first, *others = (jax.tree.leaves(boxed(member.result))[leaf : leaf + 1] for member in case.batch)
    return any(judge(example_of(case), equal(other, first, tolerance=0)).status is Status.FAILED for other in others)


@declares(needs_devices=True, reads_reference=False)
@law(sizes=["even"], variants=2, after=["purity", "jit", "placement"])
def sharding(case: Case) -> Findings:
    """Inputs that are sharded over several devices give what they give on one."""
    _require(case, DEVICES)
    square = compat.mesh((2, 2), explicit=False)
    yield _sharded(case, square, "eagerly", lambda arrays: case.apply(*arrays))
    yield from untraceable(case)
    divides = any(any(_spec(array, square)) for array in case.arrays)  # if not, every mesh only replicates
    for explicit in (False, True)[: 1 + compat.HAS_EXPLICIT_AXES]:
        for shape in ((2, 2), (DEVICES,))[: 1 + divides]:
            yield _unless_old_keys(case, _under_jit(case, compat.mesh(shape, explicit=explicit), explicit))


def _unless_old_keys(case: Case, found: Observation | Equation) -> Observation | Equation:
    """Only partitionable keys give the same numbers under every sharding, and older releases do not use them."""
    is_unpromised = example_of(case).program.traits.is_random and not jax.config.values.get(
        "jax_threefry_partitionable", True
    )
    if (
        is_unpromised
        and isinstance(found, Equation)
        and (seen := judge(example_of(case), found)).status is Status.FAILED
    ):
        return warned(f"{seen.message}\nRandom numbers depend on sharding unless jax_threefry_partitionable is set.")
    return found


def _under_jit(case: Case, mesh: Mesh, explicit: bool) -> Observation | Equation:
    def compiled(arrays: list[jax.Array]) -> jax.stages.Compiled | Exception:
        return attempted(lambda: case.jitted.lower(*arrays).compile())

    def run(arrays: list[jax.Array]) -> Tree:
        with compat.use_mesh(mesh) if explicit else contextlib.nullcontext():
            found = case.once(("sharded", mesh.devices.shape, explicit), lambda: compiled(arrays))
            if not isinstance(found, Exception):
                return found(*arrays)
        if explicit:
            raise Unjudged(f"JAX refuses it under Explicit axes: {summary(found)}")
        raise found

    return _sharded(case, mesh, f"under jit with {'Explicit' if explicit else 'Auto'} axes", run)


def _sharded(case: Case, mesh: Mesh, how: str, run: Callable[[list[jax.Array]], Tree]) -> Observation | Equation:
    specs = [_spec(array, mesh) for array in case.arrays]
    where = f"{how}, sharded as {', '.join(map(str, specs))} on a mesh of shape {mesh.devices.shape}"
    arrays = list(map(on_device, case.arrays, (NamedSharding(mesh, PartitionSpec(*spec)) for spec in specs)))
    try:  # every device is waited for, so that no two collective programs are in flight
        result = jax.block_until_ready(run(jax.block_until_ready(arrays)))
        return equal(jax.tree.map(on_host, result), case.result, where)
    except Unjudged as refusal:
        return skipped(str(refusal))
    except Exception as error:
        return failed(f"{where}: raised {with_user_frames(error, brief=True)}")


def _spec(array: Array, mesh: Mesh) -> tuple[str | None, ...]:
    """Each axis of the mesh goes to the next axis of the array that it divides."""
    names = list(mesh.axis_names)
    is_raw_key = array.dtype == "uint32" and array.shape[-1:] == (2,)  # whose two words must stay together
    sides = (*array.shape[:-1], 0) if is_raw_key else array.shape
    return tuple(names.pop(0) if names and side and side % mesh.shape[names[0]] == 0 else None for side in sides)
