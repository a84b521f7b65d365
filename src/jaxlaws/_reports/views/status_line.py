"""One line on a terminal that says what a long check is doing, and then goes away.

rich's live displays take over the standard output, and print it again on their own stream. This line only makes way.
"""

import contextlib
import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from rich.console import Console

from ..._errors import printable

DELAY = 2.0  # seconds
# The line stands to the right of the cursor, which stays where it is. So an unfinished line of output is kept.
_ERASE = "\x1b[K"
_DRAW = "\x1b7\x1b[K\x1b[?7l{}\x1b[?7h\x1b8"  # save the cursor, erase, write without wrapping, and go back
_IN_USE = threading.Lock()  # a check inside another, or beside it in a thread, shows nothing


class _Line:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._write = stream, stream.write
        self._lock, self._due = threading.RLock(), time.monotonic() + DELAY
        self._text = self._drawn = ""

    def show(self, text: str) -> None:
        with self._lock:
            self._text = text
            if text != self._drawn and time.monotonic() >= self._due:
                self.draw()

    def draw(self) -> None:
        with self._lock:
            if self._text:
                self._drawn = self._text
                self._send(_DRAW.format(printable(" ".join(self._text.split()))))

    def erase(self) -> None:
        with self._lock:
            if self._drawn:
                self._send(_ERASE)
                self._drawn = ""

    def close(self) -> None:
        with self._lock:
            self._text = ""
            self.erase()

    @contextlib.contextmanager
    def making_way_for(self, stream: Any) -> Iterator[None]:
        """Erase before each write. The stream stays the same object, since a logging handler may hold it already."""
        write, own = stream.write, vars(stream).get("write")

        def erase_and_write(text: str) -> object:
            with self._lock:
                self.erase()
                return write(text)

        stream.write = erase_and_write
        try:
            yield
        finally:
            del stream.write
            if own:
                stream.write = own

    def _send(self, text: str) -> None:
        with contextlib.suppress(OSError, ValueError):  # the terminal may be gone, which is no reason to stop
            self._write(text)
            self._stream.flush()


@contextlib.contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Gives a function that sets the line's text. The line appears after `DELAY`, and only if a person is watching."""
    if not (_is_watched() and _IN_USE.acquire(blocking=False)):
        yield lambda text: None
        return
    with contextlib.ExitStack() as stack:
        stack.callback(_IN_USE.release)
        line = _Line(sys.stderr)
        for stream in filter(_is_terminal, [sys.stdout, sys.stderr]):
            stack.enter_context(line.making_way_for(stream))
        stack.callback(line.close)
        timer = threading.Timer(DELAY, line.draw)  # one long compile would keep `show` from being called
        stack.callback(timer.cancel)
        timer.start()
        yield line.show


def _is_watched() -> bool:
    if "PYTEST_VERSION" in os.environ or multiprocessing.parent_process() or not _is_terminal(sys.stderr):
        return False
    console = Console(stderr=True)
    return console.is_interactive and not (console.legacy_windows or console.is_jupyter)


def _is_terminal(stream: TextIO) -> bool:
    """One whose `write` can be wrapped."""
    with contextlib.suppress(AttributeError, ValueError):
        return stream.isatty() and hasattr(stream, "__dict__")
    return False
