"""The progress of `jl.check` on a terminal."""

import io
import re
import sys
import threading

import numpy as np
import pytest

import jaxlaws as jl
from jaxlaws._reports.views import status_line

pytestmark = pytest.mark.fast
DRAWN = re.compile(r"\x1b7\x1b\[K\x1b\[\?7l(.*?)\x1b\[\?7h\x1b8")
ERASE = "\x1b[K"


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.was_flushed = threading.Event()

    def isatty(self):
        return True

    def flush(self):
        self.was_flushed.set()


@pytest.fixture
def attach(monkeypatch):
    """Sets the standard streams. pytest sets its own again between a fixture and its test."""
    for name in "PYTEST_VERSION", "TTY_COMPATIBLE", "TTY_INTERACTIVE", "FORCE_COLOR":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(status_line, "DELAY", 0)

    def attach(stderr, stdout=None):
        monkeypatch.setattr(sys, "stderr", stderr)
        monkeypatch.setattr(sys, "stdout", stdout or stderr)
        return stderr

    return attach


def check():
    def noisy(x):
        print("one", end=" ")
        print("two", file=sys.stderr)
        return x

    assert jl.check(noisy, pinned=[jl.arguments(np.float32(1))], examples=0, laws=["runs", "jit"]).ok


def test_the_line_makes_way_for_what_is_printed_and_goes_away(attach):
    terminal = attach(Terminal())
    check()
    shown = list(dict.fromkeys(DRAWN.findall(terminal.getvalue())))
    assert shown == ["checking noisy: runs, 0 of 2 laws done", "checking noisy: jit, 1 of 2 laws done"]
    erased = re.sub(f"(?:{DRAWN.pattern})+{re.escape(ERASE)}", "", terminal.getvalue())
    assert re.fullmatch("(one two\n)+", erased)
    assert "write" not in vars(terminal)


def test_output_into_a_pipe_stays_there(attach):
    pipe = io.StringIO()
    terminal = attach(Terminal(), pipe)
    check()
    assert (set(pipe.getvalue().split()), "one " in terminal.getvalue()) == ({"one"}, False)


@pytest.mark.parametrize("why", ["pipe", "pytest", "dumb", "worker", "short"])
def test_nothing_is_shown(why, attach, monkeypatch):
    stream = attach(io.StringIO() if why == "pipe" else Terminal())
    {
        "pipe": lambda: monkeypatch.setenv("FORCE_COLOR", "1"),
        "pytest": lambda: monkeypatch.setenv("PYTEST_VERSION", "9"),
        "dumb": lambda: monkeypatch.setenv("TERM", "dumb"),
        "worker": lambda: monkeypatch.setattr("multiprocessing.parent_process", object),
        "short": lambda: monkeypatch.setattr(status_line, "DELAY", 3600),
    }[why]()
    with status_line.status_line() as show:
        show("working")
    assert stream.getvalue() == ""


def test_it_appears_during_one_long_step_and_goes_after_an_interrupt(attach, monkeypatch):
    terminal = attach(Terminal())
    monkeypatch.setattr(status_line, "DELAY", 0.1)
    with pytest.raises(KeyboardInterrupt), status_line.status_line() as show:
        show("working")
        with status_line.status_line() as inner:
            inner("nested")
        terminal.was_flushed.wait(60)
        raise KeyboardInterrupt
    assert (set(DRAWN.findall(terminal.getvalue())), terminal.getvalue().endswith(ERASE)) == ({"working"}, True)
