"""Arrays with units, in NumPy: the model for the bridge's worked type."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Model:
    """`units` holds the exponent of each unit. A number beside a Model has none."""

    value: Any
    units: dict[str, float]

    def _alike(self, other: Any, operation: Callable[[Any, Any], Any]) -> Any:
        other = _modelled(other)
        if self.units != other.units:
            raise ValueError(f"{self.units} and {other.units} differ")
        return operation(self.value, other.value)

    def __add__(self, other: Any) -> "Model":
        return Model(self._alike(other, np.add), self.units)

    def __sub__(self, other: Any) -> "Model":
        return Model(self._alike(other, np.subtract), self.units)

    def __lt__(self, other: Any) -> Any:
        return self._alike(other, np.less)

    def __ge__(self, other: Any) -> Any:
        return self._alike(other, np.greater_equal)

    def __mul__(self, other: Any) -> "Model":
        other = _modelled(other)
        powers = {name: self.units.get(name, 0) + other.units.get(name, 0) for name in self.units | other.units}
        return Model(self.value * other.value, {name: power for name, power in powers.items() if power})

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> "Model":
        return self * _modelled(other) ** -1

    def __pow__(self, exponent: float) -> "Model":
        powers = {name: power * exponent for name, power in self.units.items() if exponent}
        return Model(np.float_power(self.value, exponent), powers)

    def sum(self) -> "Model":
        return Model(np.sum(self.value), self.units)

    def max(self) -> "Model":
        return Model(np.max(self.value), self.units)

    def prod(self) -> "Model":
        return Model(np.prod(self.value), (self ** np.size(self.value)).units)


def _modelled(value: Any) -> Model:
    return value if isinstance(value, Model) else Model(value, {})
