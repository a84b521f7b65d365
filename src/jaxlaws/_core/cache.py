"""The store behind `case.once` and the decorators `per_example`, `per_signature`, `per_run` and `per_group`."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Cache(dict[Hashable, Any]):
    """Only `_core` touches one. Other packages decorate a function, whose return type says what is stored."""

    def fetch(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self:
            self[key] = make()
        return self[key]
