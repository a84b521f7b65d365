"""A scan's domain, for people to read."""

from collections.abc import Sequence

from .._arrays import formatting
from .._arrays.pytrees import Function, is_array
from .._errors import shorten
from .options import write_option
from .recording.store import RecordedCall
from .variants import Variant

MAX_LINES = 12


def describe_recorded(f: Function, records: Sequence[RecordedCall], variants: Sequence[Variant]) -> str:
    """Where the calls came from, and then the arguments of the main run."""
    domain, pinned = variants[0].domain, sum(len(each.contract.pinned) for each in variants)
    assert domain
    origin = "docstrings" if all(each.is_from_docstring for each in records) else "tests"
    if pinned:
        first = f"from {pinned} of {len(records)} recorded calls in {origin}"
    else:
        first = f"from the shapes of calls that {origin} make under a transformation, with guessed values"
    specs, lines = iter(domain.specs), []
    for name, leaf, role in zip(domain.call.names(f), domain.call.leaves, domain.call.roles, strict=True):
        spec = None if role == "static" else next(specs)
        kept = f"{formatting.array_type(leaf)}, as recorded" if is_array(leaf) else getattr(leaf, "__name__", None)
        lines.append(f"{name} = {spec.source() if spec else kept or shorten(formatting.value(leaf), 80)}")
    more = [f"and {len(lines) - MAX_LINES} more"] if len(lines) > MAX_LINES else []
    return "\n".join([first, *lines[:MAX_LINES], *more])


def describe_options(variants: Sequence[Variant]) -> list[str]:
    varied = [write_option(*each.option) for each in variants if each.option]
    varied += dict.fromkeys(label for each in variants for label in each.changes)
    return [f"also with {'; '.join(varied)}"] if varied else []
