"""The process behind a `Grader`. It reads pickled requests on its standard input, and answers on its standard output.

It is a process of its own because a supervisor sets variables of the environment, and its workers import the main
script again. Neither may touch a training loop.
"""

import contextlib
import os
import pickle
import signal
import sys
import threading
from dataclasses import replace

from ..._errors import UsageError, attempt
from ..._workers.jobs import RunOptions
from ..._workers.supervisor import supervising
from ..completions import NeedsPrompt, assemble
from ..jobs import WORKER, ListExercises
from ..models.command import draft_suite
from .session import Session


def serve() -> None:
    """The first request holds the options, and the answer to it is the names of the exercises."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def answer(value: object) -> None:
        pickle.dump(value, answers)
        answers.flush()

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller decides what Ctrl-C means
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    options: RunOptions = pickle.load(requests)
    with supervising(options, threading.Event(), preload=[WORKER]) as supervisor, contextlib.suppress(EOFError):
        try:
            if options.model and options.suite and not any(options.suite.iterdir()):
                draft_suite(options.model, options.suite, replace(supervisor, options=replace(options, suite=None)))
            session = Session(supervisor, supervisor.survey(ListExercises("JAX or the suite", False)))
        except UsageError as error:
            answer(error)
            return
        answer(list(session.suite.laws))
        while True:
            text, exercise = pickle.load(requests)
            answer(attempt(session.grade, _find_code(text, exercise), exercise))


def _find_code(text: str, exercise: str) -> str:
    """A body without its `def` is graded as it is, and so fails to load."""
    try:
        return assemble(text, "", exercise)
    except NeedsPrompt:
        return text
