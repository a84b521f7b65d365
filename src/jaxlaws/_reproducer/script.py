"""Text that repeats a failure: a command for an exercise, and a script for anything else."""

import shlex
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from .._arrays.pytrees import is_array, is_key
from .._core.contract import Contract
from .._core.law import Law
from .._environment import DEVICE_FLAG, DEVICES, PROFILES
from .._generation.call import Call
from .codegen import MAX_SHOWN, Code, Script, TooLarge

MAX_CHARACTERS = 30_000
TOO_LARGE = "# The input is too large to print. The same check and seed find it again."


def write_command(command: Sequence[str], seed: int, count: int) -> str:
    profile = next((name for name, examples in PROFILES.items() if examples == count), "default")
    options = [f"--hypothesis-seed={seed}"] if seed else []
    if profile != "default":
        options.append(f"--hypothesis-profile={profile}")
    return shlex.join([*command, *options])


def write_script(
    contract: Contract, f: object, law: Law, calls: Sequence[Call], *, strict: bool, out: Script | None = None
) -> str:
    """The first call is the one that fails. The law compared it with the others. `out` may hold what `f` needs."""
    out = out or Script()
    try:
        arguments = [out.write(f), *_options(out, contract, law), *(["strict=True"] if strict else [])]
        pins = "".join(f"        {write_pin(out, call)},\n" for call in [calls[0], *map(_slim_down, calls[1:])])
    except TooLarge:
        return TOO_LARGE
    except Exception as error:
        return f"# No script can be written ({type(error).__name__}). The same check and seed find this again."
    out.imports.add("import jaxlaws as jl")
    if jax.config.values["jax_enable_x64"]:
        out.imports.add("import jax")
        out.definitions = {"": 'jax.config.update("jax_enable_x64", True)', **out.definitions}
    body = "".join(f"    {argument},\n" for argument in [*arguments, f"pinned=[\n{pins}    ]", "examples=0"])
    is_placed = any(isinstance(leaf, jax.Array) and leaf.committed for call in calls for leaf in call.leaves)
    text = out.text(f"jl.check(\n{body}).assert_ok()")
    if is_placed or law.needs_devices:
        text = f'import os\nos.environ.setdefault("XLA_FLAGS", "{DEVICE_FLAG}={DEVICES}")\n{text}'
    return text if len(text) <= MAX_CHARACTERS else TOO_LARGE


def _options(out: Script, contract: Contract, law: Law) -> list[str]:
    options = []
    reference = contract.reference
    if reference and law.reads_reference:
        source = out.write(reference.call)
        options.append(f"reference=jl.jax_reference({source})" if reference.is_jax else f"reference={source}")
    for name in "tolerance", "observe":
        given = getattr(contract, name)
        if value := {key: given[key] for key in ("all", law.name) if key in given}:
            options.append(f"{name}={out.write(value if law.name in value else value['all'])}")
    laws = {each.name: each for each in contract.laws}

    def with_needs(each: Law) -> list[Law]:
        return [*(needed for name in each.needs for needed in with_needs(laws[name])), each]

    chosen = [each.name if each.is_ours else each for each in dict.fromkeys(with_needs(law))]
    return [*options, *contract.subject.script_options, f"laws={out.write(chosen)}"]


def _slim_down(call: Call) -> Call:
    """An example that the failing one was only compared with. Where it is large, its shape is what mattered."""
    slim = [np.full(x.shape, np.asarray(x).flat[0]) if x.size > MAX_SHOWN and not is_key(x) else x for x in call.arrays]
    return call.with_arrays(slim)


def write_pin(out: Script, call: Call) -> str:
    def marked(leaf: object, role: str | None) -> Any:
        return Code(f"jl.{role}({out.write(leaf)})", leaf) if role and is_array(leaf) else leaf

    return f"jl.arguments({out.arguments(*call.treedef.unflatten(map(marked, call.leaves, call.roles)))})"
