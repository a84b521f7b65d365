"""What the author of an array type tells us about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from ..._arrays.arguments import Named, NamesArguments, name_positional
from ..._arrays.pytrees import Function, Tree
from ..._core.options import Known
from ..._core.subject import Adapter
from ..._errors import UsageError, show

Refusal = type[Exception] | tuple[type[Exception], str]


@dataclass(frozen=True)
class Operation:
    """What `metadata` is told. `exponent` is set in the family "power", and `subscripts` in "contract"."""

    name: str
    family: str
    exponent: float | None = None
    subscripts: str | None = None


@dataclass(frozen=True, eq=False)
class ArrayType(Adapter, NamesArguments):
    """An adapter for a Quax type, to pass to `check` or `conforms`.

    Attributes:
        values: Given a NumPy array, the type's forms with that shape and dtype, as a list or a strategy.
        view: Given a value of the type, its entries as a NumPy array, or a pair of those and its metadata.
        metadata: Given an `Operation` and each operand's metadata, the result's. See docs/array-types.md.
        refuses: Exceptions by which the type declines: classes, or pairs of a class and words in the message.
        requires: Laws that fail if the type refuses all their operands.
        materialises: A plain array is always acceptable as a result.
        known: As in `check`. A `when` gets the operands.
        skip: As in `check`.

    Example:
        >>> from quax.examples.zero import Zero
        >>> zero = jl.ArrayType(lambda array: [Zero(array.shape, array.dtype)], view=lambda x: np.zeros(x.shape))
        >>> jl.check(zero, laws=["pytree"]).ok
        True
    """

    values: Callable[[np.ndarray], Any]
    _: KW_ONLY
    view: Callable[[Any], Any]
    metadata: Function | None = None
    refuses: Sequence[Refusal] = ()
    requires: Sequence[str] = ()
    materialises: bool = False
    known: Sequence[Known] = ()
    skip: Mapping[str, str] = field(default_factory=dict)

    @property
    def neighbour(self) -> Function:
        return self.values

    def name_arguments(self, args: Sequence[Tree]) -> Named:
        """As the text of an operation names its operands."""
        return name_positional(lambda x, y: None, args)

    def __post_init__(self) -> None:
        for name in "values", "view", "metadata":
            if not (callable(given := getattr(self, name)) or (name == "metadata" and given is None)):
                raise UsageError(f"{name}={show(given)} should be a function.")
        if not (isinstance(self.refuses, list | tuple) and all(map(_is_refusal, self.refuses))):
            raise UsageError(f"refuses={show(self.refuses)} should list exception classes or (class, words) pairs.")
        if isinstance(self.requires, str):
            raise UsageError(f"requires= takes a list of law names, such as requires=[{self.requires!r}].")


def _is_refusal(entry: object) -> bool:
    kind, words = entry if isinstance(entry, tuple) and len(entry) == 2 else (entry, "")
    return isinstance(kind, type) and issubclass(kind, Exception) and isinstance(words, str)


def is_declared(refuses: Sequence[Refusal], error: Exception) -> bool:
    pairs = (entry if isinstance(entry, tuple) else (entry, "") for entry in refuses)
    return any(isinstance(error, kind) and words in str(error) for kind, words in pairs)
