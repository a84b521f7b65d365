"""Words for what went wrong, made safe to show. Imports no JAX."""

import difflib
import re
import traceback
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from types import FrameType, ModuleType
from typing import TypeVar

T = TypeVar("T")
LONGEST_MESSAGE = 1500
UNSUPPORTED_RELEASE = "jaxlaws uses a name that the installed release lacks"
_ENGINE = Path(__file__).parent


class UsageError(ValueError):
    """The caller asked for something that cannot be done. The message says why."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a name that is none of `known`."""
    close = difflib.get_close_matches(name, list(known), n=1, cutoff=0)
    return UsageError(f"There is no {kind} named {name!r}." + (f" The nearest is {close[0]!r}." if close else ""))


def require_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    """Raise for the first of `names` that is none of `known`."""
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)


def shorten(text: str, limit: int = LONGEST_MESSAGE) -> str:
    """Cut between words, unless one word alone is past the limit."""
    if len(text) <= limit:
        return text
    whole = re.match(r".*\S(?=\s)", text[: limit + 1], re.S)
    return f"{whole[0] if whole else text[:limit]} ..."


def show(value: object) -> str:
    """A value that was given wrongly, in a few words."""
    return shorten(repr(value), 80)


def summary(error: BaseException) -> str:
    """An exception's type and first paragraph, on one line."""
    words = " ".join(str(error).strip().split("\n\n")[0].split())
    return shorten(_kind(error) + (f": {words}" if words else ""), 400)


def _kind(error: BaseException) -> str:
    return f"{type(error).__name__} ({UNSUPPORTED_RELEASE})" if _is_name_of_ours(error) else type(error).__name__


def _is_name_of_ours(error: BaseException) -> bool:
    """Whether it is our own code that has asked JAX for a name that is gone."""
    holder = error.obj if isinstance(error, AttributeError) else None
    module = holder.__name__ if isinstance(holder, ModuleType) else error.name if isinstance(error, ImportError) else ""
    if (module or "").partition(".")[0] not in ("jax", "jaxlib"):
        return False
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_users(frame) or frame.f_code.co_name == "import_module":  # which we call with the user's names
            return False
        if frame.f_code.co_filename.startswith(str(_ENGINE)):
            return True
    return False


def is_users(frame: FrameType) -> bool:
    """Whether the code is neither ours nor JAX's."""
    is_library = frame.f_globals.get("__name__", "").partition(".")[0] in ("jax", "contextlib", "importlib")
    return not is_library and not frame.f_code.co_filename.startswith((str(_ENGINE), "<frozen"))


def user_frames(error: BaseException) -> list[traceback.FrameSummary]:
    own = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__) if is_users(frame)]
    return [traceback.FrameSummary(code.co_filename, line, code.co_name) for code, line in own]


def with_user_frames(error: BaseException, *, brief: bool = False) -> str:
    """An exception, or only its summary, and those frames of its traceback that are neither ours nor JAX's."""
    frames = user_frames(error)
    if brief:
        words = summary(error)
    elif isinstance(error, SyntaxError):
        words = f"{type(error).__name__}: {error}\n    {(error.text or '').strip()}"
    else:
        words = f"{_kind(error)}: {str(error).strip()}".removesuffix(": ")
    return (shorten(words) + "\n" + shorten("".join(traceback.format_list(frames[-4:])))).rstrip()


def attempt(function: Callable[..., T], *args: object) -> T | Exception:
    """What the function returns, or else what it raises."""
    try:
        return function(*args)
    except Exception as error:
        return error


_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Users' text with its control characters escaped, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
