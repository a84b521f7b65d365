"""The callable that a run calls, and where it came from."""

import ast
import contextlib
import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from .._arrays.pytrees import Tree
from .._errors import attempt
from .loading import Loaded

_RAISED_BY_SUBJECT = "_jaxlaws_raised_by_subject"


class LeftEarly(Exception):
    """The function called `sys.exit`."""


@dataclass(frozen=True, eq=False)
class BoundSubject:
    """A subject with its name and source. `f` is a function or an adapter.

    `scope` is entered around every call. `origin` can load it again. `guard` gets the arguments first, and may raise.
    """

    name: str
    source: str
    f: Any
    scope: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
    origin: Loaded | None = None
    guard: Callable[..., None] | None = None

    def call(self, /, *args: object, **kwargs: object) -> Tree:
        """Call the function, and mark what it raises as its own."""
        try:
            if self.guard:
                self.guard(*args, **kwargs)
            with self.scope():
                try:
                    return self.f(*args, **kwargs)
                except SystemExit as leaving:
                    message = f"sys.exit({leaving.code!r}) was called"
                    raise LeftEarly(message).with_traceback(leaving.__traceback__) from None
        except Exception as error:
            vars(error)[_RAISED_BY_SUBJECT] = True
            raise

    def afresh(self, *, asserts: bool = True) -> tuple["BoundSubject", list[Exception]]:
        """A copy that remembers no call, where the function can be loaded again, and what that load passed over."""
        if self.origin is None:
            return self, []
        loaded, errors = self.origin.reload(asserts=asserts)
        return replace(self, f=getattr(loaded.module, self.name, self.f), scope=loaded.scope), errors


def is_stub(f: Callable[..., object]) -> bool:
    """Whether the body is still a template's: a docstring, `pass`, `...`, `return None` or NotImplementedError."""
    parsed = attempt(lambda: ast.parse(textwrap.dedent(inspect.getsource(f))).body[0])
    return isinstance(parsed, ast.FunctionDef) and all(map(_is_placeholder, parsed.body))


def _is_placeholder(statement: ast.stmt) -> bool:
    text = ast.unparse(statement)
    is_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_constant or text in ("pass", "return", "return None") or text.startswith("raise NotImplemented")


def raised_by_subject(error: BaseException) -> bool:
    return _RAISED_BY_SUBJECT in vars(error)
